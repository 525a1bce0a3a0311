"""Cohorts of simulated scans: `python Testing/benchmarks/batch_cohorts.py [throughput] [scheduling] [kills]`."""

import argparse
import itertools
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import psutil
from batch.cohorts import COMMAND, table, write_child
from measuring import machine, print_header, print_row, seconds_of

from anatomykit import atlas, kidney
from anatomykit.batch.publishing import publish
from anatomykit.image import write_image

DISTINCT = 20
SPACING_MM = 7
Run = namedtuple("Run", "name seconds cpu speed peaks")


def make_cohort(folder, count):
    return [write_child(folder / f"child{number}.dcm", number % DISTINCT) for number in range(count)]


def start(scans, output, *options, application=("kidney",)):
    command = [*COMMAND, *application, scans, "-o", output, *options]
    return psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def watched(*arguments, **keywords):
    """A whole command's seconds, its CPU seconds, and the memory of all its processes in MB every half second."""
    begun, memory, cpu = time.perf_counter(), [], {}
    process = start(*arguments, **keywords)
    while True:
        with suppress(psutil.Error):
            family = [process, *process.children()]
            memory.append(sum(each.memory_info().rss for each in family) / 1e6)
            cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        with suppress(psutil.TimeoutExpired):
            assert process.wait(0.5) in (0, 3)
            return time.perf_counter() - begun, sum(cpu.values()), memory


def abdomens(folder, count):
    """Each of these two gives the scans, the command's words, and the same analysis from Python."""
    from anatomykit.atlas.phantom import make_phantom

    scans = [atlas.LabelledScan(str(seed), *make_phantom(seed, SPACING_MM)) for seed in range(100, 103)]
    model = atlas.build(scans, folder / "model", steps=0)
    (folder / "scans").mkdir()
    images = [make_phantom(seed, SPACING_MM)[0] for seed in range(DISTINCT)]
    paths = [folder / "scans" / f"{number}.nii.gz" for number in range(count)]
    for path, image in zip(paths, itertools.cycle(images)):
        write_image(image, path)
    return paths, ("atlas", "--model", folder / "model"), lambda scan, output: atlas.segment(scan, model, output)


def children(folder, count):
    return make_cohort(folder / "scans", count), ("kidney",), kidney.analyze


def throughput(folder, count=200):
    for make in (abdomens, children):
        compare_runs(folder / make.__name__, *make(folder / make.__name__, count))


def compare_runs(folder, scans, application, analyse):
    """The warm time is taken before and after the plain run, as a machine's speed drifts."""

    def warm_seconds():
        return np.mean([seconds_of(analyse, scan, tempfile.mkdtemp(dir=folder))[0] for scan in scans[:DISTINCT]])

    def run(name, *options):
        output = folder / name
        spent, cpu, memory = watched(folder / "scans", output, "--threads", 1, *options, application=application)
        assert table(output) == table(folder / "Plain")
        ends = sorted(path.stat().st_mtime for path in output.glob("cases/*/result.json"))[4:]
        quarter = len(memory) // 4
        peaks = max(memory[quarter : 2 * quarter]), max(memory[2 * quarter :])
        return Run(name, spent, cpu, (len(ends) - 1) / (ends[-1] - ends[0]), peaks)

    analyse(scans[0], folder / "first")
    before, plain = warm_seconds(), run("Plain")
    warm = (before + warm_seconds()) / 2
    one, two = run("One worker", "--workers", 1), run("Two workers", "--workers", 2)
    print(f"\n{application[0]}, {len(scans)} scans. Warm, with its files and report, one takes {warm:.3f} s.")
    titles = "Times the warm time", "Cases a second, once started", "Peak MB, second quarter", "Peak MB, after"
    print_header("Run", "Seconds", "CPU seconds", *titles)
    for name, spent, cpu, speed, peaks in (plain, one, two):
        ratio = spent / len(scans) / warm
        print_row(name, f"{spent:.1f}", f"{cpu:.1f}", f"{ratio:.2f}", f"{speed:.2f}", *map(round, peaks))
    whole, started = one.seconds / two.seconds, two.speed / one.speed
    print(f"\nTwo workers against one: {whole:.2f} times as a command, {started:.2f} once started.")


def scheduling(folder, count=10_000):
    """Empty files take the whole way to a worker and back, and are refused there at once."""
    (folder / "empty").mkdir()
    for number in range(count):
        (folder / "empty" / f"{number}.nii").touch()
    print_header(f"{count:,} cases", "Seconds", "CPU seconds", "Peak MB")
    for name, options in {"Plain": (), "Two workers": ("--workers", 2)}.items():
        spent, cpu, memory = watched(folder / "empty", folder / name, *options)
        assert sum("truncated" in row["reason"] for row in table(folder / name).values()) == count
        print_row(name, f"{spent:.1f}", f"{cpu:.1f}", f"{max(memory):.0f}")

    scan, cohort, output = write_child(folder / "child.dcm"), folder / "cohort.csv", folder / "finished"
    cohort.write_text(f"case,image\n0,{scan.name}")
    watched(cohort, output)
    for number in range(1, count):
        shutil.copytree(output / "cases" / "0", output / "cases" / str(number), copy_function=os.link)
    cohort.write_text("case,image\n" + "".join(f"{number},{scan.name}\n" for number in range(count)))
    watched(cohort, output)
    spent, cpu, memory = watched(cohort, output)
    assert sum(row["status"] == "done" for row in table(output).values()) == count
    print_row("All finished before", f"{spent:.1f}", f"{cpu:.1f}", f"{max(memory):.0f}")
    begun = time.perf_counter(), time.process_time()
    publish(output)
    print_row(
        "Table and page again", f"{time.perf_counter() - begun[0]:.1f}", f"{time.process_time() - begun[1]:.1f}", ""
    )


def kills(folder, count=60, times=20):
    """In turn the run alone and all its processes are killed, on and off a local cluster, at random moments."""
    scans, output, rng = folder / "scans", folder / "killed", random.Random(0)
    scan = make_cohort(scans, count)[0]
    (scans / "damaged.dcm").write_bytes(scan.read_bytes()[:3000])
    each = watched(scans, folder / "unbroken")[0] / count
    finished = []
    for number in range(times):
        process = start(scans, output, *(("--workers", 2) if number % 4 > 1 else ()))
        if number % 5:  # the others are killed as they start
            while process.poll() is None and len(list(output.glob("cases/*/result.json"))) <= max(finished, default=0):
                time.sleep(0.01)
        time.sleep(rng.uniform(0, each * (2 if number % 5 else 8)))
        assert process.poll() is None, "it finished before it was killed"
        for victim in [process, *process.children()] if number % 2 else [process]:
            with suppress(psutil.Error):
                victim.kill()
        process.wait()
        finished.append(len(list(output.glob("cases/*/result.json"))))
    watched(scans, output)
    same = [(output / name).read_bytes() == (folder / "unbroken" / name).read_bytes() for name in FILES]
    left = {str(path.relative_to(output)) for path in output.glob("cases/*/.*")}
    print(f"\nKilled {times} times, with {finished} of {count} cases finished.")
    print(f"The same as an unbroken run's: {dict(zip(FILES, same))}. Left behind: {left or 'nothing'}.")


FILES = ("results.csv", "review.html")
PARTS = {part.__name__: part for part in (throughput, scheduling, kills)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--cases", type=int, help="in place of each part's own number")
    arguments = parser.parse_args()
    print(machine())
    for name in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder), *filter(None, [arguments.cases]))


if __name__ == "__main__":
    main()

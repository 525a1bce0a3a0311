"""AnatomyKit beside greedy with a majority vote and with joint label fusion, on the real atlas sets.

The peers run on the first case of each set, so that times are compared within one run. Their Dice over all test
cases is kept in peer_dice.json; --rescore measures it again.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from measuring import (
    ANATOMYKIT,
    SETS,
    SHARED,
    machine,
    mean_dice,
    print_header,
    print_row,
    scored_cases,
    seconds_of,
    timed,
)

from anatomykit import atlas

PEER_DICE = Path(__file__).with_name("peer_dice.json")


def run_peer(options, name, case, joint, output):
    """Seconds until the vote and until joint fusion, files in to labels out."""
    atlases = sorted((options.data / name / "atlases").glob("*_image.nii.gz"))
    command = [options.peer_python, options.peers, "greedy", "--atlases", *atlases, "--image", case.image]
    command += ["--out", output, "--spacing", SETS[name][1], *([] if joint else ["--no-jlf"])]
    lines = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout.splitlines()
    return json.loads(next(line for line in lines if line.startswith('{"peer"')))["seconds"]


def rescore(options, name, work):
    scores = {"vote": [], "jlf": []}
    for case in scored_cases(options.data, name):
        run_peer(options, name, case, True, work / "peer")
        for method, dice in scores.items():
            dice.append(mean_dice(work / "peer" / f"{method}.nii.gz", case.labels))
    kept = json.loads(PEER_DICE.read_text())
    kept[name] |= {f"greedy, {method}": round(np.mean(dice), 3) for method, dice in scores.items()}
    PEER_DICE.write_text(json.dumps(kept, indent=2) + "\n")


def measure(options, name, work):
    cases, model = scored_cases(options.data, name), work / "model"
    build, build_memory = timed(*ANATOMYKIT, "atlas", "build", options.data / name / "atlases", "-o", model)
    runs = [timed(*ANATOMYKIT, "atlas", "segment", c.image, "--model", model, "-o", work / c.name) for c in cases]
    dice = np.mean([mean_dice(work / case.name / "labels.nii.gz", case.labels) for case in cases])
    second = [seconds_of(atlas.segment, cases[0].image, model, work / "warm")[0] for _ in range(2)][1]
    peer = run_peer(options, name, cases[0], name in options.joint, work / "peer")
    best_name, best = max(json.loads(PEER_DICE.read_text())[name].items(), key=lambda item: item[1])
    first = runs[0][0]
    print_row(
        f"`{name}`",
        f"**{dice:.3f}**",
        f"{best:.3f} ({best_name})",
        f"**{first:.1f}** ({np.mean([seconds for seconds, _ in runs]):.1f})",
        f"{second:.1f}",
        *(f"{peer[m]:.0f} ({peer[m] / first:.1f}x)" if m in peer else "not run" for m in ("vote", "jlf")),
        f"{build:.0f}",
        f"{max(memory for _, memory in runs):.2f} / {build_memory:.2f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="a Python with antspyx, picsl-greedy and SimpleITK")
    parser.add_argument("--peers", type=Path, default=SHARED / "tools/peers.py", help="the script that runs the peers")
    parser.add_argument("--data", type=Path, default=SHARED / "data")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--joint", nargs="*", choices=SETS, default=list(SETS), help="where to time joint fusion too")
    parser.add_argument("--rescore", action="store_true")
    options = parser.parse_args()
    print(machine())
    print_header(
        *("set", "Dice", "best peer's Dice", "command, s (mean of all cases)", "second call, s"),
        *("greedy vote, s", "greedy joint fusion, s", "build, s", "peak GB, segment / build"),
    )
    for name in options.sets:
        with tempfile.TemporaryDirectory() as work:
            if options.rescore:
                rescore(options, name, Path(work))
            measure(options, name, Path(work))


if __name__ == "__main__":
    main()

"""AnatomyKit beside greedy with a majority vote and with joint label fusion, on the real atlas sets.

The peers run on the first case of each set, so that times are compared within one run. Their scores over all test
cases are kept in peer_scores.json; --rescore measures them again.
"""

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
    set_parser,
    timed,
)

from anatomykit import atlas, compare

PEER_SCORES = Path(__file__).with_name("peer_scores.json")


def run_peer(options, name, case, joint, output):
    """Seconds until the vote and until joint fusion, files in to labels out."""
    atlases = sorted((options.data / name / "atlases").glob("*_image.nii.gz"))
    command = [options.peer_python, options.peers, "greedy", "--atlases", *atlases, "--image", case.image]
    command += ["--out", output, "--spacing", SETS[name][1], *([] if joint else ["--no-jlf"])]
    lines = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout.splitlines()
    return json.loads(next(line for line in lines if line.startswith('{"peer"')))["seconds"]


def scores(labels, cases):
    """Mean Dice and 95th-percentile distance, over the structures that the references have."""
    rows = [
        row for found, case in zip(labels, cases) for row in compare(found, case.labels) if row["reference_volume_ml"]
    ]
    distances = [row["hausdorff95_mm"] for row in rows if row["hausdorff95_mm"] is not None]
    dice = np.mean([mean_dice(found, case.labels) for found, case in zip(labels, cases)])
    return {"dice": round(float(dice), 3), "hausdorff95_mm": round(float(np.mean(distances)), 1)}


def rescore(options, name, work):
    cases = scored_cases(options.data, name)
    for case in cases:
        run_peer(options, name, case, True, work / case.name)
    kept = json.loads(PEER_SCORES.read_text())
    for method in ("vote", "jlf"):
        kept[name][f"greedy, {method}"] = scores([work / case.name / f"{method}.nii.gz" for case in cases], cases)
    PEER_SCORES.write_text(json.dumps(kept, indent=2) + "\n")


def measure(options, name, work):
    cases, model, build = scored_cases(options.data, name), (options.models or work) / name, "kept"
    if not model.exists():
        cost = timed(*ANATOMYKIT, "atlas", "build", options.data / name / "atlases", "-o", model)
        build = "{:.0f} s, {:.2f} GB".format(*cost)
    outputs = [work / "ours" / case.name for case in cases]
    runs = [timed(*ANATOMYKIT, "atlas", "segment", c.image, "--model", model, "-o", o) for c, o in zip(cases, outputs)]
    ours = scores([output / "labels.nii.gz" for output in outputs], cases)
    second = [seconds_of(atlas.segment, cases[0].image, model, work / "warm")[0] for _ in range(2)][1]
    peer = run_peer(options, name, cases[0], name in options.joint, work / "peer") if options.peer_python else {}
    peers = json.loads(PEER_SCORES.read_text())[name]
    best, first = max(peers, key=lambda method: peers[method]["dice"]), runs[0][0]
    print_row(
        f"`{name}`",
        f"**{ours['dice']:.3f}**",
        f"{peers[best]['dice']:.3f} ({best})",
        f"{ours['hausdorff95_mm']} / {peers['greedy, jlf'].get('hausdorff95_mm', '-')}",
        f"**{first:.1f}** ({np.mean([seconds for seconds, _ in runs]):.1f})",
        f"{second:.1f}",
        f"{max(memory for _, memory in runs):.2f}",
        *(f"{peer[m]:.0f} ({peer[m] / first:.1f}x)" if m in peer else "not run" for m in ("vote", "jlf")),
        build,
    )


def main():
    parser = set_parser(__doc__)
    parser.add_argument("--peer-python", help="a Python with antspyx, picsl-greedy and SimpleITK")
    parser.add_argument("--peers", type=Path, default=SHARED / "tools/peers.py", help="the script that runs the peers")
    parser.add_argument("--joint", nargs="*", choices=SETS, default=list(SETS), help="where to time joint fusion too")
    parser.add_argument("--rescore", action="store_true")
    options = parser.parse_args()
    print(machine())
    print_header(
        *("set", "Dice", "best peer's Dice", "95 % distance, ours / greedy jlf, mm", "command, s (mean of all cases)"),
        *("second call, s", "peak GB", "greedy vote, s", "greedy jlf, s", "build"),
    )
    for name in options.sets:
        with tempfile.TemporaryDirectory() as work:
            if options.rescore:
                rescore(options, name, Path(work))
            measure(options, name, Path(work))


if __name__ == "__main__":
    main()

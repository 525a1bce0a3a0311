"""Time and memory of one analysis of two 256 x 256 views: `python Testing/benchmarks/kidney_speed.py`."""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from kidney.dicom_files import write_nm

from anatomykit import kidney
from anatomykit.kidney.demo import demo_patient

RUNS = 7


def median_seconds(action):
    times = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def main():
    patient = demo_patient()
    with tempfile.TemporaryDirectory() as folder:
        scan = write_nm(Path(folder, "scan.dcm"), patient.anterior, patient.posterior, pixel_mm=patient.camera.pixel_mm)
        output = Path(folder, "result")
        command = [sys.executable, "-m", "anatomykit", "kidney", "analyze", scan, "-o", output]
        print(f"Two views of {len(patient.posterior)} pixels square; median of {RUNS} runs")
        for name, action in {
            "As a process, with its report": lambda: subprocess.run(command, check=True, capture_output=True),
            "Warm, from the file to the numbers": lambda: kidney.analyze(scan),
            "Warm, with its files and report": lambda: kidney.analyze(scan, output),
        }.items():
            print(f"{name}: {median_seconds(action):.2f} s")
            if "process" in name:
                peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
                print(f"Its peak memory: {peak / (2**20 if sys.platform == 'darwin' else 2**10):.0f} MB")
    print("torch imported:", "torch" in sys.modules)


if __name__ == "__main__":
    main()

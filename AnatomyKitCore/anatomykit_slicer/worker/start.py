"""The worker's script: `python start.py FOLDER SLICER_PID`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 - users may choose any Python
        sys.exit("AnatomyKit needs Python 3.11 or later")
    # The extension's own library comes before an installed one, so the two sides never differ in version.
    sys.path[0] = str(Path(__file__).parents[2])
    from anatomykit_slicer.worker.server import serve

    serve(Path(sys.argv[1]), int(sys.argv[2]))

import json
import shutil

import pytest
from batch.cohorts import write_child

from anatomykit import batch


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """A study with three scans and a damaged one in `scans`, and an unbroken run's results in `out`."""
    study = tmp_path_factory.mktemp("Studie ä 肾")
    for seed in (1, 2, 3):
        scan = write_child(study / "scans" / f"child{seed}.dcm", seed)
    (study / "scans" / "damaged.dcm").write_bytes(scan.read_bytes()[:3000])
    batch.run("kidney", study / "scans", study / "out")
    return study


@pytest.fixture
def study(unbroken, tmp_path):
    """The same, moved to where a test may change it."""
    study = shutil.copytree(unbroken, tmp_path / "study")
    ledger = study / "out" / ".batch" / "cohort.json"
    ledger.write_text(ledger.read_text().replace(_in_json(unbroken / "scans"), _in_json(study / "scans")))
    return study


def _in_json(path):
    return json.dumps(str(path))[1:-1]

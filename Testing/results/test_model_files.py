import json
import os

import numpy as np
import pytest

from anatomykit import InputError
from anatomykit.learning import model_files
from anatomykit.learning.model_files import ModelFiles

FILES = ModelFiles("test", 1)


@pytest.fixture
def model(tmp_path):
    FILES.create(tmp_path / "model", {"note": "first"}, {"a": {"x": np.arange(99)}})
    return tmp_path / "model"


def test_replacing_removes_the_old_parts_and_nothing_else(model):
    (model / "notes.txt").write_text("mine")
    with FILES.changing(model):
        FILES.replace(model, {"note": "second"}, {"b": {"x": np.ones(3)}})
    manifest, parts = FILES.load(model)
    assert (manifest["note"], parts["b"]["x"].tolist()) == ("second", [1, 1, 1])
    assert len(list(model.glob("part-*"))) == 1
    assert (model / "notes.txt").exists()


@pytest.mark.parametrize("writes_before_failing", [0, 1, 2])
def test_a_full_disk_leaves_the_model_as_it_was(model, monkeypatch, writes_before_failing):
    before = {path.name: path.read_bytes() for path in model.glob("[!.]*")}
    remaining = iter(range(writes_before_failing))

    def sync(_):
        if next(remaining, None) is None:
            raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(OSError, match="No space"), FILES.changing(model):
        FILES.replace(model, {}, {"b": {"x": np.ones(3)}, "c": {"x": np.ones(4)}})
    assert {path.name: path.read_bytes() for path in model.glob("[!.]*")} == before


def test_a_changed_part_is_refused(model):
    [part] = model.glob("part-*")
    part.write_bytes(part.read_bytes()[:-1])
    with pytest.raises(InputError, match="damaged"):
        FILES.load(model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "update AnatomyKit"),
        ({"kind": "other"}, "is for 'other'"),
        ({"parts": {"a": "../x"}}, "no part"),
    ],
)
def test_a_foreign_manifest_is_refused(model, change, message):
    path = model / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        FILES.load(model)


def test_a_model_is_not_built_over_another(model):
    with pytest.raises(InputError, match="already there"):
        FILES.create(model, {}, {})


def test_a_second_writer_is_turned_away(model, monkeypatch):
    monkeypatch.setattr(model_files, "LOCK_WAIT_SECONDS", 0.05)
    with FILES.changing(model), pytest.raises(InputError, match="another program"), FILES.changing(model):
        pass

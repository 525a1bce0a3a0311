import hashlib
import json
from pathlib import Path

import pytest

from anatomykit import InputError
from anatomykit.results.folder import staged


def write(folder, **files):
    with staged(folder, "test", {"warnings": []}) as stage:
        for name, text in files.items():
            (stage / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != "result.json"}


def test_the_result_lists_the_hashes_of_its_files(tmp_path):
    write(tmp_path / "new" / "out", a="one")
    assert json.loads((tmp_path / "new/out/result.json").read_text())["files"] == {
        "a": hashlib.sha256(b"one").hexdigest()
    }


def test_a_second_run_replaces_its_own_files_only(tmp_path):
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, a="one", b="one")
    write(tmp_path, a="two")
    assert contents(tmp_path) == {"a": "two", "notes": "mine"}


@pytest.mark.parametrize("written_before", [True, False])
def test_a_users_file_is_never_replaced(tmp_path, written_before):
    if written_before:
        write(tmp_path, a="one")
    (tmp_path / "a").write_text("edited")
    with pytest.raises(InputError, match="move that file away"):
        write(tmp_path, a="two", b="two")
    assert contents(tmp_path) == {"a": "edited"}


def test_a_failure_while_writing_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "out", "test", {}) as stage:
        (stage / "a").write_text("half")
        raise KeyboardInterrupt
    assert not (tmp_path / "out").exists()


def test_a_run_stopped_while_moving_files_in_is_unfinished_and_can_be_repeated(tmp_path, monkeypatch):
    write(tmp_path, a="one", b="one")
    move = Path.replace

    def stop_at_b(path, target):
        if path.name == "b":
            raise KeyboardInterrupt
        return move(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop_at_b)
        write(tmp_path, a="two", b="two")
    assert not (tmp_path / "result.json").exists()
    write(tmp_path, a="three", b="three")
    assert contents(tmp_path) == {"a": "three", "b": "three"}

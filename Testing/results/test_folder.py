import hashlib
import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest

from anatomykit import InputError
from anatomykit.results.folder import staged

KILLED = """
import os, pathlib, sys
from anatomykit.results.folder import staged
move = pathlib.Path.replace
pathlib.Path.replace = lambda path, to: os._exit(9) if to == pathlib.Path(sys.argv[1], "b") else move(path, to)
with staged(sys.argv[1], "test", {}) as stage:
    for name in "ab":
        (stage / name).write_text("two")
"""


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


@pytest.mark.parametrize("failure", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize("moves", range(1, 7))
def test_a_run_stopped_while_moving_files_in_leaves_the_earlier_result(tmp_path, monkeypatch, failure, moves):
    write(tmp_path, a="one", b="one")
    earlier, move, count = (tmp_path / "result.json").read_text(), Path.replace, itertools.count()

    def stop_once(path, target):
        if next(count) == moves:
            raise failure
        return move(path, target)

    with monkeypatch.context() as patch, pytest.raises(failure):
        patch.setattr(Path, "replace", stop_once)
        write(tmp_path, a="two", b="two")
    assert [(tmp_path / name).read_text() for name in ("a", "b", "result.json")] == ["one", "one", earlier]
    write(tmp_path, a="three", b="three")
    assert contents(tmp_path) == {"a": "three", "b": "three"}


def test_a_run_killed_while_moving_files_in_is_unfinished_and_can_be_repeated(tmp_path):
    write(tmp_path, a="one", b="one")
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode == 9
    assert not (tmp_path / "result.json").exists()
    write(tmp_path, a="three", b="three")
    assert contents(tmp_path) == {"a": "three", "b": "three"}

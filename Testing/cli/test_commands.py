import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from anatomykit import InputError
from anatomykit.atlas.phantom import make_phantom
from anatomykit.cli import main
from anatomykit.image import Image, write_image, write_segmentation


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def succeed(*words):
    result = run(*words, "--debug")
    assert result.exit_code == 0, result.output or result.exception
    return result.output


@pytest.fixture
def here(tmp_path, monkeypatch, atlas_model):
    image, labels = make_phantom(0, spacing=7)
    monkeypatch.chdir(tmp_path)
    write_image(image, "new_image.nrrd")
    write_segmentation(labels, "truth.seg.nrrd")
    shutil.copytree(atlas_model, "model")
    return tmp_path


def test_help_imports_nothing_heavy():
    code = "import sys, anatomykit.cli; print({'numpy', 'torch', 'scipy'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"


def test_the_demo_prints_its_dice_and_report(tmp_path):
    output = subprocess.check_output([sys.executable, "-m", "anatomykit", "demo", "-o", tmp_path], text=True)
    assert float(re.search(r"Mean Dice: (\S+)", output)[1]) > 0.95
    assert f"Report: {tmp_path.resolve() / 'report.html'}" in output
    assert (tmp_path / "report.html").exists()


def test_the_whole_loop(here, atlas_folder):
    assert "contains the atlases' images" in succeed("atlas", "build", atlas_folder, "-o", "built", "--steps", 0)
    assert "spleen" in succeed("atlas", "segment", "new_image.nrrd", "--model", "built", "-o", "out", "--device", "cpu")
    rows = json.loads(succeed("compare", "out/labels.nii.gz", "truth.seg.nrrd", "--json"))
    assert min(row["dice"] for row in rows) > 0.88
    assert "Saved 5 atlases" in succeed("atlas", "add", "built", "new_image.nrrd", "out/segmentation.seg.nrrd")
    succeed("atlas", "remove", "built", "p1")
    assert succeed("atlas", "list", "built").split()[2::2] == ["p2", "p3", "p4", "new"]
    assert "liver" in succeed("atlas", "evaluate", "built", "-o", "scores", "--folds", 2, "--fusion", "local")
    assert json.loads((here / "scores/result.json").read_bytes())["mean_dice"] > 0.8


def test_segmenting_with_no_build_gives_the_models_result(here, atlas_folder):
    succeed("atlas", "segment", "new_image.nrrd", "--atlases", atlas_folder, "-o", "direct")
    succeed("atlas", "segment", "new_image.nrrd", "--model", "model", "-o", "out")
    assert "Mean Dice: 1.000" in succeed("compare", "direct/labels.nii.gz", "out/labels.nii.gz")


def test_register_reports_folding(here, atlas_folder):
    assert "Folded voxels" in succeed("register", atlas_folder / "p1_image.nii.gz", "new_image.nrrd", "-o", "out")
    assert {path.name for path in (here / "out").iterdir()} == {
        "transform.h5",
        "registered.nii.gz",
        "report.html",
        "result.json",
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("atlas segment absent.nii --model model -o out", "absent.nii: there is no such file"),
        ("atlas segment cut.nrrd --model model -o out", "cut.nrrd: the file is truncated"),
        ("atlas segment new_image.nrrd --model . -o out", "this is not a model"),
        ("atlas segment new_image.nrrd --model model -o out --device cuda:99", "device 'cuda:99'"),
        ("atlas segment new_image.nrrd --model model -o cut.nrrd/out", "a file is in the way"),
        ("atlas build model -o out", "holds no atlases"),
        ("atlas add model new_image.nrrd soft.nii", "soft.nii: it has fractional label values"),
        ("register cut.nrrd new_image.nrrd -o out", "cut.nrrd"),
        ("compare soft.nii truth.seg.nrrd", "fractional"),
    ],
)
def test_bad_input_gives_status_2_one_sentence_and_no_output(here, command, message):
    (here / "cut.nrrd").write_bytes((here / "new_image.nrrd").read_bytes()[:5000])
    grid = make_phantom(0, spacing=20)[0].grid
    write_image(Image(np.full(grid.shape, 0.5), grid), "soft.nii")
    result = run(*command.split())
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1)
    assert message in result.output
    assert not (here / "out").exists()
    assert isinstance(run("--debug", *command.split()).exception, InputError)

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from anatomykit import InputError, spine
from anatomykit.image import Image, Structure, write_image
from anatomykit.spine.levels import LABELS
from anatomykit.spine.training.cases import case_of, upright_labels
from anatomykit.spine.training.examples import reader_example
from anatomykit.spine.training.layouts import find_sources
from anatomykit.spine.training.rendering import render_body
from anatomykit.spine.training.transplant import transplant


@pytest.fixture(scope="module")
def case(trunk):
    return case_of(upright_labels(trunk.segmentation), trunk.segmentation.structures).showing(trunk.image)


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_image(image, path)


def test_centres_come_from_the_bodies_and_not_the_whole_vertebrae(trunk, case):
    assert case.names == tuple(trunk.centres)
    misses = np.linalg.norm(case.centres - list(trunk.centres.values()), axis=1)
    assert misses[:-1].max() < 3 and misses[-1] < 10


def test_an_examples_targets_agree_with_each_other(case):
    for seed in range(6):
        example = reader_example(case, np.random.default_rng(seed))
        peaks = example.centre > 0.7
        assert peaks.any() and example.bone[::2, ::2, ::2][peaks].mean() > 0.9
        assert example.offset[peaks].abs().max() < 0.5


def test_a_transplanted_spine_has_its_own_vertebrae_and_the_hosts_sacrum(case):
    grid = case.labels.grid.moved(np.diag([1.1, 1.1, 1.1, 1]))
    shape = replace(
        case, labels=replace(case.labels, grid=grid), names=case.names[6:-1], centres=1.1 * case.centres[6:-1]
    )
    made = transplant(shape, case, np.random.default_rng(0))
    assert made.names == case.names[6:] and np.linalg.norm(made.centres[-1] - 1.1 * case.centres[-1]) < 6
    for name in ("L3", "S1"):
        assert made.scan.array[made.labels.array == LABELS[name]].mean() > 150
    assert (made.labels.array == 22).sum() * made.labels.grid.voxel_mm3 == pytest.approx(
        (case.labels.array == 22).sum() * grid.voxel_mm3, rel=0.05
    )


def test_a_map_of_organs_is_rendered_with_their_densities(case):
    labels = case.labels.crop((slice(60, 110), slice(None), slice(None)))
    labels = replace(labels, array=labels.array.copy())
    labels.array[:, 10:40, 10:40] = 99
    structures = (
        *(Structure.numbered(value, f"vertebrae_{name}") for name, value in LABELS.items()),
        Structure.numbered(99, "lung_left"),
    )
    scan = render_body(labels, structures, np.random.default_rng(0)).array
    assert scan[labels.array == 99].mean() < -550 and scan[labels.array == 22].mean() > 150


def test_both_public_layouts_train_a_model_that_is_scored_on_other_patients(trunk, tmp_path):
    box = (slice(25, 125), slice(25, None), slice(35, 95))
    image, labels = trunk.image.crop(box), trunk.segmentation.flattened().crop(box)
    for series in ("sub-verse401_split-verse201", "sub-verse401_split-verse253"):
        save(image, tmp_path / f"verse/rawdata/sub-verse401/{series}_ct.nii.gz")
        save(labels, tmp_path / f"verse/derivatives/sub-verse401/{series}_seg-vert_msk.nii.gz")
    save(image, tmp_path / "total/s0001/ct.nii.gz")
    for name, value in {"sacrum": 26, "vertebrae_L4": 23, "vertebrae_L5": 24, "vertebrae_C1": 1, "liver": 22}.items():
        save(
            Image((labels.array == value).astype(np.uint8), labels.grid),
            tmp_path / f"total/s0001/segmentations/{name}.nii.gz",
        )
    sources = find_sources(tmp_path)
    assert [(each.patient, bool(each.image)) for each in sources] == [("verse401", True)] * 2 + [("s0001", True)]

    trained = spine.train(tmp_path, tmp_path / "model", steps=1, hold_out=["verse401"], credit="Phantoms")
    model = spine.load_model(tmp_path / "model")
    assert model.card == trained.card and (model.card["real_scans"], model.card["held_out"]["vertebrae"]) == (1, 8)
    assert not torch.equal(model.reader.fine.weight, spine.load_model().reader.fine.weight)
    assert not list((tmp_path / "model").glob("*.pt"))
    with pytest.raises(InputError, match="already there"):
        spine.train(tmp_path, tmp_path / "model")


def test_unusable_training_input_is_refused(trunk, tmp_path):
    with pytest.raises(InputError, match="no label maps"):
        spine.train(tmp_path, tmp_path / "model")
    save(trunk.segmentation.flattened().crop((slice(60, 110),) * 3), tmp_path / "a_labels.nii.gz")
    (tmp_path / "centres.json").write_text(json.dumps({"a": {"L9": [0, 0, 0]}}))
    for message, settings in {
        "no scan is left": {},
        "no case has this name": {"hold_out": ["b"]},
        "no file of centres": {"centres": tmp_path / "centres.json"},
    }.items():
        with pytest.raises(InputError, match=message):
            spine.train(tmp_path, tmp_path / "model", **settings)
    assert not (tmp_path / "model").exists()

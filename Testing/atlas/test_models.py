import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from anatomykit import InputError, atlas, compare, progress
from anatomykit.atlas.phantom import make_phantom
from anatomykit.image import Segmentation, Structure

IMAGE, TRUTH = make_phantom(0, spacing=7)


def scans(change=lambda seed, labels: labels, count=3):
    phantoms = {seed: make_phantom(seed, spacing=7) for seed in range(1, count + 1)}
    return [atlas.LabelledScan(f"p{seed}", image, change(seed, labels)) for seed, (image, labels) in phantoms.items()]


def relabelled(labels, table):
    return replace(labels, layers=(np.uint8(table)[labels.layers[0]],))


def dice(model, truth=TRUTH):
    return {row["name"]: row["dice"] for row in compare(atlas.segment(IMAGE, model).segmentation, truth)}


@pytest.fixture
def model(atlas_model, tmp_path):
    return shutil.copytree(atlas_model, tmp_path / "model")


def test_keypoints_recur_across_the_atlases(atlas_model):
    model = atlas.load_model(atlas_model)
    members = model.frame.clusters.members
    assert ((members >= 0).sum(0) >= 3).sum() > 30
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in members)


def test_a_model_grown_from_one_atlas_is_as_good_as_a_built_one(atlas_model, tmp_path):
    first, *rest = scans(count=4)
    alone = np.mean([*dice(atlas.build([first], tmp_path)).values()])
    for scan in rest:
        atlas.add(tmp_path, scan.image, scan.labels, name=scan.name)
    grown, built = (np.mean([*dice(folder).values()]) for folder in (tmp_path, atlas_model))
    assert 0.8 < alone < grown == pytest.approx(built, abs=0.01)


def test_removing_an_atlas_removes_its_traces(model):
    before = atlas.load_model(model)
    part = json.loads((model / "manifest.json").read_bytes())["parts"]["atlas:p2"]
    after = atlas.remove(model, "p2")
    assert [entry["name"] for entry in atlas.describe(model)["atlases"]] == ["p1", "p3", "p4"]
    assert not (model / part).exists()
    assert len(after.frame.clusters.members) == 3
    assert min(dice(before).values()) > 0.85  # a job that loaded the model earlier is unaffected
    with pytest.raises(InputError, match="choose one of p1, p3, p4"):
        atlas.remove(model, "p2")


def test_an_interrupted_or_refused_add_leaves_the_model_as_it_was(model):
    def interrupt(_, share):
        if share >= 0.3:
            raise KeyboardInterrupt

    before = {path.name: path.read_bytes() for path in model.glob("[!.]*")}
    with pytest.raises(KeyboardInterrupt), progress.reporting(interrupt):
        atlas.add(model, IMAGE, TRUTH)
    with pytest.raises(InputError, match="already has"):
        atlas.add(model, IMAGE, TRUTH, name="p1")
    with pytest.raises(InputError, match="nothing is labelled"):
        atlas.add(model, IMAGE, relabelled(TRUTH, [0] * 5))
    with pytest.raises(InputError, match="not CT"):
        atlas.add(model, replace(IMAGE, array=IMAGE.array + 1024), TRUTH)
    assert {path.name: path.read_bytes() for path in model.glob("[!.]*")} == before


@pytest.mark.parametrize("key", ["atlases", "structures"])
def test_a_manifest_that_lost_an_entry_is_refused(model, key):
    manifest = json.loads((model / "manifest.json").read_bytes())
    manifest[key].pop()
    (model / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="damaged"):
        atlas.load_model(model)


@pytest.mark.parametrize("fusion", ["patch", "majority", "staple", "best"])
def test_atlases_that_lack_a_structure_abstain(fusion, sparse_model):
    found = atlas.segment(IMAGE, sparse_model, settings=atlas.Settings(fusion)).segmentation
    assert compare(found, TRUTH)[3]["dice"] > 0.8


@pytest.fixture(scope="module")
def sparse_model():
    return atlas.build(
        scans(lambda seed, labels: labels if seed == 2 else relabelled(labels, [0, 1, 2, 3, 0]), 4), steps=0
    )


def test_overlapping_structures_with_large_labels_are_kept():
    def with_core(_, labels):
        structures = [*labels.structures, Structure.numbered(2035, "core")]
        masks = [
            *(labels.mask(s.label) for s in labels.structures),
            ndimage.binary_erosion(labels.mask(1), iterations=2),
        ]
        return Segmentation.from_masks(labels.grid, structures, masks)

    found = atlas.segment(IMAGE, atlases=scans(with_core)).segmentation
    assert min(row["dice"] for row in compare(found, with_core(0, TRUTH))) > 0.8
    assert found.mask(1)[found.mask(2035)].all()


def test_default_names_are_matched_by_position():
    def drawn_in_any_order(seed, labels):
        table = [0, 4, 3, 2, 1] if seed == 2 else [0, 1, 2, 3, 4]
        return replace(
            relabelled(labels, table), structures=tuple(Structure.numbered(n, f"Segment_{n}") for n in range(1, 5))
        )

    model = atlas.build(scans(drawn_in_any_order, count=2))
    assert "In 'p2', going by position" in model.warnings[0]
    assert min(dice(model, drawn_in_any_order(0, TRUTH)).values()) > 0.85


def test_a_default_name_joins_the_named_structure_in_its_place(model):
    unnamed = replace(relabelled(TRUTH, [0, 0, 0, 0, 1]), structures=(Structure.numbered(1, "Segment_1"),))
    changed = atlas.add(model, IMAGE, unnamed)
    assert [s.label for s in changed.structures] == [1, 2, 3, 4]
    assert list(changed.atlases[-1].boxes) == [4]


def test_swapped_sides_are_pointed_out_when_adding(model):
    warnings = atlas.add(model, IMAGE, relabelled(TRUTH, [0, 1, 3, 2, 4])).warnings
    assert any("right kidney lies where the other atlases have left kidney" in warning for warning in warnings)


def test_evaluation_scores_every_case_and_finds_the_mislabelled_one(tmp_path):
    swapped = scans(lambda seed, labels: relabelled(labels, [0, 1, 3, 2, 4]) if seed == 2 else labels, count=5)
    summary = atlas.evaluate(swapped, tmp_path)
    assert len(summary["scores"]) == 5 * 4
    assert {(s["case"], s["name"]) for s in summary["suspects"]} == {("p2", "left kidney"), ("p2", "right kidney")}
    # Had p2's labels reached the model that segments it, its kidneys would overlap them.
    assert [s["dice"] for s in summary["scores"] if s["case"] == "p2"][1:3] == [0, 0]
    assert summary["structures"][0]["dice"] > 0.9
    assert "data:image/png" in (tmp_path / "report.html").read_text("utf-8")

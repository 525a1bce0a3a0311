import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage
from strategies import reoriented

from anatomykit import InputError, atlas, compare, progress
from anatomykit.atlas.learned import network
from anatomykit.atlas.learned.mirroring import mirrored_classes
from anatomykit.atlas.phantom import make_phantom
from anatomykit.image import Image, Segmentation, Structure, read_image
from anatomykit.registration.affine import rotation

STEPS = 150
FUSED = atlas.Settings(refinement="none", finish="none")


def with_cysts(seed):
    """They lie anywhere in the liver, so no registration finds them."""
    image, labels = make_phantom(seed, spacing=7)
    inner = np.argwhere(ndimage.binary_erosion(labels.layers[0] == 1, iterations=2))
    cysts = np.zeros(image.grid.shape, bool)
    cysts[tuple(np.random.default_rng(seed).choice(inner, 6).T)] = True
    cysts = ndimage.binary_dilation(cysts, ndimage.generate_binary_structure(3, 2))
    image.array[cysts] -= 100
    labels.layers[0][cysts] = 5
    return image, Segmentation(labels.layers, image.grid, (*labels.structures, Structure.numbered(5, "cysts")))


IMAGE, TRUTH = with_cysts(0)


def dice(model, settings=None, image=IMAGE, truth=TRUTH):
    found = atlas.segment(image, model, settings=settings or atlas.Settings()).segmentation
    return np.mean([row["dice"] for row in compare(found, truth)])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    atlas.build([atlas.LabelledScan(f"p{seed}", *with_cysts(seed)) for seed in range(1, 5)], folder, steps=0)
    atlas.train(folder, steps=STEPS)
    return folder


@pytest.fixture
def own(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


def test_training_removes_a_quarter_of_the_error_and_says_what_it_chose(trained):
    assert 1 - dice(trained) < 0.75 * (1 - dice(trained, FUSED))
    assert atlas.segment(IMAGE, trained).summary["settings"]["refinement"] in ("network", "forest")
    assert "held-out" in atlas.verdict(atlas.describe(trained))


@pytest.mark.parametrize(("refinement", "finish"), [("network", "mend"), ("forest", "both")])
def test_each_refinement_beats_fusion_alone(trained, refinement, finish):
    assert dice(trained, atlas.Settings(refinement=refinement, finish=finish)) > dice(trained, FUSED)


def test_one_thread_and_two_give_the_same_labels(trained):
    before, found = torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        found.append(atlas.segment(IMAGE, trained, settings=atlas.Settings(refinement="network", finish="both")))
    torch.set_num_threads(before)
    assert (found[0].segmentation.layers[0] != found[1].segmentation.layers[0]).sum() < 10


def test_the_network_takes_turned_scans_and_thicker_slices(trained):
    thick = IMAGE.crop((slice(None, None, 2), slice(None), slice(None)))
    grid = thick.grid.moved(rotation(2, 35))
    image, truth = (
        reoriented(replace(thick, grid=grid), (2, 0, 1), (-1, 1, -1)),
        replace(TRUTH.on(thick.grid), grid=grid),
    )
    assert dice(trained, atlas.Settings(refinement="network"), image, truth) > dice(trained, FUSED, image, truth)


def test_an_interrupted_build_resumes_to_the_same_model(atlas_folder, tmp_path):
    seen = []

    def interrupt(stage, done):
        if stage.startswith("Trying the stages"):
            raise KeyboardInterrupt

    with progress.reporting(interrupt), pytest.raises(KeyboardInterrupt):
        atlas.build(atlas_folder, tmp_path, steps=8)
    with progress.reporting(lambda stage, done: seen.append(stage)):
        resumed = atlas.build(atlas_folder, tmp_path, steps=8).stages["refinement"].arrays
    assert seen.count("Training the network") == 2  # its start and end, and no step
    for name, array in atlas.build(atlas_folder, steps=8).stages["refinement"].arrays.items():
        assert np.array_equal(array, resumed[name])
    assert not (tmp_path / ".training").exists()


def test_an_added_atlas_counts_at_once_even_with_a_new_structure(own):
    image, labels = with_cysts(5)
    spine = ndimage.binary_opening(image.array > 250) & (labels.layers[0] == 0)
    structures = (*labels.structures, replace(labels.structures[0], label=9, name="bone"))
    atlas.add(own, image, Segmentation((labels.layers[0] + 9 * spine.astype(np.uint8),), image.grid, structures))
    summary = atlas.segment(IMAGE, own).summary
    assert len(summary["atlases"]) == 5
    assert summary["settings"]["refinement"] != "none"
    assert [row["volume_ml"] > 5 for row in summary["structures"]] == [True] * 6


def test_the_cut_spares_a_faint_structure_that_came_after_the_training(own):
    image, labels = with_cysts(5)
    indices = np.moveaxis(np.indices(image.grid.shape), 0, -1)
    ball = np.linalg.norm(indices - np.argwhere(labels.layers[0] == 1).mean(0), axis=-1) < 2.5
    structures = (*labels.structures, Structure.numbered(9, "segment"))
    atlas.add(own, image, Segmentation((*labels.layers, np.uint8(9 * ball)), image.grid, structures))
    fused, cut = (atlas.segment(IMAGE, own, settings=s).segmentation for s in (FUSED, atlas.Settings(finish="cut")))
    assert cut.volume_ml(9) >= fused.volume_ml(9) > 0


@pytest.mark.parametrize("depth", [8, 16])
def test_shallow_patches_train_as_in_full_precision(depth, monkeypatch):
    def gradient():
        torch.manual_seed(0)
        corrector = network.Corrector(3, np.ones(3))
        features = corrector.features(torch.rand(2, 2, depth, 24, 24), torch.rand(2, depth, 24, 24, 6))
        (features * torch.randn(features.shape)).sum().backward()
        return torch.cat([each.grad.flatten() for each in corrector.encoders.parameters()])

    quick = gradient()
    monkeypatch.setattr(network, "quick_type", lambda device: torch.float32)
    assert torch.cosine_similarity(quick, gradient(), 0) > 0.8


def test_a_structure_that_fusion_never_finds_is_built_and_flagged():
    def speck(seed):
        image, labels = make_phantom(seed, 7)
        layer = np.zeros_like(labels.layers[0])
        layer[tuple(np.random.default_rng(seed).choice(np.argwhere(labels.layers[0] == 1), 2).T)] = 1
        return atlas.LabelledScan(str(seed), image, Image(layer, image.grid))

    model = atlas.build([speck(seed) for seed in range(1, 5)], steps=2)
    assert [row["needs_review"] for row in atlas.segment(IMAGE, model).summary["structures"]] == [True]


def test_evaluation_refuses_to_train_on_too_few(atlas_model):
    with pytest.raises(InputError, match="fewer than 4 atlases"):
        atlas.evaluate(atlas_model, steps=2)


@pytest.mark.parametrize(
    ("stage", "key"), [("landmarks", "references"), ("matches", "pairs"), ("refinement", "chosen")]
)
def test_damaged_stages_are_named_as_such(own, stage, key):
    manifest = json.loads((own / "manifest.json").read_bytes())
    del manifest["stages"][stage][key]
    (own / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="damaged"):
        atlas.segment(IMAGE, own)


def test_what_was_learned_goes_with_a_removed_atlas(own):
    assert "train again" in atlas.remove(own, "p2").warnings[0]
    assert atlas.segment(IMAGE, own).summary["settings"]["refinement"] == "none"
    with pytest.raises(InputError, match="no trained network"):
        atlas.segment(IMAGE, own, settings=atlas.Settings(refinement="network"))


def test_too_few_atlases_are_only_fused_and_the_build_says_so():
    model = atlas.build([atlas.LabelledScan(f"p{seed}", *make_phantom(seed, 7)) for seed in (1, 2)])
    assert "only fused" in model.warnings[-1]
    assert dice(model) == dice(model, FUSED)


def test_a_missing_organ_is_flagged_and_shown_first(trained, tmp_path):
    kidney = TRUTH.layers[0] == 3
    gone = Image(np.where(ndimage.binary_dilation(kidney), -90, IMAGE.array), IMAGE.grid)
    rows = {row["name"]: row for row in atlas.segment(gone, trained, tmp_path).summary["structures"]}
    assert [rows[name]["needs_review"] for name in ("liver", "right kidney", "left kidney")] == [False, False, True]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("left kidney") < page.index("liver")


def test_doubt_lies_where_the_errors_are(trained, tmp_path):
    result = atlas.segment(IMAGE, trained, tmp_path)
    doubt, wrong = read_image(tmp_path / "doubt.nii.gz"), result.segmentation.layers[0] != TRUTH.layers[0]
    assert doubt.grid.matches(IMAGE.grid)
    assert doubt.array[wrong].mean() > 3 * doubt.array[~wrong & (TRUTH.layers[0] > 0)].mean()
    for row in result.summary["structures"]:
        voxel = tuple(IMAGE.grid.to_index(row["most_doubtful_lps_mm"]).round().astype(int))
        assert doubt.array[voxel] > 0
        assert ndimage.binary_dilation(TRUTH.layers[0] == row["label"], iterations=4)[voxel]


def test_only_sided_anatomy_is_mirrored_and_its_labels_swap(atlas_model):
    def kidneys(seed):
        image, labels = make_phantom(seed, 7)
        layer = labels.layers[0] * np.isin(labels.layers[0], (2, 3))
        return atlas.LabelledScan(str(seed), image, Segmentation((layer,), image.grid, labels.structures[1:3]))

    assert mirrored_classes(atlas.build([kidneys(1), kidneys(2)], steps=0)) == [0, 2, 1]
    assert mirrored_classes(atlas.load_model(atlas_model)) is None


def test_shape_fusion_gives_whole_organs(atlas_model):
    found = atlas.segment(IMAGE, atlas_model, settings=atlas.Settings("shape")).segmentation.layers[0]
    assert [ndimage.label(found == label, np.ones((3, 3, 3)))[1] for label in (1, 2, 3, 4)] == [1] * 4

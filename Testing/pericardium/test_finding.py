import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from anatomykit import InputError
from anatomykit.atlas import pericardium, phantom
from anatomykit.atlas.pericardium import search
from anatomykit.atlas.pericardium.calibration import unbiased_margin
from anatomykit.atlas.pericardium.phantom import make_phantom
from anatomykit.atlas.pericardium.surface import RAYS, Surface, directions
from anatomykit.atlas.pericardium.training import learnable_sac
from anatomykit.image import Grid, Structure
from anatomykit.image.volume import Volume


def dice(result, truth):
    found = result.segmentation.mask(1)
    return 2 * (found & truth.mask(1)).sum() / (found.sum() + truth.mask(1).sum())


@settings(max_examples=5)
@given(st.tuples(*[st.floats(25, 45)] * 3), st.tuples(*[st.floats(0.8, 2)] * 3))
def test_an_ellipsoid_fills_its_own_voxels(radii, spacing):
    grid = Grid.upright(tuple(100 // np.array(spacing)), spacing, (300, -20, 5))
    mask = Surface(grid.centre, 1 / np.linalg.norm(directions() / radii, axis=1)).mask_on(grid)
    reach = np.linalg.norm((mask.grid.points() - grid.centre) / radii, axis=-1)
    assert mask.array[reach < 0.99].all() and not mask.array[reach > 1.01].any()
    assert mask.array.sum() * grid.voxel_mm3 == pytest.approx(4 / 3 * np.pi * np.prod(radii), rel=0.01)


@given(st.integers(0, 1000))
def test_the_cut_finds_the_cheapest_surface(seed):
    costs, pairs = np.random.default_rng(seed).random((4, 4)), np.array([[0, 1], [1, 2], [2, 3], [0, 2]])

    def energy(chosen):
        return costs[range(4), chosen].sum() + 0.15 * np.abs(np.diff(np.array(chosen)[pairs])).sum()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "neighbours", lambda: pairs)
        found = search.cut_surface(costs, 0.15)
    assert energy(found) == pytest.approx(min(map(energy, itertools.product(range(4), repeat=4))))


def test_the_fit_is_finer_than_the_candidates_and_bridges_a_gap():
    sphere, offsets = Surface(np.zeros(3), np.full(RAYS, 55.0)), np.arange(-4, 4.1, 0.5)
    true = 1.3 + directions()[:, 0]
    scores = np.exp(-0.5 * np.square((offsets - true[:, None]) / 0.3))
    scores[directions()[:, 2] > 0.97] = 1
    assert np.abs(search.fit_surface(sphere, offsets, scores, true.round(), sphere).radii - 55 - true).max() < 0.15


def test_the_margin_restores_the_usual_loss_of_fat_and_needs_fat_to_tell():
    grid = Grid.upright((50, 50, 50), 1.0, (0, 0, 0))
    fat, muscle = (Volume(torch.full((1, *grid.shape), level), grid) for level in (-100.0, 40.0))
    true, *found = (Surface(grid.centre + 0.3, np.full(RAYS, radius)) for radius in (20.0, 19.7, 19.7, 23.0))
    assert unbiased_margin((fat, one, true) for one in found) == pytest.approx(0.3, abs=0.04)
    assert unbiased_margin((muscle, one, true) for one in found) == 0


def test_learning_improves_on_the_fused_distances_which_an_untrained_model_falls_back_to(heart, heart_model):
    image, truth = heart
    plain = pericardium.measure(image, replace(heart_model, stages={}))
    assert plain.summary["method"] == "distances" and "has not learned" in plain.summary["warnings"][0]
    for method in ("network", "forest"):
        result = pericardium.measure(image, heart_model, method=method)
        assert result.summary["method"] == method and result.summary["warnings"] == []
        assert dice(result, truth) > max(0.9, dice(plain, truth))


def test_nothing_is_learned_for_another_organ(heart_model):
    assert learnable_sac(heart_model) == [1]
    assert learnable_sac(replace(heart_model, structures=(Structure.numbered(1, "liver"),))) == []


def test_a_heart_partly_out_of_view_is_reported(heart, heart_model):
    summary = pericardium.measure(heart[0].crop((slice(20, None), slice(None), slice(None))), heart_model).summary
    assert summary["truncated"] and "partly out of view" in summary["warnings"][0]


def test_a_scan_without_contrast_is_reported(heart_model):
    summary = pericardium.measure(make_phantom(0, 3.0, contrast=False)[0], heart_model, method="distances").summary
    assert any("no contrast medium" in warning for warning in summary["warnings"])


def test_an_abdomen_is_refused(heart_model):
    with pytest.raises(InputError, match="no heart"):
        pericardium.measure(phantom.make_phantom(0)[0].crop((slice(0, 38), slice(None), slice(None))), heart_model)

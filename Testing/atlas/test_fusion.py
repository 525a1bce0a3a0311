import pytest
import torch

from anatomykit.atlas import FUSIONS
from anatomykit.atlas.ballots import ABSTAINS, Ballots
from anatomykit.atlas.fusion import METHODS, patch
from anatomykit.atlas.fusion.shares import tally
from anatomykit.image import Grid

SHAPE = (16, 16, 24)


def slab(edge):
    return (torch.arange(SHAPE[2]) < edge).expand(SHAPE).short()


def ballots(votes, images=None, fits=None):
    votes = torch.stack(votes)
    images = 0.6 * votes.float() if images is None else 0.6 * torch.stack(images).float()
    fits = torch.tensor(fits or [0.5] * len(votes))
    return Ballots(Grid.upright(SHAPE), 0.6 * slab(12), images, votes, fits, 2)


def winners(method, *arguments, **keywords):
    return METHODS[method](ballots(*arguments, **keywords)).classes[0]


def test_every_documented_fusion_exists():
    assert {*METHODS, "shape"} == FUSIONS.keys()  # that one needs more than the ballots


def test_a_tally_gives_shares_of_those_who_vote():
    votes = torch.tensor([1, 1, 2, ABSTAINS], dtype=torch.int16).view(4, 1, 1, 1)
    result = tally(votes, torch.ones(1), 3)
    assert result.classes.flatten().tolist() == [1, 2, 0]
    assert result.shares.flatten().tolist() == pytest.approx([2 / 3, 1 / 3, 0], abs=1e-4)  # the tie-break


def test_the_majority_takes_the_median_border():
    assert torch.equal(winners("majority", [slab(8), slab(11), slab(20)]), slab(11))


@pytest.mark.parametrize("method", ["global", "best", "local"])
def test_one_good_atlas_outweighs_two_poor_ones(method):
    assert torch.equal(winners(method, [slab(16), slab(12), slab(16)], fits=[0.4, 0.8, 0.4]), slab(12))


def test_selection_ignores_the_worse_half():
    votes = [slab(edge) for edge in (20, 20, 12, 12, 20)]
    assert torch.equal(winners("selection", votes, fits=[0.1, 0.2, 0.7, 0.8, 0.9]), slab(12))


def test_staple_finds_the_reliable_atlases():
    flips = torch.rand(5, *SHAPE, generator=torch.Generator().manual_seed(0)) < 0.4
    votes = [slab(12), slab(12), *(slab(12) ^ flips)]
    errors = {method: int((winners(method, votes) != slab(12)).sum()) for method in ("staple", "majority")}
    assert errors["staple"] < 0.1 * errors["majority"]


def test_the_patch_search_finds_a_border_that_every_atlas_misses():
    assert torch.equal(winners("patch", [slab(13), slab(14), slab(14)]), slab(12))


def test_the_patch_search_gives_the_same_in_any_number_of_slabs(monkeypatch):
    votes = ballots([slab(10), slab(13), slab(15)], images=[slab(11), slab(13), slab(16)])
    whole = patch.patch_fusion(votes)
    monkeypatch.setattr(patch, "CELLS_PER_CHUNK", 100)
    assert torch.allclose(patch.patch_fusion(votes).shares, whole.shares, atol=1e-4)

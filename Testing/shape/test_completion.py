import numpy as np
import pytest

from anatomykit.shape import complete_chains


def test_unseen_links_follow_the_size_of_the_seen_ones():
    sizes = np.random.default_rng(0).uniform(0.7, 1.3, 90)
    whole = sizes[:, None, None] * np.c_[np.zeros(6), [0, 10, 22, 36, 52, 70]]
    chains = whole + 100
    chains[:30, 4:] = chains[30:60, :2] = np.nan
    completed = complete_chains(chains, copies=1)
    np.testing.assert_allclose(completed[60:], whole[60:], atol=1e-3)
    assert np.corrcoef(completed[:30, 5, 1] - completed[:30, 3, 1], sizes[:30])[0, 1] > 0.9


def test_a_link_that_nobody_saw_cannot_be_completed():
    with pytest.raises(ValueError, match="none of the chains"):
        complete_chains(np.array([[[0.0], [1], [np.nan]]]))

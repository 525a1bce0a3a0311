import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from anatomykit.kidney.comparison import Candidates, compare_classifiers
from anatomykit.learning.discriminant import Discriminant
from anatomykit.learning.perceptron import Perceptron
from anatomykit.learning.roc import NEVER_PROPOSED, Roc


def two_classes(rng, count, shift, spread):
    positive = np.arange(count) % 4 == 0
    return 300 + 20 * np.where(
        positive[:, None], rng.normal(shift, spread, (count, 2)), rng.normal(size=(count, 2))
    ), positive


@pytest.mark.parametrize(("quadratic", "spread"), [(False, 1), (True, 2)])
def test_a_discriminant_gives_the_log_odds_of_two_gaussians(quadratic, spread):
    features, positive = two_classes(np.random.default_rng(0), 40_000, 1, spread)
    points = np.array([[0, 0], [1, 1], [2, -1]])
    true = (points**2 - ((points - 1) / spread) ** 2).sum(1) / 2 - 2 * np.log(spread) + np.log(1 / 3)
    np.testing.assert_allclose(Discriminant.train(features, positive, quadratic)(300 + 20 * points), true, atol=0.1)


def test_a_network_learns_what_no_line_separates_and_survives_its_arrays():
    rng = np.random.default_rng(0)
    network = Perceptron.train(*two_classes(rng, 2000, 0, 5), (16,), epochs=40)
    features, positive = two_classes(rng, 2000, 0, 5)
    assert roc_auc_score(positive, Perceptron.from_arrays(network.arrays())(features)) > 0.93


def test_the_area_under_the_curve_agrees_with_scikit_learn_where_scores_tie():
    rng = np.random.default_rng(0)
    true, false = rng.integers(2, 9, 50), rng.integers(0, 6, 80)
    assert Roc(true, false).auc == pytest.approx(roc_auc_score([1] * 50 + [0] * 80, [*true, *false]))


def test_what_was_never_proposed_is_missed_at_every_threshold():
    roc = Roc(np.array([0.9, 0.8, 0.3, NEVER_PROPOSED]), np.array([0.1, 0.2, 0.4, 0.85]))
    assert roc.auc == 9 / 16 and roc.curve()[1].max() == 0.75
    assert (roc.misclassified_at(0.75), roc.misclassified_at(0.8)) == (3 / 8, None)
    assert roc.sensitivity(roc.threshold_allowing(1)) == 0.5


def test_cross_validation_gives_nothing_for_recognising_a_patient():
    """Features tell the patient and nothing else, and each patient has three identical scans."""
    rng = np.random.default_rng(0)
    scans = [Candidates(str(n), 2, n % 2, [rng.normal(size=30)], [[0] * (n % 2)]) for n in range(60)] * 3
    _, curves, _ = compare_classifiers(scans, set(), "cases")
    assert max(roc.auc for roc in curves.values()) < 0.7

"""Importance-weight diagnostics against ArviZ and against weights with a known tail."""

import numpy as np
import pytest
from arviz_stats.base import array_stats as arviz
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax

from tractable.diagnostics import pareto_k, resample, smooth_weights, weights_ess

NOISE = np.random.default_rng(0).standard_normal(4000)
PLACE = np.arange(4000)

HARMLESS = {
    "constant": np.full(4000, -1e5),
    "few and constant": np.zeros(3),
    "rounding error": 1e-13 * NOISE**5,
    "nearly constant": 1e-4 * NOISE**3,
    "an indicator": np.where(NOISE > 0, 0, -np.inf),
    "a rare indicator": np.where(PLACE < 100, 0, -np.inf),
    "two levels": np.where(PLACE < 100, 1, 0) + 1e-14 * NOISE,
}
DEGENERATE = {
    "one finite": np.where(PLACE < 1, 0, -np.inf),
    "five finite": np.where(PLACE < 5, 0, -np.inf),
    "five large": np.where(PLACE < 5, 10, NOISE),
    "underflowing": 1e4 * NOISE,
    "widely spread": 300 * NOISE,
    "all zero": np.full(4000, -np.inf),
    "a NaN": np.where(PLACE == 7, np.nan, NOISE),
    "an infinity": np.where(PLACE == 7, np.inf, NOISE),
    "single": np.zeros(1),
    "empty": np.zeros(0),
}


@pytest.mark.parametrize("n", [200, 3600])  # whole tail lengths: ArviZ rounds down and we round up
def test_smoothing_matches_arviz(n):
    log_weights = np.random.default_rng(1).standard_normal((n, 40)) * np.linspace(0.2, 1.2, 40)
    before = log_weights.copy()
    smoothed, k = smooth_weights(log_weights)
    expected, expected_k = arviz.psislw(-log_weights.T)  # it negates its input
    assert_allclose(k, expected_k, atol=1e-8)
    assert_allclose(log_softmax(smoothed, axis=0), log_softmax(expected.T, axis=0), atol=1e-8)
    assert_allclose([pareto_k(column) for column in log_weights.T], k)
    assert_array_equal(log_weights, before)


@pytest.mark.parametrize("k", [0.1, 0.3, 0.6])
def test_known_pareto_tails(k):
    log_weights = k * np.random.default_rng(2).standard_exponential((4000, 40))
    # The median of 40 fits to 190 draws each, after the prior's pull of 10 draws towards 0.5.
    error = 1.25 * (1 + k) / np.sqrt(190 * 40)
    assert np.median(smooth_weights(log_weights)[1]) == pytest.approx((190 * k + 5) / 200, abs=4 * error)


def test_smoothing_keeps_the_scale_and_the_zeros():
    log_weights = np.where(PLACE < 120, NOISE / 2, -np.inf) - 2000
    smoothed, k = smooth_weights(log_weights)
    assert k == pytest.approx(pareto_k(log_weights))
    assert_array_equal(smoothed[120:], -np.inf)
    assert smoothed.max() <= log_weights.max()
    # Within the Monte Carlo error of the mean weight, 0.53 / sqrt(120).
    assert np.logaddexp.reduce(smoothed) == pytest.approx(np.logaddexp.reduce(log_weights), abs=0.05)


@pytest.mark.parametrize("name", HARMLESS)
def test_even_weights_pass(name):
    assert pareto_k(HARMLESS[name]) == smooth_weights(HARMLESS[name])[1] < 0.3


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_weights_never_pass(name):
    assert pareto_k(DEGENERATE[name]) == smooth_weights(DEGENERATE[name])[1] == np.inf


def test_weights_ess():
    assert weights_ess(np.log([1, 2, 3]) + 1000) == pytest.approx(36 / 14)
    assert weights_ess(HARMLESS["a rare indicator"]) == 100
    assert weights_ess(DEGENERATE["all zero"]) == weights_ess(DEGENERATE["a NaN"]) == 0


def test_resampling_is_systematic_and_shuffled():
    log_weights = np.where(PLACE % 3 == 0, -np.inf, NOISE)
    positions = resample(log_weights + 1000, 10_000, np.random.default_rng(3))
    counts, expected = np.bincount(positions, minlength=4000), 10_000 * np.exp(log_softmax(log_weights))
    assert np.all((np.floor(expected) <= counts) & (counts <= np.ceil(expected)))
    assert abs(np.corrcoef(positions, np.arange(10_000))[0, 1]) < 4 / np.sqrt(10_000)


def test_resampling_is_unbiased():
    rng = np.random.default_rng(4)
    picks = [resample(np.log([0.8, 0.2]), 1, rng)[0] for _ in range(1600)]
    assert np.mean(picks) == pytest.approx(0.2, abs=4 * 0.4 / np.sqrt(1600))


def test_resampling_refuses_weights_that_are_all_zero():
    with pytest.raises(ValueError, match="all -inf"):
        resample(DEGENERATE["all zero"], 10, np.random.default_rng(5))

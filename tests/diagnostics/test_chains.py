"""Chain diagnostics against ArviZ and against AR(1) chains, whose ESS is known."""

import numpy as np
import pytest
from arviz_stats.base import array_stats as arviz
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtri
from scipy.stats import rankdata

from tractable.diagnostics import chain_summary, mean_ess, rhat_limit
from tractable.diagnostics.ranks import normal_scores

AXES = {"chain_axis": 0, "draw_axis": 1}


def ar1(chains, n, k, phi, seed=0):
    x = np.random.default_rng(seed).standard_normal((chains, n, k))
    for t in range(1, n):
        x[:, t] = phi * x[:, t - 1] + np.sqrt(1 - phi**2) * x[:, t]
    return x


def ar1_ess(chains, n, phi):
    lags = np.arange(1, n)
    return chains * n / (1 + 2 * np.sum((1 - lags / n) * phi**lags))


@pytest.mark.parametrize("phi", [-0.6, 0, 0.5, 0.9, 0.99])
@pytest.mark.parametrize(
    "shape",
    [np.positive, np.exp, lambda x: np.round(8 * x) / 8, lambda x: np.repeat(x[:, ::2], 2, axis=1)],
    ids=["normal", "skewed", "rounded", "rejections"],
)
def test_long_chains_match_arviz(phi, shape):
    x = shape(ar1(4, 1000, 5, phi))
    summary = chain_summary(x)
    bulk = arviz.ess(x, method="bulk", **AXES)
    tail = arviz.ess(x, method="tail", prob=(0.05, 0.95), **AXES)
    # ArviZ leaves out the last 3 of 500 lags, which counts when a chain has not mixed.
    assert_allclose(summary.ess, np.minimum(bulk, tail), rtol=0.01)
    assert_allclose(summary.mean_ess, arviz.ess(x, method="mean", **AXES), rtol=0.01)
    assert_allclose(summary.rhat, arviz.rhat(x, **AXES), rtol=1e-4)
    assert_allclose(mean_ess(x), summary.mean_ess, rtol=1e-5)


def test_rhat_of_short_chains_matches_arviz():
    x = ar1(64, 10, 8, 0.7)
    assert_allclose(chain_summary(x).rhat, arviz.rhat(x, **AXES), rtol=1e-4)


@pytest.mark.parametrize("phi", [0, 0.5, 0.9, 0.999])
@pytest.mark.parametrize(("chains", "n"), [(64, 10), (256, 10), (128, 31), (64, 100)])
def test_short_chains_get_their_true_ess(chains, n, phi):
    ratio = mean_ess(ar1(chains, n, 40, phi)) / ar1_ess(chains, n, phi)
    error = 4 * ratio.std() / np.sqrt(ratio.size)
    # Geyer's truncation errs a few percent on the safe side.
    assert 0.94 - error < ratio.mean() < 1.01 + error


def test_discrete_quantities_get_the_ess_of_the_mean():
    x = ar1(4, 500, 3, 0.6)
    summary = chain_summary(np.concatenate([x > 2, np.rint(3 * x)], axis=2).astype(int))
    assert_array_equal(summary.ess, summary.mean_ess)


def test_a_balanced_coin_folds_to_a_constant_and_passes():
    coin = np.random.default_rng(0).permutation(np.arange(4000) % 2).reshape(4, 1000, 1)
    assert chain_summary(coin).rhat[0] < 1.01


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e-300, 0), (1e200, 0), (4e307, 0), (1, 1e10)])
def test_units_do_not_matter(scale, offset):
    x = ar1(4, 300, 3, 0.5)
    plain, moved = chain_summary(x), chain_summary(scale * x + offset)
    for field in ("ess", "mean_ess", "rhat"):
        assert_allclose(getattr(moved, field), getattr(plain, field), rtol=1e-3)


@pytest.mark.parametrize("n", [4, 11, 501])
def test_constants_pass_and_non_finite_draws_fail(n):
    x = ar1(4, n, 6, 0)
    x[..., 0], x[..., 1], x[1, 2, 2], x[1, 2, 3] = 0.1, 0, np.nan, np.inf
    x[..., 4] = np.arange(4)[:, None]
    before = x.copy()
    summary = chain_summary(x)
    assert_array_equal(summary.ess[:4], [4 * n, 4 * n, 0, 0])
    assert_array_equal(summary.rhat[:5], [1, 1, np.inf, np.inf, np.inf])
    assert summary.ess[4] < 5  # four stuck chains are four draws
    assert_allclose(mean_ess(x), summary.mean_ess, rtol=1e-5)
    assert_array_equal(x, before)


def test_a_column_does_not_depend_on_its_neighbours():
    x = ar1(4, 1000, 70, np.linspace(-0.5, 0.99, 70))
    alone = [chain_summary(x[..., [j]]).ess[0] for j in range(70)]
    assert_allclose(chain_summary(x).ess, alone, rtol=1e-4)


def test_shapes():
    assert chain_summary(np.empty((4, 10, 0))).ess.shape == (0,)
    assert chain_summary(ar1(1, 4, 2, 0)).rhat.shape == (2,)
    with pytest.raises(ValueError, match=r"\(4, 3, 1\)"):
        chain_summary(np.zeros((4, 3, 1)))


def test_ranks_are_exact_for_ties_and_neighbouring_floats():
    rng = np.random.default_rng(0)
    small = rng.integers(-3, 4, 512)
    rows = np.array([small, -0.0 * small, 1 + 2.0**-52 * small, rng.gamma(0.01, size=512)])
    scores, ordered = normal_scores(rows)
    assert_array_equal(ordered, np.sort(rows))
    assert_allclose(scores, ndtri((rankdata(rows, axis=1) - 0.375) / 512.25), atol=1e-6)


@pytest.mark.parametrize(
    ("chains", "n", "phi"),
    [(4, 250, 0), (4, 300, -0.5), (4, 750, 0.5), (64, 20, -0.5), (64, 50, 0.5), (256, 14, 0.7)],
)
def test_converged_chains_rarely_exceed_the_limit(chains, n, phi):
    fits, quantities = 200, 3
    summary = chain_summary(ar1(chains, n, fits * quantities, phi))
    worst = summary.rhat.reshape(fits, -1).max(axis=1)
    limits = [rhat_limit(quantities, chains, ess) for ess in summary.ess.reshape(fits, -1).min(axis=1)]
    assert np.sum(worst > limits) <= 6  # at a rate of 1%, more has probability 0.004


@pytest.mark.parametrize(("scale", "offset"), [(1, 0.7), (2, 0)])
def test_a_stray_chain_exceeds_the_limit(scale, offset):
    x = ar1(4, 750, 10, 0.5)
    x[0] = scale * x[0] + offset
    assert np.all(chain_summary(x).rhat > rhat_limit(10, 4, 1000))


def test_the_limit_allows_for_quantities_and_chains():
    assert 1.01 == rhat_limit(3, 4, 1e5) < rhat_limit(3, 4, 1000) < 1.02
    assert rhat_limit(3, 4, 1000) < rhat_limit(5000, 4, 1000) < rhat_limit(5000, 64, 1000)
    assert np.isfinite(rhat_limit(0, 4, 0))

"""What truncation, censoring and ordering promise beyond the battery."""

import numpy as np
import pytest
from distributions.cases import SCALAR
from distributions.checks import assert_follows
from expressions.harness import assert_gradient
from scipy import stats

import tractable.distributions as d
from tractable import expressions as ex

INF = np.inf


@pytest.mark.parametrize(
    ("lower", "upper"), [(45, INF), (45, 45.02), (-INF, -45), (-45.02, -45), (-0.01, 0.02)]
)
def test_a_normal_cut_far_out(lower, upper):
    cut, reference = d.Truncated(d.Normal(), lower, upper), stats.truncnorm(lower, upper)
    x = cut.sample(5000, seed=0)
    assert_follows(x, reference.cdf)
    np.testing.assert_allclose(cut.logpdf(x[:9]), reference.logpdf(x[:9]), atol=1e-9)


@pytest.mark.parametrize(
    "case", [case for case in SCALAR if case.tails], ids=lambda case: case.distribution.name
)
def test_any_distribution_can_be_cut_in_either_tail(case):
    base, cdf = case.distribution, case.reference.cdf
    low, high = np.quantile(base.sample(1000, seed=1), [0.02, 0.98], method="nearest")
    start = cdf(high - base.support.discrete)
    assert_follows(d.Truncated(base, upper=low).sample(1000, seed=2), lambda x: cdf(x) / cdf(low))
    assert_follows(
        d.Truncated(base, lower=high).sample(1000, seed=3), lambda x: (cdf(x) - start) / (1 - start)
    )


def test_counts_cut_where_their_probabilities_underflow():
    cut = d.Truncated(d.Poisson(400), 2000)
    probabilities = np.exp(cut.logpdf(np.arange(2000, 2040)))
    assert probabilities.sum() == pytest.approx(1)
    assert_follows(cut.sample(3000, seed=0), lambda x: probabilities.cumsum()[x.astype(int) - 2000])


@pytest.mark.parametrize("wrapper", [d.Truncated, d.Censored])
def test_bounds_may_be_arrays_with_infinite_elements(wrapper):
    lower, upper, x = [-INF, 1, -INF, 1], [INF, INF, 2, 2], np.array([0, 1, 2, 1.5])
    singly = [wrapper(d.StudentT(4, 0.3), *edges).logpdf(point) for point, *edges in zip(x, lower, upper)]
    fixed = wrapper(d.StudentT(4, 0.3), lower, upper)
    np.testing.assert_allclose(fixed.logpdf(x), singly)
    sample = fixed.sample(200, seed=0)
    assert ((sample >= lower) & (sample <= upper)).all()
    inputs = [ex.Symbol("df"), ex.Symbol("loc")]
    assert_gradient(inputs, wrapper(d.StudentT(*inputs), lower, upper).log_density(ex.as_node(x)), [4, 0.3])


def test_a_cut_costs_nothing_when_its_mass_is_known():
    scale = ex.Symbol("scale", (), ex.intervals.POSITIVE)
    for base in d.Normal(0, 3), d.StudentT(4, 0, 3), d.Cauchy(), d.Normal(0, scale), d.Cauchy(0, scale):
        assert d.Truncated(base, 0).log_mass().value == pytest.approx(np.log(0.5))


def test_flat_priors():
    for flat in d.Flat(lower=0), d.Truncated(d.Flat(), 0), d.Ordered(d.Flat(lower=0), 2):
        assert not flat.proper
        assert np.all(flat.logpdf([1, 2]) == 0) and np.all(flat.logpdf([-2, -1]) == -INF)
    for bounded in d.Flat(0, 4), d.Truncated(d.Flat(lower=0), upper=4):
        assert bounded.proper and bounded.logpdf(1) == pytest.approx(-np.log(4))


@pytest.mark.parametrize(("gap", "error"), [(1, 1e-6), (-3, 1e-6), (-20, 1e-4)])
def test_an_ordered_pair_of_different_normals(gap, error):
    pair, x = d.Ordered(d.Normal([0, gap], [1, 2]), 2), np.array([0.1, 0.4])
    expected = stats.norm.logpdf(x, [0, gap], [1, 2]).sum() - stats.norm.logcdf(gap / 5**0.5)
    assert pair.logpdf(x) == pytest.approx(expected, abs=error)
    assert_follows(
        np.diff(pair.sample(4000, seed=0))[:, 0], stats.truncnorm(-gap / 5**0.5, INF, gap, 5**0.5).cdf
    )


def test_ordered_exponentials_have_independent_spacings():
    rates = np.array([[1, 5, 0.3, 2], [4, 3, 2, 1]])
    remaining = rates[:, ::-1].cumsum(axis=1)[:, ::-1]
    ordered = d.Ordered(d.Exponential(rate=rates), 4)
    x = ordered.sample(3000, seed=0)
    spacings = np.diff(x, prepend=0)
    assert_follows((spacings * remaining).ravel(), stats.expon.cdf)
    expected = stats.expon.logpdf(spacings[:3], 0, 1 / remaining).sum(axis=-1)
    np.testing.assert_allclose(ordered.logpdf(x[:3]), expected, atol=1e-5)


def test_ordered_elements_may_share_random_parameters():
    loc = ex.Symbol("loc")
    density = d.Ordered(d.Normal(ex.broadcast(loc, (3,)), [2, 2, 2]), 3).log_density(ex.as_node([0, 1, 2]))
    expected = np.log(6) + stats.norm.logpdf([0, 1, 2], 1, 2).sum()
    assert ex.substitute([density], {loc: ex.as_node(1)})[0].value == pytest.approx(expected)

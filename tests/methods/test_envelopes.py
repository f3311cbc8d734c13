"""The user's own envelopes and proposals."""

import math

import numpy as np
import pytest
from problems import BY_NAME, assert_close, assert_right
from scipy import stats

import tractable as tr
from tractable.methods.envelopes.acceptance import grade

BOTH = pytest.mark.parametrize("method", [tr.Rejection, tr.Importance])
COIN = tr.density(lambda theta: 7 * np.log(theta) + 13 * np.log1p(-theta), theta=tr.interval(0, 1))


@tr.model
def mixed(m):
    m.n = tr.Poisson(4)
    m.p = tr.Dirichlet([2, 3, 4])
    m.b = tr.Normal(1, 1, shape=2)
    m.y = tr.Binomial(m.n, 0.5, observed=2)


MIXED = {"n": tr.Poisson(5), "p": tr.Dirichlet([1, 2, 2]), "b": tr.StudentT(4, 1, 1)}


@pytest.mark.parametrize(
    ("envelope", "reference", "rate", "word"),
    [(tr.Uniform(0, 1), stats.uniform(), 0.258, "fair"), (tr.Beta(4, 7), stats.beta(4, 7), 0.698, "good")],
)
def test_acceptance_rates(envelope, reference, rate, word):
    details = tr.fit(COIN, method=tr.Rejection(envelope=envelope), draws=50_000, seed=1).details
    expected = rate / (1 + details["margin"])
    error = math.sqrt(expected * (1 - expected) / details["proposed"])
    assert_close((details["acceptance_rate"], error), expected, "the rate", 5e-4)  # given to three digits
    assert details["grade"] == word
    x = np.linspace(0.01, 0.99, 9801)
    supremum = (x**7 * (1 - x) ** 13 / reference.pdf(x)).max()
    assert details["bound"] == pytest.approx(supremum * (1 + details["margin"]), rel=2e-4)


def test_grades():
    rates = [0.51, 0.5, 0.1, 0.099, 0.01, 0.009]
    assert list(map(grade, rates)) == ["good", "fair", "fair", "poor", "poor", "unusable"]


def test_a_low_rate_comes_with_advice():
    post = tr.fit(COIN, method=tr.Rejection(tr.Normal(0, 20)), seed=1)
    assert post.details["grade"] == "unusable"
    assert any("Match the envelope" in check.text for check in post.record.checks)
    with pytest.raises(tr.UnreliableError, match=r"unusable.*Match the envelope"):
        tr.fit(COIN, method=tr.Rejection(tr.Normal(0, 1e5)), seed=1)


@pytest.mark.parametrize("envelope", [None, tr.Normal(0.4, 0.3)], ids=str)
def test_the_workings_are_on_the_own_scale(envelope):
    details = tr.fit(COIN, method=tr.Rejection(envelope), seed=1).details
    x, heights = details["proposals"], details["heights"]
    assert x.shape == (2000, 1)
    assert (heights <= details["log_envelope"](x)).all()
    assert (details["accepted"] == (heights < details["log_target"](x))).all()
    grid = np.linspace(-2, 3, 5001)[:, None]
    assert np.exp(details["log_envelope"](grid)).sum() / 1000 == pytest.approx(details["bound"], rel=0.01)
    assert details["log_target"](np.array([[0.5], [1.5]])) == pytest.approx([20 * math.log(0.5), -math.inf])


@BOTH
def test_draws_outside_the_support_count_towards_the_evidence(method):
    problem = BY_NAME["mode-on-the-boundary"]
    assert_right(tr.fit(problem.model, method=method(tr.Normal(0, 0.3)), seed=1), problem)


@BOTH
def test_a_multivariate_distribution(method):
    given = tr.MultivariateStudentT(5, [1, -2], scale=[[1, 9.9], [9.9, 100]])
    assert_right(tr.fit(BY_NAME["correlated"].model, method=method(given), seed=1), BY_NAME["correlated"])


@BOTH
def test_a_distribution_for_each_variable(method):
    post = tr.fit(mixed, method=method(MIXED), seed=1)
    assert_close(post.expect(lambda d: d["n"]), 4, "two seen, and Poisson(2) unseen")
    assert_close(post.expect(lambda d: d["p"][:, 0]), 2 / 9, "p[0]")
    assert_close(post.expect(lambda d: d["b"][:, 1]), 1, "b[1]")
    assert_close(post.log_evidence, stats.poisson.logpmf(2, 2), "the log evidence")


@BOTH
@pytest.mark.parametrize(
    ("problem", "given", "cause"),
    [
        ("heavy-tailed", tr.Normal(1, 10), "lighter tails"),
        ("skewed", tr.HalfNormal(3), "lighter tails"),
        ("very-low", tr.Uniform(0.1, 0.9), "misses part of the support"),
        ("heavy-tailed", tr.HalfCauchy(2), "misses part of the support"),
    ],
    ids=str,
)
def test_refusals(method, problem, given, cause):
    with pytest.raises(tr.UnreliableError, match=f"{cause}.* x = "):
        tr.fit(BY_NAME[problem].model, method=method(given), seed=1)


def test_weights_may_be_unbounded_but_a_ratio_may_not():
    model, given = tr.density(lambda x: -0.5 * x * x, x=tr.real()), tr.Normal(0, 0.95)
    post = tr.fit(model, method=tr.Importance(proposal=given), seed=1)
    assert_close(post.log_evidence, 0.5 * math.log(2 * math.pi), "the log evidence")
    with pytest.raises(tr.UnreliableError, match="no bound"):
        tr.fit(model, method=tr.Rejection(given), seed=1)


def test_the_posterior_itself_is_a_perfect_envelope():
    post = tr.fit(COIN, method=tr.Rejection(tr.Beta(8, 14), margin=0), seed=1)
    assert post.details["acceptance_rate"] == 1


@BOTH
@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        (stats.norm(), "must be a distribution"),
        (tr.Flat(), "improper"),
        (tr.Normal(0, -1), "positive"),
        ({**MIXED, "c": tr.Normal(0, 1)}, "names 'c'"),
        ({"n": tr.Poisson(5)}, "no distribution for p and b"),
        ({**MIXED, "b": tr.Normal([0, 0, 0], 1)}, r"shape \(3,\).*\(2,\) of b"),
        ({**MIXED, "n": tr.Normal(4, 2)}, "n takes whole numbers"),
        ({**MIXED, "p": tr.Beta(1, 1)}, "p takes a vector of probabilities"),
    ],
)
def test_bad_distributions(method, given, complaint):
    with pytest.raises(tr.InputError, match=complaint):
        tr.fit(mixed, method=method(given), seed=1)

"""Metropolis and Gibbs on densities of which they know only values."""

import math

import numpy as np
import pytest
from problems import BY_NAME, ERRORS, PROBLEMS, assert_close, assert_right

import tractable as tr
from tractable.methods.chains import metropolis

METHODS = ["metropolis", "gibbs"]


@tr.model
def coin(m):
    m.theta = tr.Uniform(0, 1)
    m.y = tr.Binomial(20, m.theta, observed=7)


@pytest.mark.parametrize("method", METHODS)
def test_seven_successes_in_twenty(method):
    post = tr.fit(coin, method=method, seed=1)
    assert_close(post.expect(lambda d: d["theta"]), 0.363636, "the mean")
    assert_close(post.expect(lambda d: (d["theta"] - 0.363636) ** 2), 0.010061, "the variance")
    assert_close(post.log_evidence, -3.044522, "the log evidence")
    assert post.log_evidence.error <= 0.03
    assert post.details["chains"] >= 4


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_known_answers(method, problem):
    # 1,000 draws give a poor estimate of a skewed variance's error, so take more where that is cheap.
    ess = 4000 if problem.dimension == 1 else 1000
    assert_right(tr.fit(problem.model, method=method, ess=ess, seed=1), problem)


@pytest.mark.parametrize("method", [tr.Metropolis, tr.Gibbs])
def test_number_of_chains(method):
    first, again = (tr.fit(coin, method=method(chains=6), ess=200, seed=2) for _ in range(2))
    assert first.details["chains"] == 6
    np.testing.assert_array_equal(first["theta"], again["theta"])
    for chains in (0, 1, 2.5, "4", True):
        with pytest.raises(tr.InputError, match="chains is"):
            method(chains=chains)


def test_acceptance_rate_is_that_of_the_reported_proposal():
    post = tr.fit(BY_NAME["narrow-and-far"].model, method="metropolis", seed=3)
    step = math.sqrt(post.details["proposal_covariance"].item()) / 1e-3
    # A normal step on a normal target is accepted with chance 2 atan(2 / step) / pi; a tenth are lengthened.
    lengths = np.maximum(0.1 / np.linspace(1e-5, 1, 100_000), 1) ** 1.5
    expected = np.mean(2 / math.pi * np.arctan(2 / (step * lengths)))
    error = math.sqrt(0.25 / post.table().columns["ess"][0])
    assert abs(post.details["acceptance_rate"] - expected) < ERRORS * error
    assert 1.2 < step < 4.8  # within a factor of two of the best


def test_prefetching_leaves_the_chain_unchanged(monkeypatch):
    deep = tr.fit(coin, method="metropolis", ess=200, seed=4)
    monkeypatch.setattr(metropolis, "_DEEPEST", 1)
    plain = tr.fit(coin, method="metropolis", ess=200, seed=4)
    np.testing.assert_allclose(deep["theta"], plain["theta"], rtol=1e-9)


def test_metropolis_refuses_many_dimensions():
    @tr.model
    def wide(m):
        m.x = tr.Normal(0, 1, shape=500)

    with pytest.raises(tr.UnreliableError, match=r"500 dimensions.*nuts"):
        tr.fit(wide, method="metropolis", seed=1)

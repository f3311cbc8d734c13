"""Counts so large that the terms of their log density cancel to the last digits."""

import math
from decimal import Decimal, getcontext

import numpy as np
import pytest
from references import assert_moments

import tractable as tr

COUNTS = "model {{ {prior}; for (i in 1:10) {{ y[i] ~ dpois(rate) }} }}"


def counts(level):
    return np.round(np.random.default_rng(0).normal(level, level**0.5, 10))


def log_factorial(n):
    """By Stirling's series, in enough digits."""
    getcontext().prec = 50
    n = Decimal(int(n))
    return n * n.ln() - n + (Decimal(2 * math.pi) * n).ln() / 2 + 1 / (12 * n)


@pytest.mark.parametrize(
    ("level", "method"), [(1e6, "auto"), (1e9, "auto"), (1e12, "auto"), (1e14, "auto"), (1e9, "grid")]
)
def test_the_error_of_the_evidence_covers_rounding(level, method):
    y, model = counts(level), tr.bugs(COUNTS.format(prior="rate ~ dexp(b)"))
    total, b = int(y.sum()), Decimal(1 / level)
    exact = log_factorial(total) + b.ln() - (total + 1) * (b + 10).ln() - sum(map(log_factorial, y))
    post = tr.fit(model, {"y": y, "b": 1 / level}, method=method, seed=1)
    value, error = post.log_evidence
    assert abs(value - float(exact)) < 2 * error < 1e-12 * level
    assert_moments(post, "rate", (total + 1) / (10 + 1 / level), math.sqrt(total) / 10)


@pytest.mark.parametrize(
    ("trials", "method"), [(1e9, "auto"), (1e12, "auto"), (1e14, "auto"), (1e9, "grid"), (7e11, "grid")]
)
def test_the_error_of_the_evidence_covers_rounding_in_a_binomial(trials, method):
    model = tr.bugs("model { p ~ dbeta(1, 1); y ~ dbin(p, n) }")
    value, error = tr.fit(model, {"y": trials / 2, "n": trials}, method=method, seed=1).log_evidence
    assert abs(value + math.log(trials + 1)) < 2 * error


def test_a_density_that_rounding_swamps_is_refused():
    model = tr.bugs(COUNTS.format(prior="a ~ dnorm(32, 1e10); rate <- exp(a + shift)"))
    with pytest.raises(tr.UnreliableError, match="rounding makes the log density vary"):
        tr.fit(model, {"y": counts(1e14), "shift": math.log(1e14) - 32}, method="smc", seed=1)

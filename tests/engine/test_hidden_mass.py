"""Posteriors whose mass lies where a proposal, or a floating-point number, does not reach."""

import numpy as np
import pytest
from references import MAX_Z, Quadrature, assert_moments
from scipy import special, stats

import tractable as tr

SEEDS = range(1, 9)


def pooled_z(fits, name, mean):
    rows = [post.summary(name).loc[name] for post in fits]
    return sum((row["mean"] - mean) / np.hypot(row.mcse, 1e-3 * row.sd) for row in rows) / len(rows) ** 0.5


def test_a_saturating_curve_keeps_its_long_ridge():
    dose, y = np.array([0.5, 1, 2, 4, 8, 16]), np.array([0.4, 1.1, 0.9, 2.0, 2.2, 2.9])
    model = tr.bugs("""model {
      base ~ dnorm(0, 0.01); top ~ dnorm(0, 0.01); half ~ dlnorm(1, 0.25)
      for (i in 1:6) { y[i] ~ dt(base + top * dose[i] / (half + dose[i]), 3, 8) }
    }""")

    def log_density(base, stretched, log_half):
        top = np.sinh(stretched)
        curve = base + top * dose[:, None] / (np.exp(log_half) + dose[:, None])
        prior = -(base**2 + top**2) / 200 - (log_half - 1) ** 2 / 8 + np.log(np.cosh(stretched))
        return prior - 4.5 * np.log1p(3 * (y[:, None] - curve) ** 2 / 8).sum(0)

    exact = Quadrature(log_density, (-12, 5, 130), (-3, 4.5, 110), (-8, 10, 80))
    fits = [tr.fit(model, {"dose": dose, "y": y}, seed=seed) for seed in SEEDS]
    assert abs(pooled_z(fits, "top", exact.moments(np.sinh(exact.nodes[1]))[0])) < MAX_Z


def test_the_scale_of_sparse_binary_groups_has_no_bias_over_seeds():
    groups = np.array([38, 33, 29])  # with no success, one and two
    model = tr.bugs("""model {
      m ~ dnorm(0, 1); s ~ dunif(0, 10)
      for (j in 1:100) { u[j] ~ dnorm(m, 1 / s^2); y[j] ~ dbin(ilogit(u[j]), 2) }
    }""")
    noise = np.linspace(-7, 7, 141)

    def log_density(m, s):
        chance = special.expit(m[:, None] + s[:, None] * noise)
        shares = [stats.binom.pmf(k, 2, chance) @ stats.norm.pdf(noise) for k in range(3)]
        return groups @ np.log(shares) - m**2 / 2

    exact = Quadrature(log_density, (-2, 2, 41), (0.025, 5.975, 120))
    fits = [tr.fit(model, {"y": np.repeat([0, 1, 2], groups)}, seed=seed) for seed in SEEDS]
    assert abs(pooled_z(fits, "s", exact.moments(exact.nodes[1])[0])) < MAX_Z


@pytest.mark.parametrize("offset", [6e5, 1e9])
def test_data_far_from_zero_give_the_same_spread(offset):
    y = np.random.default_rng(0).normal(size=30)
    model = tr.bugs(
        "model { m ~ dnorm(0, 1e-22); s ~ dunif(0, 10); for (i in 1:30) { y[i] ~ dnorm(m, 1 / s^2) } }"
    )
    exact = Quadrature(lambda s: -29 * np.log(s) - 15 * y.var() / s**2, (0.2, 10, 4000))
    post = tr.fit(model, {"y": y + offset}, seed=1)
    assert not post.record.abandoned
    assert_moments(post, "s", *exact.moments(exact.nodes[0]))


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        (
            "l ~ dflat(); for (i in 1:5) { t[i] ~ dnorm(0, exp(-2 * l)); y[i] ~ dnorm(t[i], 0.1) }",
            "l",
        ),
        ("r ~ dflat() T(0,); m ~ dgamma(1, 0.1); for (i in 1:5) { y[i] ~ dnegbin(r / (r + m), r) }", "r"),
    ],
)
def test_a_density_that_is_level_until_it_overflows_is_improper(text, culprit):
    with pytest.raises(tr.InputError, match=rf"improper.* {culprit}\b"):
        tr.fit(tr.bugs(f"model {{ {text} }}"), {"y": [0, 1, 14, 3, 22]}, seed=1)


def test_the_log_of_draws_too_small_to_store_is_refused_and_the_rest_is_not():
    model = tr.bugs("model { rate ~ dgamma(0.001, 0.001); y ~ dpois(rate); L <- log(rate); r <- 2 * rate }")
    with pytest.raises(tr.InputError, match="L cannot be computed"):
        tr.fit(model, {"y": 0}, seed=1)
    post = tr.fit(model, {"y": 0}, report=["rate", "r"], seed=1)
    assert post.summary().loc["rate", "mean"] == pytest.approx(0.001 / 1.001)

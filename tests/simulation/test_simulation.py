"""tr.simulate, against closed forms."""

import numpy as np
import pytest
from problems import assert_close

import tractable as tr


@tr.model
def gamma(m):
    m.theta = tr.Gamma(2, rate=1 / 3)


@tr.model
def beta_binomial(m, y):
    m.phi = tr.Beta(2, 2)
    m.y = tr.Binomial(10, m.phi, observed=y)


@tr.model
def line(m, x, y):
    m.a = tr.Flat()
    m.s = tr.HalfNormal(1)
    m.mean = m.a + x
    m.y = tr.Normal(m.mean, m.s, observed=y)


IN_BUGS = tr.bugs("model { phi ~ dbeta(2, 2); y ~ dbin(phi, 10) }")
X = np.arange(3.0)


@pytest.mark.parametrize(
    ("model", "data", "event", "truth"),
    [
        (gamma, None, lambda d: d["theta"] < 5, 0.496332),
        *(
            (model, data, lambda d: d["y"] == 5, 0.125874)
            for model in (beta_binomial, IN_BUGS)
            for data in (None, {"y": 9})
        ),
    ],
)
def test_probabilities_are_right_and_four_times_the_draws_halve_the_error(model, data, event, truth):
    few, many = (tr.simulate(model, data, draws=draws, seed=1).expect(event) for draws in (10_000, 40_000))
    assert all(abs(value - truth) < 4 * error for value, error in (few, many))
    # The delta method, for the relative error of sqrt(p (1 - p) / n).
    slack = abs(1 - 2 * truth) / (2 * truth * (1 - truth)) * np.hypot(few.error, many.error)
    assert_close((few.error / many.error, 2 * slack), 2, "the ratio of errors", 1e-3)


def test_the_summary_is_plain_monte_carlo():
    prior = tr.simulate(gamma, draws=500, seed=1)
    row, draws = prior.summary().loc["theta"], prior["theta"]
    assert (row["mean"], row["mcse"]) == pytest.approx((draws.mean(), draws.std(ddof=1) / 500**0.5))
    assert "forward simulation" in prior.explain()
    assert np.array_equal(draws, tr.simulate(gamma, draws=500, seed=1)["theta"])


@pytest.mark.parametrize("observations", [{}, {"y": [100, np.nan, 100]}])
def test_fixed_parameters_make_fake_data(observations):
    fake = tr.simulate(line, {"x": X, **observations}, fixed={"a": 2, "s": 0.5}, seed=1)
    assert (fake["a"] == 2).all() and (fake["mean"] == 2 + X).all()
    for row in range(3):
        assert_close(fake.expect(lambda d, row=row: (d["y"][:, row] - 2 - row) ** 2), 0.25, "the variance")
    assert tr.simulate(line, {"x": X}, fixed={"a": 2}, draws=1)["y"].shape == (1, 3)


def test_a_bugs_series_is_drawn_from_its_own_past_and_keeps_its_given_start():
    model = tr.bugs("model { q ~ dgamma(1, 1); for (t in 2:length(y)) { y[t] ~ dnorm(y[t - 1], q) } }")
    fake = tr.simulate(model, {"y": [5, 0, 0, 0, 0]}, fixed={"q": 1}, seed=1)
    assert (fake["y[1]"] == 5).all()
    assert_close(fake.expect(lambda d: (d["y[5]"] - 5) ** 2), 4, "the variance after four steps")


def test_a_factor_is_refused_unless_it_is_fixed():
    @tr.model
    def tilted(m):
        m.a = tr.Normal(0, 1)
        m.tilt = tr.Factor(m.a)
        m.b = tr.Normal(m.a, 1)

    with pytest.raises(tr.InputError, match="tilt is a Factor"):
        tr.simulate(tilted)
    assert_close(tr.simulate(tilted, fixed={"a": 3}, seed=1).expect(lambda d: d["b"]), 3, "the mean")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "a has an improper prior"),
        ({"fixed": {"a": 0, "s": -1}}, "s is -1"),
        ({"fixed": {"a": np.nan}}, "a is nan"),
        ({"fixed": {"a": [1, 2]}}, r"shape \(\)"),
        ({"fixed": {"mean": 0}}, "computed from a"),
        ({"fixed": {"A": 0}}, "Did you mean 'a'"),
        ({"fixed": {"a": 0}, "draws": 0}, "draws is 0"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tr.InputError, match=message):
        tr.simulate(line, {"x": X}, **options)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (tr.density(lambda x: -x * x, x=tr.real()), "no distribution to draw from"),
        (tr.bugs("model { p ~ dnorm(0, 1); y ~ dnorm(0, p) }"), "y is not defined in"),
    ],
)
def test_models_that_cannot_be_drawn(model, message):
    with pytest.raises(tr.InputError, match=message):
        tr.simulate(model, seed=1)


def test_the_few_draws_that_overflow_are_replaced():
    model = tr.bugs("model { shape ~ dgamma(1, 0.1); a ~ dnorm(0, 0.01); t ~ dweib(shape, exp(30 * a)) }")
    prior = tr.simulate(model, seed=1)
    assert prior["t"].shape == (4000,) and np.isfinite(prior["t"]).all()
    assert "Those draws were replaced" in repr(prior)

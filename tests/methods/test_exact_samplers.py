"""Rejection, adaptive rejection, the ratio of uniforms and tempering, on problems with known answers."""

import math

import numpy as np
import pytest
from problems import PROBLEMS, assert_close, assert_right
from scipy import stats

import tractable as tr

METHODS = ["rejection", "ars", "ratio-of-uniforms", "smc"]
REFUSALS = {
    ("ars", "heavy-tailed"): "not log-concave.*rejection",
    ("ars", "two-modes"): "not log-concave.*rejection",
    ("ars", "correlated"): "one dimension.*gibbs",
    ("ars", "ten-dimensions"): "one dimension.*gibbs",
    ("ratio-of-uniforms", "ten-dimensions"): "unusable.*importance",
}


@tr.model
def coin(m):
    m.theta = tr.Uniform(0, 1)
    m.y = tr.Binomial(20, m.theta, observed=7)


@pytest.mark.parametrize("method", [*METHODS, tr.Importance(proposal=tr.Beta(4, 7))], ids=str)
def test_seven_successes_in_twenty(method):
    post = tr.fit(coin, method=method, seed=1)
    assert_close(post.expect(lambda d: d["theta"]), 0.363636, "the mean")
    assert_close(post.expect(lambda d: (d["theta"] - 8 / 22) ** 2), 0.010061, "the variance")
    assert_close(post.log_evidence, -3.044522, "the log evidence", 1e-6)
    assert post.log_evidence.error <= 0.03


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_right_or_refused(method, problem):
    if cause := REFUSALS.get((method, problem.name)):
        with pytest.raises(tr.UnreliableError, match=cause):
            tr.fit(problem.model, method=method, seed=1)
    else:
        # One sample of 2,000 exact Cauchy draws in ten seems to have a variance; of 20,000, one in 200.
        draws = None if np.isfinite(problem.sd).all() else 20_000
        assert_right(tr.fit(problem.model, method=method, draws=draws, seed=1), problem)


@pytest.mark.parametrize("method", METHODS)
def test_a_wall_inside_the_declared_support(method):
    model = tr.density(lambda x: -x if x > 0 else -math.inf, x=tr.real())
    post = tr.fit(model, method=method, seed=1)
    assert stats.kstest(post["x"], "expon").pvalue > 1e-4
    assert_close(post.log_evidence, 0, "the log evidence")


@pytest.mark.parametrize("method", METHODS)
def test_an_improper_density_is_refused(method):
    with pytest.raises(tr.InputError, match="improper"):
        tr.fit(tr.density(lambda x: -0.25 * np.log1p(x * x), x=tr.real()), method=method, seed=1)


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_fixes_the_draws(method):
    first, second = (tr.fit(coin, method=method, seed=3, draws=1234)["theta"] for _ in range(2))
    assert len(first) >= 1234 and (first == second).all()


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (tr.Rejection, {"margin": -0.1}),
        (tr.RatioOfUniforms, {"power": 0}),
        (tr.SMC, {"particles": 10}),
        (tr.SMC, {"retain": 1}),
    ],
)
def test_bad_options(method, options):
    with pytest.raises(tr.InputError, match=next(iter(options))):
        method(**options)


def test_ars_serves_a_density_that_is_log_concave_only_on_its_own_scale():
    post = tr.fit(
        tr.density(lambda x: -0.5 * (x - 3) ** 2, x=tr.positive()), method="ars", draws=20_000, seed=1
    )
    assert post.details["scale"] == "own"
    assert post.details["evaluations"] < 300
    assert stats.kstest(post["x"], stats.truncnorm(-3, np.inf, 3).cdf).pvalue > 1e-4
    assert_close(post.log_evidence, stats.norm.logcdf(3) + 0.5 * math.log(2 * math.pi), "the log evidence")


def test_ars_serves_a_density_that_is_log_concave_only_unconstrained():
    model = tr.density(lambda x: -0.5 * np.log(x * (1 - x)), x=tr.interval(0, 1))
    post = tr.fit(model, method="ars", draws=20_000, seed=1)
    assert post.details["scale"] == "unconstrained"
    assert stats.kstest(post["x"], stats.beta(0.5, 0.5).cdf).pvalue > 1e-4


def test_ars_notices_a_hole():
    model = tr.density(lambda x: -math.inf if 1 < x < 2 else -0.5 * x * x, x=tr.real())
    with pytest.raises(tr.UnreliableError, match="not log-concave"):
        tr.fit(model, method="ars", seed=1)


def test_the_box_of_a_normal_is_the_textbook_one():
    model = tr.density(lambda x: -0.5 * x * x, x=tr.real())
    (box,) = tr.fit(model, method=tr.RatioOfUniforms(power=1), seed=1).details["boxes"]
    side = math.sqrt(2 / math.e) / box["root"][0, 0]
    # The margin is 1%, and the centre is found to about a hundredth of a standard deviation.
    assert [-box["lower"][0], box["upper"][0]] == pytest.approx([side, side], rel=0.02)


def test_too_small_a_power_is_refused():
    model = tr.density(lambda x: -np.log1p(x * x), x=tr.real())
    with pytest.raises(tr.UnreliableError, match="Raise the power"):
        tr.fit(model, method=tr.RatioOfUniforms(power=0.5), seed=1)


@pytest.mark.parametrize("method", [tr.Rejection(tr.Cauchy(0, 1)), tr.RatioOfUniforms()], ids=str)
def test_a_peak_that_the_search_missed_forces_a_restart(method):
    def log_q(x):
        return -0.5 * x * x + (math.log(3) if 0.70 < x < 0.701 else 0)

    post = tr.fit(tr.density(log_q, x=tr.real()), method=method, draws=20_000, seed=1)
    extra = 2 * (stats.norm.cdf(0.701) - stats.norm.cdf(0.70))
    assert post.details["restarts"] >= 1
    assert_close(post.expect(lambda d: abs(d["x"] - 0.7005) < 0.0005), 1.5 * extra / (1 + extra), "its mass")

"""Laplace's method and variational inference: the normals that theory gives, and honest labels."""

import math

import numpy as np
import pytest
from problems import BY_NAME, ERRORS, PROBLEMS, assert_close, assert_right
from scipy import special, stats

import tractable as tr

OWN, UNCONSTRAINED = tr.LaplaceApproximation(scale="own"), tr.LaplaceApproximation(scale="unconstrained")
FULL = tr.Variational(rank="full")
NORMAL = ["narrow-and-far", "correlated", "ten-dimensions"]


@tr.model
def coin(m):
    m.theta = tr.Beta(1, 1)
    m.y = tr.Binomial(20, m.theta, observed=7)


def fit(model, method, seed=1):
    return tr.fit(model, method=method, seed=seed)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["laplace", OWN], ids=str)
def test_seven_successes_in_twenty(method, seed):
    post = fit(coin, method, seed)
    row, details = post.summary().loc["theta"], post.details
    assert np.round([row["mean"], *details["mode"]], 6).tolist() == [0.35, 0.35]
    assert np.round([row["sd"], *details["sd"]], 6).tolist() == [0.106654, 0.106654]
    assert details["hessian"][0, 0] == pytest.approx(-20 / (0.35 * 0.65))
    laplace = stats.binom.logpmf(7, 20, 0.35) + 0.5 * math.log(2 * math.pi * 0.35 * 0.65 / 20)
    assert post.log_evidence.value == pytest.approx(laplace)
    assert_close(post.log_evidence, -3.044522, "the log evidence")
    shift = (8 / 22 - 0.35) / 0.106654
    assert_close((details["mean_shift"][0], post.draws**-0.5), shift, "the shift of the mean")


def test_the_unconstrained_scale_includes_the_jacobian():
    details = fit(coin, UNCONSTRAINED).details
    assert (*details["mode"], *details["sd"]) == pytest.approx((math.log(8 / 14), math.sqrt(1 / 8 + 1 / 14)))


def test_the_own_scale_in_many_dimensions():
    shapes = np.arange(30.0, 38.0)

    @tr.model
    def gammas(m):
        m.x = tr.Gamma(shapes, rate=2)

    details = fit(gammas, OWN).details
    assert details["mode"] == pytest.approx((shapes - 1) / 2)
    assert details["hessian"] == pytest.approx(np.diag(-4 / (shapes - 1)), abs=1e-7)


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
@pytest.mark.parametrize("method", ["laplace", OWN, UNCONSTRAINED, "variational", FULL], ids=str)
def test_each_problem_is_labelled_or_refused(method, problem):
    if (method, problem.name) == (OWN, "mode-on-the-boundary"):
        with pytest.raises(tr.UnreliableError, match=r'on a boundary.*scale="unconstrained"'):
            fit(problem.model, method)
        return
    post = fit(problem.model, method)
    assert "an approximation" in post.method
    assert "Pareto k" in post.explain()
    assert_close(post.log_evidence, problem.log_evidence, "the log evidence", 1e-6)
    if problem.name in NORMAL and (method != "variational" or problem.dimension == 1):
        assert_right(post, problem)
    if problem.name == "two-modes":
        assert post.details["mass_in_other_modes"] == pytest.approx(0.3, abs=1e-3)
        assert "missing 30% of the mass" in post.method


def test_a_normal_that_spills_over_a_bound_is_truncated_or_avoided():
    model = BY_NAME["skewed"].model
    post, spill = fit(model, OWN), stats.norm.cdf(0, 1, math.sqrt(2))
    assert post["x"].min() > 0
    error = math.sqrt(spill * (1 - spill) / post.draws)
    assert_close((post.details["outside_support"], error), spill, "the share outside")
    assert fit(model, "laplace").details["scale"] == "unconstrained"


def test_the_own_scale_is_left_where_it_fits_much_worse():
    """Each variable is normal in its logarithm, and small errors on the own scale add up."""

    @tr.model
    def logs(m):
        m.x = tr.LogNormal(0, 0.2, shape=100)

    assert fit(logs, "laplace").details["scale"] == "unconstrained"


def test_a_simplex_has_no_own_scale():
    @tr.model
    def shares(m):
        m.p = tr.Dirichlet(np.array([20.0, 30.0, 50.0]))

    assert fit(shares, "laplace").details["mode"] == pytest.approx(np.log([0.4, 0.6]))
    with pytest.raises(tr.UnreliableError, match="simplex"):
        fit(shares, OWN)


@pytest.mark.parametrize("log_q", [lambda x: -np.abs(x - 0.3), lambda x: -(x**4)], ids=["kink", "flat top"])
def test_laplace_refuses_a_mode_without_curvature_and_variational_does_not(log_q):
    model = tr.density(log_q, x=tr.real())
    with pytest.raises(tr.UnreliableError, match="no curvature"):
        fit(model, "laplace")
    assert "an approximation" in fit(model, "variational").method


def test_mean_field_finds_the_conditional_sds_and_admits_that_they_are_too_small():
    problem = BY_NAME["correlated"]
    details = fit(problem.model, "variational").details
    assert details["sd"] == pytest.approx(problem.sd * math.sqrt(1 - 0.99**2), rel=0.01)
    assert details["sd_ratio"].min() > 3


def test_the_variational_optimum_for_a_gamma():
    """With shape a and rate b, the best normal for log x has variance 1 / a, mean log(a / b) - 1 / 2a."""
    details = fit(BY_NAME["skewed"].model, "variational").details
    # The spread of exp(log x) over the 512 fixed draws limits the accuracy.
    tolerance = ERRORS * math.sqrt(special.expm1(2 / 3) - 2 / 3) / math.sqrt(256)
    assert (*details["mean"], *details["sd"]) == pytest.approx(
        (math.log(3) - 1 / 3, 1.5**-0.5), abs=tolerance
    )
    assert details["pareto_k"] > 0.7


def test_variational_needs_no_mode():
    centres = np.linspace(-50, 50, 300)

    @tr.model
    def many(m):
        m.x = tr.Normal(centres, 3)

    details = fit(many, "variational").details
    assert details["mean"] == pytest.approx(centres, abs=0.03)
    assert details["sd"] == pytest.approx(3, rel=0.01)


def test_variational_refuses_an_undeclared_bound():
    with pytest.raises(tr.UnreliableError, match="not a declared bound"):
        fit(tr.density(lambda x: np.where(x > 0, -x, -np.inf), x=tr.real()), "variational")


def test_bad_options():
    with pytest.raises(tr.InputError, match="scale is 'log'"):
        tr.LaplaceApproximation(scale="log")
    with pytest.raises(tr.InputError, match="rank is 2"):
        tr.Variational(rank=2)

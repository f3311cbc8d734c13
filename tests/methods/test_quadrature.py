"""The grid, Simpson's rule and Gauss-Hermite quadrature, against integrals known in closed form."""

import math

import numpy as np
import pytest
from problems import BY_NAME, LEVELS, PROBLEMS, assert_close, assert_right
from scipy import stats

import tractable as tr

METHODS = ["grid", "simpson", "gauss-hermite"]
BETA = stats.beta(8, 14)
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@tr.model
def coin(m):
    m.theta = tr.Beta(1, 1)
    m.y = tr.Binomial(20, m.theta, observed=7)


def fit(model, method, **options):
    return tr.fit(model, method=method, seed=1, **options)


def assert_mean(post, name, truth):
    columns = post.table(name).columns
    assert_close((columns["mean"][0], columns["mcse"][0]), truth, f"the mean of {name}", 1e-7)


def assert_draws_follow(post, name, distribution):
    for level in LEVELS:
        share = post.expect(lambda d, level=level: d[name] < distribution.ppf(level))
        assert_close(share, level, f"the mass below the {level} quantile")


@pytest.mark.parametrize(
    "method",
    [
        *METHODS,
        tr.Grid(range=(0, 1), points=201),
        tr.Grid(range={"theta": (0, 1)}, points=100),
        tr.Grid(range=(-1, 2)),
        tr.Grid(points=60),
        tr.Simpson(range=(0, 1), points=201),
        tr.Simpson(range=(0, 1), points=99),
        tr.GaussHermite(points=30),
    ],
    ids=str,
)
def test_seven_successes_in_twenty(method):
    post = fit(coin, method, draws=40_000)
    row = post.summary().loc["theta"]
    found = (row["mean"], row["sd"] ** 2, post.log_evidence.value)
    assert found == pytest.approx((0.363636, 0.010061, -3.044522), abs=1e-6)
    assert_draws_follow(post, "theta", BETA)
    details = post.details
    assert details["density"] == pytest.approx(BETA.pdf(details["grid"]), abs=1e-5)
    assert details["probabilities"] @ details["grid"] == pytest.approx(BETA.mean())
    assert np.abs(details["cdf"] - BETA.cdf(details["grid"])).max() < details["probabilities"].max()


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_each_problem_is_right_or_refused(method, problem):
    if problem.dimension > 4:
        reason = r'needs about 10\^15 evaluations.*method="importance"'
    elif (method, problem.name) == ("gauss-hermite", "heavy-tailed"):
        reason = 'heavy tail.*method="grid"'
    else:
        return assert_right(fit(problem.model, method), problem)
    with pytest.raises(tr.UnreliableError, match=reason):
        fit(problem.model, method)


def where(inside, value):
    return np.where(inside, value, -np.inf)


# A log density, its log integral, and the mean of x.
SHAPES = {
    "kink": (lambda x: -np.abs(x - 0.3), math.log(2), 0.3),
    "mode at a wall": (lambda x: where(x > 0.37, -x), -0.37, 1.37),
    "box": (lambda x: where((x > -0.37) & (x < 2.1), 0.0), math.log(2.47), 0.865),
    "spike on a slope": (
        lambda x: np.logaddexp(-x * x / 2, math.log(100) - (x - 0.5) ** 2 / 2e-4),
        LOG_ROOT_TWO_PI + math.log(2),
        0.25,
    ),
    "two heavy modes": (
        lambda x: np.log(1 / (1 + (x - 20) ** 2) + 1 / (1 + 4 * (x + 5) ** 2)),
        math.log(1.5 * math.pi),
        None,
    ),
    "very heavy tail": (
        lambda x: -0.75 * np.log1p(x * x),
        math.log(math.gamma(0.25) ** 2 / math.sqrt(math.tau)),
        None,
    ),
    "slanted wall": (lambda x, y: where(x > y, -(x * x + y * y) / 2), math.log(math.pi), math.pi**-0.5),
    "ridge along a wall": (lambda x, y: where(x > 1, -x - y * y / 2), LOG_ROOT_TWO_PI - 1, 2),
    "disc": (lambda x, y: where(x * x + y * y < 1, 0.0), math.log(math.pi), 0),
    "flat top": (lambda x, y: -(x**4) - y**8, math.log(4 * math.gamma(1.25) * math.gamma(1.125)), 0),
    "curved ridge": (lambda x, y: -((y - 1) ** 2) / 2 - 50 * (x - y * y) ** 2, math.log(0.2 * math.pi), 2),
    "funnel": (lambda x, y: -x * x / 18 - x / 2 - y * y / 2 * np.exp(-x), math.log(6 * math.pi), 0),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("method", ["grid", "simpson"])
def test_hard_shapes_are_within_the_reported_errors(method, shape):
    log_q, log_integral, mean = SHAPES[shape]
    names = "xy"[: log_q.__code__.co_argcount]
    post = fit(tr.density(log_q, **{name: tr.real() for name in names}), method)
    assert_close(post.log_evidence, log_integral, "the log evidence")
    assert np.isfinite(log_q(*(post[name] for name in names))).all()
    if mean is None:
        assert math.isnan(post.table("x").columns["mcse"][0])
    else:
        assert_mean(post, "x", mean)
        assert_close(post.expect(lambda d: d["x"]), mean, "the mean of the draws")


def test_a_thin_ridge_does_not_pass_by_chance():
    """The seed moves the mode a little, and with it every node."""
    log_q, log_integral, _ = SHAPES["curved ridge"]
    for seed in range(2, 8):
        post = tr.fit(tr.density(log_q, x=tr.real(), y=tr.real()), method="grid", seed=seed)
        assert_close(post.log_evidence, log_integral, "the log evidence")


@pytest.mark.parametrize("shape", [1e-2, 1e-3, 1e-5])
def test_a_tiny_shape_parameter(shape):
    @tr.model
    def vague(m):
        m.x = tr.Gamma(shape, rate=1)

    row = fit(vague, "grid").summary().loc["x"]
    assert (row["mean"], row["sd"] ** 2) == pytest.approx((shape, shape), rel=1e-3)


def test_the_users_grid_is_the_one_used():
    assert np.array_equal(
        fit(coin, tr.Grid(range=(0, 1), points=201)).details["grid"], np.linspace(0, 1, 201)
    )


def test_simpson_beats_the_grid_where_the_density_is_high_at_a_bound():
    problem = BY_NAME["mode-on-the-boundary"]
    posts = [fit(problem.model, rule(range=(0, 1), points=201)) for rule in (tr.Grid, tr.Simpson)]
    for post in posts:
        assert_right(post, problem)
    plain, simpson = (abs(post.log_evidence.value - problem.log_evidence) for post in posts)
    assert simpson < plain / 100


@pytest.mark.parametrize("limits", [{"x[0]": (-6, 8), "x[1]": (-70, 70)}, {"x[1]": (-70, 70)}], ids=str)
def test_ranges_by_name(limits):
    post = fit(BY_NAME["correlated"].model, tr.Grid(range=limits))
    assert_right(post, BY_NAME["correlated"])
    assert post.details["grid"][[0, -1], 1].tolist() == [-70, 70]


def test_a_trace_of_mass_outside_the_range_counts_in_the_errors():
    post = fit(coin, tr.Grid(range=(0, 0.75)))
    assert_mean(post, "theta", BETA.mean())
    assert_close(post.log_evidence, -math.log(21), "the log evidence")


@pytest.mark.parametrize(
    ("model", "method", "reason"),
    [
        (coin, tr.Grid(range=(0, 0.5)), r"cuts off 9\.\d+% of the mass of theta"),
        (coin, tr.Grid(range=(2, 3)), "cuts off 100%"),
        (BY_NAME["two-modes"].model, tr.Grid(range=(5, 20)), "cuts off 30%"),
        (BY_NAME["heavy-tailed"].model, tr.Simpson(range=(-1000, 1000)), "change its mean or sd"),
        (coin, tr.Grid(range=(0, 1), points=9), "too coarse"),
        (coin, tr.Grid(points=7), "too coarse"),
        (BY_NAME["narrow-and-far"].model, tr.Grid(range=(0, 2e4), points=1001), "too coarse"),
        (tr.density(SHAPES["spike on a slope"][0], x=tr.real()), tr.Grid((-8, 8), 81), "too coarse"),
        (BY_NAME["correlated"].model, tr.Grid(points=10**5), r"10\^10 evaluations"),
        (BY_NAME["skewed"].model, tr.GaussHermite(points=3), "more points"),
    ],
)
def test_refusals(model, method, reason):
    with pytest.raises(tr.UnreliableError, match=reason):
        fit(model, method)


@pytest.mark.parametrize("method", [*METHODS, "laplace", "variational"])
def test_a_discrete_variable_is_refused_unless_it_is_summed_out(method):
    @tr.model
    def switch(m):
        m.mu = tr.Normal(0, 1)
        m.on = tr.Bernoulli(0.5)
        m.y = tr.Normal(m.mu + m.on, 1, observed=0.5)

    with pytest.raises(tr.UnreliableError, match=r"continuous variables, unlike on.*keep="):
        fit(switch, method)
    assert_mean(fit(switch, method, keep="mu"), "on", 0.5)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: tr.Grid(range=(1, 0)), "lower first"),
        (lambda: tr.Grid(range=(0, math.inf)), "finite"),
        (lambda: tr.Grid(range={"theta": "wide"}), "range of theta"),
        (lambda: tr.Grid(points=2.5), "whole number"),
        (lambda: tr.Simpson(points=100), "odd"),
        (lambda: tr.GaussHermite(points=1000), "from 3 to"),
        (lambda: fit(coin, tr.Grid(range={"thetta": (0, 1)})), "Did you mean 'theta'"),
    ],
)
def test_bad_options(make, reason):
    with pytest.raises(tr.InputError, match=reason):
        make()

"""tr.density: its three paths, its gradients and its faults."""

import math
import re
import threading
import time

import numpy as np
import pytest
from problems import BY_NAME, PROBLEMS, assert_close, assert_right
from scipy import special, stats

import tractable as tr
from tractable.fitting.building import build
from tractable.frontends.density.nodes import Watched
from tractable.methods import Target


def path(model, data=None):
    term = build(model, data).sites[-1].value
    return (
        "traced"
        if isinstance(term, Watched)
        else {0: "first", -1: "last", None: "loop"}[term.detail.batch_axis]
    )


def target(model, data=None):
    return Target(build(model, data).sites, np.random.SeedSequence(0))


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
def test_auto_is_right_on_every_black_box(problem):
    assert path(problem.model) == "loop"
    assert_right(tr.fit(problem.model, seed=1), problem)


COINS = [
    ("traced", lambda theta, y, n: y * np.log(theta) + (n - y) * np.log(1 - theta)),
    ("first", lambda theta, y, n: stats.binom.logpmf(y, n, theta) - math.log(math.comb(n, y))),
    ("loop", lambda theta, y, n: math.log(theta**y * (1 - theta) ** (n - y))),
]


@pytest.mark.parametrize(("expected", "log_q"), COINS)
def test_every_path_gives_the_beta_posterior_and_its_normalising_constant(expected, log_q):
    model, data = tr.density(log_q, theta=tr.interval(0, 1)), {"y": 7, "n": 20}
    assert path(model, data) == expected
    post = tr.fit(model, data, seed=1)
    columns = post.table().columns
    assert_close((columns["mean"][0], columns["mcse"][0]), 8 / 22, "the mean", 1e-6)
    assert_close(post.log_evidence, special.betaln(8, 14), "the evidence", 1e-6)


@pytest.mark.parametrize(
    ("expected", "log_q"),
    [
        ("traced", lambda x: -np.sum(x**2)),
        ("traced", lambda x: -(x[:, 0] ** 2) - x[:, 1] ** 2),
        ("first", lambda x: -np.einsum("...i,...i", x, x)),
        ("first", lambda x: -np.einsum("ni,ni->n", np.asarray(x), x)),
        ("last", lambda x: -(np.asarray(x)[0] ** 2) - x[1] ** 2),
        ("loop", lambda x: -np.sum(np.asarray(x) ** 2)),
        # These run on a batch, or on an expression, but give other values there.
        ("loop", lambda x: -np.einsum("...i,...i", x, x) * np.size(x) / 2),
        ("first", lambda x: -np.sum(x**2, -1) * (1 if isinstance(x, np.ndarray) else 2)),
    ],
)
def test_a_fast_path_is_taken_only_where_it_gives_the_same_values(expected, log_q):
    model, points = tr.density(log_q, x=tr.real(2)), np.random.default_rng(1).normal(size=(1200, 2))
    assert path(model) == expected
    np.testing.assert_allclose(target(model).log_density(points), -np.square(points).sum(1))


def test_a_batch_that_the_function_rejects_as_a_whole_is_looped():
    def log_q(x):
        return -np.inf if np.any(np.abs(x - 123) < 1) else -(x**2)

    model = tr.density(log_q, x=tr.real())
    assert path(model) == "first"
    assert target(model).log_density(np.array([[1.0], [123], [2]])).tolist() == [-1, -np.inf, -4]


def test_data_arrive_by_name_in_their_own_kind_and_read_only():
    def log_q(a, y, group, n, mask, scale=2.0):
        assert not (y.flags.writeable or group.flags.writeable or mask.flags.writeable)
        assert (type(n), y.dtype.kind, group.dtype.kind, mask.dtype.kind) == (int, "f", "i", "b")
        a -= 1  # the function may change its parameters
        return -float(np.sum((y - a[group])[mask] ** 2)) / scale

    data = {"y": [1.0, 2.0, 9.0], "group": [0, 1, 1], "n": 3, "mask": [True, True, False], "unused": "x"}
    points = np.array([[2.0, 5.0]])
    assert target(tr.density(log_q, a=tr.real(2)), data).log_density(points) == -2
    assert points.tolist() == [[2, 5]]


def test_bounds_may_be_arrays_or_infinite():
    domain = tr.interval([2, -np.inf], [5, 1])
    post = tr.fit(tr.density(lambda x: float(x[1]), x=domain), seed=1)
    assert_close(post.expect(lambda d: d["x[0]"]), 3.5, "the uniform mean")
    assert_close(post.expect(lambda d: d["x[1]"]), 0, "the exponential mean")
    assert_close(post.log_evidence, 1 + math.log(3), "the evidence", 1e-6)


def test_the_function_never_sees_a_bound_or_infinity():
    seen = []

    def log_q(p, s):
        seen.append((float(p), float(s)))
        return 0.0

    heights = target(tr.density(log_q, p=tr.interval(0, 1), s=tr.positive())).log_density(
        np.array([[40.0, 0], [-800, 0], [0, 800], [0, -800]])
    )
    assert (heights == -np.inf).all()
    assert all(0 < p < 1 and 0 < s < math.inf for p, s in seen)


@pytest.mark.parametrize(
    ("centre", "sd", "level"), [(0, 1, 0), (1e4, 1e-3, 0), (0, 1e-7, 0), (3, 1e6, -1e5), (-50, 0.1, -1e5)]
)
def test_differences_suit_the_scale_of_the_density(centre, sd, level):
    def log_q(x):
        z = float(x - centre) / sd
        return level - 2 * math.log1p(z * z)

    points = centre + sd * np.array([[-3.0], [-0.5], [0.1], [2]])
    z = (points - centre) / sd
    _, slopes = target(tr.density(log_q, x=tr.real())).value_and_gradient(points)
    # A step is at most sqrt(0.001) standard deviations, and the error is of the order of its square.
    np.testing.assert_allclose(slopes * sd, -4 * z / (1 + z * z), atol=1e-3)


def test_differences_stay_inside_the_bounds():
    free = np.array([[-20.0], [0], [15]])
    _, slopes = target(BY_NAME["very-low"].model).value_and_gradient(free)
    np.testing.assert_allclose(slopes, 8 - 22 * special.expit(free), rtol=1e-4)


def test_calls_never_overlap():
    callers, crowds = set(), []

    def log_q(x):
        callers.add(threading.get_ident())
        time.sleep(0)  # lets another thread in
        crowds.append(len(callers))
        callers.discard(threading.get_ident())
        return -float(x @ x)

    target(tr.density(log_q, x=tr.real(64))).log_density(np.zeros((2000, 64)))
    assert max(crowds) == 1


def _raises_between(x):
    if 0.5 < x < 0.6:
        raise KeyError("no entry")
    return -x * x


@pytest.mark.parametrize(
    ("log_q", "complaint", "low", "high"),
    [
        (lambda x: math.nan if x > 1 else -x * x, "returned NaN", 1, math.inf),
        (lambda x: np.log(x) - x, "returned NaN", -math.inf, 0),
        (lambda x: np.where(np.abs(x - 2.5) < 0.05, np.nan, -x * x), "returned NaN", 2.45, 2.55),
        (lambda x: np.where(abs(np.asarray(x) - 2.5) < 0.05, np.inf, -x * x), r"returned \+inf", 2.45, 2.55),
        (_raises_between, "raised KeyError", 0.5, 0.6),
        (lambda x: -((x - np.arange(3)) ** 2), r"returned shape \(3,\)", -math.inf, math.inf),
        (lambda x: None, "returned None", -math.inf, math.inf),
        (lambda x: 1j * x, "returned .*j", -math.inf, math.inf),
        # These might be artefacts of far probing, until the draws show otherwise.
        (lambda x: math.log(x) - x, "raised ValueError", -math.inf, 0),
        (lambda x: -x * x + 0 * math.exp(500 * x), "raised OverflowError", 1.4, math.inf),
        (lambda x: 1 / int(x * 0), "raised ZeroDivisionError", -math.inf, math.inf),
    ],
)
def test_a_fault_is_reported_with_its_point(log_q, complaint, low, high):
    with pytest.raises(tr.InputError, match=f"{complaint}.* at x=") as caught:
        tr.fit(tr.density(log_q, x=tr.real()), seed=1)
    assert low < float(re.search(r"at x=([^:]+)", str(caught.value))[1]) < high


def _naive_logistic(x):
    p, y = special.expit(np.asarray(x)), np.array([1, 0, 0])
    return float(np.sum(y * np.log(p) + (1 - y) * np.log(1 - p)))


@pytest.mark.parametrize(
    ("log_q", "mean"),
    [
        (lambda x: 3 * x - math.exp(x), special.digamma(3)),
        (lambda x: math.log(math.exp(-((x - 1) ** 2))), 1),
        (_naive_logistic, special.digamma(1) - special.digamma(2)),
    ],
)
def test_correct_code_that_overflows_far_out_is_not_blamed(log_q, mean):
    post = tr.fit(tr.density(log_q, x=tr.real()), seed=1)
    assert_close(post.expect(lambda d: d["x"]), mean, "the mean")


def test_a_far_overflow_does_not_hide_why_a_method_refused():
    with pytest.raises(tr.UnreliableError, match="closed form"):
        tr.fit(tr.density(lambda x: 3 * x - math.exp(x), x=tr.real()), method="direct")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tr.density(lambda x: 0), "where each parameter"),
        (lambda: tr.density(3, x=tr.real()), "needs a function"),
        (lambda: tr.density(lambda x: 0, x=(0, 1)), "must be tr.real"),
        (lambda: tr.density(lambda theta: 0, thetta=tr.real()), "Did you mean 'theta'"),
        (lambda: tr.fit(tr.density(lambda x, rate: 0, x=tr.real()), {"rates": 1}), "Did you mean 'rates'"),
        (lambda: tr.interval(1, 0), "must be below"),
        (lambda: tr.interval(0, math.nan), "must be below"),
        (lambda: tr.real(shape=2.5), "shape 2.5"),
        (lambda: tr.positive(shape=0), "at least one element"),
    ],
)
def test_bad_declarations(make, message):
    with pytest.raises(tr.InputError, match=message):
        make()

"""Where a black box is called: solvers that are sent far out, start values and scales."""

import math

import numpy as np
import pytest
from problems import assert_close
from scipy import integrate, special

import tractable as tr


def mean(post, name):
    return post.expect(lambda d: d[name])


def test_a_solver_that_would_never_return_far_out():
    def log_q(rate, decay):
        return -0.5 * ((decay(rate) - 0.4) / 0.1) ** 2 - rate

    def solved(rate):
        return integrate.solve_ivp(lambda t, u: -rate * u, (0, 1), [1.0], rtol=1e-4).y[0, -1]

    post = tr.fit(tr.density(lambda rate: log_q(rate, solved), rate=tr.positive()), seed=1)
    mass, moment = (
        integrate.quad(lambda r, k: r**k * math.exp(log_q(r, lambda r: math.exp(-r))), 0, 40, (k,))[0]
        for k in (0, 1)
    )
    assert_close(mean(post, "rate"), moment / mass, "the mean")


def test_mass_is_followed_to_where_calls_cost_far_more_than_at_the_start():
    def log_q(x):
        for _ in range(int(abs(x))):
            pass
        return -0.5 * ((x - 15_000) / 100) ** 2

    post = tr.fit(tr.density(log_q, x=tr.real()), seed=1)
    assert_close(post.log_evidence, math.log(100 * math.sqrt(2 * math.pi)), "the evidence", 1e-6)


def test_the_time_limit_ends_a_call():
    def log_q(x):
        while True:
            pass

    with pytest.raises(tr.UnreliableError, match="within"):
        tr.fit(tr.density(log_q, x=tr.real()), max_seconds=0.05)


@pytest.mark.parametrize("scale", [5, 0.01])
def test_a_scale_keeps_calls_near_the_mass_and_cuts_none_of_it_off(scale):
    def log_q(x, rate):
        assert abs(x - 1000) < 500 and rate < 1000
        return -0.5 * (float(x - 1020) / 3) ** 2 + 2 * math.log(rate) - rate

    model = tr.density(log_q, x=tr.real(start=1000, scale=scale), rate=tr.positive(start=0.1, scale=scale))
    post = tr.fit(model, seed=1)
    assert_close(mean(post, "x"), 1020, "x")
    assert_close(mean(post, "rate"), 3, "the rate")
    assert_close(post.log_evidence, math.log(6 * math.sqrt(2 * math.pi)), "the evidence", 1e-4)


def test_a_scale_hides_neither_a_long_tail_nor_a_missing_one():
    domain = tr.real(start=0, scale=0.1)
    post = tr.fit(tr.density(lambda x: -math.log1p(x * x), x=domain), seed=1)
    assert_close(post.log_evidence, math.log(math.pi), "the evidence", 1e-4)
    with pytest.raises(tr.InputError, match="improper"):
        tr.fit(tr.density(lambda x: float(special.log_expit(float(x))), x=domain), seed=1)


@pytest.mark.parametrize("method", ["auto", "hmc"])
def test_a_start_finds_mass_that_no_search_would(method):
    centre = np.array([31_415.0, -27_182, 5])

    def log_q(x):
        return -0.5 * np.sum((x - centre) ** 2) if np.abs(x - centre).max() < 10 else -math.inf

    post = tr.fit(tr.density(log_q, x=tr.real(3, start=centre + 2)), method=method, seed=1)
    assert_close(mean(post, "x[0]"), centre[0], "the mean")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tr.positive(start=0), "start is 0, but must be inside"),
        (lambda: tr.interval(0, 1, start=math.nan), "inside"),
        (lambda: tr.real(scale=-1), "scale is -1, but must be positive"),
        (lambda: tr.real(2, start=[1, 2, 3]), r"shape, \(2,\)"),
    ],
)
def test_bad_hints(make, message):
    with pytest.raises(tr.InputError, match=message):
        make()

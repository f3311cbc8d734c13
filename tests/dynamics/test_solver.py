"""Solutions against SciPy's and closed forms, and their gradients against differences."""

import numpy as np
import pytest
from expressions.harness import assert_gradient, under_jax, under_llvm, under_numpy
from scipy import linalg
from scipy.integrate import solve_ivp

import tractable as tr
from tractable import expressions as ex
from tractable import native
from tractable.frontends.python.expression import Expression


def robertson(t, y, k=(0.04, 1e4, 3e7)):
    a, b, c = k[0] * y[0], k[1] * y[1] * y[2], k[2] * y[1] ** 2
    return [b - a, a - b - c, c]


SYSTEMS = {
    "predators": (lambda t, y: [(1.5 - y[1]) * y[0], (y[0] - 3) * y[1]], [10, 5], [7, 0, 0.5, 12, 7]),
    "forced": (lambda t, y: [y[1], np.cos(1.2 * t) - np.sin(y[0]) - y[1] / 5], [0, 0], [0.1, 4, 20]),
    "robertson": (robertson, [1, 0, 0], np.logspace(-3, 5, 5)),
    "van der Pol": (lambda t, y: [y[1], 1000 * (1 - y[0] ** 2) * y[1] - y[0]], [2, 0], [400, 1000]),
    "stiff and forced": (lambda t, y: [1e6 * (np.cos(t) - y[0])], [0], [1e-6, 1, 5]),
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_solution_is_scipys(system):
    rates, initial, times = SYSTEMS[system]
    expected = solve_ivp(rates, (0, max(times)), initial, "LSODA", dense_output=True, rtol=1e-11, atol=1e-16)
    np.testing.assert_allclose(tr.ode(rates, initial, times), expected.sol(times).T, rtol=2e-7)


def test_a_state_may_be_a_number_or_a_matrix():
    assert tr.ode(lambda t, y: -t * y, 2, 3, start=1) == pytest.approx(2 * np.exp(-4))
    generator = np.array([[-1, 0.7, 0.3], [0.2, -0.2, 0], [0, 2, -2]])
    found = tr.ode(lambda t, p: p @ generator, np.eye(3), [0.5, 2])
    np.testing.assert_allclose(found, [linalg.expm(t * generator) for t in (0.5, 2)], atol=1e-8)


def test_subjects_have_their_own_times_doses_and_infusions():
    who, time = np.array(list("babab")), np.array([3, 2, 1, 0.5, 9])
    k = np.array([0.3, 0.8])
    doses = [
        tr.Doses([0, 1, 4, 0], [5, 2, np.nan, 7], per=list("abba")),
        tr.Doses(1.5, 6, duration=3),
    ]
    found = tr.ode(lambda t, y: -k * y, [np.array([1, 2])], time, per=who, doses=doses)

    k, start = k[(who == "b") * 1], np.where(who == "a", 13, 2)
    second = 2 * np.exp(-k * (time - 1)) * (who == "b") * (time > 1)  # not yet given at time 1
    infused = 2 / k * (np.exp(-k * np.maximum(time - 4.5, 0)) - np.exp(-k * np.maximum(time - 1.5, 0)))
    np.testing.assert_allclose(found[:, 0], start * np.exp(-k * time) + second + infused, rtol=1e-8)


def dosed(p):
    doses = [tr.Doses([0, 2], p[3] * np.array([1, 2])), tr.Doses(1, p[3], into=1, duration=1.5)]
    return tr.ode(
        lambda t, y: [-p[:2] * y[0], p[:2] * y[0] - y[1] / (p[2] + y[1])],
        [0, p[2]],
        [1, 3, 0.5, 4],
        per=list("aabb"),
        doses=doses,
        tolerance=1e-10,
    )


def stiff(p):
    return tr.ode(
        lambda t, y: robertson(t, y, p * [0.04, 1e4, 3e7, 0]), [p[3], 0, 0], [1, 50], tolerance=1e-10
    )


P, POINT = ex.Symbol("p", (4,)), np.array([0.9, 1.3, 0.7, 1.1])


@pytest.mark.parametrize("solve", [dosed, stiff])
def test_gradients(solve):
    assert_gradient([P], ex.numeric(solve(Expression(P))), [POINT])


def test_every_back_end_runs_the_solver(monkeypatch):
    monkeypatch.setattr(native, "machine_for", lambda programs: None)
    y = ex.numeric(tr.ode(lambda t, y: -Expression(P)[0] * y**2, 1, [0.5, 2]))[1]
    rates = np.array([0.1, 3.0])
    for run in (under_numpy, under_llvm, under_jax):
        value, slopes = run([P], [y, *ex.gradient(y, [P])], [np.outer(rates, np.ones(4))])
        np.testing.assert_allclose([value, slopes[:, 0]], [1 / (1 + 2 * rates), -2 * value**2], rtol=1e-4)


def decay(t, y):
    return -y


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tr.ode(1, 1, [1]), "must be a function"),
        (lambda: tr.ode(decay, [], [1]), "at least one state"),
        (lambda: tr.ode(decay, 1, [1, np.nan]), r"times\[1\] is nan"),
        (lambda: tr.ode(decay, 1, [1, 3], start=2), "A time is 1, which is before start, 2"),
        (lambda: tr.ode(decay, 1, Expression(P)), "times must be known, but depends on p"),
        (lambda: tr.ode(decay, 1, [1], tolerance=1), "tolerance is 1, but"),
        (lambda: tr.ode(lambda t, y: y[:2], [1, 2, 3], [1]), r"the shape of y, \(3,\), but gives \(2,\)"),
        (lambda: tr.ode(lambda t, y: None, 1, [1]), "must return the derivatives"),
        (lambda: tr.ode(lambda t, y: y**2, 1, [0.5, 2]), "cannot reach time 2"),
        (lambda: tr.ode(decay, 1, [1, 2], per=["a"]), "per has 1 rows, but times has 2"),
        (lambda: tr.ode(lambda t, y: y.mean() - y, 1, [1, 2], per=["a", "b"]), "only its own states"),
        (lambda: tr.ode(decay, [1, 1], [1], doses=tr.Doses(0, 1, into=2)), "into is 2, but"),
        (lambda: tr.ode(decay, 1, [1], doses=tr.Doses([0, 1], [1, 2, 3])), "must have one length"),
        (lambda: tr.ode(decay, 1, [1], doses=tr.Doses(0, 1, duration=-1)), "duration -1"),
        (lambda: tr.ode(decay, 1, [1], per=["a"], doses=tr.Doses([0], [1], per=["z"])), "'z'"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tr.InputError, match=message):
        call()

"""Special functions against mpmath, where the libraries underflow or cancel."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from expressions.harness import BACKENDS, under_numpy

from tractable import expressions as ex


def log_gamma_tail(a, log_x, upper):
    limits = (mp.exp(log_x), mp.inf) if upper else (0, mp.exp(log_x))
    return mp.log(mp.gammainc(a, *limits, regularized=True))


def log_betainc(a, b, logit):
    if logit > mp.log(a / b) + 1:
        return mp.log1p(-mp.exp(log_betainc(b, a, -logit)))
    return mp.log(mp.betainc(a, b, 0, 1 / (1 + mp.exp(-logit)), regularized=True))


def log_skew_ndtr(z, skew):
    """The density is integrated as a share of its value at z, over distances on every scale."""

    def density(t):
        return 2 * mp.npdf(t) * mp.ncdf(skew * t)

    with mp.workdps(15):
        top = density(z)
        share = mp.quad(
            lambda s: density(z - s) / top, [0, *np.logspace(-5, 1.5, 10)], method="gauss-legendre"
        )
        return mp.log(share * top)


def grid(*axes):
    return list(itertools.product(*axes))


GAMMA_POINTS = grid([1e-3, 0.5, 7, 900], [-3000, -50, -1, 2, 6.8, 7.5, 12])
REFERENCES = {
    "log_gammainc": (lambda a, t: log_gamma_tail(a, t, False), GAMMA_POINTS),
    "log_gammaincc": (lambda a, t: log_gamma_tail(a, t, True), GAMMA_POINTS),
    "log_betainc": (log_betainc, grid([1e-3, 2.5, 400], [0.01, 30], [-3000, -20, -3, 0.3, 2.6, 15, 3000])),
    "log_skew_ndtr": (
        log_skew_ndtr,
        [(-45, 3), (-45, -3), (-1e-4, 0.2), (0, 0), (0.01, 50), (2, -1), (-0.5, 40)],
    ),
    "log_rising": (
        lambda a, k: mp.log(mp.rf(a, k)),
        grid([1e-200, 0.3, 9999, 10001, 1e12, 1e30], [0, 0.5, 70]),
    ),
    "log_beta": (lambda a, b: mp.log(mp.beta(a, b)), grid([1e-200, 2, 1e9, 1e30], [1e-3, 5, 1e30])),
    "log1p_square": (
        lambda x, t: mp.log1p(x * x * mp.exp(t)),
        grid([0, -1e-170, 3, 1e200], [-4000, 0, 800, 4000]),
    ),
    "log_inverse_cloglog": (lambda t: mp.log(-mp.expm1(-mp.exp(t))), grid([-3000, -40, 0, 3, 20])),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_against_mpmath(name):
    reference, points = REFERENCES[name]
    with mp.workdps(60):
        expected = [float(reference(*map(mp.mpf, point))) for point in points]
    symbols = [ex.Symbol("x") for _ in points[0]]
    for run in BACKENDS:
        (result,) = run(symbols, [getattr(ex, name)(*symbols)], np.transpose(points))
        np.testing.assert_allclose(result, expected, rtol=1e-8, atol=1e-11, err_msg=run.__name__)


@pytest.mark.parametrize("run", BACKENDS)
def test_students_tail_becomes_the_normal_one(run):
    z = ex.Symbol("z")
    student, normal = run([z], [ex.log_stdtr(1e30, z), ex.log_ndtr(z)], [[-60, -5, -1, 0, 1e-9, 2]])
    np.testing.assert_allclose(student, normal, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("log_gammainc", (900, 3)),
        ("log_gammaincc", (1e-3, 8)),
        ("log_betainc", (400, 30, -20)),
        ("log_rising", (1e20, 5)),
        ("log_beta", (1e20, 0.5)),
    ],
)
def test_slopes_far_out(name, point):
    symbols = [ex.Symbol("x") for _ in point]
    slopes = under_numpy(symbols, ex.gradient(getattr(ex, name)(*symbols), symbols), point)
    with mp.workdps(60):
        for order, slope in zip(np.eye(len(point), dtype=int).tolist(), slopes):
            assert slope == pytest.approx(
                float(mp.diff(REFERENCES[name][0], point, order, h=1e-12)), rel=1e-6, abs=0
            )

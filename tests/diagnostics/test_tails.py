"""Tail shapes of distributions whose moments are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tractable.diagnostics import tail_shape

SIZE = (4000, 50)


@pytest.mark.parametrize(
    ("draw", "shape"),
    [
        (lambda rng: rng.standard_cauchy(SIZE), 1),
        (lambda rng: -np.abs(rng.standard_cauchy(SIZE)), 1),
        (lambda rng: rng.pareto(2, SIZE), 0.5),
        (lambda rng: 1 / rng.gamma(1.5, size=SIZE), 2 / 3),
        (lambda rng: rng.zipf(2, SIZE), 1),
    ],
    ids=["Cauchy", "left tail", "Pareto", "inverse gamma", "Zipf"],
)
def test_heavy_tails_are_measured(draw, shape):
    found = tail_shape(draw(np.random.default_rng(0)))
    assert np.all(found != 0)  # none was screened out
    # 50 fits to 190 draws each, after the prior's pull of 10 draws towards 0.5.
    error = (1 + shape) / np.sqrt(190 * 50)
    assert found.mean() == pytest.approx((190 * shape + 5) / 200, abs=4 * error)


@pytest.mark.parametrize("n", [1, 20, 1000, 4000])
def test_light_tails_and_ties_give_low_values(n):
    rng, size = np.random.default_rng(1), (n, 10)
    columns = [
        np.full(size, 0.1),
        rng.normal(size=size),
        rng.exponential(size=size),
        rng.uniform(size=size),
        *(rng.poisson(rate, size) for rate in (0.001, 0.03, 0.3, 5)),
        0.1 * rng.poisson(0.5, size) + 0.3,
        rng.geometric(0.4, size),
        rng.random(size) < 0.5,
        rng.exponential(size=size) * (rng.random(size) < 0.03),
    ]
    assert np.all(tail_shape(np.hstack(columns)) < 0.5)


@pytest.mark.parametrize("scale", [1e-300, 1e-12, 1e200])
def test_units_do_not_matter(scale):
    x = np.random.default_rng(2).standard_t([1, 3, 100], (4000, 3))
    assert_allclose(tail_shape(scale * x), tail_shape(x))


def test_non_finite_draws_have_no_variance():
    x = np.random.default_rng(3).normal(size=(4000, 3))
    x[5, :2] = np.nan, -np.inf
    assert_array_equal(tail_shape(x), [np.inf, np.inf, 0])

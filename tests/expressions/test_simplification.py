"""Simplifying changes no value, and ranges prove only what is true."""

import numpy as np
import pytest
from expressions.harness import under_numpy

from tractable import expressions as ex
from tractable.expressions import intervals

FORMS = [
    lambda x, y: (x + 0) * 1 - 0 + (0 - y) / 1 + 0 * x,
    lambda x, y: (x + -y) * (x - -y) * ex.algebra.negative(-x),
    lambda x, y: (x + y - x) * (x + y - y) * (1 - (1 - x)),
    lambda x, y: 2 * (3 * -x) * -1 + y * y,
    lambda x, y: 1 - x / (x + y) + (1 - y / (x + y)),
    lambda x, y: (1 - ex.expit(x)) * (1 - ex.ndtr(y)),
    lambda x, y: 1 / (1 + ex.exp(x)) + ex.exp(y) / (ex.exp(y) + 1),
    lambda x, y: 3 / (3 + ex.exp(x)) + ex.exp(y) / (x + ex.exp(y)),
    lambda x, y: x**0 + y**1 + ex.exp(x) ** y + x**y,
    lambda x, y: (x**2) ** 0.5 + (y**3) ** -1 + (y**-2) ** 2,
    lambda x, y: (x**0.5) ** 2,
    lambda x, y: (x**3) ** 0.5,
    lambda x, y: (x**-0.5) ** -2,
    lambda x, y: ex.exp(ex.log(x)) + ex.log(ex.exp(y)),
    lambda x, y: ex.log(ex.expit(x)) + ex.log1m(ex.expit(y)) + ex.logit(ex.ndtr(x)),
    lambda x, y: ex.log1m(ex.exp(x)),
    lambda x, y: ex.log(1 - ex.exp(-ex.exp(x))) + ex.log1mexp(-(2 * ex.exp(y))),
    lambda x, y: ex.log(1 + ex.exp(x)) + ex.log1p(ex.exp(y)) + ex.log1p(-ex.expit(x)),
    lambda x, y: ex.log(x * y) + ex.log(x / y),
    lambda x, y: ex.log(x**2) + ex.log(y**3),
    lambda x, y: ex.log(ex.exp(x) + ex.exp(y)) + ex.log(2 + 3 * ex.exp(x)) + ex.log(x + ex.exp(y)),
    lambda x, y: ex.weigh(x, ex.log(y)) + ex.weigh(0, ex.log(x)) + ex.weigh(2, y),
    lambda x, y: ex.where(ex.TRUE, x, y) + ex.where(x > y, y, y) + ex.guard(ex.TRUE & (x > 0), x),
    lambda x, y: ex.log(ex.exp(x)[::-1]) + ex.exp(ex.broadcast(y[0], x.shape)) + ex.exp(x)[2],
    lambda x, y: ex.log(ex.join([ex.exp(x), 2.0, ex.expit(y)])),
    lambda x, y: ex.log(ex.select(ex.exp(x[:2]), y > 1) ** -2),
    lambda x, y: ex.gammaln(ex.exp(x)) + ex.log_beta(ex.expit(x), 2) + ex.log_beta(ex.exp(x), ex.exp(y)),
    lambda x, y: ex.log_rising(ex.exp(x), np.arange(40) % 3) + ex.log_rising(ex.expit(x), y * y),
    lambda x, y: ex.log1p_square(ex.exp(x), y) + ex.capped(ex.exp(y)),
]
RANGES = [intervals.REAL, intervals.POSITIVE, intervals.OPEN_UNIT, intervals.Interval(-2, -0.5)]


@pytest.mark.parametrize("bounds", RANGES, ids=["real", "positive", "unit", "negative"])
@pytest.mark.parametrize("form", FORMS, ids=range(len(FORMS)))
def test_values_are_preserved(form, bounds):
    """Fixed nodes are evaluated as they are written, so they are the reference."""
    values = np.random.default_rng(0).uniform(max(bounds.low, -2), min(bounds.high, 2), (2, 40))
    symbols = [ex.Symbol(name, (40,), bounds) for name in "xy"]
    node, expected = form(*symbols), form(*map(ex.as_node, values)).value
    np.testing.assert_allclose(under_numpy(symbols, [node], values)[0], expected, rtol=1e-9, atol=1e-12)
    if node.bounds != intervals.ANYTHING:
        assert ((node.bounds.low <= expected) & (expected <= node.bounds.high)).all()


def test_equal_expressions_are_one_object():
    x = ex.Symbol("x")
    assert ex.log(ex.exp(x)) is x
    assert ex.exp(x + 1) is ex.exp(x + 1)
    assert ex.log1m(ex.expit(x)) is -ex.softplus(x)


def test_what_ranges_can_prove():
    x = ex.Symbol("x", (3,))
    certain = [
        ex.exp(x) > 0,
        (ex.expit(x) < 1) & (ex.ndtr(x) > 0),
        x**2 >= 0,
        ex.sum_over(ex.exp(x)) ** -0.5 > 0,
    ]
    uncertain = [x > 0, x**2 > 0, ex.log(x) < np.inf, ex.exp(x) - 1 > 0, ex.sqrt(x) >= 0, ex.exp(x) > 1e-9]
    assert all(map(ex.provable, certain))
    assert not any(map(ex.provable, uncertain))

"""The maps from unconstrained space: they land in the support, invert, and report their Jacobian."""

import numpy as np
import pytest
from expressions.harness import jacobian, under_jax, under_numpy

from tractable import expressions as ex
from tractable.distributions import supports as s

MIXED = s.Reals(ex.as_node([-np.inf, 1, -np.inf, 1]), ex.as_node([np.inf, np.inf, 2, 2]))
ELEMENTS = [s.REAL, s.POSITIVE, s.Reals(upper=-1), s.Reals(-2, 3)]
# With each support, a shape and the elements that determine the others.
CASES = [
    *((support, (2,), ...) for support in ELEMENTS),
    *((s.Increasing(element), (2, 3), ...) for element in ELEMENTS),
    *((s.Increasing(element, anchor=2), (2, 4), ...) for element in ELEMENTS),
    (MIXED, (4,), ...),
    (s.Each(s.POSITIVE), (3,), ...),
    (s.SIMPLEX, (2, 4), np.s_[..., :-1]),
    *((s.POSITIVE_DEFINITE, (2, n, n), (..., *np.tril_indices(n))) for n in (1, 2, 4)),
    *((s.CORRELATION, (2, n, n), (..., *np.tril_indices(n, -1))) for n in (2, 4)),
]


@pytest.mark.parametrize(("support", "shape", "independent"), CASES)
def test_constrain(support, shape, independent):
    free = ex.Symbol("free", support.free_shape(shape))
    point = np.random.default_rng(0).normal(size=free.shape)
    value, terms = support.constrain(free)
    outputs = [value, ex.sum_over(terms)]
    x, log_jacobian = under_numpy([free], outputs, [point])
    assert x.shape == shape and support.contains(ex.as_node(x)).value.all()
    assert support.bounds.low <= x.min() and x.max() <= support.bounds.high
    np.testing.assert_allclose(support.unconstrain(ex.as_node(x)).value, point, atol=1e-9)
    numerical = jacobian([free], value[independent], [point], 0).reshape(free.size, free.size)
    assert log_jacobian == pytest.approx(np.linalg.slogdet(numerical)[1], abs=1e-6)
    for result, expected in zip(under_jax([free], outputs, [point]), (x, log_jacobian)):
        np.testing.assert_allclose(result, expected, atol=1e-12)

"""Vector functions against mpmath, and against NumPy where the arguments are extreme."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from expressions.harness import under_llvm, under_numpy
from native.machines import MACHINES

from tractable import expressions as ex
from tractable.expressions import algebra, special

RNG = np.random.default_rng(0)
SIGNED = RNG.choice([-1, 1], 600) * 10 ** RNG.uniform(-20, 1, 600)
EXPONENTS = np.concatenate([SIGNED, RNG.uniform(-745, 709.7, 600), RNG.uniform(-2, 2, 600), [709.78, -744.4]])
POSITIVE = np.concatenate([10 ** RNG.uniform(-323, 308, 600), RNG.uniform(0.5, 2, 600), 1 + SIGNED / 11])
EXTREME = [0.0, -0.0, 5e-324, -1e-310, 1e-200, 0.5, 1, -1, -2.5, 3, 710, -750, 1e200, np.inf, -np.inf, np.nan]
ELEMENTARY = {
    "exp": (mp.exp, EXPONENTS),
    "expm1": (mp.expm1, EXPONENTS),
    "log": (mp.log, POSITIVE),
    "log1p": (mp.log1p, np.concatenate([POSITIVE, SIGNED / 11, RNG.uniform(-1, 0, 600)])),
    "softplus": (lambda x: mp.log1p(mp.exp(x)), EXPONENTS),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), EXPONENTS),
    "log1mexp": (lambda x: mp.log1p(-mp.exp(x)), -np.abs(EXPONENTS)),
}
X, Y = ex.Symbol("x"), ex.Symbol("y")


@pytest.mark.parametrize("name", ELEMENTARY)
def test_within_four_units_in_the_last_place(name):
    reference, points = ELEMENTARY[name]
    with mp.workdps(60):
        exact = [reference(mp.mpf(x)) for x in points]
        for kind, machine in MACHINES.items():
            (found,) = under_llvm([X], [getattr(ex, name)(X)], [points], machine)
            errors = [abs(mp.mpf(a) - b) / np.spacing(abs(float(b))) for a, b in zip(found, exact)]
            assert max(errors) <= 4, kind


@pytest.mark.parametrize("machine", MACHINES)
def test_gamma_functions(machine):
    points = np.concatenate([10 ** RNG.uniform(-300, 300, 100), RNG.uniform(-30, 30, 200)])
    nodes = [ex.gammaln(X), ex.digamma(X), special.polygamma(1, X), special.polygamma(2, X)]
    found = under_llvm([X], nodes, [points], MACHINES[machine])
    with mp.workdps(40):
        np.testing.assert_allclose(found[0], [float(mp.loggamma(x).real) for x in points], 1e-14, 2e-14)
        for order, values in enumerate(found[1:]):
            np.testing.assert_allclose(values, [float(mp.psi(order, x)) for x in points], 1e-12, 1e-13)


UNARY = """absolute ceil complement exp expit expm1 floor log log1mexp log1p log_ndtr ndtr negative rint sign
softplus sqrt square trunc"""
BINARY = "add divide equal less less_equal logaddexp maximum minimum multiply not_equal power subtract weigh"


@pytest.mark.parametrize("machine", MACHINES)
def test_extreme_arguments_give_what_numpy_gives(machine):
    nodes = {name: getattr(algebra, name)(X) for name in UNARY.split()}
    nodes |= {name: getattr(algebra, name)(X, Y) for name in BINARY.split()}
    nodes |= {
        name: getattr(special, name)(X) for name in ("sin", "tanh", "arccos", "ndtri", "log_inverse_cloglog")
    }
    nodes |= {f"power {p}": X**p for p in (-2, -1, -0.5, 3, 0.3)}
    nodes |= {name: getattr(ex, name)(ex.floor(ex.absolute(X))) for name in ("gammaln", "digamma")}
    points = np.transpose(list(itertools.product(EXTREME, repeat=2)))
    found = under_llvm([X, Y], list(nodes.values()), points, MACHINES[machine])
    for name, a, b in zip(nodes, found, under_numpy([X, Y], list(nodes.values()), points)):
        np.testing.assert_allclose(a, b, rtol=1e-13, atol=1e-320, err_msg=name)

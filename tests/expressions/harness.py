"""Ways to run expressions that the tests of expressions and of distributions share."""

import math

import jax
import numpy as np

from tractable import expressions as ex
from tractable.native.machine import host
from tractable.native.running import NativeProgram

# Compiling is nearly all the cost of a JAX test, and these arrays are too small to need fast code.
_QUICKLY = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}


def under_numpy(inputs, outputs, values):
    with np.errstate(all="ignore"):
        return ex.Program(inputs, outputs)(*(np.asarray(value, dtype=float) for value in values))


def under_jax(inputs, outputs, values):
    with jax.enable_x64():
        program = ex.Program(inputs, outputs, ex.jax_backend())
        run = jax.jit(
            lambda values, constants: program(*values, constants=constants), compiler_options=_QUICKLY
        )
        results = run([np.asarray(value, dtype=float) for value in values], program.constants)
        return [np.asarray(result) for result in results]


def under_llvm(inputs, outputs, values, machine=None):
    values = [np.asarray(value, dtype=float) for value in values]
    batch = np.broadcast_shapes(*(x.shape[: x.ndim - symbol.ndim] for x, symbol in zip(values, inputs)))
    count = math.prod(batch)
    points = [np.broadcast_to(x, batch + s.shape).reshape(count, *s.shape) for x, s in zip(values, inputs)]
    results = NativeProgram(ex.Program(inputs, outputs), machine or host()).batched(count, *points)
    return [result.reshape(batch + node.shape) for result, node in zip(results, outputs)]


COMPILERS = [under_jax, under_llvm]
BACKENDS = [under_numpy, *COMPILERS]


def jacobian(inputs, output, values, position, step=1e-5):
    """By five-point differences, with shape `(*input shape, *output shape)`."""
    value = np.asarray(values[position], dtype=float)
    moves = step * np.eye(value.size).reshape(value.size, *value.shape)
    moved = [
        *values[:position],
        value + np.stack([moves, -moves, 2 * moves, -2 * moves]),
        *values[position + 1 :],
    ]
    f = np.broadcast_to(under_numpy(inputs, [output], moved)[0], (4, value.size, *output.shape))
    return ((8 * (f[0] - f[1]) - (f[2] - f[3])) / (12 * step)).reshape(value.shape + output.shape)


def assert_gradient(inputs, output, values, wanted=None):
    """The tolerance allows for rounding over the step, and for slopes that are differences themselves."""
    total = ex.sum_over(output * np.random.default_rng(0).uniform(0.5, 1.5, output.shape))
    wanted = inputs if wanted is None else wanted
    for symbol, slope in zip(wanted, under_numpy(inputs, ex.gradient(total, wanted), values)):
        expected = jacobian(inputs, total, values, inputs.index(symbol))
        assert np.isfinite(expected).all() and slope.shape == symbol.shape
        np.testing.assert_allclose(slope, expected, rtol=2e-6, atol=2e-7, err_msg=symbol.name)

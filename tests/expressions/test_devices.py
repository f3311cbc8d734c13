"""The GPU's code path, on JAX's CPU device."""

import jax
import numpy as np
import pytest

import tractable as tr
from tractable import expressions as ex
from tractable.expressions.devices import DeviceProgram
from tractable.methods import HMC

DEVICE = jax.devices("cpu")[0]


@tr.model
def logistic(m, x, y):
    m.beta = tr.Normal(0, 2, shape=x.shape[1])
    m.y = tr.Bernoulli(1 / (1 + np.exp(-x @ m.beta)), observed=y)


rng = np.random.default_rng(0)
DATA = {"x": rng.normal(size=(60, 3)), "y": rng.integers(2, size=60)}


def test_any_batch_agrees_with_numpy_in_double_precision():
    point = ex.Symbol("point", (3,))
    outputs = [ex.softplus(point @ DATA["x"].T), ex.as_node(2)]
    program, plain = DeviceProgram(point, outputs, DEVICE), ex.Program([point], outputs)
    for count in (0, 1, 16, 1030):
        points = rng.normal(size=(count, 3))
        for found, expected in zip(program(points), plain.batched(count, points)):
            np.testing.assert_allclose(found, expected, rtol=1e-12, strict=True)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("method", ["auto", "smc", HMC()])
def test_methods_agree_with_numpy(method):
    post = tr.fit(logistic, DATA, method=method, seed=1, ess=300, device=DEVICE)
    assert isinstance(post.record.target.program, DeviceProgram)
    found, expected = post.summary(), tr.fit(logistic, DATA, seed=2).summary()
    assert (abs(found["mean"] - expected["mean"]) < 4.5 * np.hypot(found["mcse"], expected["mcse"])).all()


def test_refusals():
    with pytest.raises(tr.InputError, match="must be 'cpu', 'gpu'"):
        tr.fit(logistic, DATA, device="cuda")
    with pytest.raises(tr.InputError, match="calls plain Python"):
        tr.fit(tr.density(lambda a: -(float(a) ** 2), a=tr.real()), device=DEVICE)
    if jax.default_backend() == "cpu":
        with pytest.raises(tr.InputError, match="JAX finds no GPU"):
            tr.fit(logistic, DATA, device="gpu")

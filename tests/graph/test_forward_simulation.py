"""Draws of each variable given its parents."""

import numpy as np
from scipy import stats

import tractable as tr
from tractable import expressions as ex
from tractable import graph


def test_each_point_is_drawn_under_its_own_parameters():
    loc, scale = ex.Symbol("loc", (3,)), ex.Symbol("scale")
    values = {loc: np.array([[0.0, 10, 20], [30, 40, 50], [0, 0, 0]]), scale: np.array([1e-9, 1e-9, -1])}
    draws = graph.draw(tr.Normal(loc, scale), (2, 3), values, 3, np.random.default_rng(1))
    np.testing.assert_allclose(draws[:2], np.repeat(values[loc][:2, None], 2, axis=1), atol=1e-6)
    assert np.isnan(draws[2]).all()  # an invalid scale spoils only its own point


def test_series_that_read_each_other_are_drawn_in_step():
    model = tr.bugs("""model {
        x[1] ~ dnorm(0, 1); z[1] ~ dnorm(0, 1)
        for (t in 2:4) { x[t] ~ dnorm(z[t - 1], 1); z[t] ~ dnorm(x[t] + x[t - 1], 1) }
    }""")
    draws = tr.simulate(model, draws=1000, seed=1)
    x, z = draws["x"], draws["z"]
    shocks = np.hstack([x[:, 1:] - z[:, :-1], z[:, 1:] - x[:, 1:] - x[:, :-1]])
    assert stats.kstest(shocks.ravel(), "norm").pvalue > 1e-4

"""Draws that are too many to hold are made when they are read, and are the same each time."""

import pickle

import numpy as np
import pytest

import tractable as tr
from tractable.results import in_parts

WALK = """model {
    level[1] ~ dnorm(1000, 1)
    for (t in 2:T) { level[t] ~ dnorm(level[t - 1], 4) }
    for (t in 1:T) { y[t] ~ dnorm(level[t], 1); ratio[t] <- exp(level[t] - 1000) }
    ahead ~ dnorm(level[T], 4)
}"""


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    for module in ("reductions.deferred", "results.fitted"):
        monkeypatch.setattr(f"tractable.{module}.MOST_STORED", 50_000)
    monkeypatch.setattr("tractable.reductions.deferred._BLOCK", 10_000)
    monkeypatch.setattr("tractable.reductions.deferred._HEAD", 8)
    monkeypatch.setattr(in_parts, "_MOST_BYTES", 2e5)


def test_a_deferred_series_has_the_exact_posterior_and_is_never_held_whole():
    size = 60
    y = 1000 + np.random.default_rng(1).normal(size=size).cumsum() / 2
    post = tr.fit(tr.bugs(WALK), {"y": y, "T": size}, seed=1)
    steps = np.diff(np.eye(size), axis=0)
    covariance = np.linalg.inv(4 * steps.T @ steps + np.eye(size) + np.diag(np.arange(size) == 0))
    mean, sd = 1000 + covariance @ (y - 1000), np.sqrt(np.diag(covariance))
    table, ratios, element = post.summary("level", prob=0.8), post.summary("ratio"), post["level[7]"]
    assert post.is_deferred("level") and all(getattr(x, "whole", None) is None for x in post.values.values())

    error = sd / np.sqrt(post.draws)
    assert (abs(table["mean"] - mean) < 4 * error).all() and (abs(table["sd"] - sd) < 3 * error).all()
    assert (abs(ratios["mean"] - np.exp(mean - 1000 + sd**2 / 2)) < 4 * ratios.mcse).all()
    draws = post["level"]
    np.testing.assert_array_equal(element, draws[:, 6])
    np.testing.assert_allclose(table[["q10", "q90"]].T, np.quantile(draws, [0.1, 0.9], axis=0), 0, 1e-6)
    assert abs((post["ahead"] - draws[:, -1]).std() - 0.5) < 4 * 0.5 / np.sqrt(2 * post.draws)


def test_deferred_effects_stay_aligned_with_the_rest_of_a_fit():
    rng, g = np.random.default_rng(1), np.arange(200) % 50
    data = {"y": rng.normal(3 * rng.normal(size=50)[g]), "g": g}
    post = tr.fit(tr.formula("y ~ 1 + (1 | g)"), data, seed=1)
    assert "sigma" in repr(post) and post.explain() and post.is_deferred("Intercept|g")
    means = post.predict(kind="mean")["y"]
    np.testing.assert_allclose(means, post["Intercept"][:, None] + post["Intercept|g"][:, g], atol=1e-9)
    assert means.std(0).max() < 0.7  # about sigma / 2; effects from other draws would add the intercept's sd
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(post))["Intercept|g"], post["Intercept|g"])


def test_effects_that_share_deferred_draws_are_summarised_together():
    rng, g = np.random.default_rng(1), np.arange(300) % 50
    x, effects = rng.normal(2, 1, 300), rng.normal(size=(2, 50))
    data = {"y": rng.normal(effects[0, g] + effects[1, g] * x), "x": x, "g": g}
    post, names = tr.fit(tr.formula("y ~ x + (x | g)"), data, seed=1), ["Intercept|g", "x|g"]
    assert all(map(post.is_deferred, names))
    table, draws = post.summary(names), np.hstack([post[name] for name in names])
    np.testing.assert_allclose(table[["mean", "q50"]].T, [draws.mean(0), np.median(draws, 0)], 0, 1e-5)

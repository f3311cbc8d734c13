"""Building BUGS models from a few lines, and reading numbers off them."""

import numpy as np

import tractable as tr
from tractable import expressions as ex
from tractable.data import load
from tractable.graph import joint_log_density


def build(text, data=None, simulating=False):
    whole = text if "model" in text else f"model {{ {text} }}"
    return tr.bugs(whole).build(load(data or {}), simulating=simulating)


def at(model, node, **unknowns):
    """The value of a node, given the whole array of each unknown."""
    values = {
        site.variable: np.asarray(unknowns[site.name], dtype=float).ravel()[site.places][None]
        for site in model.sites
        if site.is_latent
    }
    return ex.evaluate([node], values, 1)[0][0]


def log_density(text, data=None, **unknowns):
    model = build(text, data)
    return at(model, joint_log_density(model.sites), **unknowns)


def computed(text, data=None, **unknowns):
    """The value of x."""
    model = build(text, data)
    return at(model, model.quantity("x").node, **unknowns)


def assert_mean(draws, expected):
    """For independent draws. 4.5 errors raise a false alarm once in 150,000 times."""
    assert np.all(np.abs(draws.mean(0) - expected) <= 4.5 * draws.std(0) / len(draws) ** 0.5 + 1e-12)


def assert_estimate(post, element, expected):
    row = post.summary().loc[element]
    assert abs(row["mean"] - expected) <= 4.5 * row["mcse"] + 1e-9

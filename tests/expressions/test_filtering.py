"""The forward algorithm against a sum over every path."""

import itertools

import numpy as np
import pytest
from expressions.harness import BACKENDS, assert_gradient, under_numpy
from scipy import special

from tractable import expressions as ex
from tractable.expressions.filtering import filtered


def chains(length, states, count=2):
    symbols = ex.Symbol("first", (states, count)), ex.Symbol("moves", (length, states, states, count))
    return symbols, filtered(*symbols)


@pytest.mark.parametrize(("length", "states"), [(1, 2), (4, 6), (7, 3), (13, 2)])
def test_the_last_state_sums_over_every_path(length, states):
    symbols, node = chains(length, states)
    first, moves = (np.random.default_rng(0).normal(size=symbol.shape) for symbol in symbols)
    paths = np.array(list(itertools.product(range(states), repeat=length + 1)))
    logs = first[paths[:, 0]] + moves[np.arange(length), paths[:, :-1], paths[:, 1:]].sum(1)
    expected = [special.logsumexp(logs[paths[:, -1] == state], 0) for state in range(states)]
    np.testing.assert_allclose(under_numpy(symbols, [node], [first, moves])[0][-1], expected)


@pytest.mark.parametrize("run", BACKENDS)
@pytest.mark.parametrize(("length", "states"), [(45, 2), (150, 3)])
def test_one_point_gives_what_the_plain_loop_does_for_many(length, states, run):
    symbols, node = chains(length, states)
    plain = ex.scan(lambda before, move: ex.logsumexp(before[:, None] + move, 0), symbols[0], symbols[1:])
    rng = np.random.default_rng(0)
    points, weights = [rng.normal(size=(600, *x.shape)) for x in symbols], rng.normal(size=node.shape)
    outputs, references = ([x, *ex.gradient(ex.sum_over(x * weights), symbols)] for x in (node, plain))
    expected = under_numpy(symbols, references, points)
    for chosen in 0, slice(None):
        for result, whole in zip(run(symbols, outputs, [x[chosen] for x in points]), expected):
            np.testing.assert_allclose(result, whole[chosen], rtol=1e-8, atol=1e-10)


def test_first_and_second_derivatives():
    symbols, node = chains(20, 2, 1)
    point = [np.random.default_rng(0).normal(size=symbol.shape) for symbol in symbols]
    assert_gradient(symbols, node, point)
    assert_gradient(symbols, ex.join(ex.gradient(ex.logsumexp(node[-1]), symbols)), point)


@pytest.mark.parametrize("run", BACKENDS)
def test_a_state_that_falls_far_behind_is_not_lost(run):
    """The chain cannot return to state 0, which the last step needs."""
    symbols, node = chains(40, 2, 1)
    moves = np.tile([[-100.0, 0], [-np.inf, 0]], (40, 1, 1))[..., None]
    moves[-1, :, 1] = -np.inf
    total = ex.logsumexp(node[-1])
    value, slopes = run(symbols, [total, ex.gradient(total, symbols)[1]], [[[0], [-np.inf]], moves])
    np.testing.assert_allclose(value, -4000)
    np.testing.assert_allclose(slopes[..., 0], np.tile([[1, 0], [0, 0]], (40, 1, 1)))

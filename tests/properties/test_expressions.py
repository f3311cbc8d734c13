"""Every rewrite of an expression, and every claim about one, against NumPy's own evaluation of its text."""

import jax
import numpy as np
from properties.arrays import (
    CONTINUOUS,
    SYMBOLS,
    as_node,
    by_numpy,
    expression,
    fixed,
    index,
    random_point,
    value,
)
from properties.search import for_all

from tractable import expressions as ex
from tractable.expressions.affine import expand, not_affine_in
from tractable.expressions.curvature import is_concave

POINT, OTHER = random_point(0), random_point(1)


def assert_same(found, expected, tolerance=1e-9):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(
        found, expected, rtol=0, atol=tolerance * (1 + np.abs(expected).max(initial=0))
    )


@for_all(expression, 100)
def test_a_batch_is_evaluated_point_by_point_and_within_bounds(case):
    node, points = as_node(case), [POINT, OTHER, random_point(2)]
    (found,) = ex.evaluate([node], {s: np.array([point[s] for point in points], float) for s in POINT}, 3)
    assert_same(found, [by_numpy(case, point) for point in points])
    assert node.bounds.low - 1e-9 <= found.min() and found.max() <= node.bounds.high + 1e-9


@for_all(expression, 12)
def test_jax_agrees_with_numpy(case):
    program = ex.Program(list(POINT), [as_node(case)], ex.jax_backend())
    with jax.enable_x64(True):
        run = jax.jit(lambda point, constants: program(*point, constants=constants))
        (found,) = run([np.asarray(x, float) for x in POINT.values()], program.constants)
    assert_same(np.asarray(found), by_numpy(case, POINT))


@for_all(lambda pick: (expression(pick), pick("ones", "any", "gappy", "tied", "positive")), 100)
def test_a_total_by_sufficient_statistics_is_the_plain_sum(case):
    node, expected = as_node(case[0]), by_numpy(case[0], POINT)
    weights, data = fixed(node.shape, case[1]), fixed(node.shape, "any")
    for term, terms in [(node, expected), (ex.square(data - node), (data - expected) ** 2)]:
        (total,) = ex.fuse_linear([ex.Totaller().total([weights * term])])
        assert abs(value(total, POINT) - np.sum(weights * terms)) <= 1e-9 * (1 + np.abs(terms).sum())


@for_all(lambda pick: expression(pick, pick((120,), (40, 3)), 4, bent=pick(False, True)), 50)
def test_a_fused_predictor_has_the_same_value(case):
    assert_same(value(ex.fuse_linear([as_node(case)])[0], POINT), by_numpy(case, POINT))


@for_all(lambda pick: (expression(pick, bent=pick(False, True)), [n for n in SYMBOLS if pick(1, 0)]), 100)
def test_an_expansion_sums_to_the_expression(case):
    node, latents = as_node(case[0]), frozenset(SYMBOLS[name] for name in case[1])
    while culprits := not_affine_in(node, latents):
        latents -= culprits
    total = np.zeros(node.shape)
    for product, factors in expand(node, latents):
        assert [source in latents for source, _ in factors if source.symbols & latents] in ([], [True])
        for source, places in factors:
            product = product * value(source, POINT).ravel()[places]
        total = total + product.sum(-1)
    assert_same(total, by_numpy(case[0], POINT))


@for_all(lambda pick: (expression(pick), pick((), (0,), (1,), (2,), (2, 2), (9,))), 100)
def test_a_restriction_gives_the_elements_asked_for(case):
    node = as_node(case[0])
    places = index(case[1], node.size)
    assert_same(value(ex.restrict(node, places), POINT), by_numpy(case[0], POINT).ravel()[places])


@for_all(lambda pick: (expression(pick), pick(*SYMBOLS)), 80)
def test_an_element_changes_only_with_those_in_its_span(case):
    symbol, before = SYMBOLS[case[1]], by_numpy(case[0], POINT)
    low, high = ex.spans(as_node(case[0]), {symbol: ex.positions(symbol.shape)})
    for place in range(symbol.size):
        moved = np.where(ex.positions(symbol.shape) == place, OTHER[symbol], POINT[symbol])
        changed = by_numpy(case[0], POINT | {symbol: moved}) != before
        assert ((low <= place) & (place <= high))[changed].all()


@for_all(expression, 80)
def test_elements_with_one_signature_have_one_value(case):
    first, group = ex.distinct(ex.signatures(as_node(case)))
    expected = by_numpy(case, POINT).ravel()
    assert_same(expected[first][group], expected)


@for_all(expression, 80)
def test_a_gradient_agrees_with_differences(case):
    node, symbols, step = as_node(case), [SYMBOLS[name] for name in CONTINUOUS], 1e-6
    weights = fixed(node.shape, "any")
    slopes = ex.gradient(ex.sum_over(weights * node), symbols)
    for symbol, slope in zip(symbols, slopes):
        up, down = (
            by_numpy(case, POINT | {symbol: POINT[symbol] + h * OTHER[symbol]}) for h in (step, -step)
        )
        error = np.sum(value(slope, POINT) * OTHER[symbol]) - np.sum(weights * (up - down)) / (2 * step)
        assert abs(error) <= 1e-6 * (1 + np.abs(up).sum())


@for_all(lambda pick: pick("{}", "-{}").format(expression(pick, depth=pick(2, 3))), 150)
def test_what_is_proved_concave_lies_above_its_chords(case):
    node = as_node(case)
    for seed in range(8 * is_concave(node)):
        start, end = random_point(seed), random_point(seed + 10)
        middle = value(node, {symbol: (start[symbol] + end[symbol]) / 2 for symbol in start})
        assert (middle + 1e-9 * (1 + abs(middle)) >= (value(node, start) + value(node, end)) / 2).all()

"""The sparse Cholesky factorisation against dense algebra."""

import numpy as np
import pytest
from expressions.harness import BACKENDS, COMPILERS, assert_gradient, under_numpy
from properties.search import for_all

from tractable import expressions as ex
from tractable import runtime
from tractable.expressions.sparse import SparseFactor, Substitution
from tractable.native import compiler, lowering, machine
from tractable.native.running import NativeProgram
from tractable.reductions.elimination import Elimination
from tractable.reductions.gram import Gram
from tractable.reductions.sparsity import FillsInError, elimination_order

LINKS = {
    "chain": lambda n, rng: [np.arange(n - 1), np.arange(1, n)],
    "band": lambda n, rng: [np.arange(n - 3), np.arange(3, n)],
    "lattice": lambda n, rng: [np.arange(n - 9), np.arange(9, n)],
    "window": lambda n, rng: np.nonzero(np.tri(n, k=-1) - np.tri(n, k=-13)),
    "star": lambda n, rng: [np.arange(n), np.full(n, rng.integers(n))],
    "tree": lambda n, rng: [np.arange(n), np.arange(n) // 3],
    "few": lambda n, rng: rng.integers(n, size=(2, n // 4)),
    "many": lambda n, rng: rng.integers(n, size=(2, 3 * n)),
    "clique": lambda n, rng: np.triu_indices(min(n, 20)),
}


def pattern(pick):
    sizes = [pick(1, 2, 13, 40, 150) for _ in range(pick(1, 2, 3))]
    return sizes, [pick(*LINKS) for _ in range(pick(0, 1, 2, 3))], pick(*range(100))


@for_all(pattern, 40)
def test_elimination_equals_dense_algebra(case):
    against_dense_algebra(*case)


SHAPES = {
    "a tall tree": ([200], ["window", "star"]),
    "a dissected band": ([120], ["chain", "band", "star"]),
    "a dense tail": ([100], ["many", "star"]),
    "nested groups": ([50, 2], ["tree"]),
}
each_shape = pytest.mark.parametrize("shape", SHAPES)


@each_shape
def test_each_shape_of_factor_equals_dense_algebra(shape):
    pattern = against_dense_algebra(*SHAPES[shape], seed=1).order.pattern
    assert (pattern.tail > 0) == (shape in ("a tall tree", "a dense tail"))
    assert (pattern.levels[-1] > pattern.count / 2) == (shape == "a tall tree")


def results_with_gradients(shape):
    found, features, noise, scales, _ = eliminated(*SHAPES[shape], seed=1)
    values = ex.join([found.logdet, found.minimum, found.solve(noise)])
    slopes = ex.gradient(values @ np.cos(np.arange(values.size)), [features, noise])
    return [features, noise], [values, *slopes], [scales, np.sin(np.arange(noise.size))]


@each_shape
def test_gradients_of_the_determinant_the_minimum_and_a_draw(shape):
    symbols, (values, by_features, _), point = results_with_gradients(shape)
    assert_gradient(symbols, values, point)
    assert_gradient(symbols, by_features, point, symbols[:1])


@each_shape
@pytest.mark.parametrize("run", COMPILERS)
def test_compiled_code_agrees(shape, run):
    symbols, outputs, (scales, noise) = results_with_gradients(shape)
    points = [scales * np.random.default_rng(0).uniform(0.99, 1.01, (11, 3)), noise]
    for result, expected in zip(run(symbols, outputs, points), under_numpy(symbols, outputs, points)):
        np.testing.assert_allclose(result, expected, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("run", BACKENDS)
def test_a_bad_matrix_spoils_only_its_own_point(run):
    found, features, noise, scales, whole = eliminated(*SHAPES["a dense tail"], seed=1)
    points = scales * [[1, 1, 1], [1, -1, 1], [1, 1, 1], [np.nan, 1, 1], [0, 0, 0], [1, 1, 1]]
    logdet, draws = run([features, noise], [found.logdet, found.solve(noise)], [points, np.zeros(noise.size)])
    assert np.isnan(logdet[[1, 3, 4]]).all()
    np.testing.assert_allclose(logdet[[0, 2, 5]], np.linalg.slogdet(whole[:-1, :-1]).logabsdet)
    np.testing.assert_allclose(draws[[0, 2, 5]] @ whole[:-1, :-1], [-whole[-1, :-1]] * 3, atol=1e-9)


@pytest.mark.parametrize("run", BACKENDS)
@pytest.mark.parametrize(("sizes", "kinds"), [([1], []), ([40], []), ([40], ["star"]), ([40], ["chain"])])
def test_patterns_that_need_no_tables(sizes, kinds, run):
    found, features, noise, scales, whole = eliminated(sizes, kinds, seed=1)
    assert found.order.pattern is None
    logdet, mean = run([features, noise], [found.logdet, found.solve(noise)], [scales, np.zeros(noise.size)])
    np.testing.assert_allclose(logdet, np.linalg.slogdet(whole[:-1, :-1]).logabsdet)
    np.testing.assert_allclose(mean, -np.linalg.solve(whole[:-1, :-1], whole[-1, :-1]), atol=1e-9)


@each_shape
def test_native_code_pauses_within_a_factorisation_and_resumes(shape, monkeypatch):
    monkeypatch.setattr(lowering.sparse, "_LONGEST_PART", 7)
    monkeypatch.setattr(compiler, "_WORK_BETWEEN_PAUSES", 0)
    symbols, outputs, point = results_with_gradients(shape)
    program, pauses = NativeProgram(ex.Program(symbols, outputs), machine.host()), []
    expected = under_numpy(symbols, outputs, point)
    monkeypatch.setattr(runtime, "checkpoint", lambda: pauses.append(None))
    for result, reference in zip(program.batched(1, *(x[None] for x in point)), expected):
        np.testing.assert_allclose(result[0], reference, rtol=1e-8, atol=1e-10)
    nodes = [x for x in ex.Program(symbols, outputs).nodes if isinstance(x, SparseFactor | Substitution)]
    updates = [x.detail.pairs if isinstance(x, SparseFactor) else x.detail for x in nodes]
    assert len(pauses) >= sum(map(len, updates)) / 7 > 20


def order_of(rows, columns, sizes, most_work):
    gram = Gram(sum(sizes), rows, columns, 0 * rows, np.ones(len(rows)), ex.as_node([1.0]))
    return elimination_order(gram, sizes, most_work)


def test_a_lattice_fills_in_far_less_than_its_band():
    cells = np.arange(2500).reshape(50, 50)
    order = order_of(np.append(cells[1:], cells[:, 1:]), np.append(cells[:-1], cells[:, :-1]), [2500], 1e9)
    assert order.pattern.length < 2500 * 50 / 2


def test_large_factors_that_cross_at_random_are_refused():
    first, second = np.random.default_rng(0).integers(3000, size=(2, 15_000))
    with pytest.raises(FillsInError):
        order_of(3000 + second, first, [3000, 3000], 1e6)


def eliminated(sizes, kinds, seed):
    size, rng = sum(sizes), np.random.default_rng(seed)
    whole = np.zeros((size + 1, size + 1))
    for a, b in (LINKS[kind](size, rng) for kind in kinds):
        whole[a, b] = rng.normal(size=len(a))
    whole[size] = rng.normal(size=size + 1) * (rng.random(size + 1) < 0.7)
    whole += whole.T
    whole += np.diag(np.abs(whole).sum(1) + 0.1)
    rows, columns = np.nonzero(np.tril(whole))
    features, noise = ex.Symbol("features", (3,)), ex.Symbol("noise", (size,))
    which, scales = rng.integers(3, size=len(rows)), rng.uniform(1, 2, 3)
    found = Elimination(
        Gram(size, rows, columns, which, whole[rows, columns] / scales[which], features), sizes, 1e12
    )
    return found, features, noise, scales, whole


def against_dense_algebra(sizes, kinds, seed):
    return equals_dense_algebra(*eliminated(sizes, kinds, seed))


@pytest.mark.parametrize("before, after", [(0, 0), (2, 0), (0, 30), (3, 30)])
def test_leaves_with_few_pivots_are_tabulated(before, after):
    """Groups of 1 to 3 rows, each of which also has one level of another factor, and some predictors."""
    rng, count = np.random.default_rng(0), 600
    groups = np.repeat(np.arange(count), 1 + np.arange(count) % 3)
    levels = (groups[:, None] + rng.integers(2, size=(len(groups), 1))) % max(after, 1) == np.arange(after)
    predictors, y = rng.normal(size=(len(groups), before)), rng.normal(size=len(groups))
    design = np.column_stack([predictors, np.eye(count)[groups], levels, y])
    size, scales = design.shape[1] - 1, np.array([1.3, 0.4])
    rows, columns = np.nonzero(np.tril(products := design.T @ design))
    features, diagonal = ex.Symbol("features", (2,)), np.arange(size)
    entries = zip(
        (rows, columns, 0 * rows, products[rows, columns]), (diagonal, diagonal, *np.ones((2, size), int))
    )
    gram = Gram(size, *map(np.concatenate, entries), features)
    found = Elimination(gram, [x for x in (before, count, after) if x], 1e12)
    assert found.leaves.pivots.size == 3
    whole = scales[0] * products + scales[1] * np.diag(np.arange(size + 1) < size)
    equals_dense_algebra(found, features, ex.Symbol("noise", (size,)), scales, whole)


def equals_dense_algebra(found, features, noise, scales, whole):
    size = noise.size
    # The draw is affine in the noise, so zero and the unit vectors give its mean and covariance.
    values = {features: np.tile(scales, (size + 1, 1)), noise: np.eye(size + 1, size, -1)}
    logdet, minimum, draws = ex.evaluate([found.logdet, found.minimum, found.solve(noise)], values, size + 1)
    precision, shift, root = whole[:-1, :-1], whole[-1, :-1], draws[1:] - draws[0]
    np.testing.assert_allclose(logdet, np.linalg.slogdet(precision).logabsdet, atol=1e-9)
    np.testing.assert_allclose(draws[0], -np.linalg.solve(precision, shift), atol=1e-9)
    np.testing.assert_allclose(minimum, whole[-1, -1] + shift @ draws[0], atol=1e-9)
    np.testing.assert_allclose(root.T @ root, np.linalg.inv(precision), atol=1e-9)
    return found

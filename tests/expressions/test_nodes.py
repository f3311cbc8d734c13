"""Every kind of node against plain NumPy: values, batch axes, compiled code, gradients and ranges."""

from typing import NamedTuple

import numpy as np
import pytest
from expressions.harness import BACKENDS, COMPILERS, assert_gradient, under_jax, under_llvm, under_numpy
from scipy import special, stats

from tractable import expressions as ex
from tractable.expressions import recurrences
from tractable.expressions.intervals import Interval

ANY, POSITIVE, UNIT, NEGATIVE = Interval(-2, 2), Interval(0.3, 3), Interval(0.1, 0.9), Interval(-3, -0.1)
MATRIX = np.arange(12.0).reshape(4, 3) / 7 - 0.6
SPD = np.array([[2, 0.5, 0.1], [0.5, 1, -0.3], [0.1, -0.3, 1.5]])
INDEX = np.array([2, 0, 0, 1, 2])
ROWS, COLUMNS = np.random.default_rng(1).integers(30, size=(2, 40))
ENTRIES = np.linspace(-1, 1, 40)


class Case(NamedTuple):
    build: object
    reference: object
    shapes: tuple
    ranges: tuple = (ANY,)


def same(function, *shapes, ranges=(ANY,)):
    """A case whose text serves nodes and arrays alike."""
    return Case(function, function, shapes, ranges)


def case(build, reference, *shapes, ranges=(ANY,)):
    return Case(build, reference, shapes, ranges)


def elementwise(module, library, names, *ranges):
    shapes = [(2, 3), (3,), ()][: len(ranges)]
    return {
        name: Case(getattr(module, name), getattr(library, name), shapes, ranges) for name in names.split()
    }


def spd(x):
    flipped = ex.matrix_transpose(x) if isinstance(x, ex.Node) else x.swapaxes(-1, -2)
    return x @ flipped + np.eye(x.shape[-1])


def lower(x):
    order = x.shape[-1]
    return x * (np.tri(order) / order) + 3 * np.eye(order)


def solved(factor, b):
    return np.linalg.solve(factor, b[..., None])[..., 0]


def scanned(step, state, *sequences):
    return np.array([state := step(state, *items) for items in zip(*sequences)])


CASES = {
    **elementwise(ex, np, "exp expm1 absolute sign floor ceil trunc rint square", ANY),
    **elementwise(ex, np, "log log1p sqrt", POSITIVE),
    **elementwise(ex, np, "maximum minimum logaddexp equal not_equal", ANY, ANY),
    **elementwise(ex, np, "power", POSITIVE, ANY),
    **elementwise(ex, special, "expit softplus ndtr log_ndtr", ANY),
    **elementwise(ex, special, "logit ndtri", UNIT),
    **elementwise(ex, special, "gammaln digamma", POSITIVE),
    **elementwise(ex.special, np, "sin cos sinh cosh tanh arctan arcsinh", ANY),
    **elementwise(ex.special, np, "tan arcsin arccos arctanh", UNIT),
    **elementwise(ex.special, np, "arccosh", Interval(1.2, 3)),
    "arithmetic": same(
        lambda a, b, c: (a + b) * c - a / b + (1 - c) - (-a), (2, 3), (3,), (), ranges=(POSITIVE,)
    ),
    "powers": same(lambda x: x**-2 + x**-0.5 + x**3 + 1 / x, (3,), ranges=(POSITIVE,)),
    "odd powers": same(lambda x: x**3 - x**2, (3,)),
    "logic": same(lambda a, b: ((a < b) & (a >= 0)) | ~(b <= 1), (2, 3), (3,)),
    "indicator": same(lambda a, b: (a > b) * a, (2, 3), (2, 1)),
    "where": case(
        lambda a, b: ex.where(a > 0, ex.log(a), b), lambda a, b: np.where(a > 0, np.log(abs(a)), b), (5,), ()
    ),
    "guard": case(lambda a: ex.guard(a > -5, a), lambda a: a, (3,)),
    "weigh": case(lambda a: ex.weigh(a > 0, ex.sqrt(a)), lambda a: np.sqrt(np.maximum(a, 0)), (5,)),
    "log1mexp": case(ex.log1mexp, lambda x: np.log(1 - np.exp(x)), (5,), ranges=(NEGATIVE,)),
    "log_rising": case(ex.log_rising, lambda a, k: np.log(special.poch(a, k)), (3,), (), ranges=(POSITIVE,)),
    "log_beta": case(ex.log_beta, special.betaln, (3,), (), ranges=(POSITIVE,)),
    "log1p_square": case(ex.log1p_square, lambda x, t: np.log1p(x * x * np.exp(t)), (3,), ()),
    "log_inverse_cloglog": case(ex.log_inverse_cloglog, lambda t: np.log(1 - np.exp(-np.exp(t))), (3,)),
    "log_gammainc": case(
        ex.log_gammainc, lambda a, t: stats.gamma.logcdf(np.exp(t), a), (), (3,), ranges=(POSITIVE, ANY)
    ),
    "log_gammaincc": case(
        ex.log_gammaincc, lambda a, t: stats.gamma.logsf(np.exp(t), a), (3,), (), ranges=(POSITIVE, ANY)
    ),
    "log_betainc": case(
        ex.log_betainc,
        lambda a, b, t: stats.beta.logcdf(special.expit(t), a, b),
        (),
        (),
        (3,),
        ranges=(POSITIVE, POSITIVE, ANY),
    ),
    "log_stdtr": case(ex.log_stdtr, lambda df, z: stats.t.logcdf(z, df), (), (3,), ranges=(POSITIVE, ANY)),
    "log_skew_ndtr": case(ex.log_skew_ndtr, stats.skewnorm.logcdf, (3,), (), ranges=(Interval(-1, 1), ANY)),
    "reshape": case(lambda x: ex.reshape(x, (3, -1)), lambda x: x.reshape(3, -1), (2, 3)),
    "broadcast": case(lambda x: ex.broadcast(x, (2, 3, 4)), lambda x: np.broadcast_to(x, (2, 3, 4)), (3, 1)),
    "transpose": case(lambda x: ex.transpose(x, (1, 2, 0)), lambda x: x.transpose(1, 2, 0), (2, 3, 4)),
    "move_axis twice": case(
        lambda x: ex.move_axis(ex.move_axis(x, 0, -1), 1, 0), lambda x: x.transpose(2, 1, 0), (2, 3, 4)
    ),
    "slices": same(lambda x: x[1, ::2] + x[::-1, 1, None] + x[0, 0], (2, 4)),
    "gather": same(lambda x: x[:, INDEX][::-1], (2, 3)),
    "join": case(lambda a, b: ex.join([a, 1.0, b]), lambda a, b: np.r_[a.ravel(), 1, b], (2, 2), ()),
    "part of a join": case(
        lambda a, b: ex.join([a, b, a])[[3, 5, 4]], lambda a, b: np.r_[a, b, a][[3, 5, 4]], (2,), (2,)
    ),
    "split": case(lambda x: ex.split(x, [(2,), (2, 2)])[1], lambda x: x[2:].reshape(2, 2), (6,)),
    "concatenate": case(lambda a, b: ex.concatenate([a, b], -1), lambda a, b: np.c_[a, b], (2, 3), (2, 1)),
    "stack": case(lambda a, b: ex.stack([a, b], -1), lambda a, b: np.c_[a, np.full(3, b)], (3,), ()),
    "select": case(
        lambda x, i: ex.select(x, ex.floor(i)),
        lambda x, i: x[range(2), i.astype(int)],
        (2, 3),
        (4, 2),
        ranges=(ANY, POSITIVE),
    ),
    "select at known places": case(lambda x: ex.select(x, [2, 0]), lambda x: x[[0, 1], [2, 0]], (2, 3)),
    **{
        f"{name} {shape} {axis}": case(
            lambda x, f=ours, axis=axis: f(x, axis), lambda x, f=theirs, axis=axis: f(x, axis=axis), shape
        )
        for name, ours, theirs in [
            ("sum", ex.sum_over, np.sum),
            ("max", ex.max_over, np.max),
            ("min", ex.min_over, np.min),
            ("product", ex.product_over, np.prod),
            ("logsumexp", ex.logsumexp, special.logsumexp),
            ("mean", ex.mean_over, np.mean),
            ("variance", ex.variance_over, np.var),
        ]
        for shape, axis in [((5, 3), 0), ((5, 3), -1), ((2, 3), None)]
    },
    "sum over two axes": case(lambda x: ex.sum_over(x, (0, -1)), lambda x: x.sum((0, -1)), (2, 3, 4)),
    "sum_to": case(lambda x: ex.sum_to(x, (3, 1)), lambda x: x.sum((0, 2))[:, None], (2, 3, 4)),
    "all": case(lambda x: ex.all_over(x > -1, 0), lambda x: (x > -1).all(0), (2, 5)),
    "cumsum": case(ex.cumsum, lambda x: x.cumsum(-1), (2, 4)),
    "log_softmax": case(ex.log_softmax, lambda x: special.log_softmax(x, -1), (2, 5)),
    "argsort": case(ex.argsort, np.argsort, (2, 4)),
    "sort": case(ex.sort, np.sort, (2, 4)),
    "sort a pair": case(ex.sort, np.sort, (3, 2)),
    "scatter": case(lambda x: ex.scatter_add(x, INDEX, (4,)), lambda x: np.bincount(INDEX, x, 4), (5,)),
    "scatter without repeats": case(
        lambda x: ex.scatter_add(x, INDEX[:2], (4,)), lambda x: np.bincount(INDEX[:2], x, 4), (2,)
    ),
    "sparse": case(
        lambda x: ex.sparse_map(x, ROWS, COLUMNS, ENTRIES, 30),
        lambda x: np.bincount(ROWS, ENTRIES * x[COLUMNS], 30),
        (30,),
    ),
    **{
        f"matmul {left} {right}": same(lambda a, b: a @ b, left, right)
        for left, right in [
            ((3,), (3,)),
            ((2, 3), (3,)),
            ((3,), (2, 3, 2)),
            ((2, 1, 2, 3), (4, 3, 2)),
            ((2, 1), (1, 3)),
        ]
    },
    "fixed @ vector": same(lambda x: MATRIX @ x, (3,)),
    "fixed @ stack": same(lambda x: MATRIX @ x, (2, 3, 2)),
    "stack @ fixed": same(lambda x: x @ MATRIX, (2, 2, 4)),
    "matvec": case(ex.matvec, np.matvec, (2, 4, 3), (3,)),
    "outer": case(ex.outer, np.outer, (2,), (3,)),
    "diagonal": case(ex.diagonal, np.linalg.diagonal, (2, 3, 3)),
    "cholesky": case(lambda x: ex.cholesky(spd(x)), lambda x: np.linalg.cholesky(spd(x)), (2, 3, 3)),
    "from_cholesky": case(lambda x: ex.from_cholesky(lower(x)), lambda x: lower(x) @ lower(x).T, (3, 3)),
    "inverse": case(
        lambda x: ex.inverse(x + 7 * np.eye(3)), lambda x: np.linalg.inv(x + 7 * np.eye(3)), (2, 3, 3)
    ),
    "inverse from a factor": case(
        lambda x: ex.inverse(ex.from_cholesky(lower(x))),
        lambda x: np.linalg.inv(lower(x) @ lower(x).T),
        (3, 3),
    ),
    "general logdet": case(
        lambda x: ex.general_logdet(x + 7 * np.eye(3)),
        lambda x: np.linalg.slogdet(x + 7 * np.eye(3))[1],
        (2, 3, 3),
    ),
    "logdet": case(
        lambda x: ex.logdet(ex.inverse(spd(x))), lambda x: -np.linalg.slogdet(spd(x))[1], (2, 3, 3)
    ),
    **{
        f"triangular inverse {n}": case(
            lambda x: ex.triangular_inverse(lower(x)), lambda x: np.linalg.inv(lower(x)), (n, n)
        )
        for n in (1, 3, 17)
    },
    "solve": case(
        lambda x, b: ex.solve_triangular(lower(x), b), lambda x, b: solved(lower(x), b), (3, 3), (2, 3)
    ),
    "solve transposed": case(
        lambda x, b: ex.solve_triangular(lower(x), b, True),
        lambda x, b: solved(lower(x).mT, b),
        (2, 3, 3),
        (3,),
    ),
    "solve fixed": case(
        lambda b: ex.solve_triangular(ex.cholesky(SPD), b),
        lambda b: solved(np.linalg.cholesky(SPD), b),
        (2, 3),
    ),
    "map": case(
        lambda x, y, c: ex.map_over(lambda row, item: ex.sum_over(row * c) * ex.exp(item) + c, [x, y]),
        lambda x, y, c: ((x @ c) * np.exp(y))[:, None] + c,
        (4, 3),
        (4,),
        (3,),
    ),
    "map that ignores its items": case(
        lambda x, c: ex.map_over(lambda _: c * c, [x]), lambda x, c: np.tile(c * c, (4, 1)), (4,), (2,)
    ),
    "scan": case(
        lambda s, x, c: ex.scan(lambda state, item: c * ex.special.sin(state) + item, s, [x]),
        lambda s, x, c: scanned(lambda state, item: c * np.sin(state) + item, s, x),
        (),
        (5,),
        (),
    ),
    "scan of vectors over data": case(
        lambda s, a: ex.scan(lambda state, item: ex.special.tanh(a @ state) * item, s, [MATRIX]),
        lambda s, a: scanned(lambda state, item: np.tanh(a @ state) * item, s, MATRIX),
        (3,),
        (3, 3),
    ),
    "scan with a shared condition": case(
        lambda x, c: ex.scan(lambda state, item: ex.where(c > 0, state * item, state + c), 1.0, [x]),
        lambda x, c: scanned(lambda state, item: state * item if c > 0 else state + c, 1.0, x),
        (4,),
        (),
    ),
    "linear scan": case(
        lambda s, x, c: ex.scan(lambda state, item: c * item * state + ex.exp(item), s, [x]),
        lambda s, x, c: scanned(lambda state, item: c * item * state + np.exp(item), s, x),
        (),
        (11,),
        (),
    ),
    "recurrence": case(
        recurrences.forwards,
        lambda x, slopes: np.linalg.solve(np.eye(7) - np.diag(slopes[1:], -1), x.T).T,
        (2, 7),
        (7,),
    ),
    "recurrence backwards": case(
        recurrences.backwards,
        lambda x, slopes: np.linalg.solve(np.eye(6) - np.diag(slopes[1:], 1), x),
        (6,),
        (6,),
    ),
    "pivots": case(
        lambda x, links: recurrences.pivots(x + 4, ex.join([0, links])),
        lambda x, links: (
            np.linalg.cholesky(np.diag(x + 4) + np.diag(links, 1) + np.diag(links, -1)).diagonal() ** 2
        ),
        (6,),
        (5,),
        ranges=(POSITIVE, ANY),
    ),
    "large logdet": case(lambda x: ex.logdet(np.eye(9) + ex.outer(x, x)), lambda x: np.log1p(x @ x), (9,)),
    "large inverse form": case(
        lambda x, b: ex.inverse_form(np.eye(9) + ex.outer(x, x), b),
        lambda x, b: b @ np.linalg.solve(np.eye(9) + np.outer(x, x), b),
        (9,),
        (9,),
    ),
    "strided view": same(lambda x: (x * x)[1::2, :-1, ::3] + 1, (4, 3, 7)),
    "arithmetic in place": same(lambda x, y: (x * y + y) * (x * y) - (x * y)[::-1] / (3 + x), (20,), (2, 20)),
    "sums of repeated rows": case(
        lambda x: ex.sum_over(ex.exp(x[np.tile([0, 2], 15)]), -1),
        lambda x: np.exp(x[np.tile([0, 2], 15)]).sum(-1),
        (3, 2),
    ),
    "scan in a map": case(
        lambda x, c: ex.map_over(lambda row: ex.scan(lambda state, item: c * state + item, 0.0, [row]), [x]),
        lambda x, c: scanned(lambda state, item: c * state + item, 0.0, x.T).T,
        (2, 4),
        (),
    ),
}
each_case = pytest.mark.parametrize("name", CASES)


def set_up(name, batch=()):
    build, reference, shapes, ranges = CASES[name]
    rng = np.random.default_rng(2)
    symbols = [ex.Symbol(f"x{i}", shape, ranges[i % len(ranges)]) for i, shape in enumerate(shapes)]
    values = [rng.uniform(*symbol.bounds, batch + symbol.shape) for symbol in symbols]
    expected = np.array([reference(*(value[point] for value in values)) for point in np.ndindex(batch)])
    return symbols, build(*symbols), values, expected.reshape(batch + expected.shape[1:])


def assert_close(result, expected, name=""):
    assert result.shape == expected.shape, name
    np.testing.assert_allclose(result, expected, rtol=1e-9, atol=1e-12, err_msg=name)


@each_case
def test_values_and_ranges(name):
    for batch in (), (3,), (2, 3):
        symbols, node, values, expected = set_up(name, batch)
        assert_close(under_numpy(symbols, [node], values)[0], expected)
        assert node.bounds.low <= expected.min() and expected.max() <= node.bounds.high


@each_case
def test_one_input_may_carry_the_only_batch_axis(name):
    symbols, node, values, expected = set_up(name)
    for i in range(len(symbols)):
        mixed = [*values[:i], np.stack([values[i]] * 3), *values[i + 1 :]]
        (result,) = under_numpy(symbols, [node], mixed)
        batch = (3,) if result.ndim > node.ndim else ()  # none, if the input is not read
        assert_close(result, np.broadcast_to(expected, batch + node.shape))


@each_case
def test_fixed_arguments_are_evaluated_however_they_arrive(name):
    symbols, node, values, expected = set_up(name)
    constants = [ex.as_node(value) for value in values]
    assert_close(CASES[name].build(*(ex.Data("x", np.asarray(v)) for v in values)).value, expected)
    for symbol, constant in zip(symbols, constants):
        (node,) = ex.substitute([node], {symbol: constant})
        assert_close(under_numpy(symbols, [node], values)[0], expected)


@each_case
def test_gradient(name):
    symbols, node, values, _ = set_up(name)
    assert_gradient(symbols, node, values)


@pytest.mark.parametrize(
    "name", ["log1p_square", "log_rising", "log_beta", "logsumexp (5, 3) 0", "cholesky", "scan"]
)
def test_second_derivatives(name):
    symbols, node, values, _ = set_up(name)
    assert_gradient(symbols, ex.join(ex.gradient(ex.sum_over(node), symbols)), values)


@pytest.mark.parametrize("batch", [(), (2, 3)])
@pytest.mark.parametrize("run", COMPILERS)
def test_compiled_code_agrees(batch, run):
    """All cases make one program, since each compilation has a fixed cost."""
    inputs, nodes, values, expected = zip(*(set_up(name, batch) for name in CASES))
    results = run([s for group in inputs for s in group], nodes, [v for group in values for v in group])
    for result, its_expected, name in zip(results, expected, CASES):
        assert_close(result, its_expected, name)


@pytest.mark.parametrize(
    "name",
    ["sparse", "select", "solve", "map", "scan of vectors over data", "log_stdtr", "pivots", "large logdet"],
)
def test_gradients_under_jax(name):
    symbols, node, values, _ = set_up(name, (2,))
    slopes = ex.gradient(ex.sum_over(ex.square(node)), symbols)
    for result, expected in zip(under_jax(symbols, slopes, values), under_numpy(symbols, slopes, values)):
        np.testing.assert_allclose(result, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_native_gradients(name):
    symbols, node, values, _ = set_up(name, (11,))
    slopes = ex.gradient(ex.sum_over(ex.square(node)), symbols)
    for result, expected in zip(under_llvm(symbols, slopes, values), under_numpy(symbols, slopes, values)):
        np.testing.assert_allclose(result, np.broadcast_to(expected, result.shape), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("run", [under_numpy, under_llvm])
def test_a_bad_matrix_spoils_only_its_own_point(run):
    x = ex.Symbol("x", (3, 3))
    logdet, inverse = run([x], [ex.logdet(x), ex.inverse(x)], [[SPD, np.zeros((3, 3))]])
    assert_close(inverse[0], np.linalg.inv(SPD))
    assert np.isfinite(logdet[0]) and np.isnan(logdet[1]) and np.isnan(inverse[1]).all()


@pytest.mark.parametrize("run", [under_numpy, under_llvm])
def test_a_bad_tridiagonal_matrix_spoils_only_its_own_point(run):
    x = ex.Symbol("x", (3,))
    diagonals = [[2, 2, 2], [2, -1, 2], [3, 3, 3], [2, np.nan, 2], [2, 2, 2]]
    (found,) = run([x], [recurrences.pivots(x, ex.as_node([0, 1, 1]))], [diagonals])
    assert np.isnan(found[[1, 3]]).all()
    np.testing.assert_allclose(found[[0, 2, 4]], [[2, 3 / 2, 4 / 3], [3, 8 / 3, 21 / 8], [2, 3 / 2, 4 / 3]])


def test_steep_slopes_leave_a_long_run_of_zeros_as_it_is():
    slope, inputs = ex.Symbol("slope"), np.r_[np.zeros(3000), 1, 1]
    (states,) = under_numpy([slope], [ex.scan(lambda state, x: slope * state + x, 0.0, [inputs])], [4])
    assert states[-3:].tolist() == [0, 1, 5]


@pytest.mark.parametrize("run", BACKENDS)
@pytest.mark.parametrize("choices", [[5, 6], [5, 6, 7]])
def test_a_random_index_out_of_range_gives_nan(run, choices):
    i, x = ex.Symbol("i"), ex.Symbol("x", (len(choices),))
    indices = [0, 1, -1, 3, 1e18, -1e300, 2.0**32, np.inf, np.nan]
    for result in run([i, x], [ex.select(choices, i), ex.select(x, i)], [indices, choices]):
        np.testing.assert_array_equal(result, [5, 6, *[np.nan] * 7])


def test_evaluation_in_chunks():
    x = ex.Symbol("x", (300,))
    values = np.random.default_rng(0).normal(size=(500, 300))
    total, constant = ex.evaluate([ex.sum_over(ex.exp(x)), ex.as_node(2)], {x: values}, 500)
    assert_close(total, np.exp(values).sum(axis=1))
    assert_close(constant, np.full(500, 2.0))

"""Native code against NumPy, on generated expressions and on the shapes that take a path of their own."""

import gc
import tracemalloc
import weakref

import llvmlite.binding as llvm
import numpy as np
import pytest
from expressions.harness import under_llvm, under_numpy
from native.machines import MACHINES
from properties.arrays import CONTINUOUS, SYMBOLS, as_node, expression, fixed, random_point
from properties.search import for_all

from tractable import expressions as ex
from tractable import runtime
from tractable.expressions import Node
from tractable.expressions.sums import Reduction
from tractable.native import lowering, machine
from tractable.native.running import NativeProgram

INPUTS = list(SYMBOLS.values())
EXTREME = [np.nan, np.inf, -np.inf, 5e-324, -1e-310, 0.0]


def points_with_extremes():
    """Three plain points, then ones in which some elements are NaN, infinite or subnormal."""
    rng, points = np.random.default_rng(0), [random_point(seed) for seed in range(3 + 2 * len(EXTREME))]
    for point, extreme in zip(points[3:], 2 * EXTREME):
        for name in "auvwM":
            x = point[SYMBOLS[name]]
            point[SYMBOLS[name]] = np.where(rng.random(x.shape) < 0.15, extreme, x)
    return [np.array([point[symbol] for point in points], dtype=float) for symbol in INPUTS]


POINTS = points_with_extremes()


def assert_agrees(inputs, outputs, values, machine=None):
    found = under_llvm(inputs, outputs, values, machine)
    for native, expected in zip(found, under_numpy(inputs, outputs, values)):
        scale = np.abs(np.nan_to_num(1.0 * expected, posinf=0, neginf=0)).max(initial=1)
        np.testing.assert_allclose(
            native, np.broadcast_to(expected, native.shape), rtol=1e-9, atol=1e-12 * scale
        )


@for_all(lambda pick: (expression(pick), pick(*MACHINES)), 200)
def test_a_generated_expression_and_its_gradient(case):
    node = as_node(case[0])
    slopes = ex.gradient(ex.sum_over(fixed(node.shape, "any") * node), [SYMBOLS[name] for name in CONTINUOUS])
    assert_agrees(INPUTS, [node, *slopes], POINTS, MACHINES[case[1]])


def with_gradient(build, *shapes):
    rng, symbols = np.random.default_rng(0), [ex.Symbol("x", shape) for shape in shapes]
    node = build(*symbols)
    slopes = ex.gradient(ex.sum_over(node * rng.normal(size=node.shape)), symbols)
    assert_agrees(symbols, [node, *slopes], [rng.normal(size=(11, *shape)) for shape in shapes])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "shape", [(3, 3), (131, 2), (130, 7), (9, 301), (50_003, 4), (5003, 20), (2100, 1000)]
)
def test_a_design_of_any_shape(shape, order):
    design = np.array(np.random.default_rng(1).normal(size=shape), order=order)
    with_gradient(lambda x: ex.softplus(design @ x), shape[1:])
    with_gradient(lambda x: ex.softplus(design @ x), (shape[1], 2))


@pytest.mark.parametrize(
    "shapes", [((7, 5), (5, 9)), ((13, 5), (5, 1)), ((4, 1, 6, 5), (3, 5, 7)), ((50, 2, 2), (50, 2, 2))]
)
def test_products_of_random_matrices(shapes):
    with_gradient(lambda a, b: a @ b, *shapes)


@pytest.mark.parametrize("order", [2, 5, 13, 40, 140])
def test_factorisations_small_and_large(order):
    def build(x, b):
        matrix = x @ ex.matrix_transpose(x) / order + np.eye(order)
        solved = ex.inverse(x + 3 * order**0.5 * np.eye(order)[::-1]) @ b  # it needs its rows swapped
        return ex.join(
            [ex.logdet(matrix), ex.inverse_form(matrix, b), ex.cholesky(matrix) @ b, solved, ex.sort(b)]
        )

    with_gradient(build, (order, order), (order,))


@pytest.mark.parametrize("entries", [1, 3, 20])
def test_sparse_maps_with_even_and_uneven_rows(entries):
    rng = np.random.default_rng(2)
    for rows in (np.arange(300).repeat(entries), rng.integers(300, size=300 * entries)):
        triplets = rows, rng.integers(200, size=len(rows)), rng.normal(size=len(rows))
        with_gradient(lambda x, triplets=triplets: ex.exp(0.1 * ex.sparse_map(x, *triplets, 300)), (200,))


@pytest.mark.parametrize("reduce", [ex.sum_over, ex.product_over, ex.max_over, ex.min_over, ex.logsumexp])
def test_a_reduction_of_a_long_vector(reduce):
    with_gradient(lambda x: reduce(1 + x / 1000), (131,))


def test_a_long_loop_keeps_no_array_of_its_rows():
    rng, x, effects = np.random.default_rng(3), ex.Symbol("x", (5,)), ex.Symbol("effects", (30,))
    total = ex.sum_over(
        ex.softplus(rng.normal(size=(200_000, 5)) @ x + effects[rng.integers(30, size=200_000)])
    )
    outputs = [total, *ex.gradient(total, [x, effects])]
    assert NativeProgram(ex.Program([x, effects], outputs), machine.host()).compiled.size < 200
    assert_agrees([x, effects], outputs, [rng.normal(size=(3, 5)), rng.normal(size=(3, 30))])


def test_a_large_batch_needs_little_more_memory_than_its_result(monkeypatch):
    monkeypatch.setattr(runtime, "cores", lambda: 2)
    x, points = ex.Symbol("x", (2000,)), np.random.default_rng(4).normal(size=(1003, 2000))
    program = NativeProgram(ex.Program([x], [2 * x]), machine.host())
    tracemalloc.start()
    (found,) = program.batched(len(points), points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found, 2 * points)
    assert peak < 1.5 * found.nbytes


def kinds_under(kind):
    return [found for child in kind.__subclasses__() for found in kinds_under(child)] or [kind]


def test_every_kind_of_expression_has_a_native_form():
    kinds = [x for x in kinds_under(Node) if x.__module__.startswith("tractable.expressions.")]
    operations = [x for x in kinds if not issubclass(x, ex.Symbol | ex.Constant)]
    assert len(operations) > 20
    assert not [x for x in operations if lowering.lowered.dispatch(x) is lowering.lowered.dispatch(Node)]
    assert not [
        x
        for x in kinds_under(Reduction)
        if x not in lowering.arrays._COMBINATIONS and x.__name__ != "LogSumExp"
    ]


@pytest.mark.parametrize(
    "triple", ["aarch64-apple-darwin", "aarch64-linux-gnu", "x86_64-pc-windows-msvc-elf"]
)
def test_the_text_compiles_for_other_systems(triple, monkeypatch):
    texts, compile_here = [], machine.Machine.compile

    def keep_text(self, code):
        texts.append(machine.module_text([code, *code.parts, *machine.routines_of(code, set()).values()]))
        return compile_here(self, code)

    monkeypatch.setattr(machine.Machine, "compile", keep_text)
    with_gradient(
        lambda x, i: ex.logdet(x @ ex.matrix_transpose(x)) + ex.select(ex.gammaln(x[0] ** 2), i), (5, 5), ()
    )
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple).create_target_machine(opt=0)
    assert len(target.emit_object(llvm.parse_assembly(texts[0]))) > 5000


def test_code_keeps_the_routines_that_it_calls():
    """Two threads that compile first may each make a machine, of which only one is kept."""
    x, own = ex.Symbol("x", ()), machine.Machine(machine.host().cpu, machine.host().features)
    program = NativeProgram(ex.Program([x], [ex.exp(x)]), own)
    routines = [weakref.ref(executable) for executable in own._routines.values()]
    del own
    gc.collect()
    assert routines and all(routine() for routine in routines)
    np.testing.assert_allclose(program.batched(2, np.array([0.0, 1]))[0], [1, np.e])

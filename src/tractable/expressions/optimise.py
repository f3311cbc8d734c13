"""Rewrites that change an expression's cost and not its value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from tractable import runtime
from tractable.expressions import algebra, layout
from tractable.expressions.affine import expand, is_linear_step
from tractable.expressions.elements import distinct, restrict, signatures
from tractable.expressions.linalg import MatMul
from tractable.expressions.node import Array, Node, Shape, as_node, substitute, walk
from tractable.expressions.sums import Sum, sparse_map, sum_over

_WORTH_A_REWRITE, _WORTH_FUSING = 24, 100  # elements
_MOSTLY = 0.8
_MOST_GROWTH = 50  # entries of the expansion, for each counted nanosecond of the steps that it replaces
_ANALYSIS_COST = 60  # of expanding one step, in counted nanoseconds for each point of a usual fit


class Totaller:
    """Sums expressions through their sufficient statistics.

    Fixed weights are pushed inside as far as they go: `sum(y * log(rate))` becomes `sum(y) * log(rate)`.
    What is then left is computed once for each distinct row, and not at all where its weight is zero.
    """

    def __init__(self) -> None:
        self.collapsed: list[tuple[int, int]] = []
        """Rows before and after, for each term whose repeated rows were merged."""

    def total(self, nodes: Iterable[Node]) -> Node:
        weights: dict[Node, Array] = {}
        for node in map(algebra.numeric, nodes):
            weights[node] = weights.get(node, 0) + np.ones(node.shape)
        return self._weighted(weights)

    def _weighted(self, weights: dict[Node, Array]) -> Node:
        outputs = list(weights)
        inner = walk(outputs, lambda node: node.symbols and _passes_weights(node))
        constant = 0.0
        for node in reversed(inner):
            weight = weights.pop(node)
            constant += float(weight.sum()) * (node.detail is algebra.complement)
            for arg, share in _shares(node, weight):
                weights[arg] = weights.get(arg, 0) + _sum_to(share, arg.shape)
        total = as_node(0)
        _join_outcomes(weights)
        for node, weight in weights.items():
            if node.fixed:
                constant += float(np.sum(weight * np.where(weight == 0, 0, node.value)))
            elif weight.any():
                total += self._term(node, weight)
        return total + constant

    def _term(self, node: Node, weight: Array) -> Node:
        if node.size == 1:
            return float(weight.item()) * layout.reshape(node, ())
        if node.detail is algebra.multiply:
            for scalar, rest in (node.args, node.args[::-1]):
                if scalar.size == 1:
                    return layout.reshape(scalar, ()) * self._weighted({rest: weight.reshape(rest.shape)})
        weight = weight.ravel()
        if not weight.all():
            node, weight = restrict(node, np.flatnonzero(weight)), weight[weight != 0]
        if node.size >= _WORTH_A_REWRITE:
            return self._merged(node, weight)
        return layout.ravel(node) @ weight

    def _merged(self, node: Node, weight: Array) -> Node:
        data, mean = _squared_difference(node) if (weight > 0).all() or (weight < 0).all() else (None, node)
        if _has_distinct_rows(mean):
            return layout.ravel(node) @ weight
        first, group = distinct(signatures(mean))
        if len(first) > _MOSTLY * node.size:
            return layout.ravel(node) @ weight
        self.collapsed.append((node.size, len(first)))
        totals, rows = np.bincount(group, weight), restrict(mean, first)
        if data is None:
            return rows @ totals
        centres = np.bincount(group, weight * data) / totals
        return algebra.square(rows - centres) @ totals + weight @ (data - centres[group]) ** 2


def _join_outcomes(weights: dict[Node, Array]) -> None:
    """Binary rows take `f(x)` or `f(-x)`. One term with a sign for each row spares sorting them into two."""
    for node in [
        node for node in weights if node.detail in (algebra.softplus, algebra.log_ndtr) and node.symbols
    ]:
        if node.size < _WORTH_A_REWRITE or node.args[0].detail is not algebra.negative:
            continue
        x = node.args[0].args[0]
        if (other := node.detail(x)) in weights and not (weights[node] * weights[other]).any():
            signed = node.detail(np.where(weights[node] != 0, -1.0, 1.0) * x)
            weight = weights.pop(node) + weights.pop(other)
            weights[signed] = weights.get(signed, 0) + weight


def _has_distinct_rows(node: Node) -> bool:
    """A quick test that spares the search for repeats: does one continuous predictor tell the rows apart?"""
    steps = walk([node], lambda step: isinstance(step, algebra.Elementwise) and step.symbols)
    columns = [arg.value for step in steps for arg in step.args if arg.fixed and arg.shape == node.shape]
    return any(
        len(set(column.flat[:32].tolist())) > _MOSTLY * min(node.size, 32)
        and np.unique(column).size > _MOSTLY * node.size
        for column in columns
    )


def _squared_difference(node: Node) -> tuple[Array | None, Node]:
    """`(y, mean)` if the node is `(y - mean) ** 2` for a fixed y."""
    if (
        node.detail is algebra.power
        and node.args[1] is as_node(2)
        and node.args[0].detail is algebra.subtract
    ):
        a, b = (layout.broadcast(arg, node.shape) for arg in node.args[0].args)
        if a.fixed or b.fixed:
            return (a.value.ravel(), b) if a.fixed else (b.value.ravel(), a)
    return None, node


def _passes_weights(node: Node) -> bool:
    if node.detail in (algebra.weigh, algebra.where):
        return node.args[0].fixed
    return is_linear_step(node)


def _shares(node: Node, weight: Array) -> Iterator[tuple[Node, Array]]:
    function, args = node.detail, node.args
    if function in (algebra.multiply, algebra.weigh):
        yield args[1], weight * np.where(weight == 0, 0, args[0].value)
    elif function is algebra.divide:
        yield args[0], weight / np.where(weight == 0, 1, args[1].value)
    elif function is algebra.where:
        yield args[1], weight * args[0].value
        yield args[2], weight * ~args[0].value
    elif isinstance(node, algebra.Elementwise):
        yield from ((arg, weight) for arg in args[:-1])
        yield args[-1], weight if function is algebra.add else -weight
    elif isinstance(node, layout.Rearrangement):
        yield (
            args[0],
            np.bincount(node.sources().ravel(), weight.ravel(), args[0].size).reshape(args[0].shape),
        )
    elif isinstance(node, layout.Join):
        yield from zip(args, np.split(weight, node.edges[1:-1]))
    elif isinstance(node, Sum):
        yield args[0], np.broadcast_to(np.expand_dims(weight, node.detail), args[0].shape)
    elif isinstance(node, MatMul):
        yield args[0], weight @ args[1].value.swapaxes(-1, -2)


def _sum_to(array: Array, shape: Shape) -> Array:
    if array.shape == shape:
        return array
    padded = (1,) * (array.ndim - len(shape)) + shape
    return np.asarray(array.sum(tuple(a for a in range(array.ndim) if padded[a] == 1))).reshape(shape)


def fuse_linear(outputs: list[Node]) -> list[Node]:
    """Compute each long linear predictor as one matrix product, not term by term."""
    nodes = walk(outputs, lambda node: node.symbols)
    if all(node.size < _WORTH_FUSING for node in nodes):
        return outputs
    used = [*outputs, *(arg for node in nodes if not is_linear_step(node) for arg in node.args)]
    ends = {node for node in used if node.size >= _WORTH_FUSING and node.symbols and is_linear_step(node)}
    # Functions of t and of -t then share one product, and often their exponential.
    ends -= {node for node in ends if node.detail is algebra.negative and node.args[0] in ends}
    fused: dict[Node, Node] = {}
    for node in nodes:
        if (
            node in ends
            and _repays_fusing(node)
            and (product := _as_product(substitute([node], fused)[0])) is not None
        ):
            fused[node] = product
    return substitute(outputs, fused)


def _linear_steps(node: Node) -> list[Node]:
    return walk([node], lambda step: step.symbols and is_linear_step(step))


def _repays_fusing(node: Node) -> bool:
    steps = _linear_steps(node)
    # A product of two matrices is as fast as it can be, and would expand to a term for each multiplication.
    if any(isinstance(step, MatMul) and min(step.shape[-2:]) > 8 for step in steps):
        return False
    work = sum(step.work for step in steps)
    return work - _ANALYSIS_COST * len(steps) > 2 * node.size and _expanded_size(steps) < _MOST_GROWTH * work


def _expanded_size(steps: list[Node]) -> int:
    """Of the largest step, as a sum of products. A long sum is repeated in every element that reads it."""
    widths: dict[Node, int] = {}
    for step in steps:
        summed = step.args[0].shape[step.detail or -1] if isinstance(step, Sum | MatMul) else 1
        widths[step] = min(summed * sum(widths.get(arg, 1) for arg in step.args if arg.symbols), 2**40)
    return max(step.size * width for step, width in widths.items())


def _as_product(node: Node) -> Node | None:
    sources: dict[Node, int] = {}
    triplets = []
    for weight, factors in (term.flattened(node.shape) for term in expand(node)):
        source, index = factors[0] if factors else (as_node(1), np.zeros(weight.shape, dtype=int))
        start = sources.setdefault(source, sum(known.size for known in sources))
        runtime.before_pass(weight.size)
        used = weight != 0
        triplets.append((np.nonzero(used)[0], start + index[used], weight[used]))
    if not triplets or sum(source.size for source in sources) > 2 * node.size + 100:
        return None
    rows, columns, entries = map(np.concatenate, zip(*triplets))
    product = sparse_map(layout.join(list(sources)), rows, columns, entries, node.size)
    return (
        layout.reshape(product, node.shape)
        if product.work < sum(step.work for step in _linear_steps(node))
        else None
    )


def plain_total(nodes: Iterable[Node]) -> Node:
    """The sum of all elements, with no rewriting: the reference that rewrites are checked against."""
    return sum(map(sum_over, nodes), as_node(0))

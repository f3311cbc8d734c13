"""Reverse-mode differentiation. A gradient is one more expression, so it needs no compiler."""

from __future__ import annotations

from collections.abc import Sequence

from tractable.expressions import algebra, layout, sums
from tractable.expressions.node import Node, Symbol, as_node, walk

_BRANCHING = (algebra.where, algebra.weigh, algebra.logaddexp)


def gradient(output: Node, inputs: Sequence[Symbol], cotangent: Node | None = None) -> list[Node]:
    """The derivatives of `sum(cotangent * output)`, each in the shape of its input."""
    wanted = frozenset(inputs)
    totals = {output: layout.broadcast(1.0 if cotangent is None else cotangent, output.shape)}
    # Inside a branch that is not taken, a slope may be infinite where its cotangent is zero.
    in_branch: set[Node] = set() if cotangent is None else {output}
    for node in reversed(walk([output], lambda node: not wanted.isdisjoint(node.symbols))):
        if node not in totals:
            continue
        for position, arg in enumerate(node.args):
            if wanted.isdisjoint(arg.symbols):
                continue
            if isinstance(node, algebra.Elementwise):
                share = _elementwise_pullback(node, totals[node], position, node in in_branch)
            else:
                share = node.pullback(totals[node], position)
            if share is not None:
                totals[arg] = totals[arg] + share if arg in totals else share
            if (
                node in in_branch
                or node.detail in _BRANCHING
                or isinstance(node, layout.Select | sums.LogSumExp)
            ):
                in_branch.add(arg)
    return [layout.broadcast(totals.get(symbol, as_node(0)), symbol.shape) for symbol in inputs]


def _elementwise_pullback(
    node: algebra.Elementwise, cotangent: Node, position: int, in_branch: bool
) -> Node | None:
    slope = node.slope(position)
    if slope is None:
        return None
    slope = as_node(slope)
    if slope.is_condition:
        share = algebra.where(slope, cotangent, 0)
    else:
        share = (algebra.weigh if in_branch else algebra.multiply)(cotangent, slope)
    return sums.sum_to(layout.broadcast(share, node.shape), node.args[position].shape)

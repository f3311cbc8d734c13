"""The affine function that is nearest to an expression over some points (statistical linearisation)."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from tractable.expressions import algebra, layout
from tractable.expressions.affine import NotAffineError, keeps_affine
from tractable.expressions.evaluate import evaluate
from tractable.expressions.gradient import gradient
from tractable.expressions.linalg import MatMul
from tractable.expressions.loops import map_over
from tractable.expressions.node import Array, Node, Operand, Symbol, as_node, in_order, walk

_MOST_SLOPES = 10**5


def tangent(node: Node, latents: frozenset[Symbol], draws: Mapping[Symbol, Array]) -> Node:
    """Affine in the latents. A step that is not keeps its mean and its mean slopes over the draws.

    Raises NotAffineError if a large step mixes its elements in some other way than by a matrix product.
    """
    count = len(next(iter(draws.values())))

    def mean(x: Operand) -> Array:
        values = evaluate([algebra.numeric(x)], draws, count)[0]
        return np.asarray(np.where(np.isfinite(values), values, 0).mean(0))  # a branch may not be taken

    def moved(x: Node) -> Node:
        return line.get(x, x) - mean(x)

    line: dict[Node, Node] = {}
    for step in walk([node], lambda step: step.args and step.symbols & latents and not step.is_condition):
        if keeps_affine(step, latents):
            line[step] = step.rebuild(*(line.get(arg, arg) for arg in step.args))
        elif isinstance(step, algebra.Elementwise):
            slopes = [(x, step.slope(k)) for k, x in enumerate(step.args) if x.symbols and not x.is_condition]
            changes = [mean(slope) * moved(x) for x, slope in slopes if slope is not None]
            line[step] = sum(changes, as_node(mean(step)))
        elif isinstance(step, MatMul):
            left, right = step.args
            line[step] = mean(step) + moved(left) @ mean(right) + mean(left) @ moved(right)
        else:
            line[step] = _by_jacobian(step, mean)
    return line[node]


def _by_jacobian(step: Node, mean: Callable[[Node], Array]) -> Node:
    """For a small step of any kind, such as a recursion."""
    inputs = in_order(step.symbols)
    together = layout.join(inputs)
    if step.size * together.size > _MOST_SLOPES:
        raise NotAffineError
    units = np.eye(step.size).reshape(-1, *step.shape)
    rows = map_over(lambda unit: layout.join(gradient(step, inputs, unit)), [units])
    return layout.reshape((together - mean(together)) @ mean(rows).T, step.shape) + mean(step)

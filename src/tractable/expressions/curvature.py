"""Proof of concavity by the composition rules of convex analysis (Boyd and Vandenberghe, section 3.2)."""

from __future__ import annotations

from tractable.expressions import algebra
from tractable.expressions.layout import Join, Rearrangement
from tractable.expressions.linalg import MatMul
from tractable.expressions.node import Node, Symbol, literal, walk
from tractable.expressions.special import cos, sin, tan
from tractable.expressions.sums import CumulativeSum, LogSumExp, SparseMap, Sum

# Which ways an expression may curve: an affine one neither, an unknown one both.
_AFFINE, _CONVEX, _CONCAVE, _UNKNOWN = 0, 1, 2, 3


def _flipped(curvature: int) -> int:
    return (0, _CONCAVE, _CONVEX, _UNKNOWN)[curvature]


def _scaled(curvature: int, factor: Node) -> int:
    return (curvature if factor.bounds.high > 0 else 0) | (
        _flipped(curvature) if factor.bounds.low < 0 else 0
    )


def is_concave(node: Node) -> bool:
    curvatures: dict[Node, int] = {}
    for step in walk([node], lambda step: step.symbols):
        curvatures[step] = _curvature(step, [curvatures.get(arg, _AFFINE) for arg in step.args])
    return curvatures.get(node, _AFFINE) in (_AFFINE, _CONCAVE)


def is_even(step: Node) -> bool:
    """Whether it is an absolute value or an even power."""
    is_even_power = step.detail is algebra.power and (literal(step.args[1]) or 1) % 2 == 0
    return is_even_power or step.detail is algebra.absolute


def turns_back(node: Node, latents: frozenset[Symbol]) -> bool:
    """Whether it may rise and fall along one predictor, as a wave, a peak or a hump does."""
    for step in walk([node], lambda step: step.symbols & latents):
        inner = [arg for arg in step.args if arg.symbols & latents]
        is_product = step.detail is algebra.multiply and len(inner) == 2
        if step.detail in (sin, cos, tan) or (is_even(step) and inner[0].bounds.low < 0):
            return True
        if is_product and inner[0].symbols & inner[1].symbols & latents:
            return True
    return False


def _curvature(node: Node, curvatures: list[int]) -> int:
    function, args = node.detail, node.args
    together = 0
    for curvature in curvatures:
        together |= curvature
    if isinstance(node, Symbol | Rearrangement | Join | Sum | CumulativeSum) or function is algebra.add:
        return together
    if function in (algebra.subtract, algebra.negative, algebra.complement):
        return _flipped(curvatures[-1]) | (curvatures[0] if len(args) == 2 else 0)
    if function in (algebra.multiply, algebra.weigh) and args[0].fixed:
        return _scaled(curvatures[1], args[0])
    if (function is algebra.divide or isinstance(node, MatMul)) and args[1].fixed:
        return _scaled(curvatures[0], args[1])
    if isinstance(node, SparseMap):
        return _scaled(curvatures[0], args[3])
    if function in (algebra.exp, algebra.softplus, algebra.logaddexp) or isinstance(node, LogSumExp):
        return together | _CONVEX
    if getattr(node, "is_concave", False):
        return _UNKNOWN if together else _CONCAVE
    if function is algebra.log_ndtr:
        return together | _CONCAVE
    if function is algebra.absolute or (function is algebra.power and literal(args[1]) == 2):
        return _UNKNOWN if together else _CONVEX
    return _UNKNOWN

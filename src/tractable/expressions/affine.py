"""An expression as a sum of products: how a design matrix is found, however the model was spelt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tractable import runtime
from tractable.expressions import algebra, layout
from tractable.expressions.layout import Join, Rearrangement, Select, positions
from tractable.expressions.linalg import MatMul
from tractable.expressions.node import Array, Node, Shape, Symbol, walk
from tractable.expressions.sums import CumulativeSum, Sum

_MOST_ENTRIES = 2 * 10**8
_LONGEST_CUMULATIVE_SUM = 400  # its design matrix is a full triangle
_ADDITIVE = (algebra.add, algebra.subtract, algebra.negative, algebra.complement)


class NotAffineError(Exception):
    pass


class Term(NamedTuple):
    """The sum, along the last axis, of `weight` times `source.flat[index]` for every factor.

    The arrays broadcast to the shape of the expression followed by that axis.
    """

    weight: Array
    factors: tuple[tuple[Node, Array], ...] = ()

    @property
    def width(self) -> int:
        return int(max([self.weight.shape[-1], *(index.shape[-1] for _, index in self.factors)]))

    def rearranged(self, move: Callable[[Array], Array]) -> Term:
        return Term(move(self.weight), tuple((source, move(index)) for source, index in self.factors))

    def flattened(self, shape: Shape) -> Term:
        """With arrays of shape (elements, width)."""
        width = self.width
        return self.rearranged(lambda array: np.broadcast_to(array, (*shape, width)).reshape(-1, width))


def is_linear_step(node: Node) -> bool:
    """Whether the node is an affine function of its arguments, with fixed coefficients."""
    if node.detail is algebra.multiply:
        return node.args[0].fixed
    if node.detail is algebra.divide or isinstance(node, MatMul):
        return node.args[1].fixed
    return node.detail in _ADDITIVE or (
        isinstance(node, Rearrangement | Join | Sum) and not node.is_condition
    )


def not_affine_in(node: Node, latents: frozenset[Symbol]) -> frozenset[Symbol]:
    """Some latents that must be given up before `node` can be affine in the rest; none if it is."""
    steps = walk([node], lambda step: not latents.isdisjoint(step.symbols))
    return next(filter(None, (_culprits(step, latents) for step in steps)), frozenset())


def keeps_affine(step: Node, latents: frozenset[Symbol]) -> bool:
    return not _culprits(step, latents)


def _culprits(step: Node, latents: frozenset[Symbol]) -> frozenset[Symbol]:
    """Those that keep one step from being affine in its arguments' latents."""
    if step.detail is algebra.multiply or isinstance(step, MatMul):
        return min([latents & arg.symbols for arg in step.args], key=lambda found: sum(s.size for s in found))
    if step.detail is algebra.divide or isinstance(step, Select):
        return latents & step.args[1].symbols
    if step.detail is algebra.where:
        return latents & step.args[0].symbols
    if isinstance(step, Symbol) or is_linear_step(step) or _is_short_cumulative_sum(step):
        return frozenset()
    return latents & step.symbols


def _is_short_cumulative_sum(node: Node) -> bool:
    return isinstance(node, CumulativeSum) and node.shape[-1] <= _LONGEST_CUMULATIVE_SUM


def expand(node: Node, latents: frozenset[Symbol] = frozenset()) -> list[Term]:
    """Terms that sum to `node`. Each has at most one of `latents` as a factor, and none within a factor.

    Raises NotAffineError if there are no such terms.
    """

    def is_latent(step: Node) -> bool:
        return not latents.isdisjoint(step.symbols)

    def opens(step: Node) -> bool:
        if step.fixed or isinstance(step, Symbol):
            return False
        if isinstance(step, MatMul) and step.size * step.args[0].shape[-1] > _MOST_ENTRIES:
            if is_latent(step):
                raise NotAffineError
            return False
        return is_latent(step) or is_linear_step(step)

    def terms(step: Node) -> list[Term]:
        if step not in known:
            known[step] = [_atom(step)]
        return known[step]

    def scaled(factor: Node, step: Node) -> list[Term]:
        if is_latent(factor):
            raise NotAffineError
        parts = expand(algebra.numeric(factor))
        scale = parts[0] if len(parts) == 1 and parts[0].width == 1 else _atom(factor)
        return [Term(_times(scale.weight, term.weight), scale.factors + term.factors) for term in terms(step)]

    def product(a: Node, b: Node) -> list[Term]:
        return scaled(b, a) if is_latent(a) or b.fixed else scaled(a, b)

    def rule(step: Node) -> list[Term]:
        function, args = step.detail, step.args
        if function in _ADDITIVE:
            last = [Term(-t.weight, t.factors) if function is not algebra.add else t for t in terms(args[-1])]
            first = (
                terms(args[0]) if len(args) == 2 else [Term(np.ones(1))] * (function is algebra.complement)
            )
            return first + last
        if function is algebra.multiply:
            return product(*args)
        if function is algebra.divide:
            return scaled(1 / args[1], args[0])
        if function is algebra.where:
            return scaled(algebra.numeric(args[0]), args[1]) + scaled(algebra.numeric(~args[0]), args[2])
        if isinstance(step, layout.Broadcast):
            return terms(args[0])
        if isinstance(step, Rearrangement):
            return _gathered(terms(args[0]), args[0].shape, step.sources())
        if isinstance(step, Join):
            return [
                _padded(t, part.size, start, step.size)
                for part, start in zip(args, step.edges)
                for t in terms(part)
            ]
        if isinstance(step, Sum):
            return [_summed(term, args[0].shape, step.detail) for term in terms(args[0])]
        if isinstance(step, MatMul):
            left, right = (
                args[0][..., None],
                layout.reshape(args[1], (*args[1].shape[:-2], 1, *args[1].shape[-2:])),
            )
            known.update({arg: expand(arg, latents) for arg in (left, right) if arg.symbols})
            shape = layout.common_shape(left.shape, right.shape)
            return [_summed(term, shape, -2) for term in product(left, right)]
        if _is_short_cumulative_sum(step):
            return expand(args[0] @ np.tri(step.shape[-1]).T, latents)
        if isinstance(step, Select) and not is_latent(args[1]):
            chosen = algebra.numeric(algebra.equal(args[1][..., None], np.arange(args[0].shape[-1])))
            shape = (*step.shape, args[0].shape[-1])
            return [_summed(term, shape, -1) for term in scaled(chosen, args[0])]
        raise NotAffineError

    known: dict[Node, list[Term]] = {}
    # Factors of a product are expanded on their own, and only as far as one term goes.
    for step in walk([node], opens):
        known[step] = _collected(rule(step))
        runtime.before_pass(step.size * len(known[step]))
        if len(known[step]) > 10_000 or step.size * sum(term.width for term in known[step]) > _MOST_ENTRIES:
            if is_latent(step):
                raise NotAffineError
            del known[step]
    return terms(node)


def _collected(terms: list[Term]) -> list[Term]:
    """With like terms added up, or a recursion that is written out would gain one at each step."""
    alike: dict[object, Term] = {}
    for term in terms:
        key = (term.width, *((s, i.shape, i.tobytes() if i.size < 1000 else id(i)) for s, i in term.factors))
        alike[key] = Term(alike[key].weight + term.weight, term.factors) if key in alike else term
    return [term for term in alike.values() if term.weight.any()]


def _times(a: Array, b: Array) -> Array:
    """A zero wins even over NaN: it may stand for a branch that is not taken."""
    if np.isfinite(a).all() and np.isfinite(b).all():
        return np.asarray(a * b)
    return np.asarray(np.where(b == 0, 0, a) * np.where(a == 0, 0, b))


def _atom(node: Node) -> Term:
    if node.fixed:
        return Term(np.asarray(node.value, dtype=float)[..., None])
    return Term(np.ones(1), ((algebra.numeric(node), positions((*node.shape, 1))),))


def _is_uniform(array: Array) -> bool:
    return bool(array.size == array.shape[-1])


def _gathered(terms: list[Term], shape: Shape, index: Array) -> list[Term]:
    def gather(array: Array) -> Array:
        width = array.shape[-1]
        if _is_uniform(array):
            return array.reshape(width)
        return np.broadcast_to(array, (*shape, width)).reshape(-1, width)[index]

    return [term.rearranged(gather) for term in terms]


def _padded(term: Term, size: int, start: int, total: int) -> Term:
    def pad(array: Array) -> Array:
        padded = np.zeros((total, array.shape[-1]), dtype=array.dtype)
        padded[start : start + size] = array
        return padded

    return Term(pad(term.weight), tuple((s, i if _is_uniform(i) else pad(i)) for s, i in term.factors))


def _summed(term: Term, shape: Shape, axis: int) -> Term:
    width = term.width

    def fold(array: Array) -> Array:
        array = array.reshape((1,) * (len(shape) + 1 - array.ndim) + array.shape)
        array = np.moveaxis(array, axis - 1, -2)
        rest = array.shape[:-2]
        return np.broadcast_to(array, (*rest, shape[axis], width)).reshape(*rest, -1)

    return term.rearranged(fold)


def affine_frontier(
    nodes: list[Node], latents: frozenset[Symbol], shunned: frozenset[Symbol] = frozenset()
) -> list[Node]:
    """The largest parts of the nodes that are affine in the latents, if possible without the `shunned`."""
    found: dict[Node, None] = {}
    nonlinear: set[Node] = set()
    for step in walk(nodes, lambda step: not latents.isdisjoint(step.symbols)):
        if not nonlinear.isdisjoint(step.args) or _culprits(step, latents):
            nonlinear.add(step)

    def enter(node: Node) -> bool:
        if latents.isdisjoint(node.symbols) or node in found:
            return False
        if node not in nonlinear:
            found[node] = None
        return node not in found

    walk(nodes, enter)
    # Parts that differ only by a sign or an offset, as the two sides of a link do, are one predictor.
    descents = [descent(node, latents) for node in found]
    uses = Counter(step for steps in descents for step in steps)

    def merit(step: Node) -> tuple[bool, int]:
        return shunned.isdisjoint(step.symbols), uses[step]

    return list(dict.fromkeys(max(steps, key=merit) for steps in descents))


def descent(node: Node, latents: frozenset[Symbol]) -> list[Node]:
    """The node and those under it, for as long as each element is a function of one in the next."""
    steps = [node]
    while isinstance(steps[-1], algebra.Elementwise | layout.Reshape | layout.Broadcast) or (
        isinstance(steps[-1], Rearrangement) and steps[-1].size < steps[-1].args[0].size
    ):
        inner = [arg for arg in steps[-1].args if not latents.isdisjoint(arg.symbols)]
        if len(inner) != 1:
            break
        steps += inner
    return steps

"""An expression, or a distribution, at a sample of its elements, as a formula with subscripts."""

from __future__ import annotations

import re

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.observed import Imputed
from tractable.expressions import Array, Node, Shape, algebra, layout, linalg, loops, sums
from tractable.expressions.node import literal
from tractable.expressions.ode import Solution
from tractable.frontends.written import as_written
from tractable.graph import Naming, names
from tractable.report.notation import typeset
from tractable.report.notation.references import Names, Origin, Points, decides, origins
from tractable.report.notation.typeset import ATOM, POWER, PRODUCT, RELATION, SUM, WHOLE_AXIS, Math, sign

_MOST_OPERATIONS = 160
_TIMES = sign("#0 * #1", r"#0 \, #1", "#0&thinsp;·&thinsp;#1", PRODUCT)
_OVER = sign("#0 / #1", binding=PRODUCT)
_RAISED = sign("#0^#1", "{#0}^{#1}", "#0<sup>#1</sup>", POWER)
_OPERATORS: dict[str, tuple[Math, tuple[int, ...]]] = {
    # The template, and how tightly each argument must bind.
    "add": (sign("#0 + #1", binding=SUM), (SUM, SUM)),
    "subtract": (sign("#0 - #1", markup="#0 − #1", binding=SUM), (SUM, PRODUCT)),
    "negative": (sign("-#0", markup="−#0", binding=PRODUCT), (PRODUCT,)),
    "complement": (sign("1 - #0", markup="1 − #0", binding=SUM), (PRODUCT,)),
    "multiply": (_TIMES, (PRODUCT, PRODUCT)),
    "hadamard": (sign("#0 .* #1", r"#0 \odot #1", "#0 ⊙ #1", PRODUCT), (POWER, POWER)),
    "weigh": (_TIMES, (PRODUCT, PRODUCT)),
    "divide": (_OVER, (PRODUCT, POWER)),
    "power": (_RAISED, (ATOM, ATOM)),
    "absolute": (sign("|#0|"), (RELATION,)),
    "indicator": (sign("1(#0)", r"\mathbf{1}(#0)", "<b>1</b>(#0)"), (RELATION,)),
    "expit": (sign("logit^-1(#0)", r"\text{logit}^{-1}(#0)", "logit<sup>−1</sup>(#0)"), (RELATION,)),
    "ndtr": (sign("Phi(#0)", r"\Phi(#0)", "Φ(#0)"), (RELATION,)),
    "less": (sign("#0 < #1", binding=RELATION), (SUM, SUM)),
    "less_equal": (sign("#0 <= #1", r"#0 \le #1", "#0 ≤ #1", RELATION), (SUM, SUM)),
    "equal": (sign("#0 = #1", binding=RELATION), (SUM, SUM)),
    "not_equal": (sign("#0 != #1", r"#0 \ne #1", "#0 ≠ #1", RELATION), (SUM, SUM)),
    "where": (
        sign("#1 if #0, else #2", r"#1 \text{ if } #0 \text{, else } #2", binding=RELATION),
        (RELATION, SUM, SUM),
    ),
}
SUM_OVER = sign("sum_#0 #1", r"\sum_{#0} #1", '<span class="big">∑</span><sub>#0</sub> #1', SUM)
PRODUCT_OVER = sign("prod_#0 #1", r"\prod_{#0} #1", '<span class="big">∏</span><sub>#0</sub> #1', SUM)
_MEAN_OVER = sign("mean_#0(#1)", r"\text{mean}_{#0}(#1)", "mean<sub>#0</sub>(#1)")
_SPELLINGS = {
    "CumulativeSum": "cumsum",
    "maximum": "max",
    "minimum": "min",
    "gammaln": "lgamma",
    "GeneralLogDeterminant": "logdet",
}


class _TooLongError(Exception):
    pass


class Writer:
    """Writes one statement, and notes the names that it mentions."""

    def __init__(self, known: Names) -> None:
        self.known, self.operations = known, 0
        self.mentions: dict[Math, str] = {}
        """Each reference, with its subscripts, and the array that it is to."""

    def expression(self, node: Node, at: Array, points: Points, defining: Naming | None = None) -> Math:
        """The elements of `node` at the flat positions `at`, which has one for each point."""
        before, self.operations = dict(self.mentions), 0
        try:
            return self._write(node, at, points, defining)
        except _TooLongError:
            self.mentions = before
            return self.function_of("f", node)

    def function_of(self, function: str, node: Node) -> Math:
        arguments = {typeset.name(name): name for name in names(node.symbols)}
        self.mentions |= arguments
        return typeset.call(function, arguments)

    def distribution(
        self, distribution: Distribution, batch_shape: Shape, rows: Array, points: Points
    ) -> Math:
        """Each family knows how to show itself, so it does, with numbered blanks for its parameters."""
        arguments: list[Math] = []

        def blank(node: Node, rank: int) -> Node:
            leading = _broadcast(node.shape[: node.ndim - rank], batch_shape, rows)
            arguments.append(self.expression(node, *with_own_axes(node, rank, leading, points)))
            return ex.Symbol(f"#{len(arguments) - 1}")

        template = repr(_as_declared(distribution).map_parameters(blank))
        return sign(template, re.sub(r"[A-Za-z][\w.]*", lambda w: typeset.word(w[0]).latex, template)).of(
            *arguments
        )

    def _write(self, node: Node, at: Array, points: Points, defining: Naming | None = None) -> Math:
        self.operations += 1
        if self.operations > _MOST_OPERATIONS:
            raise _TooLongError
        if (whole := self.known.wholes.get(node)) and defining is None:
            return self._mention(whole, at, points)
        parts = origins(node, at)
        if found := self.known.find(parts, defining):
            return self._mention(*found, points)
        if len(parts) > 1:
            return self._constant(node, at, points) if node.fixed else self._alternatives(parts, points)
        node, which, unordered = parts[0]
        at = unordered[np.argsort(which)]
        if (written := as_written(node)) is not node:
            return self._write(written, at, points)
        if isinstance(node, ex.Data):
            return self._mention(self.known.of_data(node), at, points)
        if isinstance(node, ex.Constant):
            return self._constant(node, at, points)
        if isinstance(node, ex.Symbol):
            return self._loop_variable(node, at, points)
        if node.fixed and (plain := _same_data(node)) is not None:
            return self._write(plain, at, points)
        return self._operation(node, at, points)

    def _mention(self, naming: Naming, places: Array, points: Points) -> Math:
        reference = self.known.reference(naming, places, points)
        self.mentions[reference] = naming.name
        return reference

    def _operation(self, node: Node, at: Array, points: Points) -> Math:
        if isinstance(node, algebra.Elementwise):
            return self._elementwise(node, at, points)
        if isinstance(node, layout.Select):
            return self._chosen(node, at, points)
        if isinstance(node, linalg.MatMul):
            (a, b), counter = node.args, self._dummy(points)
            points, at, k = points.along(counter, a.shape[-1], at)
            *stack, row, column = np.unravel_index(at, node.shape)
            right = self._write(b, _flat(b.shape, [*stack, k, column]), points)
            left = self._write(a, _flat(a.shape, [*stack, row, k]), points)
            return SUM_OVER.of(counter, _TIMES.of(left.within(PRODUCT), right.within(PRODUCT)))
        if isinstance(node, sums.Sum | sums.Product):
            return self._reduced(SUM_OVER if isinstance(node, sums.Sum) else PRODUCT_OVER, node, at, points)
        if isinstance(node, loops.Scan) and node.shape[0] > 1:
            steps, inner = np.divmod(at, node.size // node.shape[0])
            if (later := np.flatnonzero(steps)).size:  # whose previous state is in the same array
                looping = points._replace(loops=(*points.loops, (node, steps))).pick(later)
                return self._write(node.detail[0], inner[later], looping)
        if isinstance(node, Solution) and node.symbols:
            return typeset.subscripted(self.function_of("ode", node), [x.label for x in points.counters])
        kind, start = type(node).__name__, np.zeros(1, dtype=int)
        whole = [self._write(x, *with_own_axes(x, x.ndim, start, Points())) for x in node.args if x.symbols]
        if not whole:
            return self._constant(node, at, points)
        result = typeset.call(_SPELLINGS.get(kind, kind.lower()), whole)
        naming = Naming("", node.shape, self.known.first)
        return typeset.subscripted(result, self.known.subscripts(naming, at, points))

    def _elementwise(self, node: algebra.Elementwise, at: Array, points: Points) -> Math:
        function, args = node.detail.name, node.args
        if function == "multiply" and args[0].fixed and args[0].size > 1:
            args = args[::-1]  # the coefficient, then the predictor
        product = algebra.arguments_of(algebra.multiply, args[0]) if function == "exp" else ()
        if product and product[1].detail is algebra.log and product[0].fixed:  # how a positive base is stored
            function, args = "power", (product[1].args[0], product[0])
        total = args[0]
        is_share = function == "divide" and isinstance(total, sums.Sum) and total not in self.known.holders
        if is_share and literal(args[1]) == total.args[0].shape[total.detail]:
            return self._reduced(_MEAN_OVER, total, at, points)
        parts = [self._write(x, _broadcast(x.shape, node.shape, at), points) for x in args]
        if node.ndim > 1 and [counter.label for counter in points.counters[-2:]] == [WHOLE_AXIS] * 2:
            is_row = [x.shape[-2:] == (1, node.shape[-1]) for x in args]
            parts = [typeset.TRANSPOSED.of(x.within(ATOM)) if row else x for x, row in zip(parts, is_row)]
            if function == "multiply" and all(x.shape[-2:] == node.shape[-2:] for x in args):
                function = "hadamard"
        if function == "finite":
            return parts[0]
        if function == "where" and parts[0].text == "0 != 0":  # a recursion's choice of its first step
            return parts[2]
        if function == "power" and (exponent := literal(args[1])) in (0.5, -0.5, -1, -2):
            size = abs(exponent)
            base = {0.5: typeset.ROOT.of(parts[0]), 2: _RAISED.of(parts[0].within(ATOM), sign("2"))}.get(
                size, parts[0]
            )
            return base if exponent > 0 else _OVER.of(sign("1"), base.within(POWER))
        return _applied(function, parts)

    def _reduced(self, template: Math, node: Node, at: Array, points: Points) -> Math:
        (x,), counter = node.args, self._dummy(points)
        points, at, k = points.along(counter, x.shape[node.detail], at)
        index = list(np.unravel_index(at, node.shape)) if node.shape else []
        index.insert(x.ndim + node.detail, k)
        return template.of(counter, self._write(x, _flat(x.shape, index), points).within(PRODUCT))

    def _chosen(self, node: Node, at: Array, points: Points) -> Math:
        """An element picked by a random index, which becomes its subscript."""
        choices, index = node.args
        places = _broadcast(index.shape, node.shape, at)
        while isinstance(index, layout.Rearrangement):
            places, index = index.sources().flat[places], index.args[0]
        if index.detail is algebra.where and index.args[2].fixed and np.isnan(index.args[2].value).all():
            index = index.args[1]  # less the guard against an index out of range
        is_shifted = index.detail is algebra.subtract and literal(index.args[1]) == self.known.first
        index = index.args[0] if is_shifted else index + self.known.first
        label = self._write(index, places, points)
        points, at, k = points.along(label, choices.shape[-1], at)
        return self._write(
            choices, _broadcast(choices.shape[:-1], node.shape, at) * choices.shape[-1] + k, points
        )

    def _loop_variable(self, symbol: ex.Symbol, at: Array, points: Points) -> Math:
        for loop, steps in points.loops:
            _, parameters, varying = loop.detail
            if symbol in parameters:
                place = parameters.index(symbol)
                if place == 0:
                    return self._write(loop, (steps - 1) * symbol.size + at, points)
                return self._write(loop.args[place], steps * symbol.size * (place < varying) + at, points)
        return self._mention(Naming(symbol.name, symbol.shape, self.known.first), at, points)

    def _alternatives(self, parts: list[Origin], points: Points) -> Math:
        """An unnamed array that is made of pieces, or one function that was applied to each piece."""
        first = parts[0].node
        is_unary = isinstance(first, algebra.Elementwise) and len(first.args) == 1
        if is_unary and all(part.node.detail is first.detail for part in parts):
            starts, at = np.cumsum([0, *(part.node.size for part in parts)]), np.zeros(points.size, int)
            for part, start in zip(parts, starts):
                at[part.which] = start + part.at
            inner = ex.join([part.node.args[0] for part in parts])
            return _applied(first.detail.name, [self._write(inner, at, points)])
        pieces = (self._write(node, at, points.pick(which)) for node, which, at in parts)
        listed = sign("[#0]").of(typeset.joined(pieces))
        piece = np.zeros(points.size, dtype=int)
        for number, part in enumerate(parts):
            piece[part.which] = number
        deciding = [counter.label for counter in points.counters[::-1] if decides(counter.values, piece)]
        return typeset.subscripted(listed, [label for label in deciding[:1] if label != WHOLE_AXIS])

    def _constant(self, node: Node, at: Array, points: Points) -> Math:
        values = node.value.flat[at].astype(float)
        is_one_number = bool(points.loops) or not np.ptp(at) or node.bounds.low == node.bounds.high
        if is_one_number and len(np.unique(values)) == 1:  # a sample alone could miss a rare value
            return typeset.number(float(values[0]))
        for counter in points.counters:
            if (
                counter.length > 3
                and counter.label != WHOLE_AXIS
                and (values == counter.values + self.known.first).all()
            ):
                return counter.label
            if column := next(self.known.columns_equal_to(values, [counter]), None):
                return self._mention(
                    Naming(column, (counter.length,), self.known.first), counter.values, points
                )
        subscripts = self.known.subscripts(Naming("", node.shape, self.known.first), at, points)
        if node.size > 6:
            return typeset.subscripted(typeset.word("constant"), subscripts)
        return typeset.subscripted(_listed(node.value.astype(float)), subscripts)

    def _dummy(self, points: Points) -> Math:
        busy = {counter.label.text for counter in points.counters}
        return typeset.name(next(x for x in self.known.unused_letters("k") if x not in busy))


def _applied(function: str, parts: list[Math]) -> Math:
    if function not in _OPERATORS:
        return typeset.call(_SPELLINGS.get(function, function), parts)
    template, bindings = _OPERATORS[function]
    first, *rest = map(Math.within, parts, bindings)
    if function == "multiply" and rest[0].text.startswith("1 / "):
        return sign("#0 #1", binding=PRODUCT).of(
            first, Math(rest[0].text[2:], rest[0].latex[2:], rest[0].html[2:])
        )
    return template.of(first, *(x.within(ATOM) if x.text.startswith("-") else x for x in rest))


def _listed(values: Array) -> Math:
    if not values.ndim:
        return typeset.number(float(values))
    return sign("[#0]").of(typeset.joined(map(_listed, values)))


def _flat(shape: Shape, index: list[Array]) -> Array:
    """The flat positions that an index reaches in an array that is broadcast to meet it."""
    own = index[len(index) - len(shape) :]
    return np.ravel_multi_index(own, shape, mode="clip") if shape else np.zeros_like(index[0])


def _broadcast(shape: Shape, wider: Shape, at: Array) -> Array:
    return at if shape == wider else _flat(shape, list(np.unravel_index(at, wider)) if wider else [at])


def with_own_axes(node: Node, rank: int, at: Array, points: Points) -> tuple[Array, Points]:
    """From positions among the leading axes to positions in the node, with its last axes taken whole."""
    for length in node.shape[node.ndim - rank :]:
        points, at, k = points.along(WHOLE_AXIS, length, at)
        at = at * length + k
    return at, points


def _same_data(node: Node) -> Node | None:
    """Data that came through unchanged, as a scale does that is made a precision and back."""
    if not isinstance(node, algebra.Elementwise) or node.detail is not algebra.power:
        return None
    inputs = (x for x in ex.walk(node.args, lambda _: True) if isinstance(x, ex.Data) and x.size == node.size)
    return next((x for x in inputs if np.allclose(x.value.ravel(), node.value.ravel(), 1e-12, 0)), None)


def _as_declared(distribution: Distribution) -> Distribution:
    """BUGS has no half-normal or half-t, so its users truncate at zero."""
    if isinstance(distribution, Imputed):
        return distribution.censored
    if not isinstance(distribution, dist.Truncated):
        return distribution
    base, bounds = distribution.base, distribution.parameters
    at_zero = [bounds.get("lower"), getattr(base, "loc", None)]
    if "upper" in bounds or not all(x is not None and x.fixed and not x.value.any() for x in at_zero):
        return distribution
    if type(base) is dist.StudentT:
        return (
            dist.HalfCauchy(base.scale) if literal(base.df) == 1 else dist.HalfStudentT(base.df, base.scale)
        )
    return dist.HalfNormal(base.scale) if type(base) is dist.Normal else distribution

"""What every distribution offers.

Formulas are written once, as expressions. The same text is then simplified, differentiated, searched
for conjugacy, and run under NumPy or as compiled code; with fixed parameters it is simply evaluated.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any, ClassVar, NamedTuple, Self, TypedDict

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import Reals, Support
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, Operand, Shape
from tractable.expressions.intervals import TINY


class Placement(TypedDict, total=False):
    """How a Python model lays a variable out. Every distribution takes these keywords."""

    observed: Any
    shape: Any
    per: Any
    ordered: bool


class Requirement(NamedTuple):
    """`holds` has one condition for each member of `value`, and `rule` completes "it must be ..."."""

    parameter: str
    value: Node
    holds: Node
    rule: str


class Observation(NamedTuple):
    """What recorded values say about the values that occurred. The arrays broadcast to the recorded ones."""

    source: Distribution
    """What replicates of the values are drawn from."""
    lower: Array
    upper: Array
    """A value lies between these, which are included. They are equal unless it is censored."""
    weight: Array | None = None
    """How many observations each stands for."""
    has_censored_source: bool = False
    """Whether replicates are censored at the same limits, so that they compare with the data as recorded."""


class Centre(NamedTuple):
    """What is predicted in place of a mean. `name` completes "the ... of y"."""

    name: str
    value: Node


class Distribution:
    """A family with its parameters, each of which is an attribute that holds a node."""

    domains: ClassVar[Mapping[str, Support]] = {}
    """The parameters, in the order in which they are shown, and where each may lie."""
    keywords: ClassVar[tuple[str, ...]] = ()
    """The parameters that must be named, because conventions differ."""
    proper: bool = True
    as_expression: ClassVar[Callable[[Node], ex.Wrapper]]
    """What a model computes with. The Python front end, which lies above this package, provides it."""

    def __init__(self, placement: Placement, **parameters: Operand) -> None:
        for keyword in placement.keys() - Placement.__annotations__.keys():
            hint = suggestion(keyword, [*self.domains, *Placement.__annotations__])
            raise InputError(f"{self.name} has no argument '{keyword}'.{hint}")
        self.placement = placement
        for name, operand in parameters.items():
            node, rank = ex.numeric(operand), self.domains[name].rank
            if node.ndim < rank:
                kind = "vector" if rank == 1 else "matrix"
                raise InputError(f"The {name} of {self.name} must be a {kind}, but has shape {node.shape}.")
            setattr(self, name, node)
        shapes = [node.shape[: node.ndim - rank] for node, rank in self.ranked_nodes]
        try:
            ex.common_shape(*shapes)
        except ValueError:
            listed = " and ".join(str(shape) for shape in shapes if shape)
            raise InputError(
                f"The parameters of {self.name} have shapes {listed}, which do not match."
            ) from None

    # What a family defines.

    @property
    def support(self) -> Support:
        raise NotImplementedError

    @property
    def event_shape(self) -> Shape:
        return ()

    def log_density(self, x: Node) -> Node:
        """With every constant kept. It may assume valid parameters, and an x that it `allows`."""
        raise NotImplementedError

    def edge_powers(self) -> Mapping[float, Node]:
        """For each open end of the support, k if the density there is proportional to `distance ** k`."""
        return {}

    def log_cdf(self, x: Node) -> Node:
        """`log P(X <= x)`, accurate far into the tail. It may assume that x is in the support."""
        raise InputError(f"{self.name} has no distribution function, so it cannot be truncated or censored.")

    def log_sf(self, x: Node) -> Node:
        """`log P(X > x)`, under the same terms."""
        return ex.log1mexp(self.log_cdf(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        """Shape `(*size, *event_shape)`. The parameters are fixed and valid, and broadcast to `size`."""
        raise NotImplementedError

    def draw_between(self, low: Array, high: Array, rng: np.random.Generator, size: Shape) -> Array | None:
        """As `draw`, but within `(low, high]`. None if the family has no formula for that."""
        return None

    def moments(self) -> tuple[Node, Node] | None:
        """Each element's mean and variance: inf or NaN where one does not exist; None if not known."""
        return None

    @property
    def centre(self) -> Centre | None:
        """For a family whose arithmetic mean says nothing of use, as of an angle."""
        return None

    def requirements(self) -> Iterator[Requirement]:
        """Extend this with what ties parameters together."""
        for name, node in self.parameters.items():
            yield Requirement(name, node, self.domains[name].contains(node), self.domains[name].rule)

    def map_parameters(self, change: Callable[[Node, int], Node]) -> Self:
        """A copy with `change(node, rank)` for each parameter, whose last `rank` axes are its own."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self))
        for name, node in self.parameters.items():
            setattr(changed, name, change(node, self.domains[name].rank))
        return changed

    # What censoring and weights change.

    def observation(self, x: Array) -> Observation:
        """What it means that x was recorded. NaN stands for a value that was not."""
        return Observation(self, x, x)

    @property
    def predictive(self) -> Distribution:
        """That of a fresh value, without the weights and intervals that belong to the recorded ones."""
        return self

    def map_underlying(self, change: Callable[[Distribution], Distribution]) -> Distribution:
        """With `change` applied to the distribution that is censored or weighted."""
        return change(self)

    # What follows from those.

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def parameters(self) -> dict[str, Node]:
        given = vars(self)
        return {name: given[name] for name in self.domains if name in given}

    @property
    def parts(self) -> list[Distribution]:
        """The distributions that it wraps or mixes."""
        inner = [*vars(self).get("components", ()), vars(self).get("base")]
        return [part for part in inner if part is not None]

    @property
    def ranked_nodes(self) -> list[tuple[Node, int]]:
        """Every parameter with its rank, those of inner distributions included."""
        if type(self).map_parameters is Distribution.map_parameters:
            return [(node, self.domains[name].rank) for name, node in self.parameters.items()]
        found: list[tuple[Node, int]] = []

        def collect(node: Node, rank: int) -> Node:
            found.append((node, rank))
            return node

        self.map_parameters(collect)
        return found

    @property
    def batch_shape(self) -> Shape:
        return ex.common_shape(*(node.shape[: node.ndim - rank] for node, rank in self.ranked_nodes))

    def log_tail(self, x: Node, upper: bool) -> Node:
        """`log P(X > x)` if `upper`, else `log P(X <= x)`, for any x, infinite ones included."""
        support = self.support
        if not isinstance(support, Reals):
            return Distribution.log_cdf(self, x)
        low, high = support.edges
        x = ex.floor(x) if support.discrete else x
        if support.discrete and ex.provable(ex.equal(x, low)):  # as for counts without their zeros
            first = ex.broadcast(self.log_density(x), ex.common_shape(x.shape, self.batch_shape))
            return ex.log1mexp(first) if upper else first
        above_start, below_end = x >= low if support.discrete else x > low, x < high
        tail = self.log_sf(x) if upper else self.log_cdf(x)
        if not ex.provable(above_start):
            tail = ex.where(above_start, tail, 0 if upper else -math.inf)
        return tail if ex.provable(below_end) else ex.where(below_end, tail, -math.inf if upper else 0)

    def on_finite_edge(self, x: Node) -> list[Node]:
        """Tests for x on an open end of the support where the density has a positive, finite limit."""
        return [
            ex.equal(x, edge) & ex.equal(power, 0)
            for edge, power in self.edge_powers().items()
            if may_equal(x, edge)
        ]

    def allows(self, x: Node) -> Node:
        """Whether x has a density: it is in the support, or on an edge such as 0 under `Beta(1, 9)`."""
        return reduce(operator.or_, self.on_finite_edge(x), self.support.contains(x))

    def conditions(self, x: Node) -> list[Node]:
        """What must hold for `log_density(x)` to be the density, less all that is certain to."""
        tests = [*(requirement.holds for requirement in self.requirements()), self.allows(x)]
        return [test for test in tests if not ex.provable(test)]

    def guarded_log_density(self, x: Node) -> Node:
        """Minus infinity outside the support and under invalid parameters."""
        density = self.log_density(x)
        for test in self.conditions(x):
            density = ex.guard(test, density)
        return density

    def logpdf(self, x: Operand) -> Any:
        """The log density or log probability: numbers, or in a model an expression if anything is random."""
        return self._evaluated(log_density_anywhere(self, self._point(x)))

    def logcdf(self, x: Operand) -> Any:
        """`log P(X <= x)`, as `logpdf` gives it."""
        return self._evaluated(self.log_tail(self._point(x), upper=False))

    def logsf(self, x: Operand) -> Any:
        """`log P(X > x)`, as `logpdf` gives it."""
        return self._evaluated(self.log_tail(self._point(x), upper=True))

    def _point(self, x: Operand) -> Node:
        self._require_valid()
        point, event = ex.numeric(x), self.event_shape
        if point.shape[point.ndim - len(event) :] != event:
            raise InputError(f"A value of this {self.name} has shape {event}, but x has shape {point.shape}.")
        return point

    def _evaluated(self, result: Node) -> Any:
        """NaN where random parameters are invalid."""
        for requirement in self.requirements():
            if not ex.provable(holds := requirement.holds):
                own = range(max(holds.ndim - len(self.batch_shape), 0))
                result = ex.where(ex.all_over(holds, [-1 - axis for axis in own]), result, math.nan)
        result = ex.broadcast(result, ex.common_shape(result.shape, self.batch_shape))
        return result.value if result.fixed else Distribution.as_expression(result)

    def sample(self, size: int | Shape = (), seed: int | np.random.Generator | None = None) -> Array:
        """Draws of shape `(*size, *batch shape, *event shape)`, given fixed parameters."""
        self._require_fixed_and_valid()
        size = (size,) if isinstance(size, int | np.integer) else size
        with np.errstate(all="ignore"):
            return np.asarray(self.draw(np.random.default_rng(seed), (*size, *self.batch_shape)), dtype=float)

    def _require_fixed_and_valid(self) -> None:
        if not all(node.fixed for node, _ in self.ranked_nodes):
            raise InputError(f"This {self.name} depends on random variables, so it has no numbers to give.")
        self._require_valid()

    def _require_valid(self) -> None:
        for name, value, holds, rule in self.requirements():
            if holds.fixed and not holds.value.all():
                raise InputError(f"The {name} of {self.name} is {show(value)}, but must be {rule}.")

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(self._arguments())})"

    def _arguments(self) -> list[str]:
        return [f"{name}=" * (name in self.keywords) + show(node) for name, node in self.parameters.items()]


class _Derived:
    def __init__(self, compute: Callable[[Any], Operand]) -> None:
        self.compute = compute

    def __get__(self, instance: Distribution | None, owner: type) -> Any:
        return self if instance is None else ex.as_node(self.compute(instance))


def derived(compute: Callable[[Any], Operand]) -> Any:
    """A parameter that follows from the others. Unlike a property, it yields to one that was given."""
    return _Derived(compute)


def log_density_anywhere(distribution: Distribution, x: Node) -> Node:
    """Minus infinity outside the support. Unlike a guard, this leaves the whole density valid there."""
    inside, density = distribution.allows(x), distribution.log_density(x)
    return density if ex.provable(inside) else ex.where(inside, density, -math.inf)


def may_equal(x: Node, edge: float) -> bool:
    """With a probability above zero, as data and counts may."""
    return bool((x.value == edge).any()) if x.fixed else edge in x.bounds


def off_zero(x: Node) -> Node:
    """For a formula that has a limit at zero, but cannot be computed there."""
    return ex.where(ex.equal(x, 0), TINY, x) if may_equal(x, 0) else x


def require(parameter: str, value: Node, holds: Node, rule: str) -> Requirement:
    """A requirement that ties a scalar parameter to others, which may have more elements."""
    return Requirement(parameter, ex.broadcast(value, holds.shape), holds, rule)


def given_bounds(lower: Operand | None, upper: Operand | None) -> dict[str, Node]:
    """The bounds by name, less those that are absent or infinite throughout."""
    nodes = {
        name: ex.numeric(edge) for name, edge in (("lower", lower), ("upper", upper)) if edge is not None
    }
    absent = {"lower": -math.inf, "upper": math.inf}
    return {
        name: node for name, node in nodes.items() if not (node.fixed and (node.value == absent[name]).all())
    }


def show(node: Node) -> str:
    """A parameter for people: short arrays in full, and the variables that a random one depends on."""
    if not node.fixed:
        names = dict.fromkeys(symbol.name for symbol in ex.in_order(node.symbols))
        return next(iter(names)) if isinstance(node, ex.Symbol) else f"f({', '.join(names)})"
    formatter: Any = {"float_kind": "{:.6g}".format}
    text = np.array2string(node.value.astype(float), separator=", ", threshold=8, formatter=formatter)
    return " ".join(text.split())


def one_of(family: str, **alternatives: Operand | None) -> tuple[str, Node]:
    """The name and value of the one alternative parameter that was given."""
    given = {name: operand for name, operand in alternatives.items() if operand is not None}
    if len(given) != 1:
        raise InputError(f"{family} needs exactly one of {' or '.join(f'{name}=' for name in alternatives)}.")
    name, operand = given.popitem()
    return name, ex.numeric(operand)

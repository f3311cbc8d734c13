"""A model: the factors of its joint density, and the quantities that users can ask for by name."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from tractable import expressions as ex
from tractable.data import Dataset
from tractable.distributions.base import Distribution
from tractable.distributions.supports import REAL, Each, Reals, Support
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, Shape, Symbol
from tractable.graph.regression import Regression

_ALWAYS_SHOWN = 20
_NEVER_SHOWN = 1000


@dataclass(frozen=True, eq=False)
class Naming:
    """How the elements of an array are called: `a[2,3]`, counted from `first`, or `a[B]` by label."""

    name: str
    shape: Shape = ()
    first: int = 0
    labels: Array | None = None
    """Along the first axis."""

    def elements(self, flat: Iterable[int] | Array) -> list[str]:
        if not self.shape:
            return [self.name for _ in flat]
        index = np.unravel_index(np.asarray(flat, dtype=int), self.shape)
        axes = [(axis + self.first).tolist() for axis in index]
        if self.labels is not None:
            axes[0] = self.labels[index[0]].tolist()
        return [f"{self.name}[{','.join(map(str, element))}]" for element in zip(*axes)]

    def element(self, flat: int) -> str:
        return self.elements([flat])[0]


class LogTerm(Distribution):
    """The value is itself a term of the log density."""

    support = REAL

    def __init__(self) -> None:
        super().__init__({})

    def log_density(self, x: Node) -> Node:
        return x

    def conditions(self, x: Node) -> list[Node]:
        """A guard must rule over the whole density, or a NaN in another term would hide it."""
        return [x.args[0]] if x.detail is ex.guard else []


class Spread(NamedTuple):
    """Roughly where a search should begin, in unconstrained coordinates."""

    centre: Array
    scales: Array


class Measure(Distribution):
    """Says only where a variable lies. Its density is in a term of its own."""

    spread: Spread | None = None

    def __init__(self, support: Support, spread: Spread | None = None) -> None:
        self._support, self.spread = support, spread
        super().__init__({})

    @property
    def support(self) -> Support:
        return self._support

    def log_density(self, x: Node) -> Node:
        return ex.as_node(0)

    def map_parameters(self, change: Callable[[Node, int], Node]) -> Self:
        changed, support = copy.copy(self), self._support
        if isinstance(support, Reals):
            lower, upper = (
                change(x, 0) if isinstance(x, Node) else x for x in (support.lower, support.upper)
            )
            changed._support = replace(support, lower=lower, upper=upper)
        return changed


@dataclass(frozen=True, eq=False)
class Site:
    """One factor of the joint density: `value ~ distribution`, for a whole array at once.

    An array that is defined in pieces, or partly observed, has a site for each piece. A site may
    depend on its own variable, as a time series does; `stages` then orders its rows.
    """

    naming: Naming
    distribution: Distribution
    value: Node
    variable: Symbol | None = None
    """The unknown that this site introduces: the value itself, or the missing part of it."""
    places: Array | None = None
    """The flat position of each element in the named array; None if the site is all of it."""
    stages: Array | None = None
    is_condensed: bool = False
    """Whether its few rows stand for very many, whose sums of squares may cancel."""

    @classmethod
    def term(cls, name: str, log_density: Node) -> Site:
        return cls(Naming(name, log_density.shape), LogTerm(), log_density)

    @property
    def name(self) -> str:
        return self.naming.name

    @property
    def is_latent(self) -> bool:
        """Whether it is the whole prior of its variable."""
        return self.value is self.variable

    @property
    def is_drawable(self) -> bool:
        return self.is_latent and self.distribution.proper and not isinstance(self.distribution, Measure)

    @property
    def batch_shape(self) -> Shape:
        return self.value.shape[: self.value.ndim - self.distribution.support.rank]

    @cached_property
    def parents(self) -> frozenset[Symbol]:
        own = frozenset() if self.is_latent else self.value.symbols
        return own.union(*(node.symbols for node, _ in self.distribution.ranked_nodes))

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        return self.parents | self.value.symbols

    @cached_property
    def log_density(self) -> Node:
        """One term for each row, right where `conditions` hold."""
        return ex.broadcast(self.distribution.log_density(self.value), self.batch_shape)

    @cached_property
    def conditions(self) -> list[Node]:
        return self.distribution.conditions(self.value)

    @cached_property
    def guarded_log_density(self) -> Node:
        return ex.broadcast(self.distribution.guarded_log_density(self.value), self.batch_shape)

    def element(self, flat: int) -> str:
        """The name of an element of the value."""
        return self.naming.element(flat if self.places is None else int(self.places.flat[flat]))

    def substituted(self, replacements: dict[Any, Node]) -> Site:
        if all(self.symbols.isdisjoint(node.symbols) for node in replacements):
            return self
        distribution = self.distribution.map_parameters(
            lambda node, _: ex.substitute([node], replacements)[0]
        )
        (value,) = ex.substitute([self.value], replacements)
        variable = None if self.variable in replacements else self.variable
        return replace(self, distribution=distribution, value=value, variable=variable)


def rows_of(node: Node, rank: int, batch_shape: Shape, rows: Array) -> Node:
    """Some rows of a parameter or value whose last `rank` axes are its own; `rows` are flat positions."""
    leading, own = node.shape[: node.ndim - rank], node.shape[node.ndim - rank :]
    if math.prod(leading) == 1:
        return ex.reshape(node, own)
    index = np.broadcast_to(ex.positions(leading), batch_shape).flat[rows]
    return ex.restrict(node, np.add.outer(index * math.prod(own), ex.positions(own)))


def distribution_of_rows(distribution: Distribution, batch_shape: Shape, rows: Array) -> Distribution:
    return distribution.map_parameters(lambda node, rank: rows_of(node, rank, batch_shape, rows))


def partly_observed(name: str, data: Node, places: Array, support: Support) -> Node:
    """Elements of the data, with a new symbol for those that are missing."""
    missing = np.isnan(data.value.flat[places])
    if not missing.any():
        return ex.take(data, places)
    if support != Each(REAL):
        raise InputError(
            f"A row of {name} is partly missing. Under its distribution, give all of a row or none."
        )
    parts = ex.join([ex.take(data, places[~missing]), Symbol(name, (int(missing.sum()),))])
    return ex.take(parts, np.argsort(np.argsort(missing, axis=None, kind="stable")).reshape(places.shape))


@dataclass(frozen=True, eq=False)
class Quantity:
    """Something with a name: a parameter, data, or a function of them."""

    naming: Naming
    node: Node
    is_parameter: bool = False
    listed: Array | None = None
    """The flat positions that a summary lists, if not all: observed and undefined elements are left out."""
    is_auxiliary: bool = False
    """Whether it only serves to define others, so that a summary leaves it out unless asked."""

    @cached_property
    def places(self) -> Array:
        return np.arange(self.node.size) if self.listed is None else self.listed

    @cached_property
    def elements(self) -> list[str]:
        return self.naming.elements(self.places)


class NormalPrior(NamedTuple):
    variable: str
    centre: float
    scale: Array | float


@dataclass(frozen=True, eq=False)
class Model:
    """Sites come after those that they depend on, except within a group that has stages."""

    sites: tuple[Site, ...]
    quantities: Mapping[str, Quantity]
    audit: Callable[[Mapping[Symbol, Array] | None], None] = lambda draws: None
    """Given the draws, or None if there are none, raises InputError for a fault that only they can show."""
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """What the front end chose for the user, such as default priors: lines under headings."""
    source: Any = None
    """The user's statement of the model, which builds it again for new data."""
    data: Dataset = field(default_factory=Dataset)
    """The columns that the source read."""
    default_priors: Mapping[str, NormalPrior] = field(default_factory=dict)
    """For each coefficient whose prior the front end chose: that prior, which may be for a centred form."""
    regression: Regression | None = None
    """Of a formula that is fitted to data."""
    truncations: Sequence[Any] = ()
    """A formula's bases for Gaussian processes, which only draws can show to be large enough."""

    @property
    def proper(self) -> bool:
        return all(site.distribution.proper for site in self.sites)

    def require_sites(self) -> None:
        """A model from a file may have none, and then raises an InputError that says how to supply them."""

    def for_new_rows(self) -> Model:
        """The model to extend with new rows: itself, unless it has only a summary of its own."""
        return self

    def quantity(self, name: str) -> Quantity:
        if name not in self.quantities:
            raise InputError(f"The model has no variable '{name}'.{suggestion(name, self.quantities)}")
        return self.quantities[name]

    def locate(self, element: str) -> tuple[str, int]:
        """The variable that an element such as "a[B]" is in, and its flat place there."""
        owners = [name for name in self.quantities if str(element).startswith(f"{name}[")]
        variable = max(owners, key=len, default=str(element).partition("[")[0])
        quantity = self.quantity(variable)
        elements = quantity.naming.elements(range(quantity.node.size))
        for spelling in (element, element.replace(", ", ",")):
            if spelling in elements:
                return variable, elements.index(spelling)
        raise InputError(f"{variable} has no element '{element}'.{suggestion(element, elements[:5000])}")

    @cached_property
    def parameters(self) -> list[str]:
        return [name for name, quantity in self.quantities.items() if quantity.is_parameter]

    @cached_property
    def shown(self) -> list[str]:
        """What a summary lists unless told otherwise: all that is random, less row-sized intermediates."""
        largest = max([_ALWAYS_SHOWN, *(self.quantities[name].places.size for name in self.parameters)])
        row_counts = {math.prod(site.naming.shape) for site in self.sites if site.variable is None}

        def is_shown(node: Node) -> bool:
            return node.size <= largest or (node.size <= _NEVER_SHOWN and node.size not in row_counts)

        return [
            name
            for name, q in self.quantities.items()
            if not q.is_auxiliary and (q.is_parameter or (q.node.symbols and is_shown(q.node)))
        ]


def variables(sites: Sequence[Site]) -> list[Symbol]:
    return [site.variable for site in sites if site.variable is not None]


def names(symbols: Iterable[Symbol]) -> list[str]:
    return list(dict.fromkeys(symbol.name for symbol in ex.in_order(symbols)))


def listing(words: Sequence[str], most: int = 8) -> str:
    """`a, b and c`."""
    words = words if len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def joint_log_density(sites: Sequence[Site]) -> Node:
    """The model exactly as written: the reference for every rewrite."""
    return ex.plain_total(site.guarded_log_density for site in sites)

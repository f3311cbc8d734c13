"""A model with draws of its variables, and the best estimates that those allow."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from tractable import expressions as ex
from tractable import runtime
from tractable.errors import InputError
from tractable.expressions import Array, algebra
from tractable.graph import Model, Quantity, Values
from tractable.methods import Estimate
from tractable.reductions import deferred
from tractable.results import estimates, tables
from tractable.results.estimates import Estimates
from tractable.results.in_parts import summarised_in_parts
from tractable.results.record import Record
from tractable.results.rounding import unrounded_draws
from tractable.thresholds import MOST_STORED

_MOST_JOINED = 500  # elements
_USUAL_PROB = 0.95


class FittedModel:
    """What the planner returns, and what storage, prediction, pictures and checks take."""

    is_prior = False
    """Whether the draws ignore the observations, as those of a simulation do."""

    def __init__(
        self,
        model: Model,
        values: Values,
        record: Record,
        reported: Sequence[str],
        known_draws: Mapping[str, Array] | None = None,
        known_estimates: Mapping[str, Estimates] | None = None,
    ) -> None:
        self.model, self.record, self.values = model, record, values
        self.reported = list(reported)
        """The variables that a summary lists by default."""
        self._draws = dict(known_draws or {})
        self._estimates = dict(known_estimates or {})
        self._quantiles: dict[tuple[str, float], Array] = {}

    @classmethod
    def of(cls, other: FittedModel) -> Self:
        """The same fit as this class, with the draws and estimates that have been computed."""
        return cls(other.model, other.values, other.record, other.reported, other._draws, other._estimates)

    def as_observed(self) -> Model:
        """The model with its observations."""
        return self.model

    @property
    def draws(self) -> int:
        """How many equally weighted draws there are."""
        return len(self.record.answer.points)

    @property
    def names(self) -> list[str]:
        """Every variable that can be asked for."""
        return list(self.model.quantities)

    @property
    def method(self) -> str:
        """One line: what was integrated out, and how the rest was drawn."""
        return self.record.headline

    @property
    def details(self) -> dict[str, Any]:
        """The method's workings, such as its grid and probabilities, or its weights."""
        return dict(self.record.answer.details)

    @runtime.cached_property
    def log_evidence(self) -> Estimate | None:
        """The log marginal likelihood, with every constant kept; None under an improper prior."""
        if not self.record.is_proper:
            return None
        with runtime.one_blas_thread():
            return self.record.evidence()

    @property
    def known_evidence(self) -> Estimate | None:
        """`log_evidence`, if it has been computed."""
        return vars(self).get("log_evidence")

    def __contains__(self, name: object) -> bool:
        return name in self.model.quantities

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, name: str) -> Array:
        """Equally weighted draws of a variable, of shape `(draws, *shape)`, or of an element: "a[B]"."""
        if name not in self:
            variable, place = self.locate(name)
            if self.is_deferred(variable):
                element = ex.take(self.model.quantity(variable).node, np.array(place))
                return ex.evaluate([element], self.values, self.draws)[0]
            return self[variable].reshape(self.draws, -1)[:, place]
        if name not in self._draws:
            self._evaluate([self.model.quantity(name)])
        return self._draws[name]

    def locate(self, element: str) -> tuple[str, int]:
        """The variable that an element such as "a[B]" is in, and its flat place there."""
        return self.model.locate(element)

    def is_deferred(self, name: str) -> bool:
        """Whether the variable's draws are too many to be made unasked."""
        node = self.model.quantity(name).node
        is_large = name not in self._draws and self.draws * node.size > MOST_STORED
        return is_large and deferred.is_deferred(node, self.values)

    def _evaluate(self, quantities: Sequence[Quantity]) -> None:
        coordinates, points = self.record.target.coordinates, self.record.answer.points
        unrounded = unrounded_draws(quantities, coordinates, points, self.values)
        nodes = [quantity.node for quantity in quantities if quantity.node not in self.values]
        computed: Mapping[Any, Array] = dict(zip(nodes, ex.evaluate(nodes, self.values, self.draws)))
        for quantity in quantities:
            draws = computed[quantity.node] if quantity.node in computed else self.values[quantity.node]  # type: ignore[index]
            draws = np.asarray(unrounded.get(quantity.naming.name, draws))
            draws.setflags(write=False)
            self._draws[quantity.naming.name] = draws

    def _columns(self, names: Sequence[str]) -> Array:
        """The draws of all listed elements, side by side."""
        quantities = [self.model.quantity(name) for name in names]
        self._evaluate([quantity for quantity in quantities if quantity.naming.name not in self._draws])
        return _side_by_side(
            [_listed(quantity, self._draws[quantity.naming.name]) for quantity in quantities]
        )

    def estimates(self, names: Sequence[str]) -> list[Estimates]:
        """For each variable, the best estimates at hand: closed forms, quadrature, weights or draws."""
        self._summarise_in_parts([name for name in names if name not in self._estimates], _USUAL_PROB)
        new = [name for name in dict.fromkeys(names) if name not in self._estimates]
        if not new:
            return [self._estimates[name] for name in names]
        quantities = [self.model.quantity(name) for name in new]
        for batch in _batches(quantities):
            members = [quantity.naming.name for quantity in batch]
            self._keep(batch, estimates.from_draws(self._columns(members), self.record.answer))
        self._use_weights(quantities)
        self._use_closed_forms(quantities)
        return [self._estimates[name] for name in names]

    def _summarise_in_parts(self, names: Sequence[str], prob: float) -> None:
        """Those that are deferred. Some that read the same draws share the passes that make them."""
        alike: dict[frozenset[ex.Symbol], list[Quantity]] = {}
        for name in dict.fromkeys(names):
            if (name, prob) not in self._quantiles and self.is_deferred(name):
                quantity = self.model.quantity(name)
                alike.setdefault(quantity.node.symbols, []).append(quantity)
        for quantities in alike.values():
            found, points = summarised_in_parts(quantities, self.values, self.record.answer, prob)
            self._keep(quantities, found)
            edges = np.cumsum([quantity.places.size for quantity in quantities])
            self._quantiles |= zip([(q.naming.name, prob) for q in quantities], np.split(points, edges, 1))

    def _intervals_and_medians(self, quantities: Sequence[Quantity], prob: float) -> Array:
        names = [quantity.naming.name for quantity in quantities]
        self._summarise_in_parts(names, prob)
        found = {name: self._quantiles[name, prob] for name in names if self.is_deferred(name)}
        for batch in _batches([quantity for quantity in quantities if quantity.naming.name not in found]):
            names, edges = [q.naming.name for q in batch], np.cumsum([q.places.size for q in batch])
            found |= zip(names, np.split(tables.interval_and_median(self._columns(names), prob), edges, 1))
        return np.hstack([found[quantity.naming.name] for quantity in quantities])

    def _use_weights(self, quantities: Sequence[Quantity]) -> None:
        rule, coordinates = self.record.answer.weighted, self.record.target.coordinates
        chosen = [q for q in quantities if q.node.symbols and q.node.symbols <= coordinates.values.keys()]
        if rule is not None and rule.coarse is not None:
            # Two resolutions of a grid can agree by chance on the integral of a step.
            rough = _with_steps([q.node for q in chosen])
            chosen = [q for q in chosen if q.node not in rough]
        if rule is None or not chosen:
            return
        nodes = coordinates.express([quantity.node for quantity in chosen])
        values = ex.evaluate(nodes, {coordinates.free: rule.points}, len(rule.points))
        together = Estimates.joined([self._estimates[q.naming.name] for q in chosen])
        estimates.refine(together, _side_by_side(list(map(_listed, chosen, values))), rule)
        self._keep(chosen, together)

    def _keep(self, quantities: Sequence[Quantity], together: Estimates) -> None:
        start = 0
        for quantity in quantities:
            rows = slice(start, start := start + quantity.places.size)
            self._estimates[quantity.naming.name] = Estimates(
                *[column[rows] for column in vars(together).values()]
            )

    def _use_closed_forms(self, quantities: Sequence[Quantity]) -> None:
        wanted = {quantity.naming.name: quantity for quantity in quantities}
        for site in (
            site
            for step in self.record.reduced.marginalisations
            for site in step.marginals
            if site.name in wanted
        ):
            if (moments := site.distribution.moments()) is None:
                continue
            places = ex.positions(site.value.shape) if site.places is None else site.places
            rows, found = (
                np.searchsorted(wanted[site.name].places, places.ravel()),
                self._estimates[site.name],
            )
            mean, variance = (np.broadcast_to(moment.value, site.value.shape).ravel() for moment in moments)
            finite = np.isfinite(variance)
            found.heavy[rows] = ~finite
            found.mean[rows] = np.where(np.isfinite(mean), mean, found.mean[rows])
            found.sd[rows[finite]], found.mcse[rows[finite]] = np.sqrt(variance[finite]), 0

    def table(self, names: Sequence[str] | str | None = None, prob: float = 0.95) -> tables.Table:
        """The summary as plain arrays, for which pandas need not be loaded."""
        names = self.reported if names is None else names
        names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
        if not names:
            raise InputError("Name at least one variable to summarise.")
        if not all(name in self for name in names):
            return self._table_of_elements(names, prob)
        quantities = [self.model.quantity(name) for name in names]
        tables.quantile_levels(prob)  # a bad one is refused before any work
        points, found = self._intervals_and_medians(quantities, prob), Estimates.joined(self.estimates(names))
        discrete = {site.variable for site in self.model.sites if site.distribution.support.discrete}
        if discrete - {None} or found.constant.any():
            events = _with_steps([q.node for q in quantities if not q.is_parameter])
            kinds = [(q.node in events, q.is_parameter and q.node.symbols <= discrete) for q in quantities]
            found.allow_for_unseen(*np.repeat(kinds, [q.places.size for q in quantities], axis=0).T)
        if self.record.answer.approximation is not None:
            found.mcse = np.hypot(found.mcse, self.record.answer.bias * found.sd)
        elements = [element for quantity in quantities for element in quantity.elements]
        return tables.summarise(elements, points, found, prob, self.record.answer.chains > 0)

    def _table_of_elements(self, names: Sequence[str], prob: float) -> tables.Table:
        """Among the names are single elements, such as "a[B]"."""
        variables, wanted = [], []
        for name in names:
            variable, place = (name, None) if name in self else self.locate(name)
            quantity = self.model.quantity(variable)
            if place is not None and place not in quantity.places:
                raise InputError(f"{name} is observed or undefined, so it has no summary.")
            variables.append(variable)
            wanted += quantity.elements if place is None else [quantity.naming.element(place)]
        table = self.table(variables, prob)
        rows = {element: row for row, element in enumerate(table.elements)}
        return table.take([rows[element] for element in dict.fromkeys(wanted)])

    def expect(self, function: Callable[[Self], Any]) -> Estimate:
        """The posterior mean of `function(d)`, where `d[name]` holds all draws at once, and its error."""
        values = np.asarray(function(self), dtype=float)
        if values.shape[:1] != (self.draws,):
            raise InputError(
                f"The function must give a value for each of {self.draws} draws, not shape {values.shape}."
            )
        if np.isnan(values).any():
            raise InputError(f"The function is NaN for {np.isnan(values).mean():.1%} of the draws.")
        found = estimates.from_draws(values.reshape(self.draws, -1), self.record.answer)
        found.allow_for_unseen(True)
        error = np.where(found.heavy, math.nan, found.mcse)
        value, error = (x.reshape(values.shape[1:]) for x in (found.mean, error))
        return Estimate(value, error) if value.ndim else Estimate(float(value), float(error))  # type: ignore[arg-type]

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The model, the draws and the method's workings never change, so the copy shares them."""
        twin = memo[id(self)] = copy.copy(self)
        twin.reported, twin._estimates = list(self.reported), copy.deepcopy(self._estimates, memo)
        twin.record, twin._draws = copy.copy(self.record), dict(self._draws)
        return twin


def _batches(quantities: Sequence[Quantity]) -> Iterator[list[Quantity]]:
    """Small variables share one pass; to join large ones would cost more than it saves."""
    small = [quantity for quantity in quantities if quantity.places.size <= _MOST_JOINED]
    large = [[quantity] for quantity in quantities if quantity.places.size > _MOST_JOINED]
    return filter(None, [small, *large])


def _listed(quantity: Quantity, draws: Array) -> Array:
    flat = draws.reshape(len(draws), -1)
    return flat if quantity.listed is None else flat[:, quantity.listed]


def _side_by_side(parts: Sequence[Array]) -> Array:
    if len(parts) == 1:
        return parts[0]
    is_narrow = sum(part.shape[1] for part in parts) <= estimates.NARROW
    return np.vstack([part.T for part in parts]).T if is_narrow else np.hstack(parts)


def _with_steps(nodes: Sequence[ex.Node]) -> set[ex.Node]:
    """Those under the nodes that hold a comparison or a rounding."""
    rough: set[ex.Node] = set()
    for node in ex.walk(nodes, lambda node: node.symbols):
        is_step = isinstance(node, algebra.Elementwise) and not (node.detail.slopes or node.detail.conditions)
        is_step = is_step and not (node.is_condition and ex.provable(node))
        if is_step or not rough.isdisjoint(node.args):
            rough.add(node)
    return rough

"""The `m` of a Python model: assigning to it adds to the graph."""

from __future__ import annotations

import math
from typing import Any, NoReturn

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import limits, runtime
from tractable.data import load
from tractable.distributions.base import Distribution
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, Operand, Shape, Symbol
from tractable.frontends.python.expression import Expression
from tractable.frontends.python.labels import Labels
from tractable.frontends.python.series import Part, Series
from tractable.frontends.python.shapes import Prior, lay_out
from tractable.graph import Model, Naming, Quantity, Site, distribution_of_rows, partly_observed, validate
from tractable.graph.validation import refuse_latent_atoms, refuse_undefined_observations


class Factor:
    """A term of the user's own, added to the log density: `m.penalty = tr.Factor(-2.5 * np.log(m.a))`."""

    def __init__(self, log_density: Operand) -> None:
        self.node = ex.numeric(log_density)


class Absent(Expression):
    """Stands for an argument that the data lack. When simulating, it may be given as `observed=`."""

    def __init__(self, name: str, complaint: str) -> None:
        self.name, self.labels, self.complaint = name, None, complaint

    @property
    def node(self) -> NoReturn:  # type: ignore[override]
        raise InputError(self.complaint)


class Graph:
    """What has been declared so far."""

    def __init__(self, simulating: bool = False) -> None:
        self.simulating = simulating
        self.sites: list[Site] = []
        self.quantities: dict[str, Quantity] = {}
        self.expressions: dict[str, Expression] = {}
        self._parameters: set[str] = set()
        self.labelled: dict[Node, tuple[str, Labels]] = {}

    def model(self) -> Model:
        refuse_latent_atoms(self.sites)
        return Model(tuple(self.sites), self.quantities)

    def declare(self, name: str, value: Any) -> None:
        if name in self.expressions:
            raise InputError(f"m.{name} is assigned twice. Each name can be given one meaning.")
        limits.NAMES.check(len(self.expressions) + 1, "The model", "Declare arrays, with shape=.")
        if isinstance(value, Distribution | Series):
            expression = self._variable(name, value)
        elif isinstance(value, Factor):
            self._add(Site.term(name, value.node))
            expression = Expression(value.node, name=name)
        else:
            expression = self._derived(name, value)
        self.expressions[name] = expression
        if expression.labels is not None:
            self.labelled.setdefault(expression.node, (name, expression.labels))

    def _add(self, site: Site) -> None:
        runtime.checkpoint()
        validate(site, self._parameters)
        if site.value.size:
            self.sites.append(site)

    def _derived(self, name: str, value: Any) -> Expression:
        try:
            node = ex.as_node("" if value is None else value)  # NumPy would read None as NaN
        except InputError:
            raise
        except (TypeError, ValueError):
            raise InputError(
                f"m.{name} must be a distribution, a Factor or an expression, not {value!r}."
            ) from None
        expression = Expression(node, value.labels if isinstance(value, Expression) else None, name)
        self.quantities[name] = Quantity(_naming(name, node.shape, expression.row_labels), ex.numeric(node))
        return expression

    def _variable(self, name: str, prior: Prior) -> Expression:
        data = _observations(name, prior.placement.get("observed"))
        prior, data, shape, labels = lay_out(name, prior, data, self.labelled)
        data, naming = None if self.simulating else data, _naming(name, shape, labels)
        parts = _parts(name, prior, shape)
        given = np.zeros(math.prod(shape), dtype=bool) if data is None else ~np.isnan(data.value.ravel())
        pieces = [piece for part in parts for piece in _pieces(name, shape, part, data, given)]
        order = np.argsort(np.concatenate([places.ravel() for _, _, places, _ in pieces]))
        value = ex.take(ex.join([node for *_, node in pieces]), order.reshape(shape))
        for part, rows, places, node in pieces:
            distribution, stages = part.given(value), part.stages
            if rows is not None:
                batch_shape = part.places.shape[: part.places.ndim - distribution.support.rank]
                distribution = distribution_of_rows(distribution, batch_shape, rows)
                stages = None if stages is None else stages.flat[rows]
            self._add(Site(naming, distribution, node, next(iter(node.symbols), None), places, stages))
        listed = np.flatnonzero(~given) if given.any() and not given.all() else None
        self.quantities[name] = Quantity(naming, value, is_parameter=not given.all(), listed=listed)
        if not given.all():
            self._parameters.add(name)
        return Expression(value, labels, name)


def _naming(name: str, shape: Shape, labels: Labels | None) -> Naming:
    return Naming(name, shape, labels=None if labels is None else labels.values)


def _observations(name: str, observed: Any) -> Node | None:
    if observed is None or isinstance(observed, Absent):
        return None
    if not isinstance(observed, Expression):
        return ex.Data(name, load({name: observed})[name].numbers())
    observed.known(f"observed= of {name}", "Move what is random into the distribution's parameters.")
    refuse_undefined_observations(name, observed.node)
    return ex.numeric(observed)


def _parts(name: str, prior: Prior, shape: Shape) -> list[Part]:
    if isinstance(prior, Series):
        return prior.parts(name, shape)
    if prior.placement.get("ordered") and not shape:
        raise InputError(f"{name} is ordered, so it must be a vector: give it shape=.")
    whole = dist.Ordered(prior, shape[-1]) if prior.placement.get("ordered") else prior
    return [Part(ex.positions(shape), lambda _: whole)]


def _pieces(
    name: str, shape: Shape, part: Part, data: Node | None, given: Array
) -> list[tuple[Part, Array | None, Array, Node]]:
    """The part's rows (None for all), places and values, for missing, partly observed and observed rows."""
    support = part.given(Symbol(name, shape)).support
    event = part.places.shape[part.places.ndim - support.rank :]
    seen = given[part.places].reshape(-1, math.prod(event))
    pattern = seen.any(-1).astype(int) + seen.all(-1)
    pieces: list[tuple[Part, Array | None, Array, Node]] = []
    for kind in np.flatnonzero(np.bincount(pattern)):
        rows = None if (pattern == kind).all() else np.flatnonzero(pattern == kind)
        places = part.places if rows is None else part.places.reshape(-1, *event)[rows]
        if data is None or kind == 0:
            value: Node = Symbol(name, places.shape, support.bounds)
        else:
            value = partly_observed(name, data, places, support)
        pieces.append((part, rows, places, value))
    return pieces or [(part, None, part.places, ex.as_node(np.empty(part.places.shape)))]


class Namespace:
    """The first argument of a model function."""

    def __init__(self, graph: Graph) -> None:
        object.__setattr__(self, "__graph__", graph)

    def __setattr__(self, name: str, value: Any) -> None:
        self.__graph__.declare(name, value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        known = self.__graph__.expressions
        if name not in known:
            raise InputError(f"m.{name} is used before it is assigned.{suggestion(name, known)}")
        return known[name]

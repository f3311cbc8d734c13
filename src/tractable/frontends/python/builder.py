"""The `m` of a Python model: assigning to it adds to the graph."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.data import load
from tractable.distributions.base import Distribution, Placement
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, Operand, Shape, Symbol
from tractable.frontends.python.expression import Expression, labels_of
from tractable.frontends.python.numpy_calls import as_shape
from tractable.frontends.python.series import Part, Series
from tractable.graph import Model, Naming, Quantity, Site, distribution_of_rows, partly_observed, validate

MOST_ELEMENTS = 10**8


class Factor:
    """A term of the user's own, added to the log density: `m.penalty = tr.Factor(-2.5 * np.log(m.a))`."""

    def __init__(self, log_density: Operand) -> None:
        self.node = ex.numeric(log_density)


class Absent(ex.Wrapper):
    """Stands for an argument that the data lack. When simulating, it may be given as `observed=`."""

    def __init__(self, complaint: str) -> None:
        self.complaint = complaint

    def refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise InputError(self.complaint)

    node = property(refuse)  # type: ignore[assignment]
    __getattr__ = __getitem__ = __len__ = __array__ = __array_ufunc__ = __index__ = __neg__ = refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = refuse


class Graph:
    """What has been declared so far."""

    def __init__(self, simulating: bool = False) -> None:
        self.simulating = simulating
        self.sites: list[Site] = []
        self.quantities: dict[str, Quantity] = {}
        self.expressions: dict[str, Expression] = {}

    def model(self) -> Model:
        return Model(tuple(self.sites), self.quantities)

    def declare(self, name: str, value: Any) -> None:
        if name in self.expressions:
            raise InputError(f"m.{name} is assigned twice. Each name can be given one meaning.")
        if isinstance(value, Distribution | Series):
            quantity = self._variable(name, value)
        elif isinstance(value, Factor):
            self._add(Site.term(name, value.node))
            self.expressions[name] = Expression(value.node, name=name)
            return
        else:
            try:
                node = ex.numeric(value)
            except (TypeError, ValueError) as error:
                if isinstance(error, InputError):
                    raise
                raise InputError(
                    f"m.{name} must be a distribution, a Factor or an expression, not {value!r}."
                ) from None
            labels = value.labels if isinstance(value, Expression) else None
            quantity = Quantity(Naming(name, node.shape, labels=labels), node)
        self.quantities[name] = quantity
        self.expressions[name] = Expression(quantity.node, quantity.naming.labels, name)

    def _add(self, site: Site) -> None:
        validate(site)
        self.sites.append(site)

    def _variable(self, name: str, prior: Distribution | Series) -> Quantity:
        placement = prior.placement
        data = _observations(name, placement.get("observed"))
        labels = None if placement.get("per") is None else np.unique(labels_of(placement["per"]))
        shape = _shape(name, prior, placement, data, labels)
        data = None if self.simulating else data
        naming = Naming(name, shape, labels=labels)
        if isinstance(prior, Series):
            parts = prior.parts(shape)
        else:
            whole = _ordered(name, prior, shape) if placement.get("ordered") else prior
            parts = [Part(ex.positions(shape), lambda _: whole)]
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
            variable = None if data is not None and node.fixed else next(iter(node.symbols))
            self._add(Site(naming, distribution, node, variable, places, stages))
        listed = np.flatnonzero(~given) if given.any() and not given.all() else None
        return Quantity(naming, value, is_parameter=not given.all(), listed=listed)


def _observations(name: str, observed: Any) -> Node | None:
    if observed is None or isinstance(observed, Absent):
        return None
    if not isinstance(observed, Expression):
        return ex.Data(name, load({name: observed})[name].numbers())
    observed.known(f"observed= of {name}")
    return ex.numeric(observed)


def _shape(
    name: str, prior: Distribution | Series, placement: Placement, data: Node | None, labels: Array | None
) -> Shape:
    """`shape=` is the whole shape, after the axis that `per=` adds."""
    try:
        event, natural = ((), ()) if isinstance(prior, Series) else (prior.event_shape, prior.batch_shape)
    except ValueError:
        shapes = ", ".join(
            f"{key} {node.shape}" for key, node in vars(prior).items() if isinstance(node, Node)
        )
        raise InputError(f"The parameters of {name} have shapes that do not match: {shapes}.") from None
    natural += event
    stated = None if placement.get("shape") is None else as_shape(placement["shape"])
    if labels is not None:
        stated = (len(labels), *(event if stated is None else stated))
    shape = data.shape if data is not None else natural if stated is None else stated
    if stated is not None and stated != shape:
        raise InputError(f"{name} is declared with shape {stated}, but its observations have shape {shape}.")
    if min(shape, default=0) < 0 or math.prod(shape) > MOST_ELEMENTS:
        raise InputError(
            f"{name} has shape {shape}, but an array must have from 0 to {MOST_ELEMENTS:,} elements."
        )
    trailing = shape[len(shape) - len(natural) :]
    fits = len(natural) <= len(shape) and all(own in (1, length) for own, length in zip(natural, trailing))
    if not fits or shape[len(shape) - len(event) :] != event:
        raise InputError(
            f"{name} has shape {shape}, but its parameters give shape {natural}. "
            "They must broadcast to the variable's shape without enlarging it."
        )
    return shape


def _ordered(name: str, prior: Distribution, shape: Shape) -> Distribution:
    if not shape:
        raise InputError(f"{name} is ordered, so it must be a vector: give it shape=.")
    return dist.Ordered(prior, shape[-1])


def _pieces(
    name: str, shape: Shape, part: Part, data: Node | None, given: Array
) -> list[tuple[Part, Array | None, Array, Node]]:
    """The part's rows (None for all), places and values: missing rows, partly observed ones, observed ones."""
    support = part.given(Symbol(name, shape)).support
    event = part.places.shape[part.places.ndim - support.rank :]
    seen = given[part.places].reshape(-1, math.prod(event))
    pattern = seen.any(-1).astype(int) + seen.all(-1)
    pieces = []
    for kind in np.unique(pattern) if pattern.size else [2 * (data is not None)]:
        rows = None if (pattern == kind).all() else np.flatnonzero(pattern == kind)
        places = part.places if rows is None else part.places.reshape(-1, *event)[rows]
        if data is None or kind == 0:
            value: Node = Symbol(name, places.shape, support.bounds)
        else:
            value = partly_observed(name, data, places, support)
        pieces.append((part, rows, places, value))
    return pieces


class Namespace:
    """The first argument of a model function."""

    def __init__(self, graph: Graph) -> None:
        object.__setattr__(self, "_graph", graph)

    def __setattr__(self, name: str, value: Any) -> None:
        self._graph.declare(name, value)

    def __getattr__(self, name: str) -> Any:
        known = object.__getattribute__(self, "_graph").expressions
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in known:
            raise InputError(f"m.{name} is used before it is assigned.{suggestion(name, known)}")
        return known[name]

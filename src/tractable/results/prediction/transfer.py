"""Draws of a fitted model, carried over to the same model on more data.

An element keeps its draws if the fitted variable of that name has its label or, without labels, its position.
Every other element is drawn given its parents.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import replace

import numpy as np

from tractable import expressions as ex
from tractable import graph, limits
from tractable.distributions import MultivariateNormal
from tractable.errors import InputError
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.ode import solutions_in
from tractable.frontends.accuracy import all_nodes
from tractable.graph import LogTerm, Model, Naming, Site, Values
from tractable.thresholds import SOLVER_ERROR

NEW = -1
_VERIFIED_DRAWS = 3


class MisfitError(InputError):
    """The new data change what the fitted part of the model means."""


def counterparts(fitted: Naming, new: Naming) -> Array:
    """For each element of `new`, flattened: its flat position in `fitted`, or NEW."""
    if len(fitted.shape) != len(new.shape):
        raise MisfitError(f"{new.name} was fitted with shape {fitted.shape}, but now has shape {new.shape}.")
    axes = [np.arange(length) for length in new.shape]
    if fitted.labels is not None and new.labels is not None:
        rows = {label: row for row, label in enumerate(fitted.labels.astype(str).tolist())}
        axes[0] = np.array([rows.get(label, len(rows)) for label in new.labels.astype(str).tolist()], int)
    padded = np.full([length + 1 for length in fitted.shape], NEW)
    padded[tuple(map(slice, fitted.shape))] = ex.positions(fitted.shape)
    return np.ravel(padded[np.ix_(*map(np.minimum, axes, fitted.shape))])


def places_of(site: Site) -> Array:
    return ex.positions(site.value.shape) if site.places is None else site.places.reshape(site.value.shape)


def unknown_elements(site: Site) -> Array:
    """Which elements of the site's value are those of its variable."""
    if site.variable is None or site.is_latent:
        return np.full(site.value.shape, site.is_latent)
    blank = {site.variable: np.full((1, *site.variable.shape), np.nan)}
    return np.asarray(np.isnan(ex.evaluate([site.value], blank, 1)[0][0]))


def rows_of_site(site: Site, rows: Array) -> Site:
    """The site for some of its rows, given as flat positions, which may repeat."""
    shape, rank = site.batch_shape, site.distribution.support.rank
    if np.array_equal(rows, np.arange(math.prod(shape))):
        return site
    own = site.value.shape[len(shape) :]
    return Site(
        site.naming,
        graph.distribution_of_rows(site.distribution, shape, rows),
        ex.broadcast(graph.rows_of(site.value, rank, shape, rows), (rows.size, *own)),
        places=places_of(site).reshape(-1, *own)[rows],
        stages=None if site.stages is None else site.stages.flat[rows],
    )


class Transfer:
    """`fresh` are the sites of the elements that have no counterpart, as none of those in `redrawn` has."""

    def __init__(self, fitted: Model, model: Model, redrawn: Collection[str] = ()) -> None:
        self.fitted, self.model = fitted, model
        self.origins = {
            name: counterparts(fitted.quantities[name].naming, quantity.naming)
            if name in fitted.quantities and name not in redrawn
            else np.full(quantity.node.size, NEW)
            for name, quantity in model.quantities.items()
        }
        self._carried: dict[Symbol, Node] = {}
        self._joined: dict[Symbol, Node] = {}
        fresh = [part for site in model.sites if site.variable is not None for part in self._split(site)]
        self.fresh = [site.substituted(self._joined) for site in fresh]
        self.remainders = [site for site in self.fresh if isinstance(site.distribution, _Remainder)]

    def _split(self, site: Site) -> list[Site]:
        """Note where the draws of the site's variable come from, and return sites for those that are new."""
        variable, unknown = site.variable, unknown_elements(site)
        assert variable is not None
        origins = self.origins[site.name][places_of(site)]
        is_new = unknown & (origins == NEW)
        if is_new.all() and site.is_drawable:
            return [site]
        kept = (
            Symbol(site.name, (int((unknown & ~is_new).sum()),), variable.bounds)
            if is_new.any()
            else variable
        )
        if kept.size:
            source = self.fitted.quantity(site.name).node
            self._carried[kept] = ex.take(source, origins[unknown & ~is_new].reshape(kept.shape))
        if kept is variable:
            return []
        parts = list(_new_parts(site, is_new))
        places = np.concatenate([places_of(site)[unknown & ~is_new], *(places_of(p).ravel() for p in parts)])
        order = np.argsort(places)
        index = order[np.searchsorted(places, places_of(site)[unknown], sorter=order)]
        joined = ex.join([kept, *(part.value for part in parts)])
        self._joined[variable] = ex.take(joined, index.reshape(variable.shape))
        return parts

    def values(self, fitted: Values, count: int, rng: np.random.Generator) -> Values:
        """Of every variable of the new model, from `count` draws of the fitted one."""
        stored: dict[Node, Array] = {key: x for key, x in fitted.items() if isinstance(x, np.ndarray)}
        changed = {symbol: node for symbol, node in self._carried.items() if node not in stored}
        values = {symbol: stored[node] for symbol, node in self._carried.items() if node in stored}
        values |= zip(changed, ex.evaluate(list(changed.values()), fitted, count))
        graph.simulate(self.fresh, values, count, rng)
        return values | dict(zip(self._joined, ex.evaluate(list(self._joined.values()), values, count)))

    def values_of(self, symbols: Set[Symbol], fitted: Values, count: int, rng: np.random.Generator) -> Values:
        """As `values`, but with no work for the variables that these do not depend on."""
        part = copy.copy(self)
        part._joined = {symbol: node for symbol, node in self._joined.items() if symbol in symbols}
        needed = set(symbols).union(*(node.symbols for node in part._joined.values()))
        for site in reversed(self.fresh):
            if site.variable in needed:
                needed |= site.parents
        part._carried = {symbol: node for symbol, node in self._carried.items() if symbol in needed}
        part.fresh = [site for site in self.fresh if site.variable in needed]
        limits.STORED.check(count * sum(symbol.size for symbol in needed), "The draws for these rows")
        return part.values(fitted, count, rng)

    def fresh_after(self, sites: Sequence[Site]) -> list[Site]:
        """The model's other sites that are wholly new and depend on these, directly or through each other."""
        fresh, changed = set(graph.variables(self.fresh)), set(graph.variables(sites))
        found = []
        for site in self.model.sites:
            if site.variable in fresh - changed and site.parents & changed:
                changed |= set(graph.variables([site]))
                found.append(site)
        return found

    def verify(self, fitted: Values, count: int, exempt: Collection[str]) -> None:
        """Every fitted element, observed or not, must have the density that it had in the fit.

        So whatever a model computes from its data, by whatever means, new rows cannot shift it unnoticed.
        """
        count = min(count, _VERIFIED_DRAWS)
        before = {symbol: x[:count] for symbol, x in fitted.items()}
        after = self.values(before, count, np.random.default_rng(0))
        old, new = _log_terms(self.fitted, before, count), _log_terms(self.model, after, count)
        # A vector that grows has no density in common with the fitted one.
        exempt = {*exempt, *(site.name for site in self.remainders)}
        # New times change the steps of a differential equation's solver, and so its small errors.
        slack = 4 * SOLVER_ERROR if solutions_in(all_nodes(self.fitted)) else 1e-7
        for name in (name for name in old if name not in exempt):
            naming, origins = self.fitted.quantities[name].naming, self.origins.get(name, np.empty(0, int))
            found = np.full_like(old[name], np.nan)
            if name in new:
                found[:, origins[origins != NEW]] = new[name][:, origins != NEW]
            if (changed := ~np.isclose(found, old[name], rtol=1e-7, atol=slack).all(0)).any():
                element = naming.element(int(np.argmax(changed)))
                raise MisfitError(f"The new data would change the distribution of the fitted {element}.")
        self._refuse_factors_on_new_elements(before, after, count)

    def _refuse_factors_on_new_elements(self, before: Values, after: Values, count: int) -> None:
        drawn = {*self._joined, *graph.variables(self.fresh)}
        old = {site.name: site for site in self.fitted.sites if type(site.distribution) is LogTerm}
        for site in (site for site in self.model.sites if type(site.distribution) is LogTerm):
            if site.name in old and (touched := graph.names(site.symbols & drawn)):
                (was,) = ex.evaluate([ex.sum_over(old[site.name].value)], before, count)
                if not np.allclose(ex.evaluate([ex.sum_over(site.value)], after, count)[0], was):
                    raise InputError(
                        f"The Factor {site.name} involves new elements of {graph.listing(touched)}, so they "
                        "cannot be drawn forward. Fit again, with the new rows' observations missing."
                    )


def _log_terms(model: Model, values: Values, count: int) -> dict[str, Array]:
    """For each variable, the log density of each row, at the place of the row's first element."""
    sites = [site for site in model.sites if not isinstance(site.distribution, LogTerm) and site.value.size]
    terms = {site.name: np.zeros((count, math.prod(site.naming.shape))) for site in sites}
    for site, logs in zip(sites, ex.evaluate([site.guarded_log_density for site in sites], values, count)):
        firsts = places_of(site).reshape(math.prod(site.batch_shape), -1)[:, 0]
        terms[site.name][:, firsts] = logs.reshape(count, -1)
    return terms


def _new_parts(site: Site, is_new: Array) -> Iterator[Site]:
    """A site with a variable of its own for each pattern of new elements within a row."""
    assert site.variable is not None
    element = site.element(int(np.argmax(is_new)))
    if not replace(site, value=site.variable).is_drawable:
        raise InputError(f"{element} is new, but {site.name} has no proper prior to draw it from.")
    by_row = is_new.reshape(math.prod(site.batch_shape), -1)
    for pattern in np.unique(by_row[by_row.any(1)], axis=0):
        part = rows_of_site(site, np.flatnonzero((by_row == pattern).all(1)))
        distribution, places = part.distribution, places_of(part)
        if not pattern.all():
            if not isinstance(distribution, MultivariateNormal):
                raise InputError(f"{element} is new, but a fitted {distribution.name} cannot be extended.")
            distribution, places = _remainder(distribution, part.value, pattern), places[..., pattern]
        symbol = Symbol(site.name, places.shape, site.variable.bounds)
        yield Site(site.naming, distribution, symbol, symbol, places, part.stages)


class _Remainder(MultivariateNormal):
    """Of the new elements of a normal vector, given the others: a Gaussian process at new points."""


def _remainder(joint: MultivariateNormal, value: Node, is_new: Array) -> _Remainder:
    known, new = np.flatnonzero(~is_new), np.flatnonzero(is_new)
    order, count = np.concatenate([known, new]), len(known)
    covariance = joint.cov if "cov" in joint.parameters else ex.inverse(joint.precision)
    root = ex.cholesky(covariance[..., order[:, None], order])
    whitened = ex.solve_triangular(root[..., :count, :count], value[..., known] - joint.loc[..., known])
    mean = joint.loc[..., new] + ex.matvec(root[..., count:, :count], whitened)
    return _Remainder(mean, cholesky=root[..., count:, count:])

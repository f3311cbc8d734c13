"""The posterior predictive distribution, by composition: each draw of the parameters gives one replicate.

Predictions, predictive checks and pictures all draw here, so they agree on what a replicate is (Gelman, Meng
and Stern 1996).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.distributions.observed import Imputed
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula.coding import decoded
from tractable.graph import LogTerm, Model, Quantity, Site, Values, draw
from tractable.graph.simulation import at_points
from tractable.results.prediction.means import is_scalar, numerical_mean
from tractable.results.prediction.transfer import places_of, rows_of_site


def sites_of(model: Model, name: str) -> list[Site]:
    return [site for site in model.sites if site.name == name and not isinstance(site.distribution, LogTerm)]


def predictive_sites(model: Model, name: str) -> list[Site]:
    """Without weights and censoring. A censored value is replicated like one that was seen."""
    return [
        replace(
            site,
            distribution=site.distribution.predictive,
            variable=None if isinstance(site.distribution, Imputed) else site.variable,
        )
        for site in sites_of(model, name)
    ]


def outcomes(model: Model) -> list[str]:
    """The variables that are observed, wholly or in part."""
    return [name for name in model.quantities if not all(site.is_latent for site in sites_of(model, name))]


def defined_elements(model: Model, name: str) -> Array:
    """A BUGS array may have elements that no relation defines."""
    quantity = model.quantity(name)
    is_defined = np.zeros(quantity.node.size, dtype=bool)
    for places in [quantity.places, *map(places_of, sites_of(model, name))]:
        is_defined[places] = True
    return is_defined


def has_mean(model: Model, name: str) -> bool:
    """In closed form, and so at little cost."""
    return all(
        site.distribution.centre or site.distribution.moments() for site in predictive_sites(model, name)
    )


class _Part(NamedTuple):
    site: Site
    """The rows that hold wanted elements."""
    known: Node | None
    """Their values or means, unless those must be drawn or found numerically."""
    elements: Array
    columns: Array
    """Those flat elements of the site's value go to these columns of the result."""


class Replicator:
    """Draws or means of a quantity at the flat positions `wanted`, of which a repeated one is drawn again.

    Of `sites`, later ones overwrite earlier ones. A parent that is itself observed keeps its value, and an
    element that is not observed has been drawn already, by the fit or for the prediction.
    With a `category`, each value is replaced by whether it equals that number. With `levels`, a value is a
    code, and is replaced by the number that it stands for.
    """

    def __init__(
        self,
        quantity: Quantity,
        sites: Sequence[Site],
        wanted: Array,
        kind: str = "observation",
        category: float | None = None,
        levels: Array | None = None,
    ) -> None:
        self._is_mean, self._category, self._levels = kind == "mean", category, levels
        self.shape, self._whole = wanted.shape, ex.restrict(quantity.node, wanted.ravel())
        self._parts: list[_Part] = []
        for site in sites:
            element_at = np.full(quantity.node.size, -1)
            element_at[places_of(site).ravel()] = np.arange(site.value.size)
            elements = element_at[wanted.ravel()]
            if (columns := np.flatnonzero(elements >= 0)).size:
                columns = columns[np.argsort(elements[columns], kind="stable")]
                self._parts.append(self._part(site, elements[columns], columns))

    def _part(self, site: Site, elements: Array, columns: Array) -> _Part:
        """`elements` are in order. Those of a vector share the draw of their row."""
        width = site.value.size // math.prod(site.batch_shape)
        rows, within = np.divmod(elements, width)
        starts_row = (np.diff(rows, prepend=-1) > 0) | (width == 1)
        part = rows_of_site(site, rows[starts_row])
        is_drawn_already = site.is_latent and np.diff(elements).all()
        known = part.value if is_drawn_already else None
        if self._is_mean:
            known = mean_of(part, self._category, self._levels)
        return _Part(part, known, (np.cumsum(starts_row) - 1) * width + within, columns)

    def __call__(self, values: Values, count: int, rng: np.random.Generator) -> Array:
        result = None
        for site, known, elements, columns in self._parts:
            if known is not None:
                (found,) = ex.evaluate([known], values, count)
            elif self._is_mean:
                fixed = at_points(site.distribution, site.batch_shape, values, count)
                found = numerical_mean(fixed, (count, *site.batch_shape))
            else:
                found = draw(site.distribution, site.batch_shape, values, count, rng)
            found = found.reshape(count, -1)
            found = found if np.array_equal(elements, np.arange(found.shape[1])) else found[:, elements]
            if np.array_equal(columns, np.arange(self._whole.size)):  # much faster than scattering
                result = found
            else:
                result = self._as_fitted(values, count) if result is None else result
                result[:, columns] = found
        result = self._as_fitted(values, count) if result is None else result
        if self._category is not None and not self._is_mean:
            result = np.where(np.isnan(result), np.nan, result == self._category)
        elif not self._is_mean:
            result = decoded(result, self._levels)
        return result.reshape(count, *self.shape)

    def expression(self, of_site: Callable[[Site], Node]) -> Node:
        """The wanted elements, flat, with `of_site` in the place of each site's value."""
        pieces, index = list[Node](), np.full(self._whole.size, -1)
        for site, _, elements, columns in self._parts:
            index[columns] = sum(piece.size for piece in pieces) + elements
            pieces.append(ex.ravel(ex.broadcast(of_site(site), site.value.shape)))
        if (rest := np.flatnonzero(index < 0)).size:
            index[rest] = sum(piece.size for piece in pieces) + rest
            pieces.append(ex.ravel(self._whole))
        return ex.take(ex.join(pieces), index)

    def _as_fitted(self, values: Values, count: int) -> Array:
        return ex.evaluate([self._whole], values, count)[0]


def _probability(site: Site, value: float) -> Node:
    return ex.broadcast(ex.exp(site.distribution.guarded_log_density(ex.as_node(value))), site.value.shape)


def mean_of(site: Site, category: float | None = None, levels: Array | None = None) -> Node | None:
    """None if it must be found numerically."""
    if category is not None:
        return _probability(site, category)
    if levels is not None:
        terms = [level * _probability(site, code) for code, level in enumerate(levels.tolist())]
        return ex.broadcast(sum(terms[1:], terms[0]), site.value.shape)
    if centre := site.distribution.centre:
        return ex.broadcast(centre.value, site.value.shape)
    if (moments := site.distribution.moments()) is None:
        if is_scalar(site.distribution):
            return None
        raise InputError(
            f"The {site.distribution.name} distribution of {site.name} has no mean in closed form. "
            'Average draws of kind="observation" instead.'
        )
    return ex.broadcast(moments[0], site.value.shape)

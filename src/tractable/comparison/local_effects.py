"""Integrated importance sampling: an observation's likelihood with its own latent effect integrated out.

The effect of a small group follows its observations closely, so leaving one out gives importance weights
of huge variance. With the effect integrated out, only the other variables move (Vehtari, Mononen, Tolvanen,
Sivula and Winther 2016). A discrete label is worse: if the draws never change it, the weights are wrong and
yet pass their diagnostic.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tractable import expressions as ex
from tractable.checking.observations import Observations
from tractable.checking.sample import Sample
from tractable.distributions.supports import Reals
from tractable.expressions import Array, Node, Symbol
from tractable.graph import Model, Site, distribution_of_rows
from tractable.reductions import prune
from tractable.reductions.base import touching

# The trapezoidal rule after a sinh transformation converges fast, even from a poor centre and scale.
_STEP = 0.2
_NODES = _STEP * np.arange(-24, 25)
_LARGEST_MEAN_ERROR = 0.02
_LARGEST_GROUP, _MOST_LABELS, _LARGEST_BANDWIDTH = 300, 100, 4

Integrands = Callable[[Array], Array]
"""From values of the elements in each draw to log densities with and without each observation."""


class Dependent(NamedTuple):
    """A site, and the lowest and highest element that each of its rows reads."""

    site: Site
    low: Array
    high: Array


@dataclass(frozen=True)
class LocalEffect:
    part: Observations
    prior: Site
    dependents: Sequence[Dependent]
    elements: Array
    """For each observation, the element that it reads; -1 for none, or if many others read it too."""
    is_per_observation: bool
    """Whether no two observations share an element."""

    @property
    def is_discrete(self) -> bool:
        return self.prior.distribution.support.discrete

    def batches(self, which: Array) -> list[Array]:
        """Masks over these observations, such that no term reads two elements of one batch."""
        colours = self.elements[which] % (1 + _bandwidth(self.dependents))
        return [colours == colour for colour in np.unique(colours)]

    def integrated(self, which: Array, sample: Sample) -> Array:
        """In each draw, the log density of each observation of a batch, given all else but its element.

        It is NaN where the quadrature is in doubt.
        """
        variable = self.prior.value
        elements, first, groups = np.unique(self.elements[which], return_index=True, return_inverse=True)
        support = distribution_of_rows(self.prior.distribution, variable.shape, elements).support
        free = Symbol("free", elements.shape)
        value, jacobian = (free, ex.as_node(0)) if self.is_discrete else support.constrain(free)
        without, own = self._terms(which, elements, value)
        without += ex.take(ex.broadcast(jacobian, free.shape), groups)
        both = ex.stack([without + own, without])
        inputs = ex.in_order(both.symbols - {free})
        program = ex.Program([free, *inputs], [both])

        def integrands(points: Array) -> Array:
            (logs,) = program.batched(len(sample), points, *(sample.values[symbol] for symbol in inputs))
            return np.where(logs < np.inf, logs, -np.inf).swapaxes(0, 1)

        if self.is_discrete:
            labels = np.arange(support.bounds.low, support.bounds.high + 1)
            logs = logsumexp([integrands(np.full((len(sample), free.size), x)) for x in labels], axis=0)
        else:
            draws = sample.evaluate(support.unconstrain(ex.take(variable, elements)))
            exact = _gaussian(integrands, draws)
            logs = _quadrature(integrands, draws, first) if exact is None else exact
        return np.asarray(logs[0] - logs[1])

    def _terms(self, which: Array, elements: Array, value: Node) -> tuple[Node, Node]:
        """With `value` for the elements: the other terms that read each one, and the observation's own."""
        variable, wanted, held_out = self.prior.value, self.elements[which, None], self.part.rows[which]
        others = ex.broadcast(ex.as_node(0), which.shape)
        for site, low, high in self.dependents:
            rows = np.flatnonzero(np.searchsorted(elements, low) < np.searchsorted(elements, high, "right"))
            reads = (low[rows] <= wanted) & (wanted <= high[rows])
            owners, places = np.nonzero(reads & ((site is not self.part.site) | (rows != held_out[:, None])))
            if owners.size:
                others += ex.scatter_add(
                    ex.restrict(site.guarded_log_density, rows[places]), owners, which.shape
                )
        sources = ex.positions(variable.shape) + len(elements)
        np.put(sources, elements, np.arange(len(elements)))
        own = ex.restrict(self.part.site.guarded_log_density, held_out)
        others, own = ex.substitute([others, own], {variable: ex.take(ex.join([value, variable]), sources)})
        return others, own


def _gaussian(integrands: Integrands, draws: Array) -> Array | None:
    """The logs of both integrals, up to a shared factor, if the log integrands are quadratic."""
    logs = np.array([integrands(draws + 4 * draws.std(0) * step) for step in range(-2, 3)])
    curvature, slope = 2 * logs[2] - logs[1] - logs[3], (logs[3] - logs[1]) / 2
    if not (np.abs(np.diff(logs, 3, axis=0)) < 1e-7 * curvature).all():
        return None
    return np.asarray(logs[2] + (slope**2 / curvature - np.log(curvature)) / 2)


def _quadrature(integrands: Integrands, draws: Array, first: Array) -> Array:
    """The same for any smooth integrands. `first` picks one observation for each element."""
    # Each draw comes from the first integrand, so it lies in the bulk of it.
    at_draws, spread = integrands(draws), draws.std(0)
    step = spread / 100
    curvature = (2 * at_draws - integrands(draws - step) - integrands(draws + step))[0][:, first]
    scale = np.fmin(step / np.sqrt(curvature), spread)
    halves, ends = np.zeros((2, *at_draws.shape)), np.zeros(at_draws.shape)
    for number, place in enumerate(_NODES):
        term = np.cosh(place) * np.exp(integrands(draws + scale * np.sinh(place)) - at_draws)
        halves[number % 2] += term
        if abs(place) == _NODES[-1]:
            ends += term / _STEP
    whole = halves.sum(0)
    errors = ((np.abs(halves[0] - halves[1]) + ends) / whole).mean(1).max(0)
    return np.where(errors <= _LARGEST_MEAN_ERROR, at_draws + np.log(whole), np.nan)


def _bandwidth(dependents: Sequence[Dependent]) -> int:
    return max(int((its.high - its.low).max(initial=0)) for its in dependents)


def local_effects(model: Model, part: Observations) -> Iterator[LocalEffect]:
    needed = prune(model.sites).sites
    for prior in sorted(needed, key=lambda site: not site.distribution.support.discrete):
        variable, support = prior.variable, prior.distribution.support
        if not (variable in part.site.symbols and prior.is_latent and isinstance(support, Reals)):
            continue
        if support.discrete and support.bounds.high - support.bounds.low >= _MOST_LABELS:
            continue
        assert variable is not None
        numbering = {variable: np.arange(variable.size)}
        dependents = {
            site: Dependent(site, *(ends.ravel() for ends in ex.spans(site.guarded_log_density, numbering)))
            for site in touching(needed, [variable])
        }
        own = np.arange(variable.size)  # even a flat prior bounds its own element
        dependents[prior] = Dependent(
            prior, np.minimum(dependents[prior].low, own), np.maximum(dependents[prior].high, own)
        )
        if _bandwidth(list(dependents.values())) <= _LARGEST_BANDWIDTH:
            low, high = (ends[part.rows] for ends in dependents[part.site][1:])
            _, group, sizes = np.unique(low, return_inverse=True, return_counts=True)
            # What all observations read is no local effect: it costs them all, and follows none closely.
            largest = _LARGEST_GROUP if support.discrete else min(_LARGEST_GROUP, max(len(low) - 1, 1))
            elements = np.where((low == high) & (sizes[group] <= largest), low, -1)
            yield LocalEffect(
                part, prior, list(dependents.values()), elements, bool((sizes[group][low == high] == 1).all())
            )

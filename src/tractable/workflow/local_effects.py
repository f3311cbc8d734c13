"""A latent variable with an element for each observation, and the likelihood with that element integrated out.

Such an element follows its observation closely, which ruins importance weights. Once it is integrated out,
leaving the observation out moves only the shared parameters (Vehtari, Mononen, Tolvanen, Sivula and
Winther 2016).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import Reals
from tractable.expressions import Array, Symbol
from tractable.graph import Model, Site, distribution_of_rows
from tractable.reductions import prune
from tractable.workflow.observations import Observations
from tractable.workflow.sample import Sample

# The trapezoidal rule after a sinh stretch converges fast, and forgives a poor centre and scale.
_STEP = 0.15
_STRETCHED = _STEP * np.arange(-32, 33)
_LARGEST_MEAN_ERROR = 0.005


@dataclass(frozen=True)
class LocalEffect:
    part: Observations
    prior: Site
    elements: Array
    """For each observation, the element that it alone reads; -1 if there is none."""

    def integrated(self, which: Array, sample: Sample) -> Array:
        """The log likelihood of these observations in each draw; NaN where the quadrature is in doubt."""
        elements, variable = self.elements[which], self.prior.value
        family = distribution_of_rows(self.prior.distribution, variable.shape, elements)
        free = Symbol("free", elements.shape)
        value, jacobian = family.support.constrain(free)
        slots = np.zeros(variable.size, dtype=int)
        slots[elements] = np.arange(len(elements))
        (likelihood,) = ex.substitute(
            [self.part.log_likelihood(which)], {variable: ex.take(value, slots.reshape(variable.shape))}
        )
        integrand = likelihood + family.log_density(value) + jacobian
        inputs = ex.in_order(integrand.symbols - {free})
        program = ex.Program([free, *inputs], [integrand])

        def log_integrand(points: Array) -> Array:
            (logs,) = program.batched(len(sample), points, *(sample.values[symbol] for symbol in inputs))
            return np.where(logs < np.inf, logs, -np.inf)

        # Each draw of the element comes from its integrand, so it lies in the bulk of it.
        centre = sample.evaluate(family.support.unconstrain(ex.take(variable, elements)))
        height, spread = log_integrand(centre), centre.std(0)
        nudge = spread / 100
        curvature = (2 * height - log_integrand(centre - nudge) - log_integrand(centre + nudge)) / nudge**2
        scale = np.fmin(curvature**-0.5, spread)
        halves = np.zeros((2, *centre.shape))
        for number, place in enumerate(_STRETCHED):
            term = np.cosh(place) * np.exp(log_integrand(centre + scale * np.sinh(place)) - height)
            halves[number % 2] += term
        whole = halves.sum(0)
        errors = (np.abs(halves[0] - halves[1]) / whole).mean(0)
        return np.where(errors <= _LARGEST_MEAN_ERROR, height + np.log(_STEP * scale * whole), np.nan)


def find(model: Model, part: Observations) -> LocalEffect | None:
    needed = prune(model.sites).sites
    for prior in needed:
        variable, support = prior.variable, prior.distribution.support
        if variable is None or not prior.is_drawable or not isinstance(support, Reals) or support.discrete:
            continue
        if [site for site in needed if variable in site.parents] != [part.site]:
            continue
        numbering = {variable: np.arange(variable.size)}
        low, high = (ends.ravel()[part.rows] for ends in ex.spans(part.site.log_density, numbering))
        if (low < high).any():
            continue
        _, inverse, readers = np.unique(low, return_inverse=True, return_counts=True)
        is_own = (low == high) & (readers[inverse] == 1)
        if is_own.any():
            return LocalEffect(part, prior, np.where(is_own, low, -1))
    return None

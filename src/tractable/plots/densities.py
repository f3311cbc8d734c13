"""A density on the variables' own scale, drawn as a curve, as contours or as a histogram."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tractable.expressions import Array
from tractable.methods import Target
from tractable.methods.own_scale import on_own_scale
from tractable.methods.quadrature.lattice import mesh

LogDensity = Callable[[Array], Array]
MASSES = (0.99, 0.9, 0.5)
CONTOURS = "50, 90 and 99% of the mass"


def of(target: Target) -> LogDensity:
    return lambda x: on_own_scale(target, target.log_density, x)


def is_direct(target: Target, columns: Sequence[int]) -> bool:
    """Whether the density itself can be drawn, with nothing to integrate out first."""
    elements = sum(variable.size for variable in target.coordinates.values)
    return list(columns) == list(range(elements)) and elements == target.dimension <= 2


def element_names(target: Target) -> list[str]:
    """One for each column of `target.constrain`."""
    return [
        site.element(flat) if site.is_latent else site.name
        for variable, site in target.coordinates.sites.items()
        for flat in range(variable.size)
    ]


def contours(ax: Axes, log_density: LogDensity, views: Sequence[tuple[float, float]], **style: Any) -> None:
    """Lines around the smallest regions that hold given shares of the mass in view."""
    x, y = (np.linspace(*limits, 160) for limits in views)
    logs = np.fmax(log_density(mesh([x, y])), -np.inf)
    relative = np.exp(logs - logs.max())
    falling = np.sort(relative)[::-1]
    levels = np.unique(falling[np.searchsorted(np.cumsum(falling), np.array(MASSES) * falling.sum())])
    lines = {"colors": style["color"], "linestyles": style.get("linestyle", "solid"), "linewidths": 1.4}
    ax.contour(x, y, relative.reshape(len(x), -1).T, levels * (1 - 1e-9), zorder=3, **lines)
    ax.plot([], [], **style)  # contours have no entry in a legend
    ax.set(xlim=views[0], ylim=views[1])


def histogram(
    ax: Axes, values: Array, limits: tuple[float, float], weights: Array | None = None, **style: Any
) -> None:
    """Scaled as a density, with what lies out of view counted in the total."""
    weights = np.full(len(values), 1 / len(values)) if weights is None else weights
    masses, edges = np.histogram(values, 36, limits, weights=weights)
    ax.stairs(masses / np.diff(edges), edges, **style)
    ax.set_xlim(limits)

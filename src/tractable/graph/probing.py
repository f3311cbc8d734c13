"""Rules for random parameters that no range can prove, checked at a few points before a fit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.multivariate import MultivariateNormal
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.expressions.linalg import Cholesky
from tractable.graph.coordinates import Coordinates
from tractable.graph.model import Naming, Site, listing, names
from tractable.graph.subscripts import may_have_fractions

_POINTS = 16
_ROUNDING = 1e-6  # as for a matrix in the data


def refuse_unfit_parameters(sites: Sequence[Site]) -> None:
    matrices, counts = _factorised_matrices(sites), _counts(sites)
    factors = {node: site for site in sites for node in _random_factors(site.distribution)}
    if not (matrices or counts or factors):
        return
    space = Coordinates(sites)
    points = np.random.default_rng(0).standard_normal((_POINTS, space.free.size))
    # Each point has a twin, whose rounding errors are all different.
    values = space.constrain(np.vstack([points, points * (1 + 1e-9)]))
    for matrix, site in matrices.items():
        _refuse_asymmetric(site, matrix, *np.split(ex.evaluate([matrix], values, 2 * _POINTS)[0], 2))
    for factor, site in factors.items():
        if (np.abs(np.triu(ex.evaluate([factor], values, 2 * _POINTS)[0], 1)) > 1e-12).any():
            raise InputError(
                f"The cholesky of {site.name} must be lower triangular, but the one computed from "
                f"{listing(names(factor.symbols))} is not. Give the transpose of an upper factor, or np.tril "
                "of a matrix whose upper triangle is unused."
            )
    for site, name, node in counts:
        (found,) = ex.evaluate([node], values, 2 * _POINTS)
        if (wrong := found[np.isfinite(found) & (found != np.floor(found))]).size:
            raise InputError(
                f"The {name} of {site.name} ({site.distribution.name}) must be a whole number, but as "
                f"computed from {listing(names(node.symbols))} can be {wrong[0]:.17g}. Round it, or use a "
                "discrete distribution."
            )


def _random_factors(distribution: Distribution) -> list[Node]:
    own = distribution.given_factor if isinstance(distribution, MultivariateNormal) else None
    inner = [node for part in distribution.parts for node in _random_factors(part)]
    return [own, *inner] if own is not None and own.symbols else inner


def _counts(sites: Sequence[Site]) -> list[tuple[Site, str, Node]]:
    """The parameters that must be whole numbers, and are not sure to be."""
    continuous = {site.variable for site in sites if not site.distribution.support.discrete}
    return [
        (site, name, node)
        for site in sites
        for name, node in site.distribution.parameters.items()
        if site.distribution.domains[name].discrete
        and node.symbols
        and (may_have_fractions(node) or not continuous.isdisjoint(node.symbols))
    ]


def _factorised_matrices(sites: Sequence[Site]) -> dict[Node, Site]:
    """Those of which only the lower triangle is read, unless their own distribution makes them symmetric."""
    symmetric = {site.variable for site in sites if site.distribution.support.rank == 2}
    found: dict[Node, Site] = {}
    seen: set[Node] = set()
    for site in sites:
        for node in ex.walk([site.log_density], lambda x: x.symbols and not (x.is_condition or x in seen)):
            seen.add(node)
            if isinstance(node, Cholesky) and node.args[0] not in symmetric:
                found.setdefault(node.args[0], site)
    return found


def _refuse_asymmetric(site: Site, node: Node, here: Array, nearby: Array) -> None:
    matrices, twins = (x.reshape(-1, *node.shape[-2:]) for x in (here, nearby))
    with np.errstate(all="ignore"):
        gaps, twin_gaps = (x - x.swapaxes(1, 2) for x in (matrices, twins))
        scales = np.sqrt(np.abs(matrices.diagonal(0, 1, 2)))
        sizes = np.abs(gaps) / (scales[:, :, None] * scales[:, None, :])
        sizes[~(np.abs(gaps - twin_gaps) < 1e-4 * np.abs(gaps))] = 0
    for matrix, size in zip(matrices, sizes):
        # The inverse of a symmetric matrix is symmetric only as far as its condition allows.
        if (
            size.max() > _ROUNDING
            and np.isfinite(matrix).all()
            and size.max() > 1e-14 * np.linalg.cond(matrix)
        ):
            i, j = divmod(int(np.argmax(size)), len(size))
            naming = Naming("", size.shape, site.naming.first)
            upper, lower = naming.elements([i * len(size) + j, j * len(size) + i])
            raise InputError(
                f"The distribution of {site.name} needs a symmetric matrix, but the one computed from "
                f"{listing(names(node.symbols))} is not: its element {upper} can be {matrix[i, j]:.6g} where "
                f"{lower} is {matrix[j, i]:.6g}."
            )

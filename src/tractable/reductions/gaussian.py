"""Gaussian variables that enter only the means of other Gaussian variables, and those affinely.

Given the rest they are jointly Gaussian (Lindley and Smith 1972), so one factorisation integrates them all
out. Only the variances of a linear mixed model are then left, as in lme4 (Bates et al. 2015), and no funnel.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.sparse_normal import MarkovField
from tractable.distributions.zero_sums import ZeroSums
from tractable.expressions import Node, Symbol
from tractable.expressions.affine import NotAffineError, not_affine_in
from tractable.graph import Naming, Site, variables
from tractable.reductions.base import Marginalisation, merged, touching
from tractable.reductions.elimination import Elimination
from tractable.reductions.gram import GaussianFactor, gram, least_squares
from tractable.reductions.sparsity import FillsInError
from tractable.reductions.spectral import diagonalised

_DEEPEST_SHIFT = 4
_FAR_FROM_ZERO = 30  # times their range
_SHORTEST_PROCESS = 7
_MOST_EXACT_VARIANCES = 1000
GAUSSIAN = (dist.Normal, dist.LogNormal, dist.MultivariateNormal, MarkovField)


def has_gaussian_prior(site: Site) -> bool:
    family = site.distribution
    is_flat = isinstance(family, dist.Flat) and not family.parameters
    return site.variable is not None and (
        is_flat or isinstance(family, dist.Normal | dist.MultivariateNormal | MarkovField)
    )


def gaussian_latents(sites: Sequence[Site], candidates: frozenset[Symbol]) -> frozenset[Symbol]:
    """The candidates that are jointly Gaussian given everything else."""
    latents = candidates & frozenset(variables([site for site in sites if has_gaussian_prior(site)]))
    while culprits := next(
        filter(None, (obstacles(site, latents) for site in touching(sites, latents))), None
    ):
        latents -= culprits
    return latents


def obstacles(site: Site, latents: frozenset[Symbol]) -> frozenset[Symbol]:
    """Some latents that keep the site from being a Gaussian factor in the rest; none if it is one."""
    family = site.distribution
    if not isinstance(family, GAUSSIAN):
        return latents & site.parents
    return latents & in_spread(site) or not_affine_in(family.loc, latents)


def in_spread(site: Site) -> frozenset[Symbol]:
    """The variables on which the spread of a Gaussian site depends."""
    parameters = site.distribution.parameters
    return frozenset().union(*(node.symbols for name, node in parameters.items() if name != "loc"))


def variance_components(sites: Sequence[Site]) -> frozenset[Symbol]:
    """The variables that set only a few variances and covariances of Gaussian sites, and no process."""
    spreads: set[Symbol] = set()
    others: set[Symbol] = set()
    for site in sites:
        is_gaussian = isinstance(site.distribution, GAUSSIAN) and site.stages is None
        for name, node in site.distribution.parameters.items():
            is_spread = is_gaussian and name != "loc" and node.size < _SHORTEST_PROCESS**2
            (spreads if is_spread else others).update(node.symbols)
        if not is_gaussian:
            others |= site.parents
    return frozenset(spreads - others)


class GaussianSystem:
    """The joint density of the Gaussian sites, as `marginal` times a standard normal density of `noise`."""

    def __init__(self, sites: Sequence[Site], latents: frozenset[Symbol], most_work: float) -> None:
        self.latents = ex.in_order(latents)
        involved = [site for site in touching(sites, latents) if isinstance(site.distribution, GAUSSIAN)]
        if not involved:
            raise NotAffineError
        self.sites = involved
        deviations, shifted = _deviations(involved, latents)
        factors = [_factor(site, deviations, shifted) for site in involved]
        unknowns = [deviations.get(latent, latent) for latent in self.latents]
        centres = _centres(involved, factors, unknowns, list(deviations.values()))
        moved = ex.substitute([factor.residual for factor in factors], centres)
        statistics = gram([f._replace(residual=residual) for f, residual in zip(factors, moved)], unknowns)
        # A precision that all factors share, as under a normal-gamma prior, stays outside the algebra.
        shared = ex.as_node(1)
        if statistics.features.size == 1:
            shared, statistics = statistics.features[0], statistics._replace(features=ex.as_node([1.0]))
        if rotation := diagonalised(statistics):
            statistics = rotation.gram
        self.elimination = elimination = Elimination(
            statistics, [unknown.size for unknown in unknowns], most_work
        )
        size = statistics.size
        self.noise = Symbol("noise", (size,))
        roots = [(site, _process_root(site)) for site in involved if site.variable in deviations]
        log_jacobians = [
            ex.broadcast(ex.log(ex.diagonal(root)), site.value.shape)
            for site, root in roots
            if root is not None
        ]
        log_jacobians += [
            ex.broadcast(sums.log_volume, site.batch_shape)
            for site in involved
            if site.variable in deviations and isinstance(sums := site.distribution.support, ZeroSums)
        ]
        log_jacobians += [ex.as_node(rotation.log_volume)] if rotation else []
        self.log_volume = ex.plain_total(log_jacobians)
        """The log Jacobian of `values_at`."""
        self.half_logdet = 0.5 * (elimination.logdet + size * ex.log(shared)) - self.log_volume
        minimum = ex.where(elimination.resolved, elimination.minimum, math.nan)
        self.marginal = [
            *map(_log_normaliser, involved),
            -0.5 * minimum * shared - self.half_logdet - size * ex.log_normal_density(0),
        ]
        self.valid = [
            test for site in involved for test in site.conditions if latents.isdisjoint(test.symbols)
        ]
        self._unknowns, self._rotation = unknowns, rotation
        self._expressed = ex.substitute([shifted.get(latent, latent) for latent in self.latents], centres)
        self.values = self.values_at(elimination.solve(self.noise * shared**-0.5))

    def values_at(self, solved: Node) -> dict[Symbol, Node]:
        """The latents, from the vector for which the elimination solves."""
        solved = ex.finite(solved) @ self._rotation.basis.T if self._rotation else solved
        solution = map(ex.finite, ex.split(solved, [x.shape for x in self._unknowns]))
        return dict(zip(self.latents, ex.substitute(self._expressed, dict(zip(self._unknowns, solution)))))

    @property
    def noise_site(self) -> Site:
        return Site(Naming("noise", self.noise.shape), dist.Normal(0, 1), self.noise, self.noise)


def _deviations(
    sites: Sequence[Site], latents: frozenset[Symbol]
) -> tuple[dict[Symbol, Symbol], dict[Symbol, Node]]:
    """Write an effect with an unknown spread as its mean plus a deviation.

    Its prior precision then sits on the diagonal alone, where it can be huge without cancellation.
    """
    deviations: dict[Symbol, Symbol] = {}
    shifted: dict[Symbol, Node] = {}
    depths: dict[Symbol, int] = {}
    for site in sites:
        family, variable = site.distribution, site.variable
        if variable not in latents or not site.is_latent or site.stages is not None:
            continue
        assert variable is not None and isinstance(family, GAUSSIAN)
        depth = 1 + max((depths.get(parent, 0) for parent in site.parents), default=0)
        if isinstance(sums := family.support, ZeroSums):
            deviations[variable] = Symbol(variable.name, sums.free_shape(variable.shape))
            shifted[variable] = sums.from_partial_sums(deviations[variable])
        elif (root := _process_root(site)) is not None or (in_spread(site) and depth <= _DEEPEST_SHIFT):
            deviation = deviations[variable] = Symbol(variable.name, variable.shape)
            (mean,) = ex.substitute([family.loc], shifted)
            shifted[variable] = mean + (deviation if root is None else ex.matvec(root, deviation))
        depths[variable] = depth
    return deviations, shifted


def _centres(
    sites: Sequence[Site],
    factors: Sequence[GaussianFactor],
    unknowns: Sequence[Symbol],
    held: Sequence[Symbol],
) -> dict[Symbol, Node]:
    """The origin moves to a rough fit if the sums of squares would cancel.

    They do for data far from zero, and where an effect for each row lets the residual sd approach zero.
    """
    observed = [(site.value.value, f.residual) for site, f in zip(sites, factors) if site.value.fixed]
    is_far = any(y.size > 1 and np.abs(y).min() > _FAR_FROM_ZERO * np.ptp(y) for y, _ in observed)
    rows = sum(y.size for y, _ in observed)
    series = {site.name for site in sites if site.is_latent and site.stages is not None}
    effects = [x for x in unknowns if x in held or x.name in series]
    is_saturated = len(effects) < len(unknowns) and 1 < rows <= sum(x.size for x in effects)
    if not (is_far or is_saturated or any(site.is_condensed for site in sites)):
        return {}
    held = effects if is_saturated and not is_far else held
    centre = least_squares([residual for _, residual in observed], unknowns, held)
    parts = np.split(centre, np.cumsum([unknown.size for unknown in unknowns])[:-1])
    return {x: x + part.reshape(x.shape) for x, part in zip(unknowns, parts) if part.any()}


def _process_root(site: Site) -> Node | None:
    """The Cholesky factor of a long vector's covariance, which may be too near singular to invert."""
    cov = site.distribution.parameters.get("cov")
    return ex.cholesky(cov) if cov is not None and cov.shape[-1] >= _SHORTEST_PROCESS else None


def _factor(site: Site, deviations: dict[Symbol, Symbol], shifted: dict[Symbol, Node]) -> GaussianFactor:
    family = site.distribution
    assert isinstance(family, GAUSSIAN)
    if site.variable in deviations and not isinstance(family.support, ZeroSums):
        residual: Node = deviations[site.variable]
        if _process_root(site) is not None:
            return GaussianFactor(residual, ex.as_node(1))
    else:
        value = ex.log(site.value) if isinstance(family, dist.LogNormal) else site.value
        (residual,) = ex.substitute([value - family.loc], shifted)
    if isinstance(family, MarkovField):
        return GaussianFactor(*family.squares(residual))
    if not isinstance(family, dist.MultivariateNormal):
        return GaussianFactor(residual, family.scale**-2)
    if "precision" in family.parameters:
        return GaussianFactor(residual, family.parameters["precision"], is_matrix=True)
    root = ex.triangular_inverse(ex.cholesky(family.parameters["cov"]))
    return GaussianFactor(residual, ex.matrix_transpose(root) @ root, is_matrix=True)


def _log_normaliser(site: Site) -> Node:
    """The site's log density where its residual is zero."""
    centred = copy.copy(site.distribution)
    assert isinstance(centred, GAUSSIAN)
    centred.loc = ex.as_node(np.zeros(centred.event_shape))
    if isinstance(centred, dist.LogNormal):
        return ex.broadcast(centred.log_density(ex.as_node(1)), site.batch_shape) - ex.log(site.value)
    return ex.broadcast(centred.log_density(centred.loc), site.batch_shape)


def integrate_gaussian(
    sites: Sequence[Site], removable: frozenset[Symbol], most_work: float = 1e9
) -> Marginalisation | None:
    """`most_work` bounds the counted nanoseconds that the factorisation may take for one point."""
    latents = gaussian_latents(sites, removable)
    try:
        system = GaussianSystem(sites, latents, most_work)
    except (NotAffineError, FillsInError):
        return None
    if system.elimination.resolved.fixed and not system.elimination.resolved.value:
        return None
    noise = system.noise_site
    return Marginalisation(
        kind="gaussian",
        sites=merged(sites, system.latents, system.marginal, system.valid),
        removed=system.latents,
        reason="it is Gaussian, and enters only Gaussian means, linearly",
        conditionals=[noise],
        outputs=system.values,
        log_conditional=ex.sum_over(noise.log_density) + system.half_logdet,
        marginals=_marginals(sites, system),
    )


def _marginals(sites: Sequence[Site], system: GaussianSystem) -> list[Site]:
    size, values = system.noise.size, list(system.values.values())
    if size > _MOST_EXACT_VARIANCES or any(value.symbols != {system.noise} for value in values):
        return []
    # The draws are affine in the noise, so zero and the unit vectors give their moments.
    probes = dict(
        zip(system.latents, ex.evaluate(values, {system.noise: np.eye(size + 1, size, -1)}, size + 1))
    )
    return [
        replace(site, distribution=dist.Normal(x[0], np.linalg.norm(x[1:] - x[0], axis=0)), stages=None)
        for site in sites
        if site.is_latent and site.variable in probes
        for x in [probes[site.variable]]
    ]

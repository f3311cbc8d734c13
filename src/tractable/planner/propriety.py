"""Posteriors that do not exist: the data are impossible, or the density cannot be normalised.

A sampler can look converged on an improper posterior (Hobert and Casella 1996), so the density itself is
probed.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.expressions.affine import NotAffineError, affine_frontier
from tractable.graph import LogTerm, Model, Site, Values, listing
from tractable.methods import Target
from tractable.methods.profiles import Profiles
from tractable.reductions.gaussian import has_gaussian_prior
from tractable.reductions.gram import GaussianFactor, gram

_MOST_AXES, _MOST_FLAT = 100, 2000
_LOG_DISTANCES = np.array([40.0, 80.0, 120.0])  # along the log of a bounded variable
_LADDER = np.arange(-14.0, 41, 2)
_LONG_LADDER = np.arange(len(_LADDER)) ** 2.05  # to beyond where an exponential overflows
_MOST_SCALES, _MOST_STEPS, _STEADY_STEPS = 6, 40, 4
_OVERFLOWING = 1e250
_DISTANCES = np.array([1e3, 1e4, 1e5])  # in standard deviations, along an unbounded one


def may_be_improper(model: Model) -> bool:
    return not all(site.is_drawable for site in model.sites if site.is_latent)


def refuse_unidentified(sites: Sequence[Site], probe: Callable[[], Values]) -> None:
    """Refuse flat variables that enter only linear predictors, if some combination of them moves none."""
    flat = {
        s.variable: s
        for s in sites
        if s.variable is not None and has_gaussian_prior(s) and not s.distribution.proper
    }
    if not 1 < sum(symbol.size for symbol in flat) <= _MOST_FLAT:
        return
    nodes = [
        node
        for site in sites
        for node in [*(n for n, _ in site.distribution.ranked_nodes), *[site.value] * (not site.is_latent)]
    ]
    factors = [GaussianFactor(node, ex.as_node(1)) for node in affine_frontier(nodes, frozenset(flat))]
    try:
        statistics = gram(factors, list(flat))
    except (NotAffineError, ValueError):
        return
    values = probe() if statistics.features.symbols else {}
    features = ex.evaluate([statistics.features], values, 1)[0][0]
    matrix = np.zeros((statistics.size + 1,) * 2)
    np.add.at(matrix, (statistics.rows, statistics.columns), statistics.values * features[statistics.which])
    scales = np.sqrt(np.diag(matrix)[:-1])
    if not (scales > 0).all():
        return
    spreads, directions = np.linalg.eigh(matrix[:-1, :-1] / np.outer(scales, scales))
    if spreads[0] < 1e-14 * spreads[-1]:
        elements = [site.element(k) for symbol, site in flat.items() for k in range(symbol.size)]
        involved = listing([elements[k] for k in np.flatnonzero(np.abs(directions[:, 0]) > 1e-6)], 5)
        raise InputError(
            f"The posterior is improper: nothing in the model tells {involved} apart. "
            "Give them a proper prior."
        )


def refuse_improper(target: Target, rng: np.random.Generator) -> None:
    """Follow rays out from the best point. On each, the density must fall fast enough to be integrable.

    Only a trend that three distances agree on counts, since rounding can do anything so far out.
    """
    point, root = target.best_point(rng)
    # On a plateau a climb ends anywhere, and from far along it the way back would look level too.
    point = np.where(target.is_transformed & (np.abs(root).max(1) > 100), np.clip(point, -20, 20), point)
    # A ray that is too short would make any density look flat; one that is too long only hides a fault.
    scales = np.clip(np.linalg.norm(root, axis=1), 1 + np.abs(point), 1e100)
    order = np.argsort(np.repeat(target.coordinates.sizes, target.coordinates.sizes), kind="stable")[
        :_MOST_AXES
    ]
    rays = (order[:, None] == np.arange(target.dimension)) * 1.0
    if 1 < target.dimension <= _MOST_AXES:
        rays = np.vstack([rays, np.linalg.svd(root)[0].T[:3], point])
    rays = np.vstack([rays, -rays]) / np.tile(np.abs(rays / scales).max(1), 2)[:, None]
    in_logs = np.abs(rays * target.is_transformed).max(1)
    is_log = in_logs > 1e-3 * np.abs(rays).max(1)
    rays = np.where(is_log[:, None], rays / in_logs[:, None], rays * ~target.is_transformed)
    # Off the axis of any funnel: along that the density rises for ever, though its mass is finite.
    point = point + 0.01 * (1 + np.abs(point)) * rng.standard_normal(len(point))

    def log_densities_at(distances: Array) -> Array:
        probes = np.nan_to_num(point + distances[..., None] * rays[:, None])
        return target.raw_log_density(probes.reshape(-1, target.dimension)).reshape(len(rays), -1)

    log_densities = log_densities_at(np.where(is_log[:, None], _LOG_DISTANCES, _DISTANCES))
    if (
        is_lost := np.where(is_log, np.isnan(log_densities).all(1), ~np.isfinite(log_densities).any(1))
    ).any():
        # Precision ran out first. The density is at fault if it was level until shortly before that.
        ladder = log_densities_at(
            np.where(is_log[:, None], _LADDER, _LONG_LADDER / np.abs(rays).max(1)[:, None])
        )
        ends = np.where(is_log[:, None], np.isnan(ladder), ~np.isfinite(ladder)).argmax(1)[:, None]
        last = np.take_along_axis(ladder, ends - np.array([5, 4, 3]), axis=1)
        is_level = is_lost & (np.ptp(last, axis=1) < np.where(is_log, 2e-3, 1e-7))
        log_densities = np.where(is_level[:, None], last[:, :1], log_densities)
    first, second = -np.diff(log_densities).T
    integrable = np.where(is_log, 1e-6, math.log(10) * 1.001)
    steady = np.abs(first - second) <= 1e-3 * (1 + np.abs(first))
    improper = np.flatnonzero(
        steady & (second <= integrable) & np.nan_to_num(rays).any(1) & (np.abs(log_densities) < 1e9).all(1)
    )
    if improper.size:
        raise InputError(_complaint(target, point, rays[improper[0]], log_densities[improper[0]]))


def refuse_exact_fit(target: Target, starts: Array) -> None:
    """Where data can be matched exactly, as by ties, the mass may grow for ever as a scale shrinks.

    A proper prior does not prevent that. The scale is lowered step by step, the rest is integrated by
    Laplace's method, and the likelihood must outgrow the prior steadily until rounding ends the search.
    """
    coordinates, start = target.coordinates, starts[np.argmax(target.log_density(starts))]
    owners = np.repeat(np.arange(len(coordinates.sizes)), coordinates.sizes)
    of_data = frozenset().union(*(site.parents for site in target.sites if not site.is_latent))
    is_noise = np.array([variable in of_data and variable.size <= 4 for variable in coordinates.sites])
    is_scale = target.is_transformed & is_noise[owners]
    for axis, step in itertools.product(np.flatnonzero(is_scale)[:_MOST_SCALES], (-2.0, 2.0)):
        masses, points = (x[-_STEADY_STEPS - 3 : -2] for x in _until_rounding(target, start, axis, step))
        if (
            len(gains := np.diff(masses)) < _STEADY_STEPS
            or gains.min() < -2e-3
            or np.ptp(gains) > 0.01 * (1 + gains[0])
        ):
            continue
        site = list(coordinates.sites.values())[owners[axis]]
        prior = target.total([site], extra=[coordinates.jacobian[owners[axis]]])
        (log_densities,) = ex.evaluate([prior], {coordinates.free: np.array(points)}, len(points))
        if (gains - np.diff(log_densities)).min() > 0.5:
            raise InputError(
                "The posterior is improper: the model can match some data exactly, so its mass grows "
                f"without limit as {target.labels[axis]} {'falls' if step < 0 else 'grows'}. If the data "
                "are tied by rounding, model that; or give it a prior that vanishes faster there."
            )


def _until_rounding(target: Target, point: Array, axis: int, step: float) -> tuple[list[Any], list[Any]]:
    """Log marginal densities along one coordinate, and their points; none unless they end in rounding."""
    masses, points = [], []
    profiles = Profiles(target, point, np.diag(0.01 * (1 + np.abs(point))), [axis])
    is_held, width = np.arange(target.dimension) == axis, math.inf
    for stride in [-7 * step, *[step] * _MOST_STEPS]:  # the point may be deep in the spike already
        if not np.isfinite(mass := profiles.advance(stride * is_held, 1e-4)[0]):
            break
        masses.append(mass)
        points.append(profiles.points[0])
        width = np.linalg.svdvals(profiles.bases[0] / (1 + np.abs(profiles.points.T)))[-1]
        if width < 1e-11 or (mass < max(masses) - 3 and len(masses) > 8):
            break
    return (masses, points) if width < 1e-9 else ([], [])


def refuse_overflow(values: Values) -> None:
    """Rounding can hide that a density never dies away, and its draws then gather at the largest number."""
    for variable, draws in values.items():
        if (np.abs(draws) > _OVERFLOWING).mean(0).max(initial=0) > 0.9:
            raise InputError(
                f"The posterior is improper: its density does not die away as {variable.name} grows. "
                "Give it a proper prior."
            )


def _complaint(target: Target, point: Array, ray: Array, log_densities: Array) -> str:
    involved = np.flatnonzero(np.abs(ray) > 1e-4 * np.abs(ray).max())
    names = listing(list(dict.fromkeys(target.labels[axis] for axis in involved)))
    behind = target.raw_log_density((point - 20 * ray)[None])[0]
    if (
        abs(behind - log_densities[0]) < 1e-3
        and np.ptp(log_densities) < 1e-3
        and not target.is_transformed[involved].any()
    ):
        cause = (
            f"nothing in the model identifies {names}"
            if len(involved) == 1
            else f"nothing in the model tells {names} apart"
        )
    else:
        start, end = (target.constrain(x[None])[0] for x in (point, point + 30 * ray))
        way = (
            "grows"
            if len(involved) == 1 and (end - start).sum() > 0
            else "falls"
            if len(involved) == 1
            else "move together"
        )
        cause = f"its density does not die away as {names} {way}"
    return (
        f"The posterior is improper: {cause}. Give {'it' if len(involved) == 1 else 'them'} a proper prior."
    )


def refuse_impossible(written: Target, rng: np.random.Generator) -> None:
    """If no point gives the data a positive density, name the observation that is at fault most often."""
    points = np.vstack([written.scattered(256, rng), written.feasible_points])
    if np.isfinite(written.log_density(points)).any():
        return
    values = written.coordinates.constrain(points)
    sites = [site for site in written.sites if site.value.size]
    densities = ex.evaluate([site.guarded_log_density for site in sites], values, len(points))
    shares = [(~(density.reshape(len(points), -1) > -np.inf)).mean(0) for density in densities]
    share, site = max(zip(shares, sites), key=lambda pair: pair[0].max())
    flat = int(share.argmax()) * site.value.size // share.size
    if isinstance(site.distribution, LogTerm):
        raise InputError(
            f"The model is impossible: no values were found at which the term {site.name} is finite."
        )
    subject = (
        f"{site.element(flat)} = {site.value.value.flat[flat]:g}" if site.value.fixed else site.element(flat)
    )
    qualifier = "" if share.max() == 1 else " together with the other observations"
    raise InputError(
        f"The model cannot produce these data: no parameter values were found under which {subject} is "
        f"possible{qualifier}, given its {site.distribution.name} distribution and the priors."
    )

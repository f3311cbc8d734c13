"""Changes of coordinates that are learnt from the density itself, so that they serve black boxes too.

Probes far from the mode show a power tail, a pilot run shows a funnel, and the density at permuted points
shows that labels can switch. `reductions/reparameterisations` says why each change helps.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from tractable import expressions as ex
from tractable.distributions import StudentT
from tractable.distributions.supports import REAL
from tractable.expressions import Array, Symbol
from tractable.graph import Measure, Naming, Site
from tractable.methods import HMC, Goal, MethodFailedError, Target
from tractable.reductions import Reparameterisation
from tractable.reductions.reparameterisations.tails import on_sinh_scale
from tractable.thresholds import MOST_MOMENTS

_PILOT_DRAWS = 200
_FAR = np.array([1e3, 1e6])  # standard deviations


def shorten_tails(
    target: Target, on_suspicion: bool = False, keep: Collection[Symbol] = ()
) -> Reparameterisation | None:
    """Probes miss a power tail in a narrow cone. `on_suspicion` needs only that the prior has one."""
    if target.is_log_concave or not target.modes:
        return None
    mode, sites, sizes = target.modes[0], target.coordinates.sites, target.coordinates.sizes
    is_suspect = np.repeat([isinstance(site.distribution, StudentT) for site in sites.values()], sizes)
    scales = np.linalg.norm(mode.root, axis=1)
    is_heavy = on_suspicion & is_suspect | _has_power_tail(target, mode.point, scales)
    is_heavy &= ~target.is_transformed & np.repeat([variable not in keep for variable in sites], sizes)
    return on_sinh_scale(target.sites, is_heavy, mode.point, scales) if is_heavy.any() else None


def _has_power_tail(target: Target, mode: Array, scales: Array) -> Array:
    """For each coordinate: whether the density falls only as a low power along it, or along all together."""
    rays = np.vstack([np.diag(scales), mode * ~target.is_transformed])
    probes = mode + np.multiply.outer(_FAR, np.stack([rays, -rays]))
    near, far = target.log_density(probes.reshape(-1, target.dimension)).reshape(2, 2, -1)
    powers = np.append(np.ones(len(scales)), 2) * target.dimension + MOST_MOMENTS
    is_heavy = ((far > near - powers * np.log(_FAR[1] / _FAR[0])) & rays.any(1)).any(0)
    return np.asarray(is_heavy[:-1] | is_heavy[-1])


def open_funnel(target: Target, rng: np.random.Generator) -> Reparameterisation | None:
    """Non-centre each coordinate whose conditional spread follows another one in a short pilot run."""
    try:
        draws = HMC().run(target, Goal(ess=50, draws=1000, work_budget=2e8), rng).points
    except MethodFailedError:
        return None
    draws = draws[rng.choice(len(draws), _PILOT_DRAWS)]
    centres, logs = _conditionals(target, draws)
    rows = np.isfinite(logs).mean(1) > 0.5
    if rows.sum() < _PILOT_DRAWS / 2:
        return None
    known = np.isfinite(logs[rows]).mean(0) > 0.9
    draws, centres, logs = draws[rows], centres[rows], logs[rows]
    logs = np.where(np.isfinite(logs), logs, np.median(np.nan_to_num(logs), axis=0))
    fits = np.nan_to_num(np.corrcoef(logs.T, draws.T)[: target.dimension, target.dimension :]) ** 2
    np.fill_diagonal(fits, 0)
    parents = fits.argmax(1)
    inside = known & (fits.max(1) > 0.6) & (logs.std(0) > 0.3)
    inside[parents[inside]] = False
    # Of coordinates that hold each other in place, like a group and its mean, the hub stays outside.
    slopes = np.zeros(fits.shape)
    for axis in np.flatnonzero(inside):
        slopes[axis] = (
            np.abs(_centre_fit(draws, centres[:, axis], logs[:, axis])[:-1])
            * draws.std(0)
            / draws[:, axis].std()
        )
    while inside.any() and (strengths := slopes[inside].sum(0) * inside).max() > 0.5:
        inside[strengths.argmax()] = False
    if not inside.any():
        return None
    outside = np.flatnonzero(~inside)
    design = np.column_stack([draws[:, outside], np.ones(len(draws))])
    by_centre, by_log = np.zeros((2, len(outside) + 1, target.dimension))
    for axis in np.flatnonzero(inside):
        by_centre[:, axis] = _centre_fit(draws[:, outside], centres[:, axis], logs[:, axis])
        columns, weights = [np.searchsorted(outside, parents[axis]), -1], np.sqrt(np.exp(-logs[:, axis]))
        by_log[columns, axis] = np.linalg.lstsq(
            design[:, columns] * weights[:, None], logs[:, axis] * weights
        )[0]
    return _in_learnt_units(target, outside, by_centre, by_log)


def _in_learnt_units(target: Target, outside: Array, by_centre: Array, by_log: Array) -> Reparameterisation:
    """Each coordinate's centre and log scale are linear in the coordinates that are `outside` the funnel."""
    space, new = target.coordinates, Symbol("coordinates", (target.dimension,))
    given, given_before = (ex.join([x[outside], 1.0]) for x in (new, space.free))
    log_scales = given @ by_log
    density, log_volume, *values = ex.substitute(
        [target.node, ex.plain_total(space.jacobian), *space.values.values()],
        {space.free: given @ by_centre + ex.exp(log_scales) * new},
    )
    inverse = (space.free - given_before @ by_centre) * ex.exp(-(given_before @ by_log))
    return Reparameterisation(
        kind="learnt scales",
        sites=[
            Site(Naming(new.name, new.shape), Measure(REAL), new, new),
            Site.term("density", density + ex.sum_over(log_scales)),
        ],
        removed=list(space.values),
        reason="a pilot run showed a funnel, so some coordinates are measured in units of their own spread",
        outputs=dict(zip(space.values, values)),
        log_jacobian=log_volume + ex.sum_over(log_scales),
        invert=lambda: {new: ex.substitute([inverse], {space.free: space.inverse})[0]},
    )


def _centre_fit(predictors: Array, centres: Array, logs: Array) -> Array:
    """Slopes and then an intercept, weighted towards the neck, which is where the centre must be right."""
    weights = np.exp(-logs) * np.isfinite(centres)
    design = np.column_stack([predictors, np.ones(len(predictors))]) * weights[:, None]
    return np.asarray(np.linalg.lstsq(design, np.nan_to_num(centres) * weights)[0])


def _conditionals(target: Target, draws: Array) -> tuple[Array, Array]:
    """The centre and log sd of a normal fitted to each coordinate at each draw; NaN where none fits."""
    steps = 0.02 * draws.std(0)
    shifts = np.multiply.outer([1, -1], np.diag(steps))[:, None]
    middle = target.log_density(draws)[:, None]
    ahead, behind = target.log_density((draws[:, None] + shifts).reshape(-1, target.dimension)).reshape(
        2, *draws.shape
    )
    variances = steps**2 / (2 * middle - ahead - behind)
    return np.where(variances > 0, draws + variances * (ahead - behind) / (2 * steps), np.nan), np.log(
        variances
    ) / 2

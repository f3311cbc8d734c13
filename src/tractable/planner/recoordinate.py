"""Changes of coordinates that are learnt from the density itself, so that they serve black boxes too."""

from __future__ import annotations

import numpy as np

from tractable import expressions as ex
from tractable.distributions import StudentT
from tractable.distributions.supports import REAL
from tractable.expressions import Array, Node, Symbol, special
from tractable.graph import Measure, Naming, Site, Values
from tractable.methods import HMC, Goal, MethodFailedError, Target
from tractable.methods.chains.stretching import heavy_coordinates
from tractable.methods.modes import MOST_DIMENSIONS, climb
from tractable.reductions import Reduction
from tractable.reductions.symmetry import PROBES, break_symmetry

_PILOT_DRAWS = 200


def _changed(target: Target, new: Symbol, old: Node, jacobian: Node, inverse: Node, reason: str) -> Reduction:
    """`old` is the target's coordinates in terms of the `new`; `inverse` goes the other way."""
    coordinates = target.coordinates
    density, volume, *values = ex.substitute(
        [target.node, ex.plain_total(coordinates.jacobian), *coordinates.values.values()],
        {coordinates.free: old},
    )
    return Reduction(
        sites=[
            Site(Naming(new.name, new.shape), Measure(REAL), new, new),
            Site.term("density", density + ex.sum_over(jacobian)),
        ],
        removed=list(coordinates.values),
        reason=reason,
        conditionals=[],
        outputs=dict(zip(coordinates.values, values)),
        log_conditional=-volume - ex.sum_over(jacobian),
        inverse={new: ex.substitute([inverse], {coordinates.free: coordinates.inverse})[0]},
        is_exact=False,
    )


def shorten_tails(target: Target, on_suspicion: bool = False) -> Reduction | None:
    """`x = centre + scale * sinh(w)` turns a tail that falls as a power into an exponential one.

    Probes miss such a tail if it lies in a narrow cone, as under separation. `on_suspicion` needs only
    that the prior has one.
    """
    if target.is_log_concave or not target.modes:
        return None
    mode, priors = target.modes[0], [site.distribution for site in target.coordinates.sites.values()]
    suspects = np.repeat([isinstance(prior, StudentT) for prior in priors], target.coordinates.sizes)
    if not (
        heavy := (suspects if on_suspicion else heavy_coordinates(target, mode)) & ~target.is_transformed
    ).any():
        return None
    new, free = Symbol("coordinates", (target.dimension,)), target.coordinates.free
    scales = np.linalg.norm(mode.root, axis=1)
    return _changed(
        target,
        new,
        ex.where(heavy, mode.point + scales * special.sinh(new * heavy), new),
        ex.where(heavy, ex.log(scales * special.cosh(new * heavy)), 0),
        ex.where(heavy, special.arcsinh((free - mode.point) / scales), free),
        "some tails fall only as a power, so they are sampled on an inverse sinh scale",
    )


def open_funnel(target: Target, rng: np.random.Generator) -> Reduction | None:
    """Non-centre each coordinate whose conditional spread follows another one in a short pilot run."""
    try:
        draws = HMC().run(target, Goal(ess=50, draws=1000, patience=2e8), rng).points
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
    pulls = np.zeros(fits.shape)
    for axis in np.flatnonzero(inside):
        pulls[axis] = (
            np.abs(_centre_fit(draws, centres[:, axis], logs[:, axis])[:-1])
            * draws.std(0)
            / draws[:, axis].std()
        )
    while inside.any() and (strengths := pulls[inside].sum(0) * inside).max() > 0.5:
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
    new, free = Symbol("coordinates", (target.dimension,)), target.coordinates.free
    given, given_before = (ex.join([x[outside], 1.0]) for x in (new, free))
    return _changed(
        target,
        new,
        given @ by_centre + ex.exp(given @ by_log) * new,
        given @ by_log,
        (free - given_before @ by_centre) * ex.exp(-(given_before @ by_log)),
        "a pilot run showed a funnel, so some coordinates are measured in units of their own spread",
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


def order_components(target: Target, rng: np.random.Generator) -> Reduction | None:
    """If the components of a mixture can swap their labels."""
    points = rng.standard_normal((3, target.dimension))
    if not np.isfinite(target.log_density(points)).all():
        return None
    # Far in the tails, one term can hide the asymmetry of the others.
    scattered = target.scattered(PROBES, rng)
    if np.isfinite((heights := target.log_density(scattered[-8:])).max()):
        points[0] = scattered[-8:][heights.argmax()]

    def near_a_mode() -> Values:
        modes = climb(target, points) if target.dimension <= MOST_DIMENSIONS else []
        noise = rng.standard_normal((32, target.dimension))
        return target.coordinates.constrain(modes[0].point + noise @ modes[0].root.T) if modes else {}

    return break_symmetry(
        target.sites, target.coordinates.constrain(np.vstack([points, scattered])), near_a_mode
    )

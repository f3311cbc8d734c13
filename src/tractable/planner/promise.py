"""The promise: every parameter and reported quantity has enough effective draws, unspoilt by rounding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.diagnostics import rhat_limit
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.expressions.intervals import BELOW_ONE, TINY
from tractable.graph import Quantity, Values
from tractable.methods import Answer, Check, Target
from tractable.results import Posterior
from tractable.results.estimates import Estimates

_MCSE_SLACK = 1.3  # an estimated error is itself noisy, and the worst of many is tested
_ROUNDING_DRAWS, _WALL_PROBES, _TIE_PROBES = 500, 24, 200


class Verdict(NamedTuple):
    checks: list[Check]
    shortfall: float
    """By what factor the effective size must grow; at most 1 if the promise is kept."""


def judge(post: Posterior, ess: float) -> Verdict:
    names = list(dict.fromkeys([*post.model.parameters, *post.reported]))
    parts = post.estimates(names)
    _refuse_undefined(post, names)
    found = Estimates.joined(parts)
    sd, mcse, size, rhat, heavy, constant = (
        found.sd,
        found.mcse,
        found.ess,
        found.rhat,
        found.heavy,
        found.constant,
    )
    tested = int((~constant).sum())
    if not tested:
        return Verdict([], 0)

    def element(row: int) -> str:
        edges = np.cumsum([len(part.ess) for part in parts])
        index = int(np.searchsorted(edges, row, side="right"))
        quantity = post.model.quantity(names[index])
        return quantity.naming.element(quantity.places[row - edges[index]])

    with np.errstate(all="ignore"):
        for_mean = np.where(heavy | constant | (mcse == 0), np.inf, np.square(_MCSE_SLACK * sd / mcse))
    effective = np.where(constant, np.inf, np.fmin(size, for_mean))
    worst = int(np.argmin(effective))
    least, shortfall = float(effective[worst]), ess / max(float(effective[worst]), 1.0)
    checks = [
        Check(
            least >= ess,
            f"{element(worst)} has the fewest effective draws, {least:,.0f} (promised: {ess:,.0f})",
        )
    ]
    if chains := post.record.answer.chains:
        limit, worst = (
            rhat_limit(tested, chains, max(ess, least)),
            int(np.argmax(np.where(constant, 0, rhat))),
        )
        checks.append(
            Check(
                rhat[worst] <= limit,
                f"{element(worst)} has the largest R-hat, {rhat[worst]:.3f} (limit {limit:.3f})",
            )
        )
        if not checks[-1].passed:
            shortfall = max(shortfall, 1.5)
    return Verdict(checks, shortfall if math.isfinite(shortfall) else 1e6)


def _refuse_undefined(post: Posterior, names: list[str]) -> None:
    for name, found in zip(names, post.estimates(names)):
        if np.isnan(found.mean).any():
            quantity = post.model.quantity(name)
            shares = np.isnan(post[name].reshape(post.draws, -1)[:, quantity.places]).mean(0)
            if shares.any():
                row = int(np.argmax(shares))
                raise InputError(
                    f"{quantity.elements[row]} is not defined in {shares[row]:.1%} of the draws: "
                    "a function or a "
                    "distribution is given a value outside its domain, such as a negative scale."
                )


def refuse_rounded(reported: Sequence[Quantity], values: Values) -> None:
    """A draw too near 0 or 1 to be stored stands at the nearest number. Its log or logit would be wrong."""
    derived = [quantity for quantity in reported if not quantity.is_parameter]
    values = {s: values[s][:: 1 + len(values[s]) // _ROUNDING_DRAWS] for q in derived for s in q.node.symbols}
    for symbol, draws in values.items():
        if symbol.bounds.low != TINY:
            continue
        is_low, is_high = draws <= TINY, (draws == BELOW_ONE) & (symbol.bounds.high == BELOW_ONE)
        if (is_low | is_high).mean(0).max(initial=0) < 0.01:
            continue
        nudged = np.where(is_low, TINY**0.5, np.where(is_high, 1 - 1e-8, draws))
        nodes = [quantity.node for quantity in derived]
        before, after = (ex.evaluate(nodes, values | {symbol: x}, len(draws)) for x in (draws, nudged))
        for quantity, old, new in zip(derived, before, after):
            if (np.abs(new - old).mean(0) > 0.01 * old.std(0) + 1e-6).any():
                name = quantity.naming.name
                raise InputError(
                    f"{name} cannot be computed: it depends on how near {symbol.name} is to its bound, and "
                    f"many draws are too near to be stored. Give {symbol.name} a less extreme prior, or "
                    f"leave {name} out of the report."
                )


def precision_faults(target: Target, answer: Answer, is_rewritten: bool) -> list[Check]:
    faults = []
    if is_rewritten and _is_walled_in(target, answer.points):
        faults.append(Check(False, "the density cannot be computed just beyond the draws", True))
    if answer.chains and _has_ties(target, answer.points):
        faults.append(Check(False, "some variables are closer together than rounding can tell apart"))
    return faults


def _is_walled_in(target: Target, points: Array) -> bool:
    """Methods take an unknown density for zero, and would pile their draws up against it."""
    if not target.dimension or target.coordinates.is_discrete.any():
        return False
    some = points[:: len(points) // _WALL_PROBES + 1]
    return bool(np.isnan(target.raw_log_density(1.5 * some - 0.5 * some.mean(0))).sum() > 1)


def _has_ties(target: Target, points: Array) -> bool:
    """Deep in a funnel, effects round to one value, and a chain's moves no longer keep the posterior."""
    is_plain = ~(target.is_transformed | target.coordinates.is_discrete)
    some = points[:: len(points) // _TIE_PROBES + 1, is_plain]
    return bool((np.diff(some) == 0).any(1).mean() > 0.05)

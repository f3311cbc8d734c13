"""The promise: every parameter and reported quantity has enough effective draws."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tractable.diagnostics import rhat_limit
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.proxies import Proxy
from tractable.graph import listing
from tractable.methods import Check, Finding
from tractable.planner.problem import Problem
from tractable.results import FittedModel
from tractable.results.estimates import Estimates
from tractable.thresholds import RHAT

_MCSE_SLACK = 1.3  # an estimated error is itself noisy, and the worst of many is tested
_FEW_CHAINS = 8  # more, which a user may ask for, are each too short to reach it
_FEW_ELEMENTS = 32


class Verdict(NamedTuple):
    checks: list[Check]
    shortfall: float
    """By what factor the effective size must grow; at most 1 if the promise is kept."""


def judge(post: FittedModel, problem: Problem) -> Verdict:
    names = list(dict.fromkeys([*post.model.parameters, *post.reported]))
    # Exact draws given the other variables are worth at least as much as those are.
    sampled = post.record.target.coordinates.values.keys()
    exempt = {
        name
        for name in set(names) - dict(problem.focus).keys()
        if post.is_deferred(name) and sampled.isdisjoint(post.model.quantity(name).node.symbols)
    }
    names = [name for name in names if name not in exempt]
    if not names:
        return Verdict([], 0)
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
        if isinstance(quantity.naming, Proxy):
            return listing(quantity.naming.known_as)
        return quantity.naming.element(quantity.places[row - edges[index]])

    with np.errstate(all="ignore"):
        for_mean = np.where(heavy | constant | (mcse == 0), np.inf, np.square(_MCSE_SLACK * sd / mcse))
    effective = np.where(constant, np.inf, np.fmin(size, for_mean))
    promised = np.concatenate([_promised(problem, name) for name in names])
    checks, shortfall = [], 0.0
    for ess in np.unique(promised[~constant])[::-1]:
        worst = int(np.argmin(np.where(promised == ess, effective, np.inf)))
        least, among = float(effective[worst]), " in the focus" * bool(ess > promised.min())
        text = f"{element(worst)} has the fewest effective draws{among}, {least:,.0f} (promised: {ess:,.0f})"
        checks.append(Finding.unless(least >= ess, text))
        shortfall = max(shortfall, float(ess) / max(least, 1.0))
    if chains := post.record.answer.chains:
        limits = np.full(len(rhat), rhat_limit(tested, chains, max(promised.min(), effective.min())))
        if chains <= _FEW_CHAINS:
            is_top = np.isin(names, list(_top_level(post)))
            limits[np.repeat(is_top, [len(part.ess) for part in parts])] = RHAT
        worst = int(np.argmax(np.where(constant, -np.inf, rhat - limits)))
        text = (
            f"{element(worst)} has the R-hat nearest its limit, {rhat[worst]:.3f} (limit {limits[worst]:.3f})"
        )
        checks.append(Finding.unless(rhat[worst] <= limits[worst], text))
        if not checks[-1].passed:
            shortfall = max(shortfall, 1.5)
    return Verdict(checks, shortfall if math.isfinite(shortfall) else 1e6)


def _promised(problem: Problem, name: str) -> Array:
    """The effective size, for each listed element."""
    quantity, goal = problem.model.quantity(name), problem.goal
    sizes = np.full(quantity.node.size, float(min(goal.ess, goal.slowest_ess)))
    for places in (places for variable, places in problem.focus if variable == name):
        sizes[places] = goal.ess
    return sizes[quantity.places]


def _top_level(post: FittedModel) -> set[str]:
    """All but the long arrays whose priors are themselves unknown, as those of group effects are."""
    sites = post.model.sites
    effects = {site.name for site in sites if site.parents and math.prod(site.naming.shape) > _FEW_ELEMENTS}
    return {*post.model.parameters, *post.reported} - effects


def _refuse_undefined(post: FittedModel, names: list[str]) -> None:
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

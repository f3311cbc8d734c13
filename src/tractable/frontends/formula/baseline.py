"""The baseline hazard of the cox family: a step function for each stratum, which steps at times of events.

The steps have independent, diffuse gamma priors, and so are integrated out. What is left tends to Cox's
partial likelihood as the steps get shorter (Kalbfleisch 1978; Sinha, Ibrahim and Chen 2003).
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.piecewise import NEGLIGIBLE, PiecewiseExponential
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula import surv
from tractable.frontends.formula.coefficients import AT_MEANS
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.design import grouping
from tractable.frontends.formula.factors import Factor
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.priors import confined
from tractable.frontends.formula.response import Response
from tractable.frontends.formula.terms import Statement, name_of
from tractable.graph import listing

NAME = "baseline"
_KEY = "bhaz()"  # among the encoding's transforms
_MOST_STEPS = 200


def _strata(frame: Frame, statement: Statement) -> Factor:
    return grouping(frame, statement.strata) if statement.strata else Factor([""], np.zeros(frame.size, int))


def learn(response: Response, statement: Statement) -> None:
    """Note in the encoding each stratum's steps, its last time, and the crude hazard of each step."""
    frame, counts = response.frame, response.seen & (response.weights > 0)
    kinds = response.added.get("cens", np.full(frame.size, surv.NONE))
    if (other := counts & np.isin(kinds, (surv.LEFT, surv.INTERVAL))).any():
        raise InputError(
            f"{response.name} is censored to the left or to an interval in {frame.rows(other, 1)}, but the "
            "cox family takes only right censoring. Use family 'weibull', 'loglogistic' or 'lognormal'."
        )
    events = counts * (kinds == surv.NONE) * response.weights
    if counts.any() and not events.any():
        raise InputError(f"Every {response.name} is censored, so there is no event to learn a hazard from.")
    entry = response.added.get("entry", np.zeros(frame.size)).clip(0)
    at_risk = response.weights * np.exp(frame.sum(statement.mean.offsets))
    levels, codes, _ = _strata(frame, statement)
    order = np.flatnonzero(counts)[np.argsort(codes[counts], kind="stable")]
    wanted = statement.additions.get("df")
    learnt = [
        _stratum(entry[rows], response.values[rows], events[rows], at_risk[rows], wanted)
        if counts.any()
        else {"edges": [0.0, 1.0], "end": 1.0, "crude": [1.0]}
        for rows in np.split(order, np.searchsorted(codes[order], np.arange(1, len(levels))))
    ]
    if not any(its["crude"] for its in learnt):
        raise InputError(f"{response.name} is 0 wherever there is an event, so no hazard can be learnt.")
    frame.encoding.transforms[_KEY] = {"strata": learnt}


def _stratum(entry: Array, times: Array, events: Array, at_risk: Array, wanted: Any) -> dict[str, Any]:
    origin, end = (float(entry.min()), float(times.max())) if times.size else (0.0, 0.0)
    distinct, places = np.unique(times[events > 0], return_inverse=True)
    if not distinct.size or end == origin:
        return {"edges": [origin], "end": end, "crude": []}
    reached = np.bincount(places, events[events > 0]).cumsum()
    count = int(wanted or min(math.ceil(math.sqrt(2 * reached[-1])), _MOST_STEPS))
    # Steps hold fewer events at both ends, where a survival curve is known best and events are far apart.
    even = np.arange(1, min(count, 3 * distinct.size) + 1) / min(count, 3 * distinct.size)
    shares = (even + np.sin(even * np.pi / 2) ** 2) / 2
    ends = distinct[np.searchsorted(reached, shares * reached[-1] * (1 - 1e-9))]
    edges = np.unique([origin, *ends])
    edges = edges if edges.size > 1 else np.array([origin, end])
    seen = np.diff(reached[np.searchsorted(distinct, edges[1:], side="right") - 1], prepend=0)
    exposure = np.diff([at_risk @ (np.minimum(times, edge) - np.minimum(entry, edge)) for edge in edges])
    return {"edges": edges.tolist(), "end": end, "crude": (seen / exposure).tolist()}


def distribution(variables: Declarations, frame: Frame, statement: Statement, ratio: Node) -> Distribution:
    """As in Breslow's estimate, there is no hazard before the first entry, or from the last event to the last
    time. After that time it is its average until then (Brown, Hollander and Korwar 1974).
    """
    learnt = frame.encoding.transforms[_KEY]["strata"]
    levels, codes, _ = _strata(frame, statement)
    if (is_new := codes >= len(learnt)).any():
        raise InputError(
            f"{name_of(statement.strata)} is '{levels[codes[is_new.argmax()]]}' in {frame.rows(is_new, 1)}, "
            f"but the fit has a baseline hazard only for the strata {listing(levels[: len(learnt)])}."
        )
    steps = _declared(variables, learnt, levels)
    breaks, index, shares, first, none = [], [], [], 0, steps.size
    for stratum, its in enumerate(learnt):
        edges, count = its["edges"], len(its["crude"])
        times = np.array([0, *edges, its["end"]])
        is_real = np.diff(times) > 0
        breaks.append(times[1:][is_real])
        # A stratum without events takes the average of the others.
        tail = none + 1 + (stratum if count else len(learnt))
        index += [*np.array([none, *range(first, first + count), none])[is_real], tail]
        shares += [width / (its["end"] - edges[0]) for width in np.diff(edges)]
        first += count
    owners = np.repeat(np.arange(len(learnt)), [len(its["crude"]) for its in learnt])
    averages = ex.scatter_add(steps * np.array(shares), owners, (len(learnt),))
    overall = ex.sum_over(averages) / np.unique(owners).size
    hazards = ex.take(ex.join([steps, NEGLIGIBLE, ex.join([averages, overall]) + NEGLIGIBLE]), index)
    strata = ex.Data(name_of(statement.strata), codes.astype(float)) if statement.strata else None
    return PiecewiseExponential(hazards, breaks, ratio=ratio, stratum=strata)


def _declared(variables: Declarations, learnt: list[dict[str, Any]], levels: list[str]) -> Node:
    """The default priors together weigh as much as one event."""
    crude = np.concatenate([its["crude"] for its in learnt])
    # The steps are numbered, since their times are data, which a fit may be saved without.
    labels = [
        f"{level}{',' * bool(level)}{step + 1}"
        for level, its in zip(levels, learnt)
        for step in range(len(its["crude"]))
    ]
    name, given, alpha = variables.name(NAME, Kind.BASELINE), variables.priors.get(NAME), 1 / crude.size
    prior = dist.Gamma(alpha, rate=alpha / crude) if given is None else confined(name, given, None)
    variables.note(name, prior, AT_MEANS + ", as given" * (given is not None))
    return variables.declare(name, prior, crude.shape, labels, is_centred=variables.as_written)

"""The kinds of `post.plot`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from tractable.errors import InputError, suggestion
from tractable.plots import (
    approximation,
    curve,
    envelope,
    forecast,
    forest,
    grid,
    intervals,
    marginals,
    pairs,
    running,
    survival,
    traces,
)
from tractable.results import FittedModel
from tractable.results.record import SavedRecord


class Kind(NamedTuple):
    draw: Callable[..., Figure]
    """From the fit, the names, and any options of its own."""
    suits: Callable[[FittedModel], bool] = lambda post: True
    needs: str = ""


def _workings(key: str, methods: str) -> tuple[Callable[[FittedModel], bool], str]:
    def suits(post: FittedModel) -> bool:
        return key in post.details and not isinstance(post.record, SavedRecord)

    return suits, f"a fit with method={methods}, not loaded or unpickled"


def _has_chains(post: FittedModel) -> bool:
    return bool(post.record.answer.chains)


_CHAINS = 'Markov chains, as from method="nuts", "gibbs" or "metropolis"'
KINDS = {
    "grid": Kind(grid.draw, *_workings("cdf", '"grid", "simpson" or "gauss-hermite"')),
    "laplace": Kind(approximation.draw, *_workings("log_approximation", '"laplace" or "variational"')),
    "envelope": Kind(envelope.draw, *_workings("log_envelope", '"rejection"')),
    "running": Kind(running.draw),
    "density": Kind(marginals.density),
    "prior": Kind(marginals.against_prior),
    "intervals": Kind(intervals.draw),
    "forest": Kind(forest.draw),
    "forecast": Kind(forecast.draw),
    "pairs": Kind(pairs.draw),
    "curve": Kind(curve.draw),
    "survival": Kind(survival.draw),
    "trace": Kind(traces.paths, _has_chains, _CHAINS),
    "rank": Kind(traces.ranks, _has_chains, _CHAINS),
}


def suited(post: FittedModel) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.suits(post)]


def plot(
    post: FittedModel, kind: str | None = None, names: Sequence[str] | str | None = None, **options: Any
) -> Figure:
    kinds = suited(post)
    kind = kinds[0] if kind is None else kind
    if kind not in list(KINDS):
        hint = suggestion(str(kind), KINDS) or f" The kinds are {', '.join(KINDS)}."
        hint = f" For that variable, write plot('density', {kind!r})." if str(kind) in post else hint
        raise InputError(f"There is no plot '{kind}'.{hint}")
    if kind not in kinds:
        raise InputError(f"The {kind} plot needs {KINDS[kind].needs}. This one has: {', '.join(kinds)}.")
    for option in options.keys() - list(inspect.signature(KINDS[kind].draw).parameters)[2:]:
        raise InputError(f"The {kind} plot has no option '{option}'.")
    with np.errstate(all="ignore"):
        return KINDS[kind].draw(
            post, [names] if isinstance(names, str) else list(names or ()) or None, **options
        )

"""Pictures of a fit. matplotlib is loaded with this package, and only then."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from tractable.errors import InputError, suggestion
from tractable.report import approximation, envelope, grid, running
from tractable.results import Posterior


class Kind(NamedTuple):
    draw: Callable[[Posterior, Sequence[str] | None], Figure]
    needs: str | None = None
    """A key of `details`."""
    methods: str = ""


KINDS = {
    "grid": Kind(grid.draw, "cdf", '"grid", "simpson" or "gauss-hermite"'),
    "laplace": Kind(approximation.draw, "log_approximation", '"laplace" or "variational"'),
    "envelope": Kind(envelope.draw, "log_envelope", '"rejection"'),
    "running": Kind(running.draw),
}


def plot(post: Posterior, kind: str | None = None, names: Sequence[str] | str | None = None) -> Figure:
    suited = [name for name, its in KINDS.items() if its.needs is None or its.needs in post.details]
    kind = suited[0] if kind is None else kind
    if kind not in list(KINDS):
        hint = suggestion(str(kind), KINDS) or f" The kinds are {', '.join(KINDS)}."
        raise InputError(f"There is no plot '{kind}'.{hint}")
    if kind not in suited:
        raise InputError(
            f"The {kind} plot needs a fit with method={KINDS[kind].methods}. "
            f"This one has: {', '.join(suited)}."
        )
    with np.errstate(all="ignore"):
        return KINDS[kind].draw(post, [names] if isinstance(names, str) else names or None)


__all__ = ["KINDS", "plot"]

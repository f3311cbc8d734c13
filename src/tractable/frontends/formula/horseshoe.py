"""The regularised horseshoe of Piironen and Vehtari (2017), with the options that brms gives it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.errors import InputError
from tractable.expressions import Node
from tractable.graph import listing

if TYPE_CHECKING:
    from tractable.frontends.formula.declarations import Declarations
    from tractable.frontends.formula.frame import Frame

ROWS = "horseshoe"
"""Where an encoding keeps the number of rows that were fitted."""


@dataclass(frozen=True, repr=False)
class Horseshoe:
    df: float = 1.0
    scale_global: float = 1.0
    df_global: float = 1.0
    scale_slab: float = 2.0
    df_slab: float = 4.0
    par_ratio: float | None = None
    autoscale: bool = True

    def __post_init__(self) -> None:
        for name, value in self._changed.items():
            top = math.inf if name == "scale_slab" else 1e300
            if name == "autoscale" and not isinstance(value, bool):
                raise InputError("autoscale must be TRUE or FALSE")
            if name != "autoscale" and not (isinstance(value, float) and 0 < value <= top):
                raise InputError(f"{name} must be a positive number")

    @property
    def _changed(self) -> dict[str, object]:
        return {x.name: value for x in fields(self) if (value := getattr(self, x.name)) != x.default}

    def __repr__(self) -> str:
        return f"horseshoe({', '.join(f'{name}={value}' for name, value in self._changed.items())})"

    def coefficients(
        self,
        variables: Declarations,
        frame: Frame,
        prefix: str,
        labels: Mapping[str, Sequence[str] | None],
        noise: Callable[[], Node] | None,
    ) -> dict[str, Node]:
        """For each of these terms that has no prior of its own, a part of one vector."""
        shapes = {
            name: () if its is None else (len(its),)
            for name, its in labels.items()
            if variables.priors.get(name) is None
        }
        if not (count := sum(map(math.prod, shapes.values()))):
            return {}
        scales = self._scales(variables, frame.encoding.transforms[ROWS]["rows"], prefix, count, noise)
        vector = variables.declare(f"{prefix}hs_b", dist.Normal(0, scales), (count,), known_as=list(shapes))
        variables.note(listing(list(shapes)), self, "as given", next(iter(shapes)))
        return dict(zip(shapes, ex.split(vector, list(shapes.values()))))

    def _scales(
        self, variables: Declarations, rows: int, prefix: str, count: int, noise: Callable[[], Node] | None
    ) -> Node:
        scale = self.scale_global if self.par_ratio is None else self.par_ratio / math.sqrt(rows)
        unit = noise() if noise and self.autoscale else 1
        shared = unit * variables.spread(f"{prefix}hs_global", dist.HalfStudentT(self.df_global, scale))
        scales = shared * variables.declare(f"{prefix}hs_local", dist.HalfStudentT(self.df, 1), (count,))
        if self.scale_slab == math.inf:
            return scales
        slab = variables.spread(f"{prefix}hs_slab", dist.InverseGamma(self.df_slab / 2, self.df_slab / 2))
        return scales / ex.sqrt(1 + ex.square(scales / self.scale_slab) / slab)

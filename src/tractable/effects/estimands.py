"""Draws of means or contrasts, with their labels and their table."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.graph import listing
from tractable.methods import Answer
from tractable.results import estimates, tables
from tractable.results.display import Block, Displayed

if TYPE_CHECKING:
    import pandas as pd


TRUTHS = ["FALSE", "TRUE"]


def label_of(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return TRUTHS[int(value)]
    return f"{value:.10g}" if isinstance(value, float) else str(value)


class Dimension(NamedTuple):
    name: str
    labels: list[str]
    numbers: Array | None = None
    """The values, if they are those of a number."""
    is_date: bool = False
    """Whether they count days since 1970."""
    is_response: bool = False
    """Whether the labels are the categories of the response."""

    @property
    def positions(self) -> Array:
        """On an axis."""
        return np.arange(len(self.labels), dtype=float) if self.numbers is None else self.numbers


@dataclass(repr=False, eq=False)
class Estimands(Displayed):
    """One for each combination of the labels of the `dimensions`, of which the last varies fastest."""

    title: str
    axis_label: str
    dimensions: list[Dimension]
    draws: Array
    """Of shape (draws, rows of the summary). Draw `i` belongs to the posterior's draw `i`."""
    null: float | None
    """The value of a contrast under no effect; None for means."""
    notes: list[str]
    answer: Answer

    @property
    def keys(self) -> list[tuple[str, ...]]:
        return list(itertools.product(*(dimension.labels for dimension in self.dimensions)))

    @property
    def labels(self) -> list[str]:
        """Of the rows of the summary."""
        return [", ".join(key) or "all" for key in self.keys]

    def __getitem__(self, key: Any) -> Array:
        """The draws of one row of the summary, such as `means["drug"]` or `means["drug", 2]`."""
        parts = key if isinstance(key, tuple) else (key,)
        label = ", ".join(map(label_of, parts))
        if label not in (labels := self.labels):
            hint = suggestion(label, labels) or f" The rows are {listing(list(map(repr, labels)))}."
            raise InputError(f"There is no row '{label}'.{hint}")
        return self.draws[:, labels.index(label)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.labels)

    def table(self, prob: float = 0.95) -> tables.Table:
        """With `to_markdown` and `to_latex`. The sign of a mean is given only where it is in doubt."""
        found = estimates.from_draws(self.draws, self.answer)
        points = tables.interval_and_median(self.draws, prob)
        table = tables.summarise(self.labels, points, found, prob, self.answer.chains > 0)
        signs = self.signs()
        has_signs = self.null is not None or np.minimum(*signs.values()).any()
        heading = ", ".join(its.name for its in self.dimensions)
        return table._replace(columns=table.columns | (signs if has_signs else {}), heading=heading)

    def signs(self) -> dict[str, Array]:
        null = self.null or 0
        return {f"P(<{null:g})": (self.draws < null).mean(0), f"P(>{null:g})": (self.draws > null).mean(0)}

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The columns of `post.summary()`, and the probabilities of lying below and above no effect."""
        import pandas as pd

        frame = self.table(prob).frame().assign(**self.signs())
        axes = [
            pd.Index(its.labels if its.numbers is None or its.is_date else its.numbers, name=its.name)
            for its in self.dimensions
        ]
        return frame.set_axis(pd.MultiIndex.from_product(axes) if axes[1:] else axes[0]) if axes else frame

    def blocks(self, prob: float = 0.95) -> Iterator[Block]:
        table = self.table(prob)
        yield self.title
        yield tables.rows(table, math.inf)
        yield from filter(None, [table.note, *self.notes])

"""`explore`: how each column of the data was read, before there is a model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tractable.arguments import as_list
from tractable.data import load
from tractable.errors import InputError, suggestion
from tractable.graph import listing
from tractable.plots.profiles import Profile, profile
from tractable.results.display import Block, Displayed, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Exploration(Displayed):
    """`found["x"]` is that column's profile."""

    columns: dict[str, Profile]
    response: str | None = None

    def __getitem__(self, name: str) -> Profile:
        if name not in self.columns:
            hint = suggestion(str(name), self.columns) or f" They have {listing(list(self.columns))}."
            raise InputError(f"The data have no column '{name}'.{hint}")
        return self.columns[name]

    def blocks(self) -> Iterator[Block]:
        shapes = {column.shape for column in self.columns.values()}
        rows = [f" of {counted(shape[0], 'row')}" for shape in shapes if len(shapes) == len(shape) == 1]
        yield counted(len(self.columns), "column") + "".join(rows)
        header = ["", "type", "size", "missing", "min", "max", "groups and their sizes"]
        yield [header, *(column.cells() for column in self.columns.values())]
        yield from (column.problem for column in self.columns.values() if column.problem)

    def plot(self, names: Sequence[str] | str | None = None) -> Figure:
        """The response against each other column, or those named; without a response, each one's spread."""
        from tractable.plots import scatter

        response = None if self.response is None else self[self.response]

        def fits(column: Profile) -> bool:
            return column.values.size > 1 and (response is None or column.shape == response.shape)

        for name in (names := as_list(names)):
            if not fits(self[name]):
                raise InputError(
                    self[name].problem or f"'{name}' has too few values, or not one for each row."
                )
        columns = [self[name] for name in names or self.columns if fits(self[name]) and name != self.response]
        if not (columns := columns if response is None else [response, *columns]):
            raise InputError("No column has more than one value, so there is nothing to plot.")
        return scatter.draw(columns, response)


def explore(data: Any, response: str | None = None) -> Exploration:
    """Each column's type as a model would read it, its range, its missing values and its group sizes.

    `data` is a mapping, a data frame or a file's path. `plot()` on the result draws them against `response`.
    """
    dataset = load(data)
    if not dataset:
        raise InputError("The data have no columns.")
    found = Exploration({name: profile(dataset, name) for name in dataset}, response)
    if response is not None and found[response].values.size < 2:
        raise InputError(found[response].problem or f"The response '{response}' needs more than one value.")
    return found

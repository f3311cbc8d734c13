"""The expected response under each combination of settings: the g-formula of Robins (1986), for each draw."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tractable.data import Column, Dataset
from tractable.data.cells import Cells
from tractable.effects.lifetimes import response_for
from tractable.effects.predictors import Predictors, Setting
from tractable.effects.response import OfSite
from tractable.effects.rows import crossed, rows_to_average
from tractable.effects.sums import weighted_sums
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula import FormulaModel, missing
from tractable.results import FittedModel
from tractable.results.prediction.extension import check_new_labels, extend
from tractable.results.prediction.groups import group_effects, groups_note, with_new_labels
from tractable.results.prediction.population import Population
from tractable.results.prediction.transfer import Transfer
from tractable.results.remarks import doubts

_FEW = 4  # draws
_SOLVER_SLACK = 1e-3  # relative; other times change the steps of a differential equation's solver


class Averaging(NamedTuple):
    """The options that `means` and `contrast` share."""

    over: Any = "fitted"
    weights: Any = None
    groups: str = "population"
    category: Any = None
    response: str | None = None
    back_transform: bool = True
    kind: str = "mean"
    times: Any = None
    most_rows: int | None = None
    """Of more rows than this, a sample is taken, as suffices for a picture."""


class Expectation:
    """`named` are the columns that will be set."""

    def __init__(self, post: FittedModel, named: Sequence[str], averaging: Averaging) -> None:
        self.post, self.model, self._groups = post, post.model.for_new_rows(), averaging.groups
        self.model.require_sites()
        self.response = response_for(
            self.model,
            averaging.response,
            averaging.category,
            averaging.back_transform,
            averaging.kind,
            averaging.times,
        )
        self.predictors = Predictors(self.response, named)
        self.effects = group_effects(self.model, averaging.groups, named)
        unused = {name for effect in self.effects for name in effect.columns}
        if isinstance(source := self.model.source, FormulaModel):
            unused -= set(source.statement.term_columns)
        self._others = [name for name in self.predictors.names if name not in (*named, *unused)]
        if self.model is not post.model and self._others and str(averaging.over) in ("fitted", "balanced"):
            raise InputError("The fitted rows were read in chunks, and are not kept. Give rows with over=.")
        self.rows = rows_to_average(self.predictors, averaging.over, averaging.weights, named, unused)
        self.rows = self.rows.thinned(averaging.most_rows) if averaging.most_rows else self.rows
        self._named, self._is_averaged = named, False
        self._cautions: list[str] = []

    @property
    def notes(self) -> list[str]:
        averaged = [f"Averaged over {self.rows.description}."] * self._is_averaged
        groups = groups_note(self._groups, self.effects)
        return [*averaged, *groups, *self.response.notes, *self._cautions, *doubts(self.post)]

    def __call__(
        self,
        settings: Mapping[str, Setting],
        copies: int = 1,
        change: Callable[[dict[str, Column]], dict[str, Column]] = lambda columns: columns,
    ) -> Array:
        """Of shape (draws, copies, *settings, categories or times). `change` makes the copies differ."""
        shape = [copies, *(len(setting.labels) for setting in settings.values())]
        size = math.prod(shape) * len(self.rows.weights)
        columns = change(crossed(self.rows, settings, copies))
        for name in settings:  # a value that is set takes the place of an imputed one
            columns.pop(missing.marker(name), None)
        is_as_fitted = self.rows.columns is self.predictors.fitted and not settings and copies == 1
        new = None if is_as_fitted else self._with_groups(columns, size)
        post, name = self.post, self.response.name
        transfer, wanted = extend(self.model, post.values, post.draws, [name], new, None)
        check_new_labels(transfer)
        if any(site.stages is not None for site in transfer.fresh) and new is not None:
            raise InputError(f"{name} is a time series, so other rows would be a forecast. Use predict.")
        self._is_averaged = bool(self._others) or not set(self._named) <= set(settings)  # as a slope is
        self._cautions = list(transfer.model.notes.get("Cautions", ()))
        places = _rows_first(wanted[name], size)
        weights = np.broadcast_to(self.rows.weights, (len(self.rows.weights), places[0].size)).ravel()

        def average(functions: Sequence[OfSite]) -> Array:
            population = Population(transfer.model, self.effects, self._groups)
            nodes = self.response.nodes(functions, transfer.model, places, population)
            integral = population.integral(nodes, post, transfer)
            values = transfer.values_of(integral.unknowns, post.values, post.draws, np.random.default_rng(0))
            return weighted_sums(integral, weights / weights.sum(), values, post.draws)

        if math.prod(shape) > 1 and not isinstance(self.model.source, FormulaModel):
            self._require_independent_settings(columns, size, transfer, places)
        sums = self.response.estimate(average)
        if np.isnan(sums).any():
            raise InputError(
                f"The {self.response.title} is not defined in some draws: its distribution has no mean, or "
                "is given a value outside its domain."
            )
        return sums.reshape(post.draws, *shape, -1)

    def _require_independent_settings(
        self, columns: dict[str, Column], size: int, transfer: Transfer, places: Array
    ) -> None:
        """All settings share one model, so the rows of one must not act on another's, as doses would."""
        post, name, count = self.post, self.response.name, len(self.rows.weights)
        together, again = (self._typical_means(transfer, places, seed) for seed in range(2))
        for rows in np.arange(count), np.arange(size - count, size):
            new = self._with_groups({key: column.take_rows(rows) for key, column in columns.items()}, count)
            own, wanted = extend(self.model, post.values, post.draws, [name], new, None)
            alone = self._typical_means(own, _rows_first(wanted[name], count), 0)
            is_settled = together[:, rows] == again[:, rows]  # what is drawn afresh cannot be compared
            slack = _SOLVER_SLACK * np.abs(np.where(np.isfinite(alone), alone, 0)).max()
            if (is_settled & ~np.isclose(alone, together[:, rows], 0, slack)).any():
                raise InputError(
                    f"In this model a row's {name} depends on other rows, as through doses or a running "
                    "total, so the rows of one setting would change those of another. Set such a column to "
                    "0 with at=, or use predict."
                )

    def _typical_means(self, transfer: Transfer, places: Array, seed: int) -> Array:
        """In a few draws, with the shape (draws, rows, all else)."""
        population, count = Population(transfer.model, self.effects, "typical"), min(self.post.draws, _FEW)
        nodes = self.response.nodes(self.response.functions, transfer.model, places, population)
        integral = population.integral(nodes, self.post, transfer)
        some = {symbol: draws[:count] for symbol, draws in self.post.values.items()}
        values = transfer.values_of(integral.unknowns, some, count, np.random.default_rng(seed))
        return np.stack(integral(values, count), -1).reshape(count, len(places), -1)

    def _with_groups(self, columns: dict[str, Column], size: int) -> Dataset:
        # A model without predictors takes the number of rows from any column.
        counter = [Column("", Cells(np.zeros(size)))] * (not columns)
        return with_new_labels(self.model, Dataset([*columns.values(), *counter]), self.effects, False)


def _rows_first(places: Array, size: int) -> Array:
    places = np.atleast_1d(places)
    return np.moveaxis(places, places.shape.index(size), 0)

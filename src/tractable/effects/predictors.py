"""The columns on which a response depends, and the values that each can be set to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tractable.data import Column, Dataset, dates, load
from tractable.data.cells import Cells
from tractable.data.inputs import require_same_units
from tractable.effects.estimands import TRUTHS, Dimension, label_of
from tractable.effects.response import Response, trials
from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.expressions.ode import solutions_in
from tractable.frontends.accuracy import all_nodes
from tractable.frontends.formula import FormulaModel, fitted_rows
from tractable.frontends.formula.frame import holds_truths
from tractable.frontends.formula.tree import Call, Name, Tree, columns, is_call, spell
from tractable.frontends.formula.vocabulary import FACTORS, LOGICALS
from tractable.graph import listing
from tractable.results.prediction.groups import columns_in, subscripts
from tractable.results.prediction.replication import predictive_sites, sites_of

_FEW_VALUES = 12  # a number with more is set to its quartiles


class Setting(NamedTuple):
    """The values that a column takes in turn."""

    values: Column
    dimension: Dimension

    @property
    def labels(self) -> list[str]:
        return self.dimension.labels


class Predictors:
    """`named` are the columns that will be set. They tell which axis of a response has the rows."""

    def __init__(self, response: Response, named: Sequence[str]) -> None:
        self.response, model = response, response.model
        self._data = data = fitted_rows(model)
        self.stepped: set[str] = set()
        """The numbers at which the response jumps, as under `I(x > 0)`."""
        if isinstance(model.source, FormulaModel):
            self._read_formula(model.source)
        else:
            self._read_graph()
        for name in (name for name in named if name not in self.names):
            hint = suggestion(name, self.names) or f" It has {listing(self.names) or 'none'}."
            raise InputError(f"'{name}' is not a predictor of {response.name}.{hint}")
        self.size = next(
            (data[name].shape[0] for name in (*named, *self.names)), max(response.shape[:1] or [1])
        )
        if len({data[name].shape for name in named}) > 1:
            raise InputError(
                f"{listing(named)} lie along different axes of {response.name}. Set those of one."
            )
        self.columns = {name: data[name] for name in data if data[name].shape[:1] == (self.size,)}
        """All that describe a row."""
        self.fitted = self.columns
        """The same, but such that the rows keep any imputed values."""
        if isinstance(model.source, FormulaModel) and (marked := model.source.as_imputed(self.columns)):
            self.fitted = self.columns | marked

    def _read_formula(self, source: FormulaModel) -> None:
        stated, encoding = source.statement, source.encoding
        predictors = (stated.mean, *stated.others.values())
        self.names = list(dict.fromkeys(name for predictor in predictors for name in predictor.columns))
        each = [its.statement for its in source.responses]
        bounds = [tree for its in each for tree in its.bounds]
        self.names += [name for name in columns(*stated.strata, *bounds) if name not in self.names]
        self.sizes = columns(*(its.additions.get(key, 0.0) for its in each for key in ("n", "se")))
        """The columns that give a row's trials or its standard error."""
        self._factors = {name for name in self.names if encoding.is_factor.get(name)} | stated.groups
        self._orders: dict[str, list[str]] = {}
        groups = [tree for predictor in predictors for part in predictor.groups for tree in part.group]
        for tree in (*stated.variables, *groups):
            inner = tree
            while is_call(inner, *FACTORS):
                inner = inner.arguments[0]
            if inner is not tree and isinstance(inner, Name):
                self._factors.add(inner.text)
                self._orders[inner.text] = encoding.levels.get(spell(tree), [])
            self.stepped.update(_stepped(tree))

    def _read_graph(self) -> None:
        model, name, data = self.response.model, self.response.name, self._data
        sites = predictive_sites(model, name)
        own = columns_in(site.value for site in sites_of(model, name)) | {name}
        counts = [count for site in sites if (count := trials(site.distribution)) is not None]
        self.sizes = [its for its in columns_in(counts) if its in data]
        lengths = {(length,) for length in self.response.shape}
        self.names = [its for its in data if data[its].shape in lengths and its not in own]
        self._orders = {}
        self._factors = set(subscripts(model, self.names))

    def by_row(self, values: Array) -> Array:
        """An array in the shape of the response, as a matrix with a row for each row."""
        values = np.atleast_1d(values)
        return np.moveaxis(values, values.shape.index(self.size), 0).reshape(self.size, -1)

    def is_factor(self, name: str) -> bool:
        """A number with two values counts as one."""
        if name in self._factors:
            return True
        numbers = self._data[name].numbers()
        return np.unique(numbers[~np.isnan(numbers)]).size == 2

    def is_logical(self, name: str) -> bool:
        return name not in self._factors and holds_truths(self._data[name])

    def setting(self, name: str, at: Mapping[str, Any]) -> Setting:
        """The values in `at`, or else every level of a factor, or the quartiles of a number."""
        if name in at:
            given = _given(name, at[name])
            is_level = name in self._factors and (given.is_text or not self._is_solved_at(name))
            if is_level or (given.is_text and self.is_factor(name)):
                return self._levels(name, [given.levels()[0][code] for code in given.levels()[1]])
            require_same_units(self._data, Dataset([given]))
            return self._numbers(name, given.numbers())
        if name in self._factors:
            return self._levels(name, self._orders.get(name) or self._data[name].levels()[0])
        numbers = self._data[name].numbers()
        if len(distinct := np.unique(numbers[~np.isnan(numbers)])) > _FEW_VALUES:
            distinct = np.unique(np.nanquantile(numbers, [0.25, 0.5, 0.75], method="inverted_cdf"))
        return self._numbers(name, distinct)

    def _is_solved_at(self, name: str) -> bool:
        """The times of a differential equation look like subscripts if they are whole, but can be any."""
        column, solutions = self._data[name], solutions_in(all_nodes(self.response.model))
        return not column.is_text and any(np.isin(column.numbers(), its.times).all() for its in solutions)

    def _numbers(self, name: str, numbers: Array) -> Setting:
        if not np.isfinite(numbers).all():
            raise InputError(f"at gives '{name}' a value that is not a finite number.")
        if self.is_logical(name) and np.isin(numbers, (0, 1)).all():
            return Setting(Column(name, Cells(numbers)), Dimension(name, [TRUTHS[int(x)] for x in numbers]))
        labels = list(map(label_of, numbers))
        if is_date := self._data[name].notation.unit == dates.UNIT:
            labels = numbers.astype("datetime64[D]").astype(str).tolist()
        return Setting(Column(name, Cells(numbers)), Dimension(name, labels, numbers, is_date))

    def _levels(self, name: str, labels: list[str]) -> Setting:
        """Each is taken from a fitted row, so that it reads as it did in the fit."""
        levels, codes = self._data[name].levels()
        firsts = dict(zip(levels, np.unique(codes, return_index=True)[1][-len(levels) :]))
        for label in (label for label in labels if label not in firsts):
            hint = suggestion(label, levels) or f" Its levels are {listing(levels)}."
            raise InputError(f"{name} has no level '{label}'.{hint}")
        rows = np.array([firsts[label] for label in labels])
        return Setting(self._data[name].take_rows(rows), Dimension(name, labels))


def shifted(column: Column, steps: Array) -> Column:
    return replace(column, cells=Cells(column.numbers() + steps), settled=None, declared=None)


def _given(name: str, value: Any) -> Column:
    values = [value] if isinstance(value, str) or not np.iterable(value) else list(value)
    column = load({name: values})[name]
    if len(column.shape) != 1 or not values or column.missing().any():
        raise InputError(f"at gives '{name}' {value!r}, but must give it a value or a list of values.")
    if len(set(map(str, values))) < len(values):
        raise InputError(f"at gives '{name}' the same value twice.")
    return column


def _stepped(tree: Tree) -> list[str]:
    if is_call(tree, *LOGICALS, *FACTORS, "cut"):
        return columns(tree)
    return (
        [name for argument in tree.arguments for name in _stepped(argument)] if isinstance(tree, Call) else []
    )

"""Marginal means, contrasts and slopes: what a model says of the response, on the response's own scale."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tractable import runtime
from tractable.data import Column
from tractable.effects.comparisons import SCALES, contrasts_of
from tractable.effects.estimands import Dimension, Estimands
from tractable.effects.expectation import Averaging, Expectation
from tractable.effects.predictors import Predictors, Setting, shifted
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.graph import listing
from tractable.results import FittedModel
from tractable.results.record import without_workings

__all__ = ["Averaging", "Estimands", "contrast", "means"]

Names = Sequence[str] | str | None
_STEP = 1e-6  # of a number's sd, for its slope
_ROUNDING = 1e-13  # of the means that a contrast compares


@runtime.numerical
def means(post: FittedModel, by: Names, at: Mapping[str, Any] | None, averaging: Averaging) -> Estimands:
    by, at = _names(by, "by"), _checked(at)
    expectation = Expectation(post, named := list(dict.fromkeys([*by, *at])), averaging)
    settings = {name: expectation.predictors.setting(name, at) for name in named}
    titles = expectation.response.title, expectation.response.axis_label
    return _estimands(expectation, titles, [], settings, by, expectation(settings), None)


@runtime.numerical
def contrast(
    post: FittedModel,
    name: Names,
    by: Names,
    at: Mapping[str, Any] | None,
    compare: Any,
    scale: str,
    averaging: Averaging,
) -> Estimands:
    names, by, at = _names(name, "name"), _names(by, "by"), _checked(at)
    if not names:
        raise InputError("Name the predictor whose levels are to be compared, or whose slope is wanted.")
    if scale not in list(SCALES):
        raise InputError(f"scale is {scale!r}, but must be 'difference', 'ratio' or 'odds_ratio'.")
    noun, sign, link, inverse, rule = SCALES[scale]
    expectation = Expectation(post, list(dict.fromkeys([*names, *by, *at])), averaging)
    predictors = expectation.predictors
    slope = _slope(predictors, names, by, at)
    if slope and not names[1:] and compare != "reference":
        raise InputError(f"{slope} is a number, and has a slope. To compare its values, list them in at=.")
    factors = [name for name in names if name != slope]
    if both := [name for name in factors if name in by]:
        raise InputError(f"{both[0]} cannot be both compared and in by.")
    others = {name: predictors.setting(name, at) for name in (*by, *at) if name not in factors}
    settings = {name: predictors.setting(name, at) for name in factors} | others
    if slope is None:
        compared, matrices = expectation(settings), [np.ones((1, 1))]
    else:
        step = _STEP * (np.nanstd(predictors.columns[slope].numbers()) or 1.0)
        compared = _a_step_apart(expectation, settings, slope, step)
        matrices = [np.array([[-1, 1]]) / step]
    if not np.isfinite(compared := link(compared)).all() and rule:
        raise InputError(
            f"For scale={scale!r}, the {expectation.response.title} must be {rule} in every draw."
        )
    dimensions = []
    for name in factors:
        how = compare if name == factors[0] or isinstance(compare, str) else "reference"
        contrasts = contrasts_of(name, settings[name].labels, how, sign)
        dimensions.append(Dimension(name, list(contrasts)))
        matrices.append(np.array(list(contrasts.values())))
    noun = "slope" if slope and not factors and scale == "difference" else noun
    if factors[1:]:
        noun = f"{'difference' if scale == 'difference' else 'ratio'} of {noun}s"
    unit, joint = f", per unit of {slope}" * bool(slope), "in" if noun.endswith(("ence", "ences")) else "of"
    titles = f"{noun} {joint} the {expectation.response.title}{unit}", noun + unit
    draws = inverse(_combined(compared, matrices))
    return _estimands(expectation, titles, dimensions, others, by, draws, float(inverse(np.zeros(()))))


def _slope(predictors: Predictors, names: list[str], by: list[str], at: Mapping[str, Any]) -> str | None:
    """The number among the names, unless `at` lists values of it to be compared."""
    numbers = [
        name
        for name in names
        if not predictors.is_factor(name) and (name in by or np.size(at.get(name, 0)) < 2)
    ]
    if numbers[1:]:
        raise InputError(
            f"{listing(numbers)} are both numbers. List in at= the values of one to be compared."
        )
    if numbers and numbers[0] in predictors.stepped:
        raise InputError(
            f"The response jumps at some value of {numbers[0]}, so it has no slope. "
            f"List the values to be compared, as in at={{{numbers[0]!r}: [0, 1]}}."
        )
    return next(iter(numbers), None)


def _a_step_apart(expectation: Expectation, settings: Mapping[str, Setting], name: str, step: float) -> Array:
    """The means as they are, and with a number raised. A root is vertical at 0, which a second step shows."""
    column = settings[name].values if name in settings else expectation.rows.columns.get(name)
    if column is None:
        raise InputError(f"The rows in over= lack '{name}'. Add it, or set it with at=.")
    steps = step * np.arange(3 if np.nanmin(column.numbers()) == 0 else 2)

    def shift(columns: dict[str, Column]) -> dict[str, Column]:
        return columns | {
            name: shifted(columns[name], np.repeat(steps, columns[name].shape[0] // len(steps)))
        }

    found = expectation(settings, len(steps), shift)
    rises = np.diff(found, axis=1)
    if abs(rises[:, -1] - rises[:, 0]).max() > 0.05 * abs(rises).max() + 1e-3 * _STEP * np.ptp(found):
        raise InputError(f"The response has no finite slope where {name} is 0. Give other values with at=.")
    return found[:, :2]


def _combined(means: Array, matrices: Sequence[Array]) -> Array:
    """Each matrix acts on the next axis after that of the draws. What is only rounding becomes zero."""
    total, size = means, abs(means)
    for axis, matrix in enumerate(matrices, 1):
        total = np.moveaxis(np.tensordot(matrix, total, (1, axis)), 0, axis)
        size = np.moveaxis(np.tensordot(abs(matrix), size, (1, axis)), 0, axis)
    return np.where((abs(total) <= _ROUNDING * size).all(0), 0, total)


def _estimands(
    expectation: Expectation,
    titles: tuple[str, str],
    first: list[Dimension],
    settings: Mapping[str, Setting],
    by: list[str],
    draws: Array,
    null: float | None,
) -> Estimands:
    """A column that is held at one value is named in a note, and not in every row."""
    held = {name: its.labels[0] for name, its in settings.items() if name not in by and not its.labels[1:]}
    varied = [its.dimension for name, its in settings.items() if name not in held]
    notes = [f"At {listing([f'{name} = {label}' for name, label in held.items()])}."] * bool(held)
    title, axis_label = titles
    return Estimands(
        title[0].upper() + title[1:],
        axis_label,
        [*first, *varied, *expectation.response.dimensions],
        draws.reshape(len(draws), -1),
        null,
        [*notes, *expectation.notes],
        without_workings(expectation.post.record.answer),
    )


def _names(given: Names, option: str) -> list[str]:
    names = [] if given is None else given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{option} must be the name of a predictor, or a list of such names.")
    return list(dict.fromkeys(map(str, names)))


def _checked(at: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if not (at is None or (isinstance(at, Mapping) and all(isinstance(name, str) for name in at))):
        raise InputError("at must give values by the name of a predictor, as in at={'age': [40, 60]}.")
    return at or {}

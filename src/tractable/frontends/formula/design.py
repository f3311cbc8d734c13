"""The values of a block's columns in some rows, and their labels."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from tractable import runtime
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula.factors import Factor
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.specification import Block, Variable
from tractable.frontends.formula.terms import Term, name_of
from tractable.thresholds import MANY_LEVELS


def as_written(frame: Frame, block: Block) -> Array:
    """Of shape (columns, rows)."""
    runtime.before_pass(len(block.cells) * frame.size)
    parts = [_part(frame, variable, places) for variable, places in zip(block.variables, block.cells.T)]
    return np.asarray(functools.reduce(np.multiply, parts), float) if parts else np.ones((1, frame.size))


def _part(frame: Frame, variable: Variable, places: Array) -> Array:
    if variable.has_levels:
        codes = frame.codes(variable)
        at_level = np.asarray(codes == places[:, None])
        return at_level - (codes == variable.reference) * 1.0 if variable.sums_to_zero else at_level
    values = frame.basis(variable.tree)
    return values[places] if values.ndim > 1 else np.broadcast_to(values, (len(places), frame.size))


class Indicators(NamedTuple):
    """The columns of a factor with many levels, which are never written out."""

    places: Array
    """For each row, the column that is not 0; past the last one if there is none."""
    values: Array | float = 1.0

    @classmethod
    def of(cls, frame: Frame, block: Block) -> Indicators:
        (variable,), count = block.variables, len(block.cells)
        codes, places = frame.codes(variable), np.full(len(frame.labels(variable)), count)
        places[block.cells[:, 0]] = np.arange(count)
        return cls(places[codes])


Columns = Array | Indicators


def has_many_levels(block: Block) -> bool:
    are_indicators = [variable.kind == "factor" and not variable.sums_to_zero for variable in block.variables]
    return are_indicators == [True] and len(block.cells) > MANY_LEVELS


def centred(values: Array, loadings: Mapping[Term, Array], simpler: Mapping[Term, Columns]) -> Array:
    for term, loading in loadings.items():
        runtime.before_pass(values.size)
        if isinstance(its := simpler[term], Indicators):
            part = np.pad(loading.T, [(0, 0), (0, 1)])[:, its.places] * its.values
        else:
            part = loading.T * its if len(loading) == 1 else runtime.product(loading.T, its)
        values = np.subtract(values, part, out=part)
    return values


def design(frame: Frame, blocks: Iterable[Block]) -> dict[Term, Array]:
    """Each block's centred columns."""
    found: dict[Term, Array] = {}
    for block in blocks:
        found[block.term] = centred(as_written(frame, block), block.loadings, found)
    return found


def sparse_design(frame: Frame, blocks: Iterable[Block]) -> dict[Term, Columns]:
    """As `design`, but with `Indicators` where they serve."""
    found: dict[Term, Columns] = {}
    for block in blocks:
        if has_many_levels(block) and not block.loadings:
            found[block.term] = Indicators.of(frame, block)
        else:
            found[block.term] = centred(as_written(frame, block), block.loadings, found)
    return found


def labels(frame: Frame, block: Block) -> list[str] | None:
    """None for a single column that the term's name describes. A logical's contrast needs no label."""
    axes = [
        np.array(frame.labels(variable), dtype=object)[places]
        for variable, places in zip(block.variables, block.cells.T)
        if variable.kind != "number" and (variable.kind != "logical" or variable.reference != 0)
    ]
    return list(map(",".join, zip(*axes))) if axes else None


def grouping(frame: Frame, group: Term) -> Factor:
    """The combinations of levels that occur: those of the training rows first."""
    levels, codes, _ = frame.factor(group[0], extensible=True)
    if len(group) == 1:
        return Factor(levels, codes)
    for variable in group[1:]:
        inner = frame.factor(variable, extensible=True)
        count = len(inner.levels)
        pairs, codes = np.unique(codes * count + inner.codes, return_inverse=True)
        levels = [f"{levels[pair // count]}:{inner.levels[pair % count]}" for pair in pairs.tolist()]
    if len(set(levels)) < len(levels):
        raise InputError(f"Colons in the labels give two groups of {name_of(group)} one name. Remove them.")
    known = frame.encoding.levels.setdefault(name_of(group), levels)
    places = {level: place for place, level in enumerate(dict.fromkeys(known + levels))}
    return Factor(list(places), np.array([places[level] for level in levels])[codes])

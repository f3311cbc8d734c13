"""One formula on several subsets of a table, whose coefficients are to be compared by name."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from tractable.data import Dataset
from tractable.errors import InputError
from tractable.frontends.formula import FormulaModel, factors, surv
from tractable.frontends.formula.tree import Name, Tree, columns, spell
from tractable.graph import Model


def first_levels(formula: FormulaModel, table: Dataset) -> dict[Tree, str]:
    """Of each factor, in the whole table."""
    found = {}
    response = [its.statement.response for its in formula.responses if its.family == "categorical"]
    for tree in [*formula.statement.variables, *response]:
        with contextlib.suppress(InputError):  # a subset that has the fault reports it
            frame = formula.frame_class(table, columns(tree), (), True, formula.encoding.copy())
            if tree in response or frame.is_factor(tree):
                levels, codes, _ = frame.factor(tree)
                found[tree] = levels[factors.reference(tree, codes)]
    return found


def with_factors(formula: FormulaModel, firsts: Mapping[Tree, str]) -> FormulaModel:
    """A column of labels such as K, 1 and 2 is a factor even in a subset that has no K."""
    words = {
        tree.text: True for tree in formula.statement.variables if isinstance(tree, Name) and tree in firsts
    }
    return replace(formula, encoding=replace(formula.encoding, is_factor=formula.encoding.is_factor | words))


def with_status_coding(formula: FormulaModel, table: Dataset) -> FormulaModel:
    """Where 1 is censored and 2 an event, a subset without events must not read its 1 as an event."""
    encoding = formula.encoding.copy()
    for additions in (
        its.statement.additions for its in formula.responses if "surv" in its.statement.additions
    ):
        with contextlib.suppress(InputError):
            frame = formula.frame_class(table, columns(additions["cens"]), (), True, encoding.copy())
            surv.event_code(frame, additions["cens"])
            encoding.transforms.update(frame.encoding.transforms)
    return replace(formula, encoding=encoding)


def other_references(model: Model, firsts: Mapping[Tree, str]) -> dict[str, list[str]]:
    """For each variable that is measured from other levels than the table's first: those, as in arm=b."""
    formula: FormulaModel = model.source
    specifications = [its.specification for its in formula.responses if its.specification is not None]
    used = [(v.tree, v.reference) for its in specifications for block in its.blocks for v in block.variables]
    levels = {
        tree: formula.encoding.levels[spell(tree)][place]
        for tree, place in [*used, *((its.response, 0) for its in specifications)]
        if tree in firsts and place is not None and spell(tree) in formula.encoding.levels
    }
    moved = {tree: f"{spell(tree)}={level}" for tree, level in levels.items() if level != firsts[tree]}
    if not moved:
        return {}
    builder = formula.builder(formula.frame(model.data))
    builder.model()
    found = {name: [moved[t] for t in moved if t in its] for name, its in builder.variables.baselines.items()}
    return {name: references for name, references in found.items() if references}

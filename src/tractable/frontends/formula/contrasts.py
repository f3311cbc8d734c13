"""Which columns a term has: R's rule (Chambers and Hastie, Statistical Models in S, section 2.4.1)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from tractable import limits
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.specification import Block, Variable
from tractable.frontends.formula.terms import Term, name_of
from tractable.frontends.formula.tree import Tree

Coded: TypeAlias = tuple[Variable, ...]


def coded(
    frame: Frame, terms: list[Term], order: Sequence[Tree], first: Callable[[Tree], int]
) -> list[Coded]:
    """A factor loses its `first` level if an earlier term has all the other variables of its term.

    Without an intercept, the first factor of all keeps it. `order` is that of first mention.
    """
    found, may_lose = [], () in terms
    for place, term in enumerate(terms):
        variables = {tree: Variable(tree, frame.kind(tree)) for tree in term}
        for tree in (tree for tree in sorted(term, key=order.index) if variables[tree].has_levels):
            rest = set(term) - {tree}
            if may_lose and (not rest or any(map(rest.issubset, terms[:place]))):
                variables[tree] = variables[tree]._replace(reference=first(tree))
            may_lose = True
        found.append(tuple(variables.values()))
    return found


def laid_out(frame: Frame, terms: list[Coded], order: Sequence[Tree]) -> list[Block]:
    """Blocks that are not centred yet, the constant one first. The earliest in `order` varies fastest."""
    blocks, total, advice = list[Block](), 0, "Many levels suit a group term, as in (1 | g)."
    for variables in terms:
        term = tuple(variable.tree for variable in variables)
        axes = [[i for i in range(len(frame.labels(v))) if i != v.reference] for v in variables]
        count = math.prod(map(len, axes))
        total += count * frame.size
        limits.COLUMNS.check(count, name_of(term), advice)
        limits.ELEMENTS.check(total, f"The design, with {name_of(term)}", advice)
        cells = np.array(np.meshgrid(*axes, indexing="ij"), dtype=int).reshape(len(axes), count)
        if len(term) > 1:
            cells = cells[:, np.lexsort(cells[np.argsort([order.index(tree) for tree in term])])]
        is_complete = all(variable.has_levels and variable.reference is None for variable in variables)
        is_constant = is_complete and not any(block.is_constant for block in blocks)
        blocks.append(Block(variables, cells.T, {}, is_constant))
    return sorted(blocks, key=lambda block: not block.is_constant)

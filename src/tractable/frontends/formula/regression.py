"""The outline of a built formula, from which its tables are made."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tractable.frontends.formula import design
from tractable.frontends.formula.builder import Builder
from tractable.frontends.formula.groups import EffectNames
from tractable.frontends.formula.specification import Block
from tractable.graph.regression import GroupEffect, Regression


def described(text: str, family: str, link: str, builders: list[Builder]) -> Regression:
    """The `builders`, one for each response, have made their model."""
    seen, variables = np.any([its.response.seen for its in builders], axis=0), builders[0].variables
    groups = {
        name: int(np.count_nonzero(np.bincount(codes[seen]))) for name, codes in variables.groups.items()
    }
    effects = [effect for builder in builders for effect in _effects(builder)]
    return Regression(text, family, link, int(seen.sum()), groups, variables.kinds, effects)


def _effects(builder: Builder) -> Iterator[GroupEffect]:
    for prefix, predictor in builder.predictors.items():
        shared = {frozenset(block.term): block for block in predictor.blocks}
        for effects in predictor.effects:
            for block in effects.blocks:
                naming = EffectNames.of(builder.frame, [block], effects.group, prefix)
                partner = shared.get(frozenset(block.term))
                coefficients = _coefficients(builder, prefix, partner)
                has_total = partner is None or set(partner.variables) == set(block.variables)
                for name, column in zip(naming.effects, _columns(block)):
                    yield GroupEffect(name, naming.group, coefficients.get(column), has_total)


def _columns(block: Block) -> list[frozenset[object]]:
    """Alike for a:b and b:a."""
    return [frozenset(zip(block.variables, cell)) for cell in block.cells.tolist()]


def _coefficients(builder: Builder, prefix: str, block: Block | None) -> dict[frozenset[object], str]:
    """The name of each column's coefficient. An ordinal model's intercept has none."""
    if block is None or (name := builder.variables.coefficients.get((prefix, block.term))) is None:
        return {}
    labels = design.labels(builder.frame, block)
    return dict(zip(_columns(block), [name] if labels is None else [f"{name}[{x}]" for x in labels]))

"""Effects that vary by group: normal, with mean zero.

Correlated effects have their default priors for centred columns, like the shared coefficients. Centring
would change the meaning of uncorrelated ones, and of a user's prior, so those stay as written.
"""

from __future__ import annotations

import itertools

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import limits
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula.coefficients import AT_MEANS
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.design import Block, design, grouping
from tractable.frontends.formula.families import WIDTH
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.terms import GroupTerm, name_of


def group_part(variables: Declarations, frame: Frame, term: GroupTerm, prefix: str, unit: float) -> Node:
    """The term's part of a linear predictor."""
    group, (levels, codes, _) = name_of(term.group), grouping(frame, term.group)
    context = f"({' + '.join(map(name_of, term.terms))} | {group})"
    blocks = design(frame, term.terms, context, centred=False)
    columns = [prefix + column for block in blocks for column in _column_names(block)]
    names = [f"{column}|{group}" for column in columns]
    for name in (name for name in names if name in variables.graph.quantities):
        raise InputError(
            f"The formula has the effect {name} twice. To leave out an intercept, write (0 + x | g)."
        )
    sds = [variables.name(f"sd({name})", Kind.SPREAD) for name in names]
    names = [variables.name(name, Kind.EFFECT) for name in names]
    if term.correlated and len(names) > 1:
        limits.CORRELATED.check(len(names), context)
        matrix, whole = f"cor({prefix}{group})", f"({' + '.join(columns)}|{group})"
        if len(names) == 2 and variables.priors.get(pair := f"cor({','.join(columns)}|{group})"):
            matrix = pair
        if all(variables.priors.get(name) is None for name in (*sds, matrix)):
            blocks = design(frame, term.terms, context)
        mixing = _mixing(blocks)
        covariance = _covariance(variables, sds, matrix, whole, _scales(blocks, unit), mixing)
        joint = variables.declare(
            whole, dist.MultivariateNormal(0, cov=covariance), (len(levels), len(names)), levels
        )
        effects = [joint[:, j] for j in range(len(names))]
        for j, name in enumerate(names):
            variables.declare(name, joint @ mixing[j], labels=levels)
        known = ex.matmul(mixing, covariance @ mixing.T)
        for i, j in itertools.combinations(range(len(names)), 2):
            name = variables.name(f"cor({columns[i]},{columns[j]}|{group})", Kind.SPREAD)
            variables.declare(name, known[i, j] / ex.sqrt(known[i, i] * known[j, j]))
    else:
        spreads = [
            variables.positive(sd, dist.HalfNormal(scale)) for sd, scale in zip(sds, _scales(blocks, unit))
        ]
        effects = [
            variables.declare(name, dist.Normal(0, sd), (len(levels),), levels)
            for name, sd in zip(names, spreads)
        ]
    weights = [ex.Data(name_of(b.term), column) if b.term else None for b in blocks for column in b.values]
    parts = [
        ex.take(effect, codes) if x is None else ex.take(effect, codes) * x
        for effect, x in zip(effects, weights)
    ]
    return sum(parts[1:], parts[0])


def _column_names(block: Block) -> list[str]:
    name = name_of(block.term)
    return [name] if block.labels is None else [f"{name}.{label}" for label in block.labels]


def _scales(blocks: list[Block], unit: float) -> Array:
    return np.concatenate([WIDTH * unit / block.spread for block in blocks])


def _mixing(blocks: list[Block]) -> Array:
    """The matrix that turns the effects of centred columns into those of the columns as written."""
    starts = np.cumsum([0, *(len(block.values) for block in blocks)])
    places = {block.term: slice(start, stop) for block, start, stop in zip(blocks, starts, starts[1:])}
    centring = np.eye(starts[-1])
    for block in blocks:
        for term, loading in block.loadings.items():
            centring[places[term], places[block.term]] = loading
    return np.triu(np.linalg.inv(centring))


def _covariance(
    variables: Declarations, sds: list[str], matrix: str, whole: str, scales: Array, mixing: Array
) -> Node:
    """That of the centred effects. The standard deviations get their names for the effects as written."""
    order, is_moved = len(sds), [bool(row.any()) for row in np.triu(mixing, 1)]
    given = variables.priors.get(matrix)
    if given is not None and not (isinstance(given, dist.LKJ) and given.order in (2, order)):
        raise InputError(
            f"The prior of {matrix} is {given!r}, but must be LKJ({order}, eta), as in LKJ({order}, 2)."
        )
    prior = dist.LKJ(order, 1 if given is None else given.eta)
    spreads = []
    for name, scale, moved in zip(sds, scales, is_moved):
        default = dist.HalfNormal(scale)
        if moved:
            variables.note(name, default, AT_MEANS)
        spreads.append(
            variables.declare(f"centred {name}", default) if moved else variables.positive(name, default)
        )
    variables.note(matrix, prior, "as given" if given else AT_MEANS * any(is_moved))
    spread = ex.stack(spreads)
    covariance = ex.outer(spread, spread) * variables.declare(f"cor{whole}", prior, (order, order))
    for j in np.flatnonzero(is_moved):
        variables.declare(sds[j], ex.sqrt(ex.sum_over(covariance * np.outer(mixing[j], mixing[j]))))
    return covariance

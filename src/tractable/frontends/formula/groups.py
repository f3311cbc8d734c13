"""Effects that vary by group: normal, with mean zero."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import limits
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula import design, kinship
from tractable.frontends.formula.coefficients import AT_MEANS, baselines, unestimated
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.specification import Block, Effects, LinearPredictor
from tractable.frontends.formula.terms import Term, name_of
from tractable.graph import NormalPrior, listing

Member: TypeAlias = tuple[str, Effects]
"""A group term, after the prefix of its predictor."""


class EffectNames(NamedTuple):
    columns: list[str]
    group: str
    matrix: str
    """Of all the correlations."""

    @classmethod
    def of(cls, frame: Frame, blocks: list[Block], group: Term, prefix: str) -> EffectNames:
        columns = []
        for block in blocks:
            name, labels = prefix + name_of(block.term), design.labels(frame, block)
            columns += [name] if labels is None else [f"{name}.{label}" for label in labels]
        return cls(columns, name_of(group), f"cor({prefix}{name_of(group)})")

    @classmethod
    def together(cls, frame: Frame, members: list[Member]) -> EffectNames:
        each = [cls.of(frame, term.blocks, term.group, prefix) for prefix, term in members]
        label, group = members[0][1].label, each[0].group
        matrix = each[0].matrix if label is None else f"cor({label}|{group})"
        return cls([column for its in each for column in its.columns], group, matrix)

    @property
    def effects(self) -> list[str]:
        return [f"{column}|{self.group}" for column in self.columns]

    @property
    def joint(self) -> str:
        """The variable that holds all the effects, if they are correlated."""
        return f"({' + '.join(self.columns)}|{self.group})"

    @property
    def joint_matrix(self) -> str:
        return f"cor{self.joint}"

    @property
    def pairs(self) -> list[str]:
        limits.CORRELATED.check(len(self.columns), f"({listing(self.columns, 3)} | {self.group})")
        return [f"cor({a},{b}|{self.group})" for a, b in itertools.combinations(self.columns, 2)]

    @property
    def spreads(self) -> list[str]:
        """All that can take a prior, if the effects are correlated."""
        return [*(f"sd({name})" for name in self.effects), *self.pairs, self.matrix]


def link(variables: Declarations, predictors: Mapping[str, LinearPredictor]) -> None:
    """Before any is built, note the labelled terms of these predictors, which go by their prefixes."""
    for prefix, predictor in predictors.items():
        for term in predictor.effects:
            if term.label is not None:
                variables.linked.setdefault((term.label, term.group), []).append((prefix, term))


def members_with(variables: Declarations, term: Effects, prefix: str) -> list[Member]:
    """All whose effects are drawn together with this term's."""
    return [(prefix, term)] if term.label is None else variables.linked[term.label, term.group]


def group_part(variables: Declarations, frame: Frame, term: Effects, prefix: str) -> Node:
    """The term's part of a linear predictor."""
    blocks, (levels, codes, _) = term.blocks, design.grouping(frame, term.group)
    if term.cov is not None:
        levels, codes = kinship.grouping(frame, term.group[0], term.cov)
    naming, columns = EffectNames.of(frame, blocks, term.group, prefix), design.design(frame, blocks)
    variables.groups[naming.group] = codes
    members = members_with(variables, term, prefix)
    if term.label is None or (term.label, term.group) not in variables.joined:
        _declare(variables, frame, members, levels)
        variables.joined.add((term.label, term.group))
    lost = unestimated(variables, frame, blocks, columns, prefix, {})
    if variables.as_written:
        columns = {block.term: design.as_written(frame, block) for block in blocks}
    weights = [ex.Data(name_of(t), x) if t else None for t, values in columns.items() for x in values]
    effects = [ex.take(variables.effects[name], codes) for name in naming.effects]
    parts = [effect if x is None else effect * x for effect, x in zip(effects, weights)]
    return sum([*parts[1:], *lost], parts[0])


def _declare(variables: Declarations, frame: Frame, members: list[Member], levels: list[str]) -> None:
    naming, terms = EffectNames.together(frame, members), [term for _, term in members]
    counts = Counter(naming.effects)
    for name in (name for name in counts if counts[name] > 1 or name in variables.graph.quantities):
        raise InputError(
            f"The formula has the effect {name} twice. To leave out an intercept, write (0 + x | g). "
            "For a second effect of the same groups, as beside gr(cov=), copy their column."
        )
    sds = [variables.name(f"sd({name})", Kind.SPREAD) for name in naming.effects]
    names = [variables.name(name, Kind.EFFECT) for name in naming.effects]
    scales = np.concatenate([block.scales for term in terms for block in term.blocks])
    relative = [baselines(block, term.blocks) for term in terms for block in term.blocks for _ in block.cells]
    variables.baselines.update([*zip(sds, relative), *zip(names, relative)])
    if len({term.cov for term in terms}) > 1:
        raise InputError(f"{listing(names)} share a label, so all or none of them must have one gr(cov=).")
    group, cov = terms[0].group[0], terms[0].cov
    if terms[0].correlated and len(names) > 1:
        matrix, pairs, whole = naming.matrix, naming.pairs, naming.joint
        if len(pairs) == 1 and variables.priors.get(pairs[0]) is not None:
            matrix = pairs[0]
        mixing = _mixing(terms)
        are_moved = [bool(row.any()) for row in np.triu(mixing, 1)]
        spread = ex.stack([_spread(variables, *its) for its in zip(sds, scales, are_moved)])
        correlation = correlation_matrix(variables, matrix, pairs, naming.joint_matrix, mixing)
        covariance = ex.outer(spread, spread) * correlation
        if variables.as_written:
            mixing = np.eye(len(names))
        for sd, row in zip(sds, mixing):
            if sd not in variables.graph.quantities:  # it gets its name for the effect as written
                variables.declare(sd, ex.sqrt(ex.sum_over(covariance * np.outer(row, row))))
        if cov is None:
            prior = dist.MultivariateNormal(0, cov=covariance)
            joint = variables.declare(whole, prior, (len(levels), len(names)), levels, names)
            effects = [joint[:, j] for j in range(len(names))]
            for name, effect, row in zip(names, effects, mixing):
                variables.declare(name, effect if variables.as_written else joint @ row, labels=levels)
        else:
            root = spread[:, None] * ex.cholesky(correlation)
            effects = kinship.correlated(variables, frame, group, cov, root, names, levels)
        known = ex.matmul(mixing, covariance @ mixing.T)
        for pair, (i, j) in zip(pairs, itertools.combinations(range(len(names)), 2)):
            name = variables.name(pair, Kind.SPREAD)
            variables.baselines[name] = relative[i] | relative[j]
            derived = known[i, j] / ex.sqrt(known[i, i] * known[j, j])
            variables.declare(name, correlation[i, j] if variables.as_written else derived)
    else:
        spreads = [_spread(variables, sd, scale) for sd, scale in zip(sds, scales)]
        priors = (
            dist.Normal(0, sd) if cov is None else kinship.prior(frame, group, cov, sd, len(levels))
            for sd in spreads
        )
        effects = [variables.declare(name, its, (len(levels),), levels) for name, its in zip(names, priors)]
    variables.effects.update(zip(naming.effects, effects))


def _mixing(terms: list[Effects]) -> Array:
    """The matrix that turns the effects of centred columns into those of the columns as written."""
    blocks = [(owner, block) for owner, term in enumerate(terms) for block in term.blocks]
    starts = np.cumsum([0, *(len(block.cells) for _, block in blocks)])
    places = {
        (owner, b.term): slice(start, stop) for (owner, b), start, stop in zip(blocks, starts, starts[1:])
    }
    centring = np.eye(starts[-1])
    for owner, block in blocks:
        for term, loading in block.loadings.items():
            centring[places[owner, term], places[owner, block.term]] = loading
    return np.triu(np.linalg.inv(centring))


def correlation_matrix(
    variables: Declarations, matrix: str, pairs: list[str], name: str, mixing: Array
) -> Node:
    """The user's prior is for `matrix`, unless it is a number for each of the `pairs`."""
    order, given = len(mixing), variables.priors.get(matrix)
    each = [given if (own := variables.priors.get(pair)) is None else own for pair in pairs]
    if len(numbers := [x for x in each if isinstance(x, float)]) == len(pairs):
        fixed = np.eye(order)
        fixed[np.triu_indices(order, 1)] = numbers
        fixed += np.triu(fixed, 1).T
        if np.linalg.eigvalsh(fixed)[0] <= 0:
            raise InputError(
                f"{listing(pairs)} cannot be fixed at {listing([f'{x:g}' for x in numbers])}: correlations "
                "lie strictly between -1 and 1, and their matrix is positive definite."
            )
        for pair, number in zip(pairs, numbers):
            variables.note(pair, number, "as given")
        return ex.as_node(fixed)
    if any(own is not given for own in each):
        raise InputError(f"Fix all of {listing(pairs)} at numbers, or give {matrix} one LKJ prior.")
    if given is not None and not (isinstance(given, dist.LKJ) and given.order in (2, order)):
        raise InputError(
            f"The prior of {matrix} is {given!r}, but must be LKJ({order}, eta), as in LKJ({order}, 2)."
        )
    prior = dist.LKJ(order, 1 if given is None else given.eta)
    is_centred = bool(np.triu(mixing, 1).any())
    variables.note(matrix, prior, "as given" if given else AT_MEANS * is_centred)
    return variables.declare(name, prior, (order, order), known_as=pairs, is_centred=is_centred)


def _spread(variables: Declarations, name: str, scale: float, is_moved: bool = False) -> Node:
    """The standard deviation of a centred effect. Centring may have moved it from the one that is named."""
    default = dist.HalfNormal(scale)
    if variables.priors.get(name) is None:
        variables.defaults[name] = NormalPrior(f"centred {name}" if is_moved else name, 0.0, scale)
    if not is_moved:
        return variables.positive(name, default)
    variables.note(name, default, AT_MEANS)
    return variables.centred(name, default)

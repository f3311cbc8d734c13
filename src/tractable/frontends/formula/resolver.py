"""A formula and its training rows, as a specification."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula import (
    baseline,
    contrasts,
    defaults,
    factors,
    horseshoe,
    kinship,
    nonlinear,
    residuals,
    special,
)
from tractable.frontends.formula.centring import centre
from tractable.frontends.formula.defaults import Widths
from tractable.frontends.formula.design import grouping
from tractable.frontends.formula.families import FAMILIES, Sizes, free_parameters
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.groups import EffectNames
from tractable.frontends.formula.links import OF_PROBABILITIES
from tractable.frontends.formula.priors import Given, Priors
from tractable.frontends.formula.response import WEIGHTS, Response
from tractable.frontends.formula.specification import Block, Effects, LinearPredictor, Special, Specification
from tractable.frontends.formula.terms import GroupTerm, Predictor, Statement, Term
from tractable.frontends.formula.tree import Name, Tree, columns, spell
from tractable.frontends.formula.weighting import Weighting, resistant

_FEW_ROWS = 20  # up to here, a category for each row may be meant


class Resolver:
    keeps_large_factors_sparse = True

    def __init__(
        self, frame: Frame, statement: Statement, family: str, link: str, priors: Mapping[str, Given]
    ) -> None:
        self.frame, self.statement, self.family, self.link = frame, statement, family, link
        self._given = Priors(priors)
        self._variation = functools.cache(lambda tree: defaults.variation(frame, tree, self._weighting))
        names = columns(statement.response, *statement.additions.values(), *statement.mean.offsets)
        self.response = Response(frame.everywhere(names), statement, family)
        self._weighting = self.weighting()
        self.weights = self._weighting.counts

    def specification(self) -> Specification:
        stated, family = self.statement, FAMILIES[self.family]
        mean, widths = stated.mean, self.widths(self.link, stated.mean.offsets)
        if self._given.horseshoes:
            self.frame.encoding.transforms[horseshoe.ROWS] = {"rows": self.response.values.size}
        if self.family == "cox":
            baseline.learn(self.response, stated)
        if correlation := residuals.of(stated):
            correlation.learn(self.frame)
        if self.family in ("ordinal", "cox"):
            mean = mean._replace(terms=list(dict.fromkeys([(), *mean.terms])))
        prefixes = map(stated.prefix, self.response.levels[1:] if self.family == "categorical" else [""])
        curved = nonlinear.parameters(stated)
        shared, widths = ([], widths) if curved and not mean.terms else self._shared(mean, widths)
        means = [self._predictor(shared, mean, prefix, widths) for prefix in prefixes]
        if self.link == "log" and "sigma" in family.parameters:
            widths = self.widths("identity", [])
        others, priors = {name: self._of_curve(name) for name in curved}, {}
        seen = self.response.values[self.response.seen & (self.response.weights > 0)]
        sizes = Sizes(widths.spread, float(seen.min()) if seen.size else 1.0)
        for name in free_parameters(stated, self.family):
            parameter = family.parameters[name]
            if predictor := stated.others.get(name):
                rows = self.frame.everywhere(columns(*predictor.offsets, *self.weights))
                offset = np.average(rows.sum(predictor.offsets), weights=rows.product(self.weights))
                its = self.second_widths(parameter.typical(sizes) - float(offset))
                shared, its = self._shared(predictor, its)
                others[name] = self._predictor(shared, predictor, stated.prefix(name), its)
            else:
                priors[name] = parameter.prior(sizes)
        return Specification(
            self.family,
            self.link,
            stated.response,
            stated.additions,
            self.frame.encoding,
            means,
            others,
            priors,
            stated.label,
        )

    def _of_curve(self, name: str) -> LinearPredictor:
        predictor, prefix = self.statement.others[name], self.statement.prefix(name)
        shared, widths = self._shared(predictor, nonlinear.widths(predictor, prefix, self._given))
        return self._predictor(shared, predictor, prefix, widths)

    def weighting(self) -> Weighting:
        """A probability levels off, so how far a predictor's tail reaches does not bound its slope."""
        trees = [tree for key, tree in self.statement.additions.items() if key in WEIGHTS]
        counts = trees if self.response.weights.any() else []
        variables = self.statement.variables if self.link in OF_PROBABILITIES else []
        if not (numbers := [tree for tree in variables if self.frame.kind(tree) == "number"]):
            return Weighting(counts)
        return resistant(self.frame, self.response.values.size, counts, numbers)

    def widths(self, link: str, offsets: list[Tree]) -> Widths:
        return defaults.of_mean(self.response, link, self.response.frame.sum(offsets))

    def second_widths(self, typical: float) -> Widths:
        return defaults.of_second_formula(typical)

    def without_intercept(self, widths: Widths) -> Widths:
        """The slopes, the groups or the noise must then carry the level too."""
        return Widths(widths.centre, *(math.hypot(2.5 * widths.centre, width) for width in widths[1:]))

    def layout(self, terms: list[Term], order: Sequence[Tree]) -> list[Block]:
        coded = contrasts.coded(self.frame, terms, order, self._reference)
        return contrasts.laid_out(self.frame, coded, order)

    def scaled(self, block: Block, spread: Array | None, widths: Widths) -> Block:
        """With its default prior. `spread` is the root mean square of the centred columns, if any is left."""
        count = len(block.cells)
        if block.is_constant:
            width = max(widths.intercept / 2, widths.contrast) if block.term else widths.intercept
            aliased = block.aliased and self.scaled(block.aliased, None, widths)
            return block._replace(centre=widths.centre, scales=np.full(count, width), aliased=aliased)
        size, indicators = np.ones(count), np.zeros(count)
        for variable, places in zip(block.variables, block.cells.T):
            if variable.has_levels:
                indicators += 1
            else:
                its = self._variation(variable.tree)
                size *= its.size[places]
                indicators += its.is_indicator[places]
        # How rare a level is says nothing of the size of its effect, nor of a slope within it.
        size = size if spread is None else np.where(indicators, size, spread)
        scales = np.where(indicators == len(block.term), widths.contrast, widths.slope) / size
        return block._replace(
            scales=scales, aliased=block.aliased and self.scaled(block.aliased, None, widths)
        )

    def _blocks(
        self, terms: list[Term], order: Sequence[Tree], is_centred: bool
    ) -> list[tuple[Block, Array]]:
        for tree in dict.fromkeys(tree for term in terms for tree in term):
            self._check_levels(tree)
        blocks, sparse = self.layout(terms, order), self.keeps_large_factors_sparse
        return list(centre(self.frame, blocks, self._weighting, is_wanted=is_centred, may_be_sparse=sparse))

    def _shared(self, predictor: Predictor, widths: Widths) -> tuple[list[Block], Widths]:
        """The blocks, and the widths for the rest of the predictor."""
        found = self._blocks(predictor.terms, predictor.order, True)
        if not any(block.is_constant for block, _ in found):
            widths = self.without_intercept(widths)
        return [self.scaled(block, spread, widths) for block, spread in found], widths

    def _predictor(
        self, shared: list[Block], stated: Predictor, prefix: str, widths: Widths
    ) -> LinearPredictor:
        spreads = Widths(0.0, *[widths.spread] * 4)
        effects = [self._effects(term, prefix, spreads) for term in stated.groups]
        specials = [self._special(term, widths) for term in stated.special_terms]
        return LinearPredictor(shared, effects, stated.offsets, specials)

    def _special(self, term: special.SpecialTerm, widths: Widths) -> Special:
        rows = self.frame.everywhere(columns(*term.variables, *term.groups))
        return Special(term.call, special.plain(term.resolve(rows, widths)))

    def _effects(self, term: GroupTerm, prefix: str, widths: Widths) -> Effects:
        """Centring would change the meaning of uncorrelated effects, and of a user's prior."""
        grouping(self.frame, term.group)
        if term.cov is not None:
            unit = kinship.learn(self.frame, term.group[0], term.cov)
            widths = Widths(*(width / unit for width in widths))
        found = self._blocks(term.terms, term.order, False)
        names = EffectNames.of(self.frame, [block for block, _ in found], term.group, prefix)
        if term.label is not None:  # its correlations have names that other predictors help to make
            is_free = not self._given.has_spread_of(names.group)
        else:
            is_free = term.correlated and all(self._given.get(name) is None for name in names.spreads)
        if is_free and term.cov is None and len(found) > 1:
            found = self._blocks(term.terms, term.order, True)
        return Effects(
            [self.scaled(*pair, widths) for pair in found], term.group, term.correlated, term.label, term.cov
        )

    def _check_levels(self, tree: Tree) -> None:
        if not self.frame.is_factor(tree):
            return
        levels = self.frame.factor(tree).levels
        if len(levels) < 2:
            raise InputError(f"{spell(tree)} is '{levels[0]}' in every row. Take it out of the formula.")
        if isinstance(tree, Name) and not self.weights and len(levels) == self.frame.size > _FEW_ROWS:
            raise InputError(
                f"{tree.text} is a different category in every row, such as '{levels[0]}'. "
                "If it stands for dates or amounts, convert it to numbers."
            )

    def _reference(self, tree: Tree) -> int:
        """Among the levels of the rows that count."""
        if not self.frame.is_factor(tree):
            return 0
        if not self.weights or self.response.weights.all():
            return factors.reference(tree, self.frame.factor(tree).codes)
        rows = self.frame.everywhere(columns(tree, *self.weights))
        return factors.reference(tree, rows.factor(tree).codes[rows.product(self.weights) > 0])

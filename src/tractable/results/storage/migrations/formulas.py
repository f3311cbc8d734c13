"""Version 1 kept only a formula's text. Here is the specification that the text and the data then meant."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from tractable.data import Column, spelling
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula import FormulaModel, contrasts
from tractable.frontends.formula.defaults import Widths
from tractable.frontends.formula.factors import Factor
from tractable.frontends.formula.families import CATEGORIES, FAMILIES
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.priors import read_prior
from tractable.frontends.formula.resolver import Resolver
from tractable.frontends.formula.specification import Block, Encoding, Variable
from tractable.frontends.formula.terms import Term
from tractable.frontends.formula.tree import Name, Tree
from tractable.frontends.formula.weighting import Weighting
from tractable.results.storage import specifications
from tractable.results.storage.inputs import saved_data
from tractable.results.storage.migrations.terms import statement_in_version_1
from tractable.results.storage.netcdf import Contents

_WIDTH = 2.5
_BLANKS = frozenset({"NA", "n.a.", "#NA", "#NULL!", ".", "..", "?"})


def with_specification(contents: Contents) -> Contents:
    """If the model cannot be resolved the file stays as it is, and still gives its draws."""
    saved, data = contents.manifest["model"], saved_data(contents)
    try:
        priors = {name: read_prior(name, prior) for name, prior in saved["priors"].items()}
        stated = statement_in_version_1(saved["text"])
        encoding = Encoding(blanks={name: [] for name in stated.groups if _has_blank_group(contents, name)})
        options = (saved["family"], saved["link"], priors, saved["drop_missing"], encoding)
        source = Version1Formula(saved["text"], stated, *options)
        specification = source.resolved(source.frame(data)).specification
    except InputError:
        return contents
    saved = saved | {"specification": specifications.as_json(specification)}
    return contents._replace(manifest=contents.manifest | {"model": saved})


def _has_blank_group(contents: Contents, column: str) -> bool:
    """The first files took a missing label, such as R's NA, for a group."""
    for entry in contents.manifest["variables"]:
        _, bar, group = entry["name"].rpartition("|")
        if bar and column in (keys := group.split(":")) and entry["group"] and entry["labelled"]:
            labels = contents.groups[entry["group"]][f"{entry['key']}_dim_0"].values.tolist()
            return any(label.split(":")[keys.index(column)] in _BLANKS for label in labels)
    return False


def _is_text(column: Column) -> bool:
    """Words outnumbered numbers, by row and by distinct value."""
    if column.cells.numeric() is not None:
        return False
    values, codes = column.cells.distinct()
    texts = [str(value) for value in values]
    readings = [spelling.read_number(text) for text in texts]
    votes = np.array([1 if spelling.is_word(x) else -(y == y) for x, y in zip(texts, readings)])
    return bool(votes.sum() > 0 and votes[codes].sum() > 0)


def blanks_in_version_1(column: Column) -> list[str]:
    """NA was a label beside any code in capitals."""
    if column.declared or not _is_text(column):
        return []
    labels = {str(value).strip() for value in column.cells.distinct()[0]}
    has_codes = any(re.fullmatch("(?!NA$)[A-Z]{2,4}", label) for label in labels)
    return sorted(labels & _BLANKS - ({"NA"} if has_codes else set()))


class _Frame(Frame):
    """Words were sorted by code point."""

    def _likely_blanks(self, column: Column, is_group: bool) -> list[str]:
        return blanks_in_version_1(column)

    def is_factor(self, tree: Tree) -> bool:
        if isinstance(tree, Name) and tree.text not in self.encoding.is_factor:
            column = self._column(tree)
            self.encoding.is_factor[tree.text] = bool(column.declared) or _is_text(column)
        return super().is_factor(tree)

    def categories(self, tree: Tree) -> Factor:
        found = super().categories(tree)
        if not isinstance(tree, Name) or self._column(tree).declared:
            return found
        if not any(spelling.is_word(level) or spelling.is_gap(level) for level in found.levels):
            return found
        return self.recoded(tree, found, sorted(found.levels))


class _Resolver(Resolver):
    """Every row counted once, a logical was a number, and every prior had a width of 2.5 units."""

    keeps_large_factors_sparse = False  # every factor was centred

    def weighting(self) -> Weighting:
        return Weighting()

    def layout(self, terms: list[Term], order: Sequence[Tree]) -> list[Block]:
        coded = [tuple(self._coded(tree, term, terms[:i]) for tree in term) for i, term in enumerate(terms)]
        blocks = contrasts.laid_out(self.frame, coded, [tree for term in terms for tree in term])
        return [block._replace(cells=np.array(sorted(block.cells.tolist()), int)) for block in blocks]

    def _coded(self, tree: Tree, term: Term, earlier: list[Term]) -> Variable:
        kind, rest = self.frame.kind(tree), set(term) - {tree}
        if kind != "factor":
            return Variable(tree, "number" if kind == "logical" else kind)
        is_spanned = any(rest <= set(t) and all(map(self.frame.is_factor, set(t) - rest)) for t in earlier)
        return Variable(tree, kind, 0 if is_spanned else None)

    def scaled(self, block: Block, spread: Array | None, widths: Widths) -> Block:
        if block.is_constant or spread is None:
            return block._replace(centre=widths.centre, scales=np.full(len(block.cells), widths.slope))
        return block._replace(scales=widths.slope / spread)

    def without_intercept(self, widths: Widths) -> Widths:
        return widths._replace(slope=math.hypot(_WIDTH * widths.centre, widths.slope))

    def second_widths(self, typical: float) -> Widths:
        return Widths(typical, *[_WIDTH] * 4)

    def widths(self, link: str, offsets: list[Tree]) -> Widths:
        response = self.response
        y, offset = response.values[response.seen], self.frame.sum(offsets)[response.seen]
        centre, unit = _units(np.log(y) if self.family == "lognormal" else y, offset, link)
        if "se" in response.added and link == "identity":
            unit = max(unit, float(np.median(response.added["se"])))
        return Widths(centre, *[_WIDTH * unit] * 4)


class Version1Formula(FormulaModel):
    frame_class = _Frame

    def resolved(self, frame: Frame) -> FormulaModel:
        if FAMILIES[self.family].values is CATEGORIES and "weights" in self.statement.additions:
            frame.factor(self.statement.response)  # a category counted even if all its rows had weight 0
        resolver = _Resolver(frame, self.statement, self.family, self.link, self.priors)
        return self.following(resolver.specification())


def _units(y: Array, offset: Array, link: str) -> tuple[float, float]:
    def spread(values: Array) -> float:
        return float(values.std() if np.ptp(values) else abs(values[0]) or 1)

    if not y.size:
        return 0.0, 1.0
    if link == "identity":
        return float((y - offset).mean()), spread(y - offset)
    if link == "inverse":
        return float(1 / y.mean() - offset.mean()), spread(y) / float(y.mean()) ** 2
    if link == "log":
        logs = np.log(y[y > 0]) - offset[y > 0]
        centre = math.log(np.abs(y).sum() or 0.5) - float(logsumexp(offset))
        return centre, max(1.0, float(logs.std()) if logs.size else 0)
    return 0.0 - float(offset.mean()), 1.0

"""A formula's model with nothing left to decide: its columns, their centring, and its default priors.

Graphs for the fitted rows, for new rows and for a saved fit are all built from this, and never from the text.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tractable import distributions as dist
from tractable.distributions.base import Distribution
from tractable.expressions import Array
from tractable.frontends.formula.factors import has_sum_contrasts
from tractable.frontends.formula.terms import GroupTerm, Predictor, Statement, Term
from tractable.frontends.formula.tree import Call, Tree, spell


@dataclass(frozen=True)
class Encoding:
    """How cells are read. A frame fills in from its own rows what is not here yet."""

    blanks: dict[str, list[str]] = field(default_factory=dict)
    """For each column, the words that mark a missing value."""
    is_factor: dict[str, bool] = field(default_factory=dict)
    """By column."""
    levels: dict[str, list[str]] = field(default_factory=dict)
    """Of each factor and grouping, by its spelling."""
    transforms: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The centres, scales and knots of each call such as `ns(x, 3)`, by its spelling."""

    def copy(self) -> Encoding:
        return Encoding(**{name: dict(table) for name, table in vars(self).items()})


class Variable(NamedTuple):
    """As one term codes it."""

    tree: Tree
    kind: Literal["number", "basis", "factor", "logical"]
    reference: int | None = None
    """The level that has no column."""

    @property
    def sums_to_zero(self) -> bool:
        """Whether that level is -1 in every column, and not 0."""
        return self.reference is not None and has_sum_contrasts(self.tree)

    @property
    def has_levels(self) -> bool:
        return self.kind in ("factor", "logical")


class Block(NamedTuple):
    """The columns of one term."""

    variables: tuple[Variable, ...]
    cells: Array
    """For each column, the level or the basis column that it takes from each variable."""
    loadings: dict[Term, Array]
    """What centring takes out: for each simpler term, a row for each of its columns and a column for ours."""
    is_constant: bool
    """Whether the columns add up to 1, as the intercept does, or a factor in a formula without one."""
    centre: float = 0.0
    scales: Any = None
    """By default a centred column's coefficient is Normal(centre, scale), or its sd HalfNormal(scale)."""
    aliased: Block | None = None
    """The columns that were left out. Centred on the others too, they are 0 in every row that was fitted."""
    tolerances: Any = None
    """Of such a block: for each column, what still counts as 0."""

    @property
    def term(self) -> Term:
        return tuple(variable.tree for variable in self.variables)


class Effects(NamedTuple):
    """The columns whose coefficients vary by group."""

    blocks: list[Block]
    group: Term
    correlated: bool
    label: str | None = None
    """The p of (1 | p | g)."""
    cov: str | None = None
    """The A of (1 | gr(g, cov=A)). The encoding has the matrix."""


class Special(NamedTuple):
    """A term such as `s(x)`, and what it learnt from the training rows."""

    call: Call
    settled: dict[str, Any]


class LinearPredictor(NamedTuple):
    blocks: list[Block]
    """Each comes after those that it is centred on. Cutpoints take the place of an ordinal intercept."""
    effects: list[Effects]
    offsets: list[Tree]
    specials: Sequence[Special] = ()

    @property
    def stated(self) -> Predictor:
        groups = [
            GroupTerm([b.term for b in e.blocks], e.group, e.correlated, (), e.label, e.cov)
            for e in self.effects
        ]
        calls = [special.call for special in self.specials]
        return Predictor([block.term for block in self.blocks], groups, self.offsets, specials=calls)


class Default(NamedTuple):
    """The default prior of one of the family's parameters."""

    family: str
    arguments: dict[str, Any]

    @property
    def distribution(self) -> Distribution:
        return dist.FAMILIES[self.family](**self.arguments)


class Specification(NamedTuple):
    family: str
    link: str
    response: Tree
    additions: dict[str, Tree]
    encoding: Encoding
    means: list[LinearPredictor]
    """One, or under the categorical family one for each category but the first."""
    others: dict[str, LinearPredictor]
    """For the family's parameters that have a formula."""
    defaults: dict[str, Default]
    """For those that have none."""
    label: str = ""
    """Its name, if it is one of several responses."""

    @property
    def statement(self) -> Statement:
        others = {name: predictor.stated for name, predictor in self.others.items()}
        return Statement(self.response, self.additions, self.means[0].stated, others, self.label)

    @property
    def predictors(self) -> dict[str, LinearPredictor]:
        """By the prefix of their names."""
        levels = self.encoding.levels.get(spell(self.response), [])[1:]
        owners, stated = levels if self.family == "categorical" else [""], self.statement
        return {stated.prefix(name): its for name, its in (*zip(owners, self.means), *self.others.items())}

    @property
    def blocks(self) -> Iterator[Block]:
        for predictor in (*self.means, *self.others.values()):
            yield from predictor.blocks
            yield from (block for effects in predictor.effects for block in effects.blocks)

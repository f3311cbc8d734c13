"""A formula as a source of graphs: for its own rows, for new ones, and to show."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from tractable.data import Column, Dataset, load
from tractable.distributions.base import Distribution
from tractable.errors import InputError
from tractable.frontends.formula import binding, nonlinear, parts
from tractable.frontends.formula.builder import Builder
from tractable.frontends.formula.coding import Coding
from tractable.frontends.formula.families import CATEGORIES, FAMILIES
from tractable.frontends.formula.frame import Frame, require_columns
from tractable.frontends.formula.joint_builder import JointBuilder
from tractable.frontends.formula.parser import parse
from tractable.frontends.formula.priors import Given, Priors, read_prior, with_classes
from tractable.frontends.formula.regression import described
from tractable.frontends.formula.residuals import Residuals
from tractable.frontends.formula.resolver import Resolver
from tractable.frontends.formula.response import Response
from tractable.frontends.formula.specification import Encoding, Specification
from tractable.frontends.formula.terms import Statement
from tractable.frontends.formula.tree import columns, spell
from tractable.frontends.formula.vocabulary import require_known
from tractable.graph import Model

_OF_OBSERVED_ROWS = ("cens", "upper", "surv", "entry", "weights")


@dataclass(frozen=True, eq=False, repr=False)
class FormulaModel:
    text: str
    statement: Statement
    family: str
    link: str
    priors: Mapping[str, Given]
    drop_missing: bool
    encoding: Encoding = field(default_factory=Encoding)
    """What is settled of how to read the data."""
    specification: Specification | None = None
    """Once it is resolved, every build has the same variables and priors, whatever the rows."""
    frame_class: ClassVar[type[Frame]] = Frame

    @property
    def responses(self) -> Sequence[FormulaModel]:
        """A model for each."""
        return [self]

    def of(self, response: str) -> FormulaModel:
        """The model of the response that has this name, or else of the first."""
        return next((its for its in self.responses if its.statement.label == response), self.responses[0])

    def bound(self, names: Collection[str]) -> FormulaModel:
        """For data that have these columns, which settle what words such as `.`, `pi` and `b` mean."""
        if self.responses[0].specification is not None:
            return self
        source = self
        if not binding.WORDS.difference(names).isdisjoint(self._columns):
            source = replace(self._unresolved(names), encoding=self.encoding)
        stated = [its.statement for its in source.responses]
        if not set(names).issuperset(source._columns):
            offsets = [tree for its in stated for x in (its.mean, *its.others.values()) for tree in x.offsets]
            groups = [tree for its in stated for x in its.mean.groups for tree in x.group]
            require_known(*source.statement.variables, *offsets, *groups)
        own = [*map(spell, source.statement.variables), *(its.label for its in stated if its.label)]
        priors = with_classes(self.priors, own)
        for its in (its for its in self.responses if binding.INTERCEPT.text not in names):
            is_written = (binding.INTERCEPT,) in its.statement.mean.terms and FAMILIES[
                its.family
            ].values is not CATEGORIES
            if is_written and isinstance(prior := Priors(priors).of_class("b"), Distribution | float):
                priors.setdefault(f"{its.statement.prefix()}Intercept", prior)
        return replace(source, priors=priors)

    @property
    def _columns(self) -> list[str]:
        stated = [its.statement for its in self.responses]
        return [name for its in stated for name in (*its.inputs, *its.outputs)]

    def frame(self, data: Dataset) -> Frame:
        stated = self.statement
        return self.frame_class(
            data, stated.inputs, stated.outputs, self.drop_missing, self.encoding.copy(), stated.groups
        )

    def resolved(self, frame: Frame) -> FormulaModel:
        """With the specification that these training rows give, unless it has one."""
        if self.specification is not None:
            return self
        return self.following(
            Resolver(frame, self.statement, self.family, self.link, self.priors).specification()
        )

    def following(self, specification: Specification) -> FormulaModel:
        stated, encoding = specification.statement, specification.encoding
        family, link = specification.family, specification.link
        return FormulaModel(
            self.text, stated, family, link, self.priors, self.drop_missing, encoding, specification
        )

    def builder(
        self, frame: Frame, simulating: bool = False, as_written: bool = False
    ) -> Builder | JointBuilder:
        specification = self.resolved(frame).specification
        assert specification is not None
        return Builder(specification, frame, Priors(self.priors), simulating, as_written)

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        """The graph for these rows. Its source is resolved. A group's new levels follow its old ones."""
        source = self.bound(data)
        if not simulating:
            require_columns(data, columns(source.statement.response))
        source = source.resolved(frame := source.frame(data))
        model = (builder := source.builder(frame, simulating)).model()
        regression = (
            None if simulating else described(self.text, source.family, source.link, builder.builders)
        )
        return replace(model, source=source, regression=regression)

    def as_written(self, data: Dataset) -> tuple[Model, Builder | JointBuilder]:
        """A graph to show, never to fit: its columns are not centred, though its default priors assume so."""
        builder = self.builder(self.frame(data), as_written=True)
        return replace(builder.model(), source=self, data=data), builder

    def covariates(self, parameters: Sequence[str] = ()) -> list[list[str]]:
        """The columns of each shared term but the intercept, of the mean and of these other parameters."""
        others = [*nonlinear.parameters(self.statement), *parameters]
        predictors = [self.statement.mean, *(self.statement.others[name] for name in others)]
        terms = [t for its in predictors for t in (*its.terms, *(x.variables for x in its.special_terms))]
        return [names for term in terms if (names := columns(*term))]

    def predictive(
        self, training: Dataset, rows: Dataset | None = None, residuals: Residuals = "independent"
    ) -> Model:
        """The graph that draws the response for new rows, or for the training rows, free of censoring."""
        if rows is None and self.statement.additions.keys().isdisjoint(("entry", "residuals")):
            return self.build(training, simulating=True)
        specification = self.for_new_rows(training if rows is None else rows, residuals)
        priors, inputs = Priors(self.priors, are_checked=True), specification.statement.inputs
        if rows is None:  # as for new rows, a lifetime counts from its origin and not from its entry
            return Builder(specification, self.frame(training), priors, True).model()
        frame = Frame(filled_out(rows, inputs), inputs, (), False, self.encoding.copy(), is_training=False)
        builder = Builder(specification, frame, priors, True)
        if residuals == "continued" and "residuals" in specification.additions:
            builder.history = Response(self.frame(training), self.statement, self.family)
        return builder.model()

    def for_new_rows(self, rows: Dataset, residuals: Residuals = "independent") -> Specification:
        """Without what belongs to recorded values. It checks that the rows have their groups and trials."""
        assert self.specification is not None
        added = {key: tree for key, tree in self.statement.additions.items() if key not in _OF_OBSERVED_ROWS}
        is_placed = all(name in rows for name in columns(added.get("residuals", 0.0)))
        if residuals == "independent" or not is_placed:
            added.pop("residuals", None)
        trials = added.get("n", 1.0)
        try:
            own = (tree for term in self.statement.special_terms for tree in term.groups)
            others = [*self.statement.term_columns, *columns(*self.statement.strata, *own)]
            require_columns(rows, sorted(self.statement.groups.difference(others)))
        except InputError as error:
            raise InputError(
                f"{error} For no particular group, give groups='population' (--groups)."
            ) from None
        try:
            require_columns(rows, columns(trials))
        except InputError as error:
            advice = (
                f"New rows need their trials, {spell(trials)}. With 1, a mean is the chance of a success."
            )
            raise InputError(f"{error} {advice}") from None
        return self.specification._replace(additions=added)

    def as_imputed(self, fitted: Mapping[str, Column]) -> dict[str, Column]:
        """What to put among the fitted rows' columns, so that as new rows they keep their imputed values."""
        return {}

    @property
    def levels(self) -> list[str]:
        """Once it is resolved: the response's categories in the order of their codes, or none for numbers."""
        return self.encoding.levels.get(spell(self.statement.response), [])

    def fixing(self, values: Mapping[str, float]) -> FormulaModel:
        """The same model, with these numbers in place of priors."""
        if not values:
            return self
        source = self if self.specification is None else self._unresolved()
        priors = {**self.priors, **{name: read_prior(name, x) for name, x in values.items()}}
        return replace(source, priors=priors)

    def _written(self, names: Collection[str] | None) -> list[parts.Written]:
        written, _ = parts.written(parse(self.text, "The formula"))
        return written if names is None else parts.bound(written, names)

    def _unresolved(self, names: Collection[str] | None = None) -> FormulaModel:
        """Read from its text again, and bound if there are `names`."""
        (written,) = self._written(names)
        stated = parts.read(written, self.family, self.link).statement
        return FormulaModel(self.text, stated, self.family, self.link, self.priors, self.drop_missing)

    def __repr__(self) -> str:
        return f"<formula {self.text}, {self.family} family, {self.link} link>"


def fitted_rows(model: Model) -> Dataset:
    """The model's data, less the rows that a formula left out."""
    if not (isinstance(source := model.source, FormulaModel) and source.drop_missing):
        return model.data
    return Dataset(source.frame(model.data).columns.values())


def coding_of(model: Model, name: str) -> Coding | None:
    """If `name` is the response of an ordinal or a categorical formula."""
    if not isinstance(model.source, FormulaModel):
        return None
    if FAMILIES[(source := model.source.of(name)).family].values is not CATEGORIES:
        return None
    is_response = any(site.name == name and not site.is_latent for site in model.sites)
    return Coding(name, source.levels) if is_response else None


def filled_out(rows: Dataset, inputs: Sequence[str]) -> Dataset:
    """A single value stands for all rows."""
    used = [rows[name] for name in inputs if name in rows]
    lengths = [column.shape[0] for column in used if column.shape]
    count = max(lengths or [column.shape[0] for column in rows.values() if column.shape], default=1)
    repeated = {
        column.name: np.full(count, column.cells.distinct()[0][0]) for column in used if not column.shape
    }
    if not repeated:
        return rows
    return Dataset([*(rows[name] for name in rows if name not in repeated), *load(repeated).values()])

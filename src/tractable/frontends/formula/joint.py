"""Several responses in one model: a formula for each, on the same rows and with one set of variables."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from tractable.data import Column, Dataset
from tractable.errors import InputError
from tractable.frontends.formula import missing, parts
from tractable.frontends.formula.frame import Frame, require_columns
from tractable.frontends.formula.joint_builder import JointBuilder
from tractable.frontends.formula.model import FormulaModel, filled_out
from tractable.frontends.formula.priors import Given, Priors
from tractable.frontends.formula.residuals import Residuals
from tractable.frontends.formula.specification import Specification
from tractable.frontends.formula.terms import Statement
from tractable.frontends.formula.tree import Call, columns, spell
from tractable.graph import Model, listing


@dataclass(frozen=True, eq=False, repr=False)
class JointModel(FormulaModel):
    """Its own statement has the predictors of all its members, and its family and link list theirs."""

    members: tuple[FormulaModel, ...] = ()
    rescor: bool = False
    """Whether the residuals of a row are correlated."""

    @classmethod
    def joining(cls, members: Sequence[FormulaModel], rescor: bool) -> JointModel:
        first, stated = members[0], [member.statement for member in members]
        others = {its.prefix(name): predictor for its in stated for name, predictor in its.others.items()}
        others |= {its.prefix(): its.mean for its in stated[1:]}
        whole = Statement(Call("mvbind", tuple(its.response for its in stated)), {}, stated[0].mean, others)
        family, link = _listed([its.family for its in members]), _listed([its.link for its in members])
        settings = (first.priors, first.drop_missing, first.encoding)
        return cls(first.text, whole, family, link, *settings, members=tuple(members), rescor=rescor)

    @property
    def responses(self) -> Sequence[FormulaModel]:
        return self.members

    @property
    def _imputed(self) -> list[str]:
        return missing.imputed(self.statement)

    def frame(self, data: Dataset) -> Frame:
        stated = [member.statement for member in self.members]
        inputs = _inputs(stated)
        outputs = list(dict.fromkeys(name for its in stated for name in its.outputs if name not in inputs))
        require_columns(data, self._imputed)
        return Frame(data, inputs, outputs, self.drop_missing, self.encoding.copy(), self.statement.groups)

    def resolved(self, frame: Frame) -> JointModel:
        members = [replace(member, priors=self.priors).resolved(frame) for member in self.members]
        return self.joining(members, self.rescor)

    def builder(self, frame: Frame, simulating: bool = False, as_written: bool = False) -> JointBuilder:
        specifications = self.resolved(frame)._specifications
        return JointBuilder(specifications, frame, Priors(self.priors), simulating, as_written, self.rescor)

    @property
    def _specifications(self) -> list[Specification]:
        return [member.specification for member in self.members if member.specification is not None]

    def as_imputed(self, fitted: Mapping[str, Column]) -> dict[str, Column]:
        return missing.as_imputed(fitted, self._imputed, self.encoding)

    def predictive(
        self, training: Dataset, rows: Dataset | None = None, residuals: Residuals = "independent"
    ) -> Model:
        fitted = self.frame(training).columns
        if rows is None:
            rows = Dataset((fitted | self.as_imputed(fitted)).values())
        specifications = [member.for_new_rows(rows) for member in self.members]
        inputs = _inputs([its.statement for its in specifications])
        optional = [
            *(name for name in self._imputed if name not in inputs),
            *map(missing.marker, self._imputed),
        ]
        rows = missing.with_blanks(filled_out(rows, [*inputs, *optional]), self._imputed, inputs)
        frame = Frame(rows, inputs, optional, False, self.encoding.copy(), is_training=False)
        builder = JointBuilder(specifications, frame, Priors(self.priors), True, False, self.rescor)
        return builder.predictive({name: int(fitted[name].missing().sum()) for name in self._imputed})

    def _unresolved(self, names: Collection[str] | None = None) -> JointModel:
        written = self._written(names)
        read = [
            parts.read(its, member.family, member.link, True) for its, member in zip(written, self.members)
        ]
        return self.joining(_members(self.text, read, self.priors, self.drop_missing), self.rescor)


def joined(
    text: str,
    read: Sequence[parts.Part],
    priors: Mapping[str, Given],
    drop_missing: bool,
    rescor: bool | None,
) -> JointModel:
    """`rescor` is None where the formula does not say."""
    labels = [part.statement.label for part in read]
    for label in (label for label in labels if labels.count(label) > 1):
        raise InputError(f"The response {label} has two formulas. Give it one.")
    if any(part.family == "cox" for part in read):
        raise InputError("The cox family cannot be one of several responses. A 'weibull' lifetime can.")
    for call in filter(None, (part.statement.additions.get("residuals") for part in read)):
        raise InputError(f"{spell(call)} is for a model with one response.")
    members = _members(text, read, priors, drop_missing)
    JointBuilder.in_order([part.statement for part in read])
    return JointModel.joining(members, _has_rescor(read, rescor))


def _members(
    text: str, read: Sequence[parts.Part], priors: Mapping[str, Given], drop_missing: bool
) -> list[FormulaModel]:
    return [FormulaModel(text, part.statement, part.family, part.link, priors, drop_missing) for part in read]


def _has_rescor(read: Sequence[parts.Part], wanted: bool | None) -> bool:
    """By default, as in brms, for normal responses. If one predicts another, that relates them."""
    if wanted is None:
        predictors = {name for part in read for name in part.statement.term_columns}
        is_recursive = any(name in predictors for part in read for name in columns(part.statement.response))
        wanted = not is_recursive and all(part.family in ("normal", "student") for part in read)
    for part in read if wanted else ():
        if part.family != "normal" or part.statement.additions:
            fault = f"is {part.family}" if part.family != "normal" else "has additions"
            raise InputError(
                "Residuals can be correlated only among normal responses without additions, "
                f"but {spell(part.statement.response)} {fault}. For independent ones, add rescor = FALSE."
            )
    return wanted


def _inputs(stated: Sequence[Statement]) -> list[str]:
    return list(dict.fromkeys(name for its in stated for name in missing.without(its).inputs))


def _listed(words: list[str]) -> str:
    return listing(words, len(words)) if len(set(words)) > 1 else words[0]

"""The specifications of several responses, and some rows, as one graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tractable.errors import InputError
from tractable.frontends.formula import missing
from tractable.frontends.formula.builder import Builder
from tractable.frontends.formula.declarations import Declarations
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.priors import Priors
from tractable.frontends.formula.rescor import CorrelatedResiduals
from tractable.frontends.formula.specification import Specification
from tractable.frontends.formula.terms import Statement
from tractable.frontends.formula.tree import columns, spell
from tractable.graph import Model, listing


class JointBuilder:
    def __init__(
        self,
        specifications: Sequence[Specification],
        frame: Frame,
        priors: Priors,
        simulating: bool,
        as_written: bool,
        rescor: bool,
    ) -> None:
        self.frame, self.rescor = frame, rescor
        self.variables = Declarations(priors, [its.label for its in specifications], simulating, as_written)
        self.builders = [
            Builder(its, frame, priors, simulating, as_written, self.variables) for its in specifications
        ]

    @staticmethod
    def in_order(stated: Sequence[Statement]) -> list[int]:
        """Each response after those that predict it, and otherwise as written."""
        order: list[int] = []
        while waiting := [place for place in range(len(stated)) if place not in order]:
            for place in waiting:
                reads = {
                    name
                    for its in (stated[place].mean, *stated[place].others.values())
                    for name in its.columns
                }
                if not any(
                    reads & set(columns(stated[other].response)) for other in waiting if other != place
                ):
                    order.append(place)
                    break
            else:
                raise InputError(
                    f"Among {listing([stated[place].label for place in waiting])}, responses predict "
                    "each other in a circle, which is no joint distribution. Take one out of a formula."
                )
        return order

    def model(self) -> Model:
        return self._model(None)

    def predictive(self, imputed: Mapping[str, int]) -> Model:
        """`imputed` says how many values of each `mi()` the fit has."""
        return self._model(imputed)

    def _model(self, counts: Mapping[str, int] | None) -> Model:
        variables, stated = self.variables, [builder.statement for builder in self.builders]
        order, imputed = self.in_order(stated), {name for its in stated for name in missing.imputed(its)}
        labels = [its.label for its in stated]
        variables.turn = len(labels)
        residuals = (
            CorrelatedResiduals(variables, labels, [labels[place] for place in order])
            if self.rescor
            else None
        )
        for place in order:
            builder, name, variables.turn = self.builders[place], labels[place], place
            if residuals is None:
                value = builder.observe(builder.distribution())
            else:
                given = residuals.given_earlier(builder.distribution())
                value = builder.observe(given.conditional if counts is None else given)
                residuals.add(value, given)
            if name in imputed:
                variables.by_row[spell(missing.term(name))] = (
                    missing.as_declared(variables, self.frame, name, value)
                    if counts is None
                    else missing.in_prediction(variables, self.frame, name, value, counts[name])
                )
        each = [builder.notes for builder in self.builders]
        notes = {title: list(dict.fromkeys(line for its in each for line in its[title])) for title in each[0]}
        families = " ".join(f"{label}: {its['Family'][0]}" for label, its in zip(labels, each))
        families += f" The residuals of a row are {'correlated' if self.rescor else 'independent'}."
        notes["Family"] = [families, *dict.fromkeys(line for its in each for line in its["Family"][1:])]
        model = variables.model(notes)
        for builder in self.builders:
            model = builder.with_levels(model)
        return model

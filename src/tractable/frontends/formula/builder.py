"""A specification and some rows, as a graph."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.normal import Normal
from tractable.errors import InputError
from tractable.expressions import Node
from tractable.frontends.formula import baseline, missing, nonlinear, residuals, special
from tractable.frontends.formula.coding import Coding, decoded_node
from tractable.frontends.formula.coefficients import cutpoints, shared_part
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.families import CATEGORIES, FAMILIES, free_parameters
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.groups import group_part, link
from tractable.frontends.formula.links import INVERSE_LINKS, OF_PROBABILITIES
from tractable.frontends.formula.priors import UNSCALED, Priors
from tractable.frontends.formula.response import Response
from tractable.frontends.formula.specification import LinearPredictor, Specification
from tractable.frontends.python.expression import Expression
from tractable.frontends.python.series import Series
from tractable.graph import Model


class Builder:
    def __init__(
        self,
        specification: Specification,
        frame: Frame,
        priors: Priors,
        simulating: bool,
        as_written: bool = False,
        variables: Declarations | None = None,
    ) -> None:
        """`variables` are those that it shares with other responses."""
        self.specification, self.frame, self.simulating = specification, frame, simulating
        self.family, self.link, statement = specification.family, specification.link, specification.statement
        self.statement = statement
        self.response = Response(frame, statement, self.family)
        if not simulating and not self.response.seen.any():
            raise InputError(
                f"'{self.response.name}' is missing in every row. To draw from the prior, use tr.simulate."
            )
        self.parameters = free_parameters(statement, self.family)
        reserved = [*self.parameters, *["cutpoints"] * (self.family == "ordinal")]
        reserved += [baseline.NAME] * (self.family == "cox")
        self.variables = variables or Declarations(priors, (), simulating, as_written)
        self.variables.reserve(map(statement.named, reserved))
        link(self.variables, specification.predictors)
        self.predictors: dict[str, LinearPredictor] = {}
        """Those that have been built, by the prefix of their names."""
        self.special_names: list[str] = []
        """Of the variables that special terms have declared."""
        self.history: Response | None = None
        """The fitted rows, if these rows continue their correlated residuals."""

    @property
    def builders(self) -> list[Builder]:
        """One for each response."""
        return [self]

    def model(self) -> Model:
        self.observe(self.distribution())
        return self.with_levels(self.variables.model(self.notes))

    def distribution(self) -> Distribution:
        """Of the response, with all its parameters declared."""
        variables, stated = self.variables, self.statement
        for name in nonlinear.parameters(stated):
            variables.priors.get(stated.named(name))  # as a prior's name, it is no slip
            variables.by_row[name] = self._predictor(self.specification.others[name], stated.prefix(name))
        if FAMILIES[self.family].values is CATEGORIES:
            distribution = self._categories()
        elif self.family == "cox":
            distribution = self._proportional_hazards()
        else:
            mean = INVERSE_LINKS[self.link](self._predictor(self.specification.means[0], stated.prefix()))
            distribution = FAMILIES[self.family].distribution(mean, **self._others())
        return distribution

    def observe(self, distribution: Distribution) -> Node:
        response, variables = self.response, self.variables
        claim = variables.place if self.statement.label else variables.name
        name = self._name = claim(response.name, Kind.RESPONSE)
        distribution = response.truncated(distribution)
        distribution = distribution if self.simulating else response.as_observed(distribution)
        observed = Expression(ex.Data(name, response.values))
        value = variables.declare(name, self._correlated(distribution), (self.frame.size,), observed=observed)
        if not self.simulating and (count := int((~response.seen).sum())):
            self.frame.notes.append(
                f"{name} is missing in {count:,} of {self.frame.size:,} rows, and is predicted there."
            )
        is_unscaled = self.frame.is_training and not response.seen.any() and self.link not in OF_PROBABILITIES
        if is_unscaled and variables.has_defaults:
            self.frame.notes.append(f"With no values of {name} to go by, {UNSCALED}")
        return value

    @property
    def notes(self) -> dict[str, list[str]]:
        response, variables = self.response, self.variables
        return {
            "Family": [f"{self.family} family, {self.link} link.", *response.conventions],
            "Data": list(dict.fromkeys(self.frame.notes)),
            "Cautions": variables.cautions if self.simulating else response.cautions,
        }

    def _correlated(self, distribution: Distribution) -> Distribution | Series:
        if (term := residuals.of(self.specification.statement)) is None:
            return distribution
        assert isinstance(distribution, Normal)
        earlier = len(self.variables.graph.quantities)
        found = residuals.correlated(term, self.variables, self.response, distribution, self.history)
        self.special_names += list(self.variables.graph.quantities)[earlier:]
        return found

    def with_levels(self, model: Model) -> Model:
        """Sites hold a category's code. Users see the category itself, if it is a number."""
        name = self._name
        values = Coding(name, self.response.levels).values
        if FAMILIES[self.family].values is not CATEGORIES or values is None or self.variables.as_written:
            return model
        quantity = model.quantities[name]
        shown = replace(quantity, node=decoded_node(quantity.node, values))
        return replace(model, quantities={**model.quantities, name: shown})

    def _predictor(self, predictor: LinearPredictor, prefix: str) -> Node:
        is_mean = any(predictor is mean for mean in self.specification.means)
        has_sigma = is_mean and self.link == "identity" and "sigma" in self.specification.defaults
        noise = self._sigma if has_sigma else None
        total, _ = shared_part(
            self.variables, self.frame, predictor.blocks, prefix, is_mean=is_mean, noise=noise
        )
        return self._completed(total, predictor, prefix)

    def _sigma(self) -> Node:
        return self._parameters["sigma"]

    def _completed(self, total: Node, predictor: LinearPredictor, prefix: str) -> Node:
        self.predictors[prefix] = predictor
        total = sum(missing.corrections(self.variables, self.frame, predictor.blocks, prefix), total)
        for effects in predictor.effects:
            total += group_part(self.variables, self.frame, effects, prefix)
        earlier = len(self.variables.graph.quantities)
        for call, settled in predictor.specials:
            total += special.read(call).build(self.variables, self.frame, settled, prefix)
        self.special_names += list(self.variables.graph.quantities)[earlier:]
        return total + ex.Data("offset", self.frame.sum(predictor.offsets)) if predictor.offsets else total

    def _categories(self) -> Distribution:
        means, levels = self.specification.means, self.response.levels
        distribution, prefix = FAMILIES[self.family].distribution, self.statement.prefix
        if self.family == "categorical":  # each category against the first
            logits = [
                ex.as_node(0),
                *(self._predictor(mean, prefix(x)) for mean, x in zip(means, levels[1:])),
            ]
            for baselines in self.variables.baselines.values():
                baselines.add(self.specification.response)
            shape = ex.common_shape(*(logit.shape for logit in logits))
            return distribution(ex.stack([ex.broadcast(logit, shape) for logit in logits], -1))
        total, shift = shared_part(self.variables, self.frame, means[0].blocks, prefix(), has_cutpoints=True)
        thresholds = cutpoints(
            self.variables, self.response, shift, means[0].blocks, self.statement.named("cutpoints")
        )
        return distribution(self._completed(total, means[0], prefix()), thresholds, self.link)

    def _proportional_hazards(self) -> Distribution:
        """The baseline takes the place of the intercept, as cutpoints do."""
        mean = self.specification.means[0]
        total, _ = shared_part(self.variables, self.frame, mean.blocks, "", has_cutpoints=True)
        ratio = ex.exp(self._completed(total, mean, ""))
        return baseline.distribution(self.variables, self.frame, self.specification.statement, ratio)

    @cached_property
    def _parameters(self) -> dict[str, Node]:
        """The family's, which are declared when they are first needed."""
        found = {}
        for name in self.parameters:
            link = FAMILIES[self.family].parameters[name].link
            if predictor := self.specification.others.get(name):
                found[name] = INVERSE_LINKS[link](self._predictor(predictor, self.statement.prefix(name)))
            else:
                own = self.variables.name(self.statement.named(name), Kind.FAMILY)
                default = self.specification.defaults[name].distribution
                found[name] = (
                    self.variables.real(own, default)
                    if link == "identity"
                    else self.variables.positive(own, default, 1 if link == "logit" else None)
                )
        return found

    def _others(self) -> dict[str, Node]:
        """The family's arguments besides the mean."""
        response, found = self.response, dict(self._parameters)
        if "se" in response.added:
            se = response.data("se")
            found["sigma"] = ex.sqrt(ex.square(se) + ex.square(found["sigma"])) if "sigma" in found else se
        return found | ({"n": response.data("n")} if "n" in response.added else {})

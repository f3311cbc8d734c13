"""The result of a fit."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tractable import expressions as ex
from tractable import runtime
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, algebra
from tractable.graph import Model, Quantity, Values
from tractable.methods import Answer, Check, Estimate, Target
from tractable.reductions import Plan
from tractable.results import estimates, explanation, tables
from tractable.results.estimates import Estimates

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass
class Record:
    """How an answer was reached."""

    plan: Plan
    target: Target
    answer: Answer
    evidence: Callable[[], Estimate]
    checks: list[Check] = field(default_factory=list)
    abandoned: list[str] = field(default_factory=list)
    """Routes that were tried first, and why they were left."""
    crude: Callable[[], Sequence[tuple[str, Array, str]]] = tuple
    """For some variables: the name, a crude estimate of each element or NaN, and how it was made."""


class Posterior:
    """Draws of every variable, with their errors and the story of how they were made."""

    def __init__(self, model: Model, values: Values, record: Record, reported: Sequence[str]) -> None:
        self.model, self.record, self._values = model, record, values
        self.reported = list(reported)
        """The variables that a summary lists by default."""
        self._draws: dict[str, Array] = {}
        self._estimates: dict[str, Estimates] = {}

    @property
    def draws(self) -> int:
        return len(self.record.answer.points)

    @property
    def names(self) -> list[str]:
        """Every variable that can be asked for."""
        return list(self.model.quantities)

    @property
    def method(self) -> str:
        return explanation.headline(self.record)

    @property
    def details(self) -> dict[str, Any]:
        """The method's workings, such as its grid and probabilities, or its weights."""
        return self.record.answer.details

    @cached_property
    def log_evidence(self) -> Estimate | None:
        """The log marginal likelihood, with every constant kept; None under an improper prior."""
        if not self.model.proper:
            return None
        with runtime.one_blas_thread():
            return self.record.evidence()

    def __contains__(self, name: object) -> bool:
        return name in self.model.quantities

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, name: str) -> Array:
        """Equally weighted draws of a variable, of shape `(draws, *shape)`, or of one element, such as "a[B]"."""
        variable, bracket, _ = str(name).partition("[")
        quantity = self.model.quantity(name if name in self else variable)
        if quantity.naming.name not in self._draws:
            self._evaluate([quantity])
        draws = self._draws[quantity.naming.name]
        if name in self or not bracket:
            return draws
        elements = quantity.naming.elements(range(quantity.node.size))
        for spelling in (name, name.replace(" ", "")):
            if spelling in elements:
                return draws.reshape(self.draws, -1)[:, elements.index(spelling)]
        raise InputError(f"{variable} has no element '{name}'.{suggestion(name, elements[:5000])}")

    def _evaluate(self, quantities: Sequence[Quantity]) -> None:
        nodes = [quantity.node for quantity in quantities if quantity.node not in self._values]
        computed: Mapping[Any, Array] = dict(zip(nodes, ex.evaluate(nodes, self._values, self.draws)))
        for quantity in quantities:
            draws = computed[quantity.node] if quantity.node in computed else self._values[quantity.node]  # type: ignore[index]
            draws.setflags(write=False)
            self._draws[quantity.naming.name] = draws

    def _columns(self, names: Sequence[str]) -> Array:
        """The draws of all listed elements, side by side."""
        quantities = [self.model.quantity(name) for name in names]
        self._evaluate([quantity for quantity in quantities if quantity.naming.name not in self._draws])
        parts = [_listed(quantity, self._draws[quantity.naming.name]) for quantity in quantities]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def estimates(self, names: Sequence[str]) -> list[Estimates]:
        """For each variable, the best estimates at hand: closed forms, quadrature, weights or draws."""
        new = [name for name in dict.fromkeys(names) if name not in self._estimates]
        if new:
            draws = self._columns(new)
            together = estimates.from_draws(draws, self.record.answer)
            quantities = [self.model.quantity(name) for name in new]
            edges = np.cumsum([0, *(quantity.places.size for quantity in quantities)])
            for name, start, stop in zip(new, edges, edges[1:]):
                self._estimates[name] = Estimates(*(column[start:stop] for column in vars(together).values()))
            self._use_weights(quantities)
            self._use_closed_forms(quantities)
        return [self._estimates[name] for name in names]

    def _use_weights(self, quantities: Sequence[Quantity]) -> None:
        rule, coordinates = self.record.answer.weighted, self.record.target.coordinates
        chosen = [q for q in quantities if q.node.symbols and q.node.symbols <= coordinates.values.keys()]
        if rule is None or not (chosen := [q for q in chosen if rule.coarse is None or _is_smooth(q.node)]):
            return
        nodes = coordinates.express([quantity.node for quantity in chosen])
        for quantity, values in zip(
            chosen, ex.evaluate(nodes, {coordinates.free: rule.points}, len(rule.points))
        ):
            estimates.refine(self._estimates[quantity.naming.name], _listed(quantity, values), rule)

    def _use_closed_forms(self, quantities: Sequence[Quantity]) -> None:
        wanted = {quantity.naming.name: quantity for quantity in quantities}
        for site in (
            site for step in self.record.plan.steps for site in step.marginals if site.name in wanted
        ):
            if (moments := site.distribution.moments()) is None:
                continue
            places = ex.positions(site.value.shape) if site.places is None else site.places
            rows, found = (
                np.searchsorted(wanted[site.name].places, places.ravel()),
                self._estimates[site.name],
            )
            mean, variance = (np.broadcast_to(moment.value, site.value.shape).ravel() for moment in moments)
            finite = np.isfinite(variance)
            found.heavy[rows] = ~finite
            found.mean[rows] = np.where(np.isfinite(mean), mean, found.mean[rows])
            found.sd[rows[finite]], found.mcse[rows[finite]] = np.sqrt(variance[finite]), 0

    def table(self, names: Sequence[str] | str | None = None, prob: float = 0.95) -> tables.Table:
        """`summary` as plain arrays, for which pandas need not be loaded."""
        if not 0 < prob < 1:
            raise InputError(f"prob is {prob}, but must be between 0 and 1, such as 0.95.")
        names = (
            self.reported
            if names is None
            else [names]
            if isinstance(names, str)
            else list(dict.fromkeys(names))
        )
        if not names:
            raise InputError("Name at least one variable to summarise.")
        parts = self.estimates(names)
        found = Estimates(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))
        levels = np.array([(1 - prob) / 2, 0.5, (1 + prob) / 2])
        columns = {"mean": found.mean, "sd": found.sd}
        columns |= zip(
            (f"q{round(100 * level, 8):g}" for level in levels),
            estimates.quantiles(self._columns(names), levels),
        )
        columns |= {"mcse": np.where(found.heavy, np.nan, found.mcse), "ess": found.ess}
        if self.record.answer.chains:
            columns["rhat"] = found.rhat
        elements = [element for name in names for element in self.model.quantity(name).elements]
        return tables.Table(elements, columns, found.heavy)

    def summary(self, names: Sequence[str] | str | None = None, *, prob: float = 0.95) -> pd.DataFrame:
        """A row for each element: mean, sd, a central interval and the median, the mean's error, and ESS.

        `mcse` is NaN where the tails show no finite variance; rely on the quantiles there.
        """
        import pandas as pd

        if isinstance(names, float):
            names, prob = None, names
        table = self.table(names, prob)
        return pd.DataFrame(table.columns, index=table.elements)

    def expect(self, function: Callable[[Posterior], Any]) -> Estimate:
        """The posterior mean of `function(d)`, where `d[name]` holds all draws at once, and its error."""
        values = np.asarray(function(self), dtype=float)
        if values.shape[:1] != (self.draws,):
            raise InputError(
                f"The function must give a value for each of {self.draws} draws, not shape {values.shape}."
            )
        if np.isnan(values).any():
            raise InputError(f"The function is NaN for {np.isnan(values).mean():.1%} of the draws.")
        found = estimates.from_draws(values.reshape(self.draws, -1), self.record.answer)
        # An event that was never seen is not thereby impossible.
        unseen = found.constant & np.isin(found.mean, (0, 1))
        error = np.where(found.heavy, math.nan, np.where(unseen, 1 / found.ess, found.mcse))
        value, error = (x.reshape(values.shape[1:]) for x in (found.mean, error))
        return Estimate(value, error) if value.ndim else Estimate(float(value), float(error))  # type: ignore[arg-type]

    def predict(
        self, new_data: Any = None, kind: str = "observation", *, seed: int | None = None
    ) -> Mapping[str, Array]:
        """Predictive draws of the observed variables by name, of shape `(draws, *shape)`, aligned with `post[...]`.

        `kind="mean"` gives the expected value under each draw.
        """
        from tractable.results.replication import outcomes, replicate

        rng = np.random.default_rng(seed)
        return replicate(self.model, outcomes(self.model), self._values, self.draws, kind, rng)

    def explain(self) -> explanation.Text:
        """The factorisation, the crude estimates, what was integrated out and why, the method and the checks."""
        return explanation.explain(self)

    def plot(self, kind: str | None = None, names: Sequence[str] | str | None = None) -> Figure:
        """A picture of the method's workings: "grid", "laplace", "envelope" or "running".

        Left out, `kind` is the one that suits the method. `names` picks variables or elements.
        """
        from tractable.report import plot

        return plot(self, kind, names)

    def __repr__(self) -> str:
        return tables.as_text(self.table(), self.method)

    def _repr_html_(self) -> str:
        return tables.as_html(self.table(), self.method)


def _listed(quantity: Quantity, draws: Array) -> Array:
    flat = draws.reshape(len(draws), -1)
    return flat if quantity.listed is None else flat[:, quantity.listed]


def _is_smooth(node: ex.Node) -> bool:
    """Two resolutions of a grid can agree by chance on the integral of a step."""
    steps = ex.walk([node], lambda step: step.symbols)
    return not any(isinstance(step, algebra.Elementwise) and step.detail.slopes is None for step in steps)

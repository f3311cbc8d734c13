"""`rw()`, `seasonal()` and a latent `ar()`: an effect for each step of time, as in Harvey's (1989) models.

Each is a series over all steps from the first time on, so gaps are filled and new rows may lie in the future.
"""

from __future__ import annotations

import abc
from collections.abc import Sequence

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import limits
from tractable.data import dates
from tractable.expressions import Array, Node
from tractable.frontends.formula import clock
from tractable.frontends.formula.autoregression import Autoregression
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.defaults import Widths
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.special import Settled, SpecialTerm
from tractable.frontends.formula.terms import name_of
from tractable.frontends.formula.timing import AUTOREGRESSION, Timing
from tractable.frontends.formula.tree import Call, Name, Tree, spell
from tractable.frontends.python.series import AR, RandomWalk, Series

_LONGEST_PERIOD = 400


class _Latent(Timing, SpecialTerm):
    order = 1
    """How many earlier steps one depends on."""

    def __init__(self, call: Call, positional: Sequence[str], named: Sequence[str] = ()) -> None:
        super().__init__(call, positional, named)
        self.groups = [*self.group, *([] if self.time is None else [self.time])]

    @abc.abstractmethod
    def prior(self, variables: Declarations, settled: Settled, prefix: str) -> tuple[str, Series]:
        """Declare its parameters, and return the name and the prior of the series."""

    def _time(self) -> Tree:
        if self.time is None:
            raise self.error(f"it needs a column of times, as in {self.call.function}(year).")
        return self.time

    def resolve(self, frame: Frame, widths: Widths) -> Settled:
        time = self._time()
        self.series(frame)
        learnt, values = clock.learn(frame, time, np.zeros(frame.size, int)), clock.times(frame, time)
        if not learnt["is_even"]:
            raise self.error(
                f"{spell(time)} must be evenly spaced, but for gaps. Round it, or use s() or gp() instead."
            )
        settled = {"origin": values.min(), "step": learnt["step"], "labels": [], "spread": widths.spread}
        steps = self._steps(frame, settled)
        return settled | {"labels": self._labels(frame, settled, steps), "slope": widths.slope / steps.std()}

    def build(self, variables: Declarations, frame: Frame, settled: Settled, prefix: str) -> Node:
        steps, (levels, codes, _) = self._steps(frame, settled), self.series(frame)
        labels, (name, prior) = self._labels(frame, settled, steps), self.prior(variables, settled, prefix)
        name = variables.name(name, Kind.EFFECT)
        if not self.group:
            return ex.take(variables.declare(name, prior, (len(labels),), labels), steps)
        effects = variables.declare(name, prior, (len(levels), len(labels)), levels)
        return ex.take(effects, codes * len(labels) + steps)

    def _steps(self, frame: Frame, settled: Settled) -> Array:
        time, origin, step = self._time(), settled["origin"], settled["step"]
        steps = ((values := clock.times(frame, time)) - origin) / step
        rule = f"{spell(self.call)} starts at {origin:g} and goes on in steps of {step:g}."
        frame.require(time, values, (steps > -0.5) & ~clock.off_the_grid(steps), rule)
        limits.STEPS.check(steps.max(), spell(self.call))
        return np.asarray(np.rint(steps), int)

    def _labels(self, frame: Frame, settled: Settled, steps: Array) -> list[str]:
        """Of every step. Those that have a row are spelt as the data spell them."""
        time, known = self._time(), settled["labels"]
        values = settled["origin"] + settled["step"] * np.arange(max(steps.max(), self.order) + 1)
        is_date = isinstance(time, Name) and frame.columns[time.text].notation.unit == dates.UNIT
        days = np.rint(values).astype("datetime64[D]").astype(str).tolist() if is_date else []
        labels = np.array(days if len(set(days)) == len(values) else [f"{x:.12g}" for x in values], object)
        levels, codes, _ = frame.factor(time, extensible=True)
        labels[steps] = np.array(levels, object)[codes]
        return [*known, *labels[len(known) :]]

    def _named_sd(self, variables: Declarations, settled: Settled, prefix: str) -> tuple[str, Node]:
        within = f"|{name_of(self.group)}" if self.group else ""
        name = f"{prefix}{self.call.function}({spell(self._time())}{within})"
        if name in variables.graph.quantities:  # as for a weekly and a yearly season
            name = prefix + spell(self.call)
        default = dist.HalfNormal(settled["spread"])
        return name, variables.positive(variables.name(f"sd({name})", Kind.SPREAD), default)


class Walk(_Latent):
    def __init__(self, call: Call) -> None:
        super().__init__(call, ["time", "gr", "order"])
        self._time()
        self.order = self.whole("order", 1, 1, 2)

    def prior(self, variables: Declarations, settled: Settled, prefix: str) -> tuple[str, Series]:
        name, sd = self._named_sd(variables, settled, prefix)
        if self.order == 1:
            return name, RandomWalk(sd)
        return name, AR([2, -1], sd, initial=dist.Normal(0, ex.join([sd, settled["slope"]])))

    def description(self, settled: Settled) -> str:
        what = "level" if self.order == 1 else "slope"
        return f"{spell(self.call)} is a series{self.for_each} from 0, whose {what} takes normal steps."


class Season(_Latent):
    def __init__(self, call: Call) -> None:
        super().__init__(call, ["time", "period", "gr"])
        self._time()
        self.order = self.whole("period", None, 2, _LONGEST_PERIOD) - 1

    def prior(self, variables: Declarations, settled: Settled, prefix: str) -> tuple[str, Series]:
        name, sd = self._named_sd(variables, settled, prefix)
        # No season of the first period is special: they are independent effects, less their mean.
        covariance = settled["spread"] ** 2 * (np.eye(self.order) - 1 / (self.order + 1))
        return name, AR(-np.ones(self.order), sd, initial=dist.MultivariateNormal(0, cov=covariance))

    def description(self, settled: Settled) -> str:
        return (
            f"{spell(self.call)} is a series{self.for_each} in which the sum of any {self.order + 1} steps "
            "in a row is normal about 0."
        )


class LatentAutoregression(_Latent):
    """Where there is no normal residual, the series takes its place in the linear predictor."""

    def __init__(self, call: Call) -> None:
        super().__init__(call, *AUTOREGRESSION)
        self.order = self.lags()

    def prior(self, variables: Declarations, settled: Settled, prefix: str) -> tuple[str, Series]:
        process = Autoregression.declared(variables, prefix, self.order)
        name = variables.name(f"{prefix}sderr", Kind.SPREAD)
        sd, lags = variables.positive(name, dist.HalfNormal(settled["spread"])), np.arange(self.order)
        covariance = ex.square(sd) * ex.take(ex.stack(process.correlations), np.abs(lags[:, None] - lags))
        initial = dist.Normal(0, sd) if self.order == 1 else dist.MultivariateNormal(0, cov=covariance)
        return f"{prefix}err", AR(
            ex.stack(process.coefficients), sd * ex.sqrt(process.unexplained), initial=initial
        )

    def description(self, settled: Settled) -> str:
        return f"{spell(self.call)} is a stationary autoregression{self.for_each}, with the sd sderr."

"""`calibrate`: fit data that the model made itself, and see whether the posteriors hold the truth.

This is simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman 2018). It tests the
computation on any model that can be simulated, with no need for a reference answer.
"""

from __future__ import annotations

import itertools
import numbers
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tractable.arguments import as_list, seeds_from
from tractable.calibration.fake_data import FakeData, fake_data
from tractable.calibration.ranks import TESTS, Uniformity, ranks_of_truth, uniformity
from tractable.errors import InputError, UnreliableError, suggestion
from tractable.expressions import Array
from tractable.fitting import Posterior, fit
from tractable.frontends.source import ModelSource
from tractable.graph import listing
from tractable.methods import Method
from tractable.progress import Progress, reporting
from tractable.results.display import Block, Displayed, counted
from tractable.runtime import numerical
from tractable.simulation import simulate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_REFUSED = 0.01
_FEWEST, _MOST_SHOWN = 10, 12
_MOST_EARLY_REFUSALS = 50  # refusals before a second answer


class Trial(NamedTuple):
    fake: FakeData
    seed: int
    outcome: Posterior | InputError | UnreliableError


class Refusal(NamedTuple):
    data: dict[str, Array]
    reason: str


@dataclass(frozen=True, repr=False)
class Calibration(Displayed):
    """The ranks of the truth in many fits, and the verdict on them."""

    ranks: dict[str, Array]
    """For each quantity, a number between 0 and 1 from each data set that was answered."""
    refusals: list[Refusal]
    methods: dict[str, int]
    """How many answers each method gave."""
    false_alarms: float = 0.01
    """The most often that right posteriors fail, over all quantities and tests."""

    @classmethod
    def of(cls, fits: Iterable[Trial]) -> Calibration:
        rows, refusals, methods, error = [], [], Counter[str](), None
        for fake, seed, outcome in fits:
            if isinstance(outcome, Posterior):
                rows.append(ranks_of_truth(outcome, fake.truth, np.random.default_rng(seed)))
                methods[method_of(outcome)] += 1
            else:
                refusals.append(Refusal(fake.data, str(outcome)))
                error = error or outcome
            if len(rows) < 2 and len(refusals) == _MOST_EARLY_REFUSALS:
                break
        if error and len(rows) < 2:  # the model or an option is to blame, not the data
            raise error
        ranks = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        return cls(ranks, refusals, dict(methods.most_common()))

    @property
    def answered(self) -> int:
        return sum(self.methods.values())

    @property
    def simulations(self) -> int:
        return self.answered + len(self.refusals)

    @cached_property
    def _tests(self) -> Uniformity:
        return uniformity(np.column_stack(list(self.ranks.values())))

    @property
    def limit(self) -> float:
        """The smallest p-value that passes."""
        return self.false_alarms / (len(TESTS) * len(self.ranks))

    @cached_property
    def rows(self) -> dict[str, dict[str, float]]:
        found = self._tests
        return {
            name: {
                "bias": float(bias),
                "scale": float(scale),
                **{f"in{size}": float(np.mean(np.abs(ranks - 0.5) < size / 200)) for size in (50, 90)},
                "p": float(p),
            }
            for (name, ranks), bias, scale, p in zip(
                self.ranks.items(), found.bias, found.scale, found.p.min(0)
            )
        }

    @cached_property
    def faults(self) -> dict[str, str]:
        """What is wrong with the posterior, for each quantity that fails."""
        faults = {}
        for (name, row), failed in zip(self.rows.items(), (self._tests.p < self.limit).T):
            words = [
                "too high" if row["bias"] > 0 else "too low",
                "too wide" if row["scale"] > 1 else "too narrow",
            ]
            if failed.any():
                faults[name] = " and ".join(itertools.compress(words, failed)) or "misshapen"
        return faults

    @property
    def refuses_too_often(self) -> bool:
        return len(self.refusals) > MOST_REFUSED * self.simulations

    @property
    def passed(self) -> bool:
        return not self.faults and not self.refuses_too_often

    def worst(self, count: int) -> list[str]:
        """The quantities with the smallest p-values, in the model's order."""
        chosen = set(sorted(self.rows, key=lambda name: self.rows[name]["p"])[:count])
        return [name for name in self.rows if name in chosen]

    def summary(self) -> pd.DataFrame:
        """A row for each quantity: bias, scale, how often central intervals hold the truth, and `p`."""
        import pandas as pd

        return pd.DataFrame.from_dict(self.rows, orient="index")

    def plot(self, names: Sequence[str] | str | None = None) -> Figure:
        """The distribution of the ranks, less the uniform, in the band that chance allows."""
        from tractable.calibration import pictures
        from tractable.plots.canvas import MOST_PANELS

        chosen = []
        for name in as_list(names):
            if not (elements := [its for its in self.ranks if name in (its, its.partition("[")[0])]):
                raise InputError(f"The calibration did not rank '{name}'.{suggestion(str(name), self.ranks)}")
            chosen += elements
        title = f"Ranks of the truth in {self.answered:,} fits"
        if not chosen and len(chosen := self.worst(MOST_PANELS)) < len(self.ranks):
            title += f" (the worst {len(chosen)} of {len(self.ranks):,} quantities)"
        return pictures.draw({name: self.ranks[name] for name in chosen}, self.faults, self.limit, title)

    def blocks(self) -> Iterator[Block]:
        verdict = "passed" if self.passed else "FAILED"
        yield f"Calibration {verdict} on {self.simulations:,} simulated data sets."
        shown = self.worst(_MOST_SHOWN)
        yield [
            ["", "bias", "scale", "in 50%", "in 90%", "p", ""],
            *([name, *_cells(**self.rows[name]), self.faults.get(name, "").upper()] for name in shown),
        ]
        if hidden := len(self.ranks) - len(shown):
            yield f"These are the worst. Of {hidden:,} more, {len(self.faults.keys() - shown):,} failed."
        yield (
            f"By chance, bias is 0 ± {self.answered**-0.5:.2f} posterior sds and scale is "
            f"1 ± {(2 * self.answered) ** -0.5:.2f}. For {len(TESTS) * len(self.ranks):,} tests, "
            f"the limit of p is {self.limit:.1g}."
        )
        yield f"Answered by {listing([f'{name} ({count:,})' for name, count in self.methods.items()])}."
        if self.refusals:
            yield (
                f"Refused: {counted(len(self.refusals), 'data set')}, "
                f"{'more than' if self.refuses_too_often else 'within'} the {MOST_REFUSED:.0%} allowed. "
                f"The first: {self.refusals[0].reason}"
            )


def _cells(bias: float, scale: float, in50: float, in90: float, p: float) -> list[str]:
    return [f"{bias:+.2f}", f"{scale:.2f}", f"{in50:.0%}", f"{in90:.0%}", f"{p:.2g}"]


def method_of(post: Posterior) -> str:
    """Without its sizes, which differ from fit to fit."""
    return re.split(r",| of \d", post.record.answer.method)[0]


def trials(
    model: ModelSource,
    data: Any,
    seed: int | None,
    observed: Sequence[str] = (),
    fitter: Callable[..., Posterior] = fit,
    **options: Any,
) -> Iterator[Trial]:
    """Fits of fake data, without end. The options are those of `fitter`."""
    seeds = seeds_from(seed)
    prior = simulate(model, data, draws=1, seed=next(seeds))
    for fake, its_seed in zip(fake_data(prior, observed, np.random.default_rng(next(seeds))), seeds):
        try:
            yield Trial(fake, its_seed, fitter(fake, seed=its_seed, **options))
        except (InputError, UnreliableError) as error:
            yield Trial(fake, its_seed, error)


@numerical
def calibrate(
    model: ModelSource,
    data: Any = None,
    *,
    simulations: int = 200,
    observed: Sequence[str] | str | None = None,
    method: str | Method = "auto",
    ess: float = 1000,
    seed: int | None = None,
    keep: Sequence[str] | str | None = None,
    report: Sequence[str] | str | None = None,
    max_seconds: float | None = None,
    progress: Progress = None,
) -> Calibration:
    """Simulation-based calibration: draw parameters and data from the model, fit, and rank the truth.

    The data supply predictors and sizes, and show which values are observed; `observed` names those
    variables instead. `report` names the quantities to rank, besides the log likelihood and the log prior.
    It and the other options are those of `fit`, and apply to each fit.
    """
    if not (isinstance(simulations, numbers.Integral) and simulations >= _FEWEST):
        raise InputError(f"simulations is {simulations!r}, but must be a whole number, at least {_FEWEST}.")
    options: dict[str, Any] = {
        "method": method,
        "ess": ess,
        "keep": keep,
        "report": report,
        "max_seconds": max_seconds,
    }

    def fits() -> Iterator[Trial]:
        for number, trial in zip(range(simulations), trials(model, data, seed, as_list(observed), **options)):
            tell("Calibrating", (number + 1) / simulations)
            yield trial

    with reporting(progress) as tell:
        return Calibration.of(fits())

"""`check`: could the model have produced data like these?

A statistic of the data is set beside its values in data sets that the model replicates, under the prior or
the posterior (Gelman, Meng and Stern 1996).
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tractable.arguments import as_list, seeds_from
from tractable.checking import statistics
from tractable.checking.findings import Replicates, Test
from tractable.checking.replicates import Outcome, outcomes
from tractable.checking.sample import Sample, chunks
from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.graph import listing
from tractable.methods import Estimate
from tractable.results import FittedModel, tables
from tractable.results.display import Block, Displayed
from tractable.runtime import numerical

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

EXTREME = 0.01
"""A statistic is flagged if fewer replicates than this reach the data's value, on either side."""
_MOST_REPLICATED, _FEWEST_DRAWS = 5 * 10**6, 400
_MOST_KEPT, _FEWEST_KEPT = 5 * 10**5, 40


@dataclass(frozen=True, repr=False)
class PredictiveCheck(Displayed):
    """`check["max"]` is that statistic's test; with several variables, `check["max(y)"]`."""

    tests: list[Test]
    replicates: dict[str, Replicates]
    is_prior: bool
    notes: list[str]

    def __getitem__(self, name: str) -> Test:
        known = {self.label(test): test for test in self.tests}
        if name not in known:
            hint = suggestion(str(name), known) or f" There are {listing(list(known))}."
            raise InputError(f"The check has no statistic '{name}'.{hint}")
        return known[name]

    def label(self, test: Test) -> str:
        return test.statistic if len(self.replicates) == 1 else f"{test.statistic}({test.variable})"

    @property
    def extreme(self) -> list[str]:
        """The statistics that the model fails to reproduce."""
        return [self.label(test) for test in self.tests if test.is_extreme]

    @property
    def title(self) -> str:
        return f"{'Prior' if self.is_prior else 'Posterior'} predictive check"

    @property
    def rows(self) -> dict[str, dict[str, float]]:
        columns = ("observed", "q2.5", "q50", "q97.5", "p", "mcse")
        return {
            self.label(test): dict(zip(columns, map(float, (test.observed.mean(), *test.quantiles, *test.p))))
            for test in self.tests
        }

    def summary(self) -> pd.DataFrame:
        """A row for each statistic: its observed value, its replicated quantiles, and `p` with its error."""
        import pandas as pd

        return pd.DataFrame.from_dict(self.rows, orient="index")

    def plot(self, name: str | None = None) -> Figure:
        """The data of one variable, by default the first, over its replicates; and each statistic."""
        from tractable.checking import pictures

        name = next(iter(self.replicates)) if name is None else name
        if name not in self.replicates:
            raise InputError(f"The check did not replicate '{name}'.{suggestion(str(name), self.replicates)}")
        tests = [test for test in self.tests if test.variable == name]
        return pictures.draw(name, self.replicates[name], tests, f"{self.title} of {name}")

    def blocks(self) -> Iterator[Block]:
        count = len(self.tests[0].replicated)
        yield f"{self.title} of {listing(list(self.replicates))}, from {count:,} replicates"
        rows = [["", "observed", "q2.5", "q50", "q97.5", "p", "mcse", ""]]
        rows += [[self.label(test), *_cells(test)] for test in self.tests]
        if all(its.observed is None for its in self.replicates.values()):
            yield [[row[0], *row[2:5]] for row in rows]
            yield from self.notes
            return
        yield rows
        yield "p is the probability that a replicate exceeds the data; a tie counts as half."
        if self.extreme:
            yield f"The {'prior' if self.is_prior else 'model'} does not reproduce: {listing(self.extreme)}."
        yield from self.notes


def _cells(test: Test) -> list[str]:
    """The nearer quantile sets the digits, since a wide prior puts the other very far away."""
    observed, quantiles = test.observed.mean(), test.quantiles
    resolution = np.diff(quantiles).min() / 15
    resolutions = [
        min(resolution, abs(observed) / 10),
        *np.maximum(resolution, abs(quantiles - quantiles[1]) / 100),
    ]
    is_whole = not ((np.array([observed, *quantiles]) % 1) > 0).any()
    cells = [tables.rounded(x, max(error, is_whole)) for x, error in zip([observed, *quantiles], resolutions)]
    return [*cells, f"{test.p.value:.3f}", f"{test.p.error:.3f}", "EXTREME" * test.is_extreme]


@numerical
def check(
    post: FittedModel,
    statistic: statistics.Statistics | None = None,
    *,
    names: Sequence[str] | str | None = None,
    seed: int | None = 0,
) -> PredictiveCheck:
    """A posterior predictive check of a fit, or a prior predictive check of the result of `simulate`.

    `statistic` is a name such as "max", a function of one data set, a function `(y, d)` of a data set and
    one draw, or a list or a mapping of those. By default they suit the data.
    `names` picks among the observed variables.
    """
    sample, rng = Sample.of(post), np.random.default_rng(next(seeds_from(seed)))
    chosen = outcomes(post, as_list(names))
    size = sum(math.prod(outcome.shape) for outcome in chosen)
    rows = sample.spread_rows(max(_MOST_REPLICATED // size, _FEWEST_DRAWS))
    sample = sample if len(rows) == len(sample) else sample.take(rows)
    parameters = [_Draw(post, row) for row in rows.tolist()]
    tests, replicates = [], {}
    for outcome in chosen:
        name = outcome.quantity.naming.name
        its_tests, replicates[name] = _check_outcome(outcome, statistic, sample, parameters, rng)
        tests += its_tests
    notes = [note for outcome in chosen for note in outcome.notes]
    notes += post.model.notes.get("Data", ()) if post.is_prior else ()
    return PredictiveCheck(tests, replicates, post.is_prior, list(dict.fromkeys(notes)))


@dataclass(frozen=True)
class _Draw:
    post: FittedModel
    row: int

    def __getitem__(self, name: str) -> Any:
        return self.post[name][self.row]


def _check_outcome(
    outcome: Outcome,
    statistic: statistics.Statistics | None,
    sample: Sample,
    parameters: list[_Draw],
    rng: np.random.Generator,
) -> tuple[list[Test], Replicates]:
    name, size, count = outcome.quantity.naming.name, math.prod(outcome.shape), len(sample)
    kind = _kind(outcome, sample)
    defaults = statistics.DEFAULTS[kind] if size > 2 else ["mean" if size > 1 else "value"]
    chosen = statistics.chosen(defaults if statistic is None else statistic)
    observed, replicated = np.full((2, len(chosen), count), np.nan)
    is_kept = np.arange(count) % max(count // max(_MOST_KEPT // size, _FEWEST_KEPT), 1) == 0
    completed, kept = [], []
    for chunk in chunks(count, size):
        data, fresh = outcome.draw(sample.take(chunk), rng)
        if np.isnan(fresh).any():
            raise InputError(f"Some replicates of {name} are not defined: a parameter is outside its domain.")
        kept.append(fresh[is_kept[chunk]])
        if data is not None and outcome.is_censored:
            completed.append(np.broadcast_to(data, fresh.shape)[is_kept[chunk]])
        for row, its in enumerate(chosen):
            replicated[row, chunk] = its.of_each(fresh.reshape(-1, *outcome.shape).copy(), parameters[chunk])
            if data is not None:
                sets = np.broadcast_to(data, fresh.shape) if its.takes_parameters else data
                observed[row, chunk] = its.of_each(sets.reshape(-1, *outcome.shape).copy(), parameters[chunk])
    tests = [
        _test(outcome, its.name, ours, theirs, sample)
        for its, ours, theirs in zip(chosen, observed, replicated)
    ]
    shown = np.vstack(completed) if completed else data
    chances = outcome.expected(sample.take(is_kept), rng) if kind == "binary" else None
    # A default that never varies, such as the top of a rating scale, tests nothing.
    informative = [test for test in tests if statistic or test.is_extreme or np.ptp(test.replicated)]
    return informative or tests, Replicates(kind, shown, np.vstack(kept), chances)


def _kind(outcome: Outcome, sample: Sample) -> str:
    if not outcome.is_discrete:
        return "continuous"
    seen = outcome.draw(sample.take(slice(_FEWEST_KEPT)), np.random.default_rng(0))
    return "binary" if all(x is None or np.isin(x, (0, 1)).all() for x in seen) else "count"


def _test(outcome: Outcome, statistic: str, observed: Array, replicated: Array, sample: Sample) -> Test:
    name = outcome.quantity.naming.name
    if outcome.recorded is None:
        return Test(name, statistic, observed, replicated, Estimate(math.nan, math.nan), False)
    for values, source in ((observed, "the data"), (replicated, "some replicates")):
        if np.isnan(values).any():
            raise InputError(f"The statistic {statistic} of {name} is NaN for {source}.")
    # The same counts in another order may give a statistic that differs by rounding.
    tied = np.isclose(replicated, observed, rtol=1e-12, atol=0)
    found = sample.estimates(np.where(tied, 0.5, replicated > observed))
    p = Estimate(float(found.mean[0]), max(float(found.mcse[0]), 1 / float(found.ess[0])))
    reached = min(p.value, 1 - p.value) + float(tied.mean()) / 2
    return Test(name, statistic, observed, replicated, p, reached < EXTREME)

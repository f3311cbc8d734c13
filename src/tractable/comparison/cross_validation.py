"""`loo`: how well a model predicts each observation from all the others.

Pareto-smoothed importance sampling gives every such prediction from one fit (Vehtari, Gelman and Gabry
2017). Where its weights fail, the effect of the observation's group is integrated out; failing that,
the model is refitted without the observation.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tractable import expressions as ex
from tractable import runtime
from tractable.arguments import as_list, seeds_from
from tractable.checking.left_out import cross_validated
from tractable.checking.observations import Observations, in_data_order
from tractable.checking.sample import Sample, chunks
from tractable.comparison import held_out
from tractable.comparison.local_effects import LocalEffect, local_effects
from tractable.errors import InputError, UnreliableError
from tractable.expressions import Array
from tractable.graph import listing
from tractable.methods import Estimate
from tractable.progress import Progress, reporting
from tractable.results import FittedModel, tables
from tractable.results.display import Block, Displayed, counted
from tractable.runtime import numerical
from tractable.thresholds import MOST_MOMENTS

if TYPE_CHECKING:
    import pandas as pd

WEIGHTED, INTEGRATED, REFITTED, UNRELIABLE = "weighted", "integrated", "refitted", "unreliable"
_FEWEST_REFITS, _REFITTED_ROWS = 50, 250_000
_PROBED_ROWS = 32


@dataclass(frozen=True, repr=False)
class Loo(Displayed):
    """The arrays have an entry for each observation, in the order of the data."""

    pointwise: Array
    """The log predictive density of each observation, given all the others."""
    pareto_k: Array
    """Of the plain importance weights."""
    how: Array
    """"weighted", "integrated", "refitted", or "unreliable" if none of those served."""
    effective_parameters: float
    mcse: float
    """The Monte Carlo error of `elpd`."""
    elements: list[str]
    is_series: bool
    is_approximate: bool

    @property
    def elpd(self) -> Estimate:
        """The expected log predictive density, and its standard error over data sets like this one."""
        return total(self.pointwise)

    @property
    def unreliable(self) -> list[str]:
        return [self.elements[row] for row in np.flatnonzero(self.how == UNRELIABLE)]

    @property
    def doubt(self) -> str:
        return (
            f"It is probably too high, because of {listing(self.unreliable, 4)}. "
            "Allow more refits, or see whether the model can predict these at all."
        )

    @property
    def remarks(self) -> list[str]:
        """Sentences on whatever was out of the ordinary."""
        counts = {how: int((self.how == how).sum()) for how in (INTEGRATED, REFITTED, UNRELIABLE)}
        remarks = []
        if hard := sum(counts.values()):
            outcomes = listing([f"{count:,} {how}" for how, count in counts.items() if count])
            remarks.append(
                f"Plain importance weights do not serve for {counted(hard, 'observation')}: {outcomes}."
            )
        if counts[UNRELIABLE]:
            remarks.append(f"The total is UNRELIABLE. {self.doubt}")
        if self.is_series:
            remarks.append("In a series, a value that is left out still serves to predict later ones.")
        return remarks + ["The draws are from an approximation, and so is this."] * self.is_approximate

    def summary(self) -> pd.DataFrame:
        """A row for each observation."""
        import pandas as pd

        columns = {"elpd": self.pointwise, "pareto_k": self.pareto_k, "how": self.how}
        return pd.DataFrame(columns, index=self.elements)

    def blocks(self) -> Iterator[Block]:
        yield f"Leave-one-out cross-validation of {counted(len(self.pointwise), 'observation')}"
        cells = [*map(self.rounded, self.elpd), f"{self.mcse:.2g}", f"{self.effective_parameters:.1f}"]
        yield [["", "elpd", "se", "mcse", "effective parameters"], ["total", *cells]]
        yield from self.remarks

    def rounded(self, value: float) -> str:
        return tables.rounded(value, max(self.mcse, 0.01)).replace("nan", "-")


def total(pointwise: Array) -> Estimate:
    count = len(pointwise)
    error = math.sqrt(count * pointwise.var(ddof=1)) if count > 1 else math.nan
    return Estimate(float(pointwise.sum()), error)


@numerical
def loo(
    post: FittedModel,
    names: Sequence[str] | str | None = None,
    *,
    refits: int | None = None,
    seed: int | None = 0,
    progress: Progress = None,
) -> Loo:
    """Leave-one-out cross-validation of the observed variables in `names`, by default all.

    At most `refits` observations are refitted: by default 50, or more where refits are cheap. If that is too
    few, or a refit fails, raises UnreliableError, whose `partial` shows the observations to blame.
    """
    with reporting(progress) as tell:
        found = attempt(post, names, refits, seed, tell)
    if found.unreliable:
        raise UnreliableError(f"The cross-validation is unreliable. {found.doubt}", found)
    return found


def attempt(
    post: FittedModel,
    names: Sequence[str] | str | None,
    refits: int | None,
    seed: int | None,
    progress: Callable[[str, float], None] | None,
) -> Loo:
    """As `loo`, but the result may be unreliable."""
    sample, seeds = Sample.of(post), seeds_from(seed)
    if refits is not None and not (isinstance(refits, numbers.Integral) and refits >= 0):
        raise InputError(f"refits is {refits!r}, but must be a whole number, at least 0.")
    parts = cross_validated(post.model, as_list(names))
    sites = [_SiteLoo(post, part) for part in parts]
    hard = [(site, case) for site in sites for case in np.flatnonzero(site.how == UNRELIABLE)]
    if refits is None:  # a refit costs by its rows, and much more if it takes chains
        rows = sum(len(part.rows) for part in parts)
        refits = max(_FEWEST_REFITS, 0 if sample.answer.chains else _REFITTED_ROWS // rows)
    hard = sorted(hard, key=lambda pair: -pair[0].pareto_k[pair[1]])[:refits]
    for number, (site, case) in enumerate(hard):
        if progress:
            progress("Refitting without single observations", number / len(hard))
        site.refit(int(case), next(seeds))
    order = in_data_order(parts)
    elpd, fitted, pareto_k, how = (
        np.concatenate([getattr(site, field)[site.cases] for site in sites])[order]
        for field in ("elpd", "fitted", "pareto_k", "how")
    )
    shared = sample.estimates(np.sum([site.influence for site in sites], axis=0)).mcse[0]
    error = math.sqrt(shared**2 + sum(site.variance for site in sites))
    is_approximate = sample.answer.approximation is not None
    labels = [label for part in parts for label in part.labels()]
    elements, is_series = [labels[row] for row in order], any(part.site.stages is not None for part in parts)
    return Loo(elpd, pareto_k, how, float((fitted - elpd).sum()), error, elements, is_series, is_approximate)


class _SiteLoo:
    """The results for one site. Observations with the same likelihood form a case, which is computed once."""

    def __init__(self, post: FittedModel, part: Observations) -> None:
        self.post, self.part, self.sample = post, part, Sample.of(post)
        self.first, self.cases = ex.distinct(
            np.ravel(ex.signatures(part.site.guarded_log_density))[part.rows]
        )
        self.copies, everything = np.bincount(self.cases), np.arange(len(self.first))
        self.elpd, self.fitted, self.pareto_k = np.empty((3, len(everything)))
        self.how = np.full(len(everything), UNRELIABLE)
        probes = self._log_likelihood(everything[:: max(len(everything) // _PROBED_ROWS, 1)])
        self.efficiency = self.sample.efficiency(np.exp(probes - probes.max(0)))
        self.bounds_support = np.isin(everything, self.cases[held_out.bounding_support(part, self.sample)])
        self.influence = self._in_chunks(self._weigh, everything)
        """What each draw adds to the error of the total."""
        self.variance = 0.0
        """What the draws of refits add."""
        has_labels = any(
            s.distribution.support.discrete and s.variable in part.site.symbols for s in post.model.sites
        )
        for effect in (
            local_effects(part.within(post.model), part) if has_labels or UNRELIABLE in self.how else ()
        ):
            self._integrate(effect)

    def _in_chunks(self, work: Callable[[Array], Array], cases: Array, width: int = 1) -> Array:
        """The sum of the influences that `work` returns."""
        parts = [cases[chunk] for chunk in chunks(len(cases), width * len(self.sample))]
        return sum(runtime.in_parallel(numerical(work), parts), np.zeros(len(self.sample)))

    def _log_likelihood(self, cases: Array) -> Array:
        return self.sample.evaluate(self.part.log_likelihood(self.first[cases]))

    def _weigh(self, cases: Array) -> Array:
        logs = np.ascontiguousarray(self._log_likelihood(cases).T)
        found = held_out.by_weights(logs, self.efficiency)
        self.elpd[cases], self.pareto_k[cases] = found.elpd, found.pareto_k
        self.fitted[cases] = held_out.mean_and_shares(logs)[0]
        return self._accept(cases, found, WEIGHTED)

    def _accept(self, cases: Array, found: held_out.PsisEstimate, how: str) -> Array:
        good = found.is_reliable & ~self.bounds_support[cases]
        self.elpd[cases[good]], self.how[cases[good]] = found.elpd[good], how
        return np.asarray(self.copies[cases[good]] @ found.influence[good])

    def _integrate(self, effect: LocalEffect) -> None:
        applies = (effect.elements[self.first] >= 0) & ~self.bounds_support
        # Where each observation has its own effect and some weights fail, others pass only by chance.
        has_failures, weighted = UNRELIABLE in self.how[applies], applies & (self.how == WEIGHTED)
        distrusts_all = effect.is_discrete or (effect.is_per_observation and has_failures)
        # In small groups, those whose error has no variance itself are integrated too, if that works.
        is_uneven = has_failures & (self.pareto_k > 1 / MOST_MOMENTS)
        doubted = np.flatnonzero(weighted & (distrusts_all | is_uneven))
        self.influence -= self._in_chunks(self._weigh, doubted)
        self.how[doubted] = UNRELIABLE

        def work(cases: Array) -> Array:
            logs = np.ascontiguousarray(effect.integrated(self.first[cases], self.sample).T)
            return self._accept(cases, held_out.by_weights(logs, self.efficiency), INTEGRATED)

        hard = np.flatnonzero(applies & (self.how == UNRELIABLE))
        for batch in effect.batches(self.first[hard]):
            self.influence += self._in_chunks(work, hard[batch], width=16)
        if not distrusts_all:
            self.influence += self._in_chunks(self._weigh, doubted[self.how[doubted] == UNRELIABLE])

    def refit(self, case: int, seed: int) -> None:
        if found := held_out.by_refit(self.post, self.part, int(self.first[case]), seed):
            self.elpd[case], self.how[case] = found.elpd, REFITTED
            self.influence += self.copies[case] * found.influence
            self.variance += float(self.copies[case] * found.error) ** 2

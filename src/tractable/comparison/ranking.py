"""`compare`: several models of the same data, by how well they predict and by their evidence.

Models are ranked by leave-one-out cross-validation. The error of a difference comes from the pointwise
differences, since the models' errors are strongly correlated (Vehtari, Gelman and Gabry 2017). Bayes factors
(Kass and Raftery 1995) stand beside the ranking and do not decide it, because they depend far more on priors.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tractable.arguments import as_list, seeds_from
from tractable.checking.left_out import cross_validated
from tractable.comparison import cross_validation
from tractable.comparison.cross_validation import Loo, total
from tractable.comparison.rounding import on_one_scale
from tractable.comparison.same_data import cautions, difference_in_constants, difference_in_data
from tractable.errors import InputError, UnreliableError, suggestion
from tractable.graph import listing
from tractable.methods import Estimate
from tractable.progress import Progress, reporting
from tractable.results import FittedModel, tables
from tractable.results.display import Block, Displayed, counted
from tractable.runtime import numerical

if TYPE_CHECKING:
    import pandas as pd

# Below these, the standard error of a difference is itself unreliable (Sivula and others 2020).
_SMALL_DIFFERENCE, _FEW_OBSERVATIONS = 4, 100
Refusal = InputError | UnreliableError


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    names: list[str]
    """The best first: by cross-validation, or else by evidence."""
    loos: dict[str, Loo]
    """Empty if the models have no observations to leave out."""
    evidences: dict[str, Estimate | Refusal]
    """Each model's log evidence, or why it has none."""
    notes: list[str]

    @property
    def best(self) -> str:
        return self.names[0]

    def difference(self, name: str, other: str) -> Estimate:
        """The elpd of one model less that of another, and its standard error over data sets like this one."""
        self._require(name, other)
        if not self.loos:
            raise InputError("These models were compared by their evidence alone.")
        return total(self.loos[name].pointwise - self.loos[other].pointwise)

    def log_bayes_factor(self, name: str, other: str) -> Estimate:
        """For one model against another, with its Monte Carlo error."""
        self._require(name, other)
        first, second = self._evidence(name), self._evidence(other)
        return Estimate(first.value - second.value, math.hypot(first.error, second.error) * (name != other))

    def bayes_factor(self, name: str, other: str) -> Estimate:
        log = self.log_bayes_factor(name, other)
        factor = math.exp(log.value) if log.value < 709 else math.inf
        return Estimate(factor, factor * log.error)

    def _require(self, *names: str) -> None:
        for name in names:
            if name not in self.names:
                raise InputError(f"No model is called '{name}'.{suggestion(str(name), self.names)}")

    def _evidence(self, name: str) -> Estimate:
        evidence = self.evidences.get(name, InputError("Compare with evidence=True to get Bayes factors."))
        if not isinstance(evidence, Estimate):
            raise evidence
        return evidence

    @property
    def rows(self) -> dict[str, dict[str, float]]:
        """Differences are from the first model, and Bayes factors against the first that has an evidence."""
        rows: dict[str, dict[str, float]] = {name: {} for name in self.names}
        for name, its in self.loos.items():
            values = (*its.elpd, its.mcse, *self.difference(name, self.best), its.effective_parameters)
            rows[name] |= zip(("elpd", "se", "mcse", "difference", "se_difference", "p_loo"), values)
        with_evidence = [name for name in self.names if isinstance(self.evidences.get(name), Estimate)]
        for name in self.names if len(with_evidence) > 1 else ():
            factor = (
                self.log_bayes_factor(name, with_evidence[0])
                if name in with_evidence
                else (math.nan, math.nan)
            )
            rows[name] |= zip(("log_bayes_factor", "mcse_log_bayes_factor"), factor)
        return rows

    @property
    def remarks(self) -> list[str]:
        refusals = dict.fromkeys(str(its) for its in self.evidences.values() if not isinstance(its, Estimate))
        remarks = [f"{name}: {' '.join(its.remarks)}" for name, its in self.loos.items() if its.remarks]
        return [*remarks, *refusals, *self.notes]

    def summary(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame.from_dict(self.rows, orient="index")

    def blocks(self) -> Iterator[Block]:
        if self.loos and not any(its.unreliable for its in self.loos.values()):
            yield self._verdict()
        cells = {name: self._cells(name, row) for name, row in self.rows.items()}
        yield [["", *cells[self.best]], *([name, *row.values()] for name, row in cells.items())]
        yield from self.remarks

    def _cells(self, name: str, row: dict[str, float]) -> dict[str, str]:
        cells = {}
        if its := self.loos.get(name):
            noise = max(0.01, *(other.mcse for other in self.loos.values()))
            for title, spread in (("elpd", "se"), ("difference", "se_difference")):
                cells[title] = " ± ".join(tables.rounded(row[key], noise) for key in (title, spread))
            cells |= {"difference": "best"} if name == self.best else {}
            cells["effective parameters"] = f"{its.effective_parameters:.1f}"
        if "log_bayes_factor" in row:
            value, error = row["log_bayes_factor"], max(row["mcse_log_bayes_factor"], 0.001)
            text = f"{tables.rounded(value, error)} ± {error:.1g}"
            cells["log Bayes factor"] = "-" if math.isnan(value) else text if value else "0"
        return cells

    def _verdict(self) -> str:
        gaps = {name: self.difference(self.best, name) for name in self.names[1:]}
        close = [name for name, gap in gaps.items() if not gap.value > max(_SMALL_DIFFERENCE, 2 * gap.error)]
        if close:
            return f"{self.best} predicts best, but the data do not tell it apart from {listing(close)}."
        return f"{self.best} predicts best, by more than twice the standard error of each difference."


@numerical
def compare(
    fits: Mapping[str, FittedModel],
    names: Sequence[str] | str | None = None,
    *,
    evidence: bool | None = None,
    refits: int | None = None,
    seed: int | None = 0,
    progress: Progress = None,
) -> Comparison:
    """Rank fits of the same data by leave-one-out cross-validation, and give their Bayes factors.

    Bayes factors are given where they exist; `evidence=True` insists on them, and `False` spares their cost.
    `names` and `refits` are as in `loo`. Raises InputError if the models are not of the same data, and
    UnreliableError, with the comparison as its `partial`, if a cross-validation is unreliable.
    """
    fits, names, seeds = _checked(fits), as_list(names), seeds_from(seed)
    if fault := difference_in_data(fits, names) or difference_in_constants(fits, names):
        raise InputError(fault)
    fault = difference_in_data(fits, ()) if names else ""  # the evidence is of all that is observed
    fits, notes = on_one_scale(fits, names if fault else (), seeds)
    fault, notes = fault or difference_in_constants(fits, None), notes + cautions(fits, names)
    evidences = {
        name: InputError(f"No Bayes factors: {fault}") if fault else _evidence(name, post)
        for name, post in fits.items()
        if evidence is not False
    }
    refusals = [its for its in evidences.values() if not isinstance(its, Estimate)]
    if evidence and refusals:
        raise refusals[0]
    try:
        parts = [cross_validated(post.model, names) for post in fits.values()]
        if len({sum(len(part.rows) for part in its) for its in parts}) > 1:
            raise InputError("The models group the data into different observations to leave out.")
    except InputError as obstacle:
        if refusals or not evidences:
            raise
        ranked = sorted(fits, key=lambda name: -evidences[name].value)  # type: ignore[union-attr]
        return Comparison(ranked, {}, evidences, [f"No cross-validation: {obstacle}", *notes])
    with reporting(progress) as tell:
        loos = {
            name: cross_validation.attempt(post, names, refits, next(seeds), tell)
            for name, post in fits.items()
        }
    ranked = sorted(fits, key=lambda name: -loos[name].elpd.value)
    if (count := len(loos[ranked[0]].pointwise)) < _FEW_OBSERVATIONS:
        notes.append(f"With only {counted(count, 'observation')}, the standard errors tend to be too small.")
    found = Comparison(ranked, {name: loos[name] for name in ranked}, evidences, notes)
    for name in (name for name in ranked if loos[name].unreliable):
        raise UnreliableError(f"The cross-validation of {name} is unreliable. {loos[name].doubt}", found)
    return found


def _checked(fits: Mapping[str, FittedModel]) -> dict[str, FittedModel]:
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError(
            'Give two or more fits by name, as in tr.compare({"pooled": one, "varying": other}).'
        )
    for name, post in fits.items():
        if not isinstance(post, FittedModel):
            raise InputError(f"'{name}' is a {type(post).__name__}, but must be the result of tr.fit.")
        post.model.require_sites()
    return {str(name): post for name, post in fits.items()}


def _evidence(name: str, post: FittedModel) -> Estimate | Refusal:
    try:
        if (evidence := post.log_evidence) is not None:
            return evidence
    except (InputError, UnreliableError) as error:
        return type(error)(f"No Bayes factor for {name}: {error}")
    improper = list(dict.fromkeys(site.name for site in post.model.sites if not site.distribution.proper))
    reason = f"the prior of {listing(improper)} is improper" if improper else "its evidence is not known"
    return InputError(f"No Bayes factor for {name}: {reason}.")

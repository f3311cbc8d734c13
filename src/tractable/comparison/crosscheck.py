"""`crosscheck`: one model by every method, since methods that fail rarely fail alike."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tractable.comparison.agreement import Gap, largest_gap
from tractable.data import load
from tractable.errors import InputError, UnreliableError
from tractable.fitting import Posterior, fit
from tractable.frontends.source import ModelSource
from tractable.graph import listing
from tractable.methods import METHODS, Method
from tractable.progress import Progress, reporting
from tractable.results import tables
from tractable.results.display import Block, Displayed

if TYPE_CHECKING:
    import pandas as pd

MOST_ELEMENTS = 6


@dataclass(frozen=True)
class Run:
    post: Posterior
    seconds: float
    gap: Gap | None
    """From the reference; None for the reference itself."""

    @property
    def is_exact(self) -> bool:
        return self.post.record.answer.approximation is None

    @property
    def ess(self) -> float:
        """Of the worst reported element."""
        return float(self.post.table().columns["ess"].min())

    @property
    def efficiency(self) -> float:
        """Effective draws for each draw made: weighted, rejected and correlated draws count for less."""
        details, answer = self.post.details, self.post.record.answer
        if "efficiency" in details:
            return float(details["efficiency"])
        accepted = 1.0 if answer.chains else float(details.get("acceptance_rate", 1))
        return accepted * self.ess / self.post.draws


@dataclass(frozen=True, repr=False)
class Crosscheck(Displayed):
    """`check["grid"]` is that method's posterior."""

    runs: dict[str, Run]
    """The reference comes first."""
    refusals: dict[str, str]
    """The reason, for each method that gave no answer."""

    def __getitem__(self, method: str) -> Posterior:
        return self.runs[method].post

    @property
    def reference(self) -> Posterior:
        return next(iter(self.runs.values())).post

    @property
    def disagreeing(self) -> list[str]:
        """The exact methods that differ from the reference by more than their errors allow."""
        return [name for name, run in self.runs.items() if run.is_exact and run.gap and not run.gap.agrees]

    @property
    def agree(self) -> bool:
        return not self.disagreeing

    @property
    def crude(self) -> dict[str, tuple[float, str]]:
        """For some reported elements: a crude estimate, and how it was made."""
        post = self.reference
        return {
            element: (value, how)
            for name, values, how in post.record.crude()
            if name in post.reported
            for quantity in [post.model.quantity(name)]
            for element, value in zip(quantity.elements, values.ravel()[quantity.places].tolist())
            if math.isfinite(value)
        }

    def summary(self) -> pd.DataFrame:
        """A row for each element and method, and one for each crude estimate."""
        import pandas as pd

        crude = self.crude
        frames = {name: run.post.summary() for name, run in self.runs.items()}
        frames["crude"] = pd.DataFrame({"mean": [value for value, _ in crude.values()]}, index=list(crude))
        stacked = pd.concat(frames, names=["method", "element"]).swaplevel()
        return stacked.loc[self.reference.table().elements]

    def blocks(self, most_elements: float = MOST_ELEMENTS) -> Iterator[Block]:
        yield _conclusion(self)
        yield [
            ["method", "seconds", "ess", "efficiency", "largest gap, in errors"],
            *(
                [name, f"{run.seconds:.3f}", f"{run.ess:.0f}", f"{run.efficiency:.1%}", _verdict(run)]
                for name, run in self.runs.items()
            ),
        ]
        for name, run in self.runs.items():
            if run.gap and not run.gap.agrees:
                errors, limit, where = run.gap
                yield f"{name} is off by {errors:.1f} errors in {where} (limit {limit:.1f})."
        summaries, crude = {name: run.post.table() for name, run in self.runs.items()}, self.crude
        reference = next(iter(summaries.values()))
        columns = ["mean", "sd", "q50", "mcse"]
        shown = reference.elements[: int(min(most_elements, len(reference.elements)))]
        for row, element in enumerate(shown):
            rows = [[element, *columns]]
            for name, table in summaries.items():
                cells = dict(zip(table.columns, tables.cells(table, row)[1:]))
                rows.append([name, *(cells[column] for column in columns)])
            if element in crude:
                rows.append(["crude", f"{crude[element][0]:.4g}", "", "", ""])
            yield rows
        if hidden := reference.elements[len(shown) :]:
            yield f"Compared, but not shown: {listing(hidden, 4)}."
        for how in dict.fromkeys(crude[element][1] for element in shown if element in crude):
            yield f"Crude {listing([e for e in shown if e in crude and crude[e][1] == how], 3)}: by {how}."
        yield from filter(None, [reference.note])
        for name, reason in self.refusals.items():
            yield f"No answer from {name}: {reason}"


def _verdict(run: Run) -> str:
    if run.gap is None:
        return "reference" if run.is_exact else "approximate"
    word = ("agrees" if run.gap.agrees else "DISAGREES") if run.is_exact else "approximate"
    return f"{word}, {run.gap.errors:.1f}"


def _conclusion(check: Crosscheck) -> str:
    exact = [name for name, run in check.runs.items() if run.is_exact]
    if len(exact) < 2:
        return "Fewer than two exact methods gave an answer, so nothing is confirmed."
    if check.agree:
        return f"All {len(exact)} exact answers agree within their errors."
    return f"Not all answers agree: {exact[0]} differs from {listing(check.disagreeing)}."


def crosscheck(
    model: ModelSource,
    data: Any = None,
    *,
    methods: Sequence[str | Method] | str | None = None,
    ess: float = 1000,
    seed: int | None = None,
    keep: Sequence[str] | str | None = None,
    report: Sequence[str] | str | None = None,
    progress: Progress = None,
) -> Crosscheck:
    """Fit by "auto" and by each of `methods`, all by default, and compare the answers within their errors.

    The reference is the first exact answer. Other options are those of `fit`. Raises UnreliableError only
    if no method has an answer.
    """
    listed = list(METHODS) if methods is None else [methods] if isinstance(methods, str) else methods
    chosen: dict[str, str | Method] = {"auto": "auto"}
    for method in listed:
        name = method.name if isinstance(method, Method) else str(method)
        chosen[name if chosen.get(name, method) == method else f"{name} ({len(chosen)})"] = method
    data = load(data)
    answers: dict[str, Run] = {}
    refusals: dict[str, str] = {}
    with reporting(progress) as tell:
        for number, (name, option) in enumerate(chosen.items()):
            tell(f"Fitting by {name}", number / len(chosen))
            start = time.perf_counter()
            try:
                post = fit(model, data, method=option, ess=ess, seed=seed, keep=keep, report=report)
                post.table()
                answers[name] = Run(post, time.perf_counter() - start, None)
            except (InputError, UnreliableError) as error:
                if isinstance(error, InputError) and not (isinstance(option, Method) or option in METHODS):
                    raise  # under "auto" or a misspelt name, no method is to blame
                refusals[name] = str(error).removeprefix(f"No reliable answer from {name}: ")
            # Comparisons assume that the answers are independent.
            seed = None if seed is None else int(np.random.SeedSequence(seed).generate_state(1)[0])
    if not answers:
        reasons = (f"{name}: {reason}" for name, reason in refusals.items())
        raise UnreliableError("\n".join(["No method gave an answer to compare.", *reasons]))
    first, *others = sorted(answers, key=lambda name: not answers[name].is_exact)
    runs = {first: answers[first]}
    for name in others:
        post = answers[name].post
        runs[name] = Run(post, answers[name].seconds, largest_gap(post, runs[first].post, len(others)))
    return Crosscheck(runs, refusals)

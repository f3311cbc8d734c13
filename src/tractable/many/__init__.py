"""`fit_many`: one model, fitted to each group of a table's rows."""

from __future__ import annotations

import contextlib
import numbers
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tractable.arguments import as_list, seeds_from
from tractable.data import load
from tractable.errors import InputError
from tractable.fitting.building import require_source
from tractable.fitting.options import allowed_seconds, chosen_method, make_goal
from tractable.frontends.source import ModelSource
from tractable.many.dispatch import dispatch
from tractable.many.fits import Fits
from tractable.many.groups import Groups
from tractable.many.identity import identify
from tractable.many.job import Job
from tractable.many.journal import Journal, version_of
from tractable.many.pools import connection
from tractable.methods import Method
from tractable.progress import Progress, reporting
from tractable.results.storage.netcdf import FORMAT
from tractable.results.tables import quantile_levels

if TYPE_CHECKING:
    import pandas as pd


def fit_many(
    model: ModelSource,
    data: Any,
    by: Sequence[str] | str,
    *,
    out: str | os.PathLike[str] | None = None,
    client: Any = None,
    workers: int | None = None,
    method: str | Method = "auto",
    ess: float = 1000,
    draws: int | None = None,
    seed: int | None = None,
    keep: Sequence[str] | str | None = None,
    report: Sequence[str] | str | None = None,
    max_seconds: float | None = None,
    prob: float = 0.95,
    evidence: bool = False,
    progress: Progress = True,
) -> pd.DataFrame:
    """Fit the model to the rows of each label in `by`. The frame has a row for each group and element.

    A group that fails has one row, with the reason under `error`. A group's seed comes from its label and
    `seed`, so that nothing else changes its answer. `out` is a folder that keeps results as they finish; a
    second run does only what is missing. `workers` is the number of local processes, by default one a core.
    `client`, a Dask client or a scheduler's address, runs the work on a cluster. `prob` is the mass of the
    interval, and `evidence` adds the log marginal likelihood. The other options are those of `fit`, for
    each group.
    """
    job = make_job(model, method, ess, draws, seed, keep, report, max_seconds, prob, evidence)
    return fit_groups(job, data, by, out, client, workers, progress).frame()


def make_job(
    model: ModelSource,
    method: str | Method,
    ess: float,
    draws: int | None,
    seed: int | None,
    keep: Sequence[str] | str | None,
    report: Sequence[str] | str | None,
    max_seconds: float | None,
    prob: float,
    evidence: bool,
) -> Job:
    """A bad option is refused once, and not by every group."""
    require_source(model)
    chosen_method(method)
    make_goal(ess, draws)
    allowed_seconds(max_seconds)
    quantile_levels(prob)
    seeds_from(seed)
    options = {
        "method": method,
        "ess": float(ess),
        "draws": draws and int(draws),
        "keep": None if keep is None else as_list(keep),
        "report": as_list(report),
    }
    return Job(model, options, int(seed or 0), float(prob), bool(evidence), max_seconds)


def fit_groups(
    job: Job,
    data: Any,
    by: Sequence[str] | str,
    out: str | os.PathLike[str] | None,
    client: Any,
    workers: int | None,
    progress: Progress,
) -> Fits:
    if workers is not None and not (isinstance(workers, numbers.Integral) and workers >= 1):
        raise InputError(f"workers is {workers!r}, but must be a whole number, at least 1.")
    if workers is not None and client is not None:
        raise InputError("workers counts local processes, and a cluster has its own. Give one or the other.")
    table = load(data)
    version = FORMAT if out is None else version_of(out)
    if version == 1:
        from tractable.results.storage.migrations import folders

        job, table = (
            replace(job, model=folders.model_in_version_1(job.model)),
            folders.table_in_version_1(table),
        )
    keys = as_list(by if isinstance(by, list | tuple) else str(by))
    job, groups = job.on(table, keys), Groups(table, keys)
    journal = None if out is None else Journal(out, identify(job, groups), version)
    finished = journal.finished if journal else {}
    pending = deque(label for label in groups.rows if label not in finished)
    with (
        connection(client) as cluster,
        reporting(progress) as tell,
        contextlib.closing(dispatch(job, groups, pending, workers, cluster)) as batches,
    ):
        for batch in batches:
            outcomes = [replace(o, error=groups.name_rows(o.error)) if o.error else o for o in batch]
            if journal:
                journal.add(outcomes)
            finished.update((outcome.label, outcome) for outcome in outcomes)
            tell(f"{len(finished):,} of {len(groups.rows):,} groups", len(finished) / len(groups.rows))
    outcomes = [finished[label] for label in groups.rows]
    if (error := outcomes[0].error) and all(o.is_bad_input and o.error == error for o in outcomes):
        raise InputError(error)  # the model is to blame, not any group
    fits = Fits(job, groups, outcomes)
    if journal:
        fits.export(journal.folder / "summary.csv")
    return fits

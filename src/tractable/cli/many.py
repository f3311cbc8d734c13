"""`tractable fit --by`."""

from __future__ import annotations

import argparse
import json
import time
from typing import Any

import numpy as np

from tractable.cli.arguments import read_data
from tractable.cli.models import read_model
from tractable.cli.output import DoubtfulError, family_json, print_notes, summary_json
from tractable.errors import InputError
from tractable.graph import listing
from tractable.many import fit_groups, make_job
from tractable.many.fits import Fits
from tractable.many.job import Outcome
from tractable.results import tables
from tractable.results.display import counted

_MOST_ERRORS, _MOST_NOTES = 5, 10


def run(options: argparse.Namespace) -> str:
    if options.explain or options.report:
        raise InputError("--explain and --report describe one fit, so they do not go with --by.")
    start = time.perf_counter()
    names = ("method", "ess", "draws", "seed", "keep", "max_seconds", "prob", "evidence")
    settings = {name: getattr(options, name) for name in names}
    job = make_job(read_model(options), report=options.var, **settings)
    data = read_data(options)
    fits = fit_groups(job, data, options.by, options.out, options.scheduler, options.workers, True)
    seconds = time.perf_counter() - start
    print_notes(_notes(fits))
    if options.json:
        groups = [_as_json(fits, outcome) for outcome in fits.outcomes]
        text = json.dumps({"seconds": round(seconds, 4), "groups": groups, **family_json(job.model)})
    else:
        family = "".join(f", {value} {key}" for key, value in family_json(job.model).items())
        text = _as_text(
            fits, f"{counted(len(fits.outcomes), 'group')}{family} ({seconds:.2g} s)", options.out
        )
    if failed := [outcome for outcome in fits.outcomes if outcome.error]:
        lines = [f"{len(failed):,} of {counted(len(fits.outcomes), 'group')} failed."]
        lines += [f"{', '.join(outcome.label)}: {outcome.error}" for outcome in failed[:_MOST_ERRORS]]
        raise DoubtfulError("\n  ".join(lines), text)
    return text


def _notes(fits: Fits) -> list[str]:
    """Each once, after the groups that have it."""
    groups: dict[str, list[str]] = {}
    for outcome in fits.outcomes:
        for note in outcome.notes:
            groups.setdefault(note, []).append(", ".join(outcome.label))
    lines = [f"{listing(labels, 4)}: {note}" for note, labels in groups.items()]
    more = len(lines) - _MOST_NOTES
    return lines[:_MOST_NOTES] + [f"{counted(more, 'more note')}: see --json or --out."] * (more > 0)


def _table(outcome: Outcome) -> tables.Table:
    columns = {name: np.array(x) for name, x in outcome.columns.items()}
    return tables.Table(outcome.elements, columns, np.isnan(columns.get("mcse", [])))


def _as_json(fits: Fits, outcome: Outcome) -> dict[str, Any]:
    return {
        "group": fits.key(outcome.label),
        "method": outcome.method,
        "log_evidence": outcome.evidence and outcome.evidence._asdict(),
        "summary": summary_json(_table(outcome)),
        "error": outcome.error,
        "notes": outcome.notes,
    }


def _as_text(fits: Fits, title: str, out: str | None) -> str:
    """In full, unless a file has it."""
    header = ["", *fits.statistics, *["log evidence"] * fits.job.evidence]
    rows, errors = [header], {}
    for outcome in fits.outcomes:
        if out is not None and len(rows) > tables.MOST_ROWS:
            rows.append(["..."])
            break
        table, label = _table(outcome), _one_line(", ".join(outcome.label))
        if outcome.error:
            errors[len(rows)] = _one_line(outcome.error)
            rows.append([label])
        for row in range(len(table.elements)):
            element, *cells = tables.cells(table, row)
            rows.append([f"{label}  {element}", *cells[: len(fits.statistics)], str(outcome.evidence or "")])
    lines = tables.aligned([[*row, *[""] * len(header)][: len(header)] for row in rows])
    lines = [f"{line}  failed: {errors[i]}" if i in errors else line for i, line in enumerate(lines)]
    return "\n".join([title, "", *lines, *["", f"All rows are in {out}/summary.csv."] * (out is not None)])


def _one_line(text: str) -> str:
    return tables.printable(" ".join(text.split()))

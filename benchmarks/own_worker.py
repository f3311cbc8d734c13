"""Time Tractable on one case: `own_worker.py JOB`, as `worker.py` does for a peer.

Both fits are the `tractable fit` command, run in this process, and their time is its `seconds`.
"""

import contextlib
import io
import json
import math
import sys
from pathlib import Path

from tractable import cli

import memory
from corpus import TARGET_ESS, Case
from timing import Job, Kind, Run, Timing


def keep_the_model_object() -> None:
    """The first fit reads the model, and the refit is handed the same object."""
    read_model, models = cli.fit.read_model, []

    def read_once(options: object) -> object:
        if not models:
            models.append(read_model(options))
        return models[0]

    cli.fit.read_model = read_once


def fit(case: Case, data: Path, seed: int, is_first: bool) -> Timing:
    arguments = ["fit", str(case.model), str(data), "--json", f"--seed={seed}"]
    sys.argv[1:] = arguments = [*arguments, *(f"--var={variable}" for variable in case.variables)]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = cli.main(None if is_first else arguments)  # None also sets the process up
    if status:
        sys.exit(status)
    answer = json.loads(output.getvalue())
    rows = {name: row for name, row in answer["summary"].items() if name in case.quantities}
    means = {name: (row["mean"], row["sd"] / math.sqrt(TARGET_ESS)) for name, row in rows.items()}
    wrong = [
        name
        for name in case.quantities
        if name not in rows or (is_first and case.is_wrong(name, rows[name]["mean"], TARGET_ESS))
    ]
    return Timing(Kind.MEASURED, answer["seconds"], wrong, answer["method"], "", memory.own_peak(), means)


def main(job: Job) -> None:
    case = Case(Path(job.folder))
    keep_the_model_object()
    for measure, data in (("first", case.data), ("refit", Path(job.new_data)))[: 1 + job.refit]:
        Run(measure, job.run, fit(case, data, job.seed(measure), measure == "first")).report()


if __name__ == "__main__":
    main(Job(**json.loads(sys.argv[1])))

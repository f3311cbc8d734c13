"""Time Tractable and its peers to 1,000 effective draws on the cases of a corpus.

    python benchmarks/race.py CORPUS --out results.json
    python benchmarks/race.py CORPUS glm radon --engines jags,lme4 --runs 1 --out results.json
    python benchmarks/race.py --table results.json --chart race.svg

Progress goes to stderr and the Markdown tables to stdout. README.md gives the method.
"""

import argparse
import itertools
import json
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import table
from corpus import Case, select
from engines import run_job
from new_data import new_data
from results import ENGINES, Results, Row
from timing import MEASURES, RUNS, Job, Run


def some_of(choices: Iterable) -> Callable[[str], list]:
    by_name = {str(choice): choice for choice in choices}

    def parse(text: str) -> list:
        if unknown := set(text.split(",")) - set(by_name):
            raise argparse.ArgumentTypeError(
                f"{', '.join(sorted(unknown))}: choose from {', '.join(by_name)}"
            )
        return [by_name[name] for name in text.split(",")]

    return parse


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("corpus", nargs="?", type=Path, help="a folder with a folder for each case")
    add("names", nargs="*", help="groups or cases (default: six groups); headline, rest or new narrows them")
    add("--engines", type=some_of(ENGINES), default=list(ENGINES), help=f"some of {','.join(ENGINES)}")
    add("--runs", type=some_of(RUNS), default=RUNS, help="some of 1,2,3; run 1 replaces an engine's old runs")
    add("--budget", type=float, default=20, metavar="SECONDS", help="for one fit of a peer (default: 20)")
    add(
        "--margin", type=float, default=3, help="repeat a peer within this factor of the fastest (default: 3)"
    )
    add("--longest", type=float, default=8, metavar="SECONDS", help="repeat no slower peer (default: 8)")
    add("--out", type=Path, metavar="FILE", help="append each result to this JSON file as it comes")
    add("--table", type=Path, metavar="FILE", help="print the tables of saved results, and run nothing")
    add("--memory", action="store_true", help="give the peak memory on every model")
    add("--chart", type=Path, metavar="FILE", help="also draw the headline chart, as .svg or .png")
    return parser


def cutoffs(row: Row, margin: float, longest: float) -> dict[str, float]:
    """By measure, the time beyond which a peer cannot be the fastest, or is too slow to repeat."""
    known = {
        measure: [x.seconds for x in row.peers(measure).values() if x.is_estimate] for measure in MEASURES
    }
    return {measure: min([longest, *(margin * x for x in seconds)]) for measure, seconds in known.items()}


def worth_doing(job: Job, row: Row) -> Job | None:
    """A peer is repeated only in its better variant, and only where it might be the fastest."""
    if job.engine == "tractable" or job.run == RUNS[0]:
        return job
    earlier = {measure: row.of(job.engine, measure) for measure in MEASURES}
    is_wanted = {
        measure: job.run not in runs and any(x.is_within(job.cutoffs[measure]) for x in runs.values())
        for measure, runs in earlier.items()
    }
    if not any(is_wanted.values()):
        return None
    return replace(job, variant=row.median(job.engine, "first").variant, refit=is_wanted["refit"])


def announce(case: Case, engine: str, run: Run) -> None:
    timing = run.timing
    details = " ".join(filter(None, [*timing.wrong, timing.variant, timing.note]))
    line = f"{case.name:22} {engine:9} {run.measure} {run.number} {table.cell(timing):8} {details}"
    print(line, file=sys.stderr, flush=True)


def race(cases: list[Case], results: Results, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for number, case in itertools.product(options.runs, cases):
            data = Path(scratch) / f"{case.name}.json"
            is_applied = case.selection == "applied"  # other responses would break its constraints
            if not (data.exists() or is_applied):
                data.write_text(json.dumps(new_data(case)))
            for engine in (x for x in options.engines if x in ("tractable", "jags") or not is_applied):
                row = results.row(case)
                limits = cutoffs(row, options.margin, options.longest)
                job = Job(
                    engine, str(case.folder), str(data), number, options.budget, limits, refit=not is_applied
                )
                for run in run_job(job) if (job := worth_doing(job, row)) else []:
                    announce(case, engine, run)
                    results.add(case, engine, run)


def main() -> None:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    if not (options.table or options.corpus):
        parser.error("give a corpus folder, or --table")
    if options.table and not options.table.is_file():
        parser.error(f"there is no file {options.table}")
    try:
        results = Results(options.table or options.out)
        cases = [] if options.table else select(options.corpus, options.names)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    race(cases, results, options)
    print(table.markdown(results, options.memory))
    if options.chart:
        import chart

        chart.draw(results.rows("headline") + results.rows("new"), options.chart)


if __name__ == "__main__":
    main()

"""The race's results as Markdown tables."""

import statistics
from collections.abc import Iterable

from results import ENGINES, SAMPLERS, Results, Row
from timing import MEASURES, Kind, Timing

MARKS = {Kind.MEASURED: "", Kind.EXTRAPOLATED: "~", Kind.LOWER_BOUND: ">"}
TITLES = {"first": "First fit", "refit": "Refit"}
LEGEND = (
    "Seconds to 1,000 effective draws of the worst parameter. The ratio is the time of the fastest peer, in "
    "bold, over Tractable's; lme4 makes no draws and is outside it. Every peer runs on the models in bold "
    "and on the new ones, marked †. `~`: extrapolated from a shorter run. `>`: a lower bound. `wrong`: a "
    "mean misses the reference or, in a refit, the other engines' answers."
)


def figure(x: float) -> str:
    """Two significant digits, or a whole number where that has more."""
    return f"{x:,.0f}" if x >= 9.95 else f"{x:#.2g}"


def cell(timing: Timing | None) -> str:
    if timing is None:
        return ""
    if timing.kind == Kind.FAILED:
        return "failed"
    return MARKS[timing.kind] + figure(timing.seconds) + " wrong" * bool(timing.wrong)


def layout(header: list[str], lines: Iterable[list[str]], labels: int) -> str:
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, rule, *lines])


def label(row: Row) -> str:
    return {"headline": f"**{row.name}**", "new": f"{row.name} †"}.get(row.selection, row.name)


def ratio(row: Row, measure: str, peer: str | None = None) -> float | None:
    """A peer's time over Tractable's; by default the fastest peer's."""
    ours, peers = row.median("tractable", measure), row.peers(measure)
    theirs = peers.get(peer or next(iter(peers), ""))
    return theirs.seconds / ours.seconds if ours and ours.usable and theirs else None


def times(rows: list[Row], measure: str) -> str:
    def line(row: Row) -> list[str]:
        cells = {engine: cell(row.median(engine, measure)) for engine in ENGINES}
        fastest, lead = next(iter(row.peers(measure).items()), None), ""
        if fastest:
            peer, timing = fastest
            cells[peer] = f"**{cells[peer]}**"
            if found := ratio(row, measure):
                lead = f"{MARKS[timing.kind]}{figure(found)}×"
        lme4 = cells.pop("lme4")
        return [row.group, label(row), *cells.values(), lead, lme4]

    return layout(["Group", "Model", "Tractable", *SAMPLERS.values(), "Ratio", "lme4"], map(line, rows), 2)


def geometric_means(results: Results) -> str:
    def mean(rows: list[Row], measure: str, peer: str | None) -> str:
        ratios = [found for row in rows if (found := ratio(row, measure, peer))]
        if not ratios:
            return ""
        count = "" if len(ratios) == len(rows) else f" (on {len(ratios)})"
        return f"{figure(statistics.geometric_mean(ratios))}×{count}"

    def worst(rows: list[Row], measure: str) -> str:
        ratios = [(found, row.name) for row in rows if (found := ratio(row, measure))]
        return f"{figure(min(ratios)[0])}× ({min(ratios)[1]})" if ratios else ""

    sets = {"headline": ["headline"], "whole corpus": ["headline", "rest"], "new": ["new"]}
    sets["applied"] = ["applied"]
    lines = [
        [
            TITLES[measure],
            f"{name}, {len(rows)}",
            *(mean(rows, measure, peer) for peer in (None, *SAMPLERS)),
            worst(rows, measure),
        ]
        for measure in MEASURES
        for name, selections in sets.items()
        if (rows := [row for row in results.rows(*selections) if row.of("tractable", measure)])
    ]
    return layout(["Measure", "Models", "Fastest peer", *SAMPLERS.values(), "Worst ratio"], lines, 2)


def peak_memory(rows: list[Row]) -> str:
    def line(engine: str) -> list[str]:
        peaks = sorted((peak, row.name) for row in rows if (peak := row.megabytes(engine)))
        if not peaks:
            return []
        sizes = [peak for peak, _ in peaks]
        largest = f"{sizes[-1]:,.0f} ({peaks[-1][1]})"
        return [
            ENGINES[engine],
            str(len(sizes)),
            f"{sizes[0]:,.0f}",
            f"{statistics.median(sizes):,.0f}",
            largest,
        ]

    return layout(["Engine", "Models", "Least", "Median", "Most"], filter(None, map(line, ENGINES)), 1)


def memory_by_model(rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        return [label(row), *(f"{peak:,.0f}" if (peak := row.megabytes(x)) else "" for x in ENGINES)]

    return layout(["Model", *ENGINES.values()], map(line, rows), 1)


def markdown(results: Results, all_memory: bool = False) -> str:
    rows = results.rows("headline", "rest") + results.rows("new")
    unchecked = [
        row.name for row in rows if row.of("tractable", "refit") and not row.other_refits("tractable")
    ]
    parts = [
        *("### Geometric means of the ratios", geometric_means(results)),
        *("### First fit", LEGEND, times(rows + results.rows("applied"), "first")),
        *("### Refit", times(rows, "refit")),
        f"No peer has an answer to check Tractable's refit of {', '.join(unchecked)}." if unchecked else "",
        *("### Peak memory, MB", memory_by_model(rows) if all_memory else peak_memory(rows)),
    ]
    return "\n\n".join(filter(None, parts))

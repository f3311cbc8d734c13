"""Results on disk, as a JSON list that runs append to, and as a Markdown table."""

import json
from dataclasses import asdict
from pathlib import Path

from corpus import GROUPS, Case
from timing import Kind, Timing

SAMPLERS = {"jags": "JAGS", "numpyro": "NumPyro", "nutpie": "nutpie"}
TITLES = {"tractable": "Tractable", **SAMPLERS, "lme4": "lme4 (point estimate)"}
MARKS = {Kind.MEASURED: "", Kind.EXTRAPOLATED: "~", Kind.LOWER_BOUND: "> "}
LEGEND = (
    "Seconds for the first fit to 1,000 effective draws; in brackets, the ratio to Tractable. "
    "`~`: extrapolated from a shorter run. `>`: stopped, so a lower bound. "
    "`wrong`: a mean misses the reference."
)


def record(case: Case, engine: str, timing: Timing) -> dict:
    return {"group": case.group, "case": case.name, "engine": engine, "timing": asdict(timing)}


def load(path: Path) -> list[dict]:
    return json.loads(path.read_text())


def append(path: Path, entry: dict) -> None:
    records = load(path) if path.exists() else []
    path.write_text(json.dumps([*records, entry], indent=1) + "\n")


def figure(x: float) -> str:
    """Two significant digits, or a whole number where that has more."""
    return f"{x:,.0f}" if x >= 9.95 else f"{x:#.2g}"


def cell(timing: Timing | None, baseline: Timing | None = None) -> str:
    if timing is None:
        return ""
    if timing.kind == Kind.FAILED:
        return "failed"
    mark = MARKS[timing.kind]
    text = mark + figure(timing.seconds)
    if timing.wrong:
        return f"{text} wrong"
    if baseline and baseline.usable:
        return f"{text} ({mark}{figure(timing.seconds / baseline.seconds)}×)"
    return text


def markdown(records: list[dict]) -> str:
    """One row for each case. Of several records of one engine on one case, the last counts."""
    rows: dict[tuple[str, str], dict[str, Timing]] = {}
    for entry in records:
        rows.setdefault((entry["group"], entry["case"]), {})[entry["engine"]] = Timing(**entry["timing"])
    engines = [engine for engine in TITLES if any(engine in row for row in rows.values())]
    lines = [
        ["Group", "Case", *(TITLES[engine] for engine in engines)],
        ["---"] * 2 + ["---:"] * len(engines),
    ]
    for key in sorted(rows, key=lambda key: ((*GROUPS, key[0]).index(key[0]), key)):
        row, baseline = rows[key], rows[key].get("tractable")
        cells = [cell(row.get(engine), baseline if engine in SAMPLERS else None) for engine in engines]
        lines.append([*key, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + f"\n\n{LEGEND}"

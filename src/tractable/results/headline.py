"""What a plan keeps and what it integrates out, under the names that the user knows."""

from __future__ import annotations

from collections.abc import Sequence

from tractable import expressions as ex
from tractable.frontends.proxies import known_names
from tractable.graph import listing, names, variables
from tractable.methods import Answer
from tractable.reductions import Plan


def headline(plan: Plan, answer: Answer) -> str:
    line = answer.method
    removed = user_names([symbol for step in plan.steps if step.is_exact for symbol in step.removed], plan)
    if kept := kept_names(plan):
        line += f" on {listing(kept, 5)}"
    if kept and removed:
        line += f"; {listing(removed, 5)} integrated out"
    return f"{line} (an approximation)" if answer.approximation else line


def user_names(symbols: Sequence[ex.Symbol], plan: Plan) -> list[str]:
    observed = {site.name for site in plan.written if site.variable is None and site.value.fixed}
    known = known_names(names(symbols), plan.written)
    return [f"missing {name}" if name in observed else name for name in known]


def kept_names(plan: Plan) -> list[str]:
    moved: list[ex.Symbol] = []
    for step in plan.steps:
        if step.is_exact:  # what was given new coordinates may then be integrated out in those
            gone = set(names(step.removed)) - set(names(variables(step.sites)))
            moved = [symbol for symbol in moved if symbol.name not in gone]
        else:
            moved += step.removed
    written = {site.variable for site in plan.written}
    return user_names([*(symbol for symbol in plan.variables if symbol in written), *moved], plan)

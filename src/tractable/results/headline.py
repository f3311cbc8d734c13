"""What a fit keeps and what it integrates out, under the names that the user knows."""

from __future__ import annotations

from collections.abc import Sequence

from tractable import expressions as ex
from tractable.frontends.proxies import known_names
from tractable.graph import listing, names, variables
from tractable.methods import Answer
from tractable.reductions import Marginalisation, ReducedModel


def headline(reduced: ReducedModel, answer: Answer) -> str:
    line = answer.method
    removed = user_names([symbol for step in reduced.marginalisations for symbol in step.removed], reduced)
    if kept := kept_names(reduced):
        line += f" on {listing(kept, 5)}"
    if kept and removed:
        line += f"; {listing(removed, 5)} integrated out"
    return f"{line} (an approximation)" if answer.approximation else line


def user_names(symbols: Sequence[ex.Symbol], reduced: ReducedModel) -> list[str]:
    observed = {site.name for site in reduced.written if site.variable is None and site.value.fixed}
    known = known_names(names(symbols), reduced.written)
    return [f"missing {name}" if name in observed else name for name in known]


def kept_names(reduced: ReducedModel) -> list[str]:
    moved: list[ex.Symbol] = []
    for step in reduced.steps:
        if isinstance(
            step, Marginalisation
        ):  # what was given new coordinates may then be integrated out in those
            gone = set(names(step.removed)) - set(names(variables(step.sites)))
            moved = [symbol for symbol in moved if symbol.name not in gone]
        else:
            moved += step.removed
    written = {site.variable for site in reduced.written}
    return user_names([*(symbol for symbol in reduced.variables if symbol in written), *moved], reduced)

"""A fit in words."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import show
from tractable.graph import LogTerm, Model, Site, listing, names
from tractable.reductions import Plan, Reduction
from tractable.results.tables import printable

if TYPE_CHECKING:
    from tractable.results.posterior import Posterior, Record


class Text(str):
    """Shows as itself at a prompt or in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def headline(record: Record) -> str:
    removed = names(symbol for step in record.plan.steps if step.is_exact for symbol in step.removed)
    kept = _kept(record.plan)
    line = record.answer.method
    if kept:
        line += f" on {listing(kept, 5)}"
    if kept and removed:
        line += f"; {listing(removed, 5)} integrated out"
    return f"{line} (an approximation)" if record.answer.approximation else line


def _kept(plan: Plan) -> list[str]:
    moved = [symbol for step in plan.steps if not step.is_exact for symbol in step.removed]
    written = {site.variable for site in plan.written}
    return names([*(symbol for symbol in plan.variables if symbol in written), *moved])


def _observed(sites: Sequence[Site]) -> str:
    observed = [
        site.name for site in sites if not site.is_latent and not isinstance(site.distribution, LogTerm)
    ]
    return ", ".join(dict.fromkeys(observed))


def _density(subject: Sequence[str], *given: str) -> str:
    conditions = ", ".join(filter(None, given))
    return f"p({', '.join(subject)} | {conditions})" if conditions else f"p({', '.join(subject)})"


def _factorisation(plan: Plan) -> Iterator[str]:
    parents: dict[str, set[ex.Symbol]] = {}
    for site in plan.written:
        parents.setdefault(site.name, set()).update(site.parents)
    terms = {site.name for site in plan.written if isinstance(site.distribution, LogTerm)} - {
        site.name for site in plan.written if not isinstance(site.distribution, LogTerm)
    }
    factors = [
        f"{name}({', '.join(names(symbols))})"
        if name in terms
        else _density([name], *(n for n in names(symbols) if n != name))
        for name, symbols in parents.items()
    ]
    yield f"joint = {' '.join(factors)}"
    data, known = _observed(plan.written), _kept(plan)
    factors = [_density(known, data)] * bool(known)
    for step in reversed([step for step in plan.steps if step.is_exact]):
        factors.append(
            _density(names(step.removed), *(n for n in known if n not in names(step.removed)), data)
        )
        known = list(dict.fromkeys(known + names(step.removed)))
    yield f"posterior = {' '.join(factors)}"


def _reduction(step: Reduction, model: Model, data: str) -> Iterator[str]:
    removed, symbols = names(step.removed), frozenset(step.removed)
    verb = "integrated out" if step.is_exact else "given new coordinates"
    # In a non-centred model, the effects that people think of are derived from the variables that went.
    removed += [
        name
        for name in model.shown
        for quantity in [model.quantities[name]]
        if not quantity.is_parameter and quantity.node.size > 1
        and any(symbol.size == quantity.node.size for symbol in symbols & quantity.node.symbols)
    ]  # fmt: skip
    for name in removed:
        yield (
            f"{name} was {verb}: {step.reason}."
            if name in names(symbols)
            else f"{name} was {verb} with what it is made of."
        )
    for site in step.marginals:
        name = site.name if site.value.size > 1 else site.element(0)
        yield f"{name}{' | ' * bool(data)}{data} ~ {site.distribution!r}"


def _crude(post: Posterior) -> Iterator[str]:
    target = post.record.target
    guesses = list(post.record.crude())
    if "modes" in vars(target) and target.modes:
        at_mode = target.coordinates.constrain(target.modes[0].point[None])
        how = "the mode" if len(target.modes) == 1 else f"the heaviest of {len(target.modes)} modes"
        for variable, site in target.coordinates.sites.items():
            if site.name in post and variable.shape == post.model.quantity(site.name).node.shape:
                guesses.append((site.name, at_mode[variable][0], how))
    for name, guess, how in guesses:
        quantity, (found,) = post.model.quantity(name), post.estimates([name])
        guess = guess.ravel()[quantity.places]
        if not (known := np.isfinite(guess) & ~found.constant).any():
            continue
        draws = post[name].reshape(post.draws, -1)[:, quantity.places[known]]
        low, middle, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0, method="nearest")
        gap = float((np.abs(guess[known] - middle) / np.maximum((high - low) / 2, 1e-300)).max())
        shown = show(
            ex.as_node([float(f"{x:.4g}") for x in guess] if guess.size > 1 else float(f"{guess[0]:.4g}"))
        )
        yield f"{name} ≈ {shown}, by {how}; {'up to ' * (guess.size > 1)}{gap:.1f} sd from the posterior median."


def explain(post: Posterior) -> Text:
    record = post.record
    data = _observed(record.plan.written)
    reductions = [line for step in record.plan.steps for line in _reduction(step, post.model, data)]
    if record.target.collapsed:
        rows, distinct = max(record.target.collapsed)
        reductions.append(
            f"Repeated rows were merged into sufficient statistics: {rows:,} became {distinct:,}."
        )
    method = [f"Tried first: {attempt}." for attempt in record.abandoned]
    method += [f"{headline(record)}.", *filter(None, [record.answer.approximation])]
    checks = [f"{'passed' if check.passed else 'FAILED'}: {check.text}." for check in record.checks]
    sections = {
        **post.model.notes,
        "Factorisation": list(_factorisation(record.plan)),
        "Crude estimates": list(_crude(post)),
        "Reductions": reductions or ["None applies."],
        "Method": method,
        "Checks": [*checks, *filter(None, [post.table().note])],
    }
    return as_sections(sections)


def as_sections(sections: Mapping[str, Sequence[str]]) -> Text:
    blocks = [
        "\n".join(
            [
                title,
                *(
                    textwrap.fill(line, 110, initial_indent="  ", subsequent_indent="      ")
                    for line in lines
                ),
            ]
        )
        for title, lines in sections.items()
        if lines
    ]
    return Text(printable("\n\n".join(blocks)))

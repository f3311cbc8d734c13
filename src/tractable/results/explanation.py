"""A fit in words."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import show
from tractable.frontends.proxies import Proxy, known_names
from tractable.graph import LogTerm, Model, Site, listing, names
from tractable.reductions import Marginalisation, ReducedModel
from tractable.reductions.obstacles import why_kept
from tractable.results import remarks
from tractable.results.fitted import FittedModel
from tractable.results.headline import kept_names, user_names
from tractable.results.record import SavedRecord
from tractable.results.tables import printable

_MOST_OBSTACLES = 12


class Text(str):
    """Shows as itself at a prompt or in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def _observed(sites: Sequence[Site]) -> str:
    """A variable that was solved for, or written in terms of others, has a density but is not data."""
    unknown = {site.name for site in sites if site.is_latent}
    given = [site for site in sites if not (site.is_latent or isinstance(site.distribution, LogTerm))]
    observed = [s.name for s in given if s.value.fixed or s.variable is not None or s.name not in unknown]
    return ", ".join(dict.fromkeys(observed)) or "data" * bool(given)


def _density(subject: Sequence[str], *given: str) -> str:
    conditions = ", ".join(filter(None, given))
    return f"p({', '.join(subject)} | {conditions})" if conditions else f"p({', '.join(subject)})"


def factorisation(reduced: ReducedModel) -> Iterator[str]:
    parents: dict[str, set[ex.Symbol]] = {}
    for site in reduced.written:
        parents.setdefault(site.name, set()).update(site.parents)
    terms = {site.name for site in reduced.written if isinstance(site.distribution, LogTerm)} - {
        site.name for site in reduced.written if not isinstance(site.distribution, LogTerm)
    }
    factors = []
    for name, symbols in parents.items():
        own, given = known_names([name], reduced.written), known_names(names(symbols), reduced.written)
        others = [n for n in given if n not in own]
        factors.append(f"{name}({', '.join(given)})" if name in terms else _density(own, *others))
    yield f"joint = {' '.join(factors)}"
    data, known = _observed(reduced.written), kept_names(reduced)
    factors = [_density(known, data)] * bool(known)
    for step in reversed(reduced.marginalisations):
        removed = user_names(step.removed, reduced)
        factors.append(_density(removed, *(name for name in known if name not in removed), data))
        known = list(dict.fromkeys(known + removed))
    yield f"posterior = {' '.join(factors)}"


def _were(subjects: Sequence[str]) -> str:
    return "was" if len(subjects) == 1 else "were"


def reduction_lines(reduced: ReducedModel, model: Model) -> Iterator[str]:
    """One sentence for all the variables that went for one reason, led by the largest."""
    by_reason: dict[tuple[str, bool], list[ex.Symbol]] = {}
    for step in reduced.steps:
        by_reason.setdefault((step.reason, isinstance(step, Marginalisation)), []).extend(step.removed)
    for (reason, is_exact), symbols in by_reason.items():
        largest, *_ = user_names([max(symbols, key=lambda symbol: symbol.size)], reduced)
        verb = "integrated out" if is_exact else "given new coordinates"
        line = f"{largest} was {verb}: {reason}."
        if others := [name for name in user_names(symbols, reduced) if name != largest]:
            line += f" The same holds for {listing(others)}."
        if is_exact and (
            effects := [x for x in _effects_made_of(symbols, model) if x not in (largest, *others)]
        ):
            line += f" With {'them' if others else 'it'}, {listing(effects)} {_were(effects)} {verb}."
        yield line
    data = _observed(reduced.written)
    for site in (site for step in reduced.marginalisations for site in step.marginals):
        name = site.name if site.value.size > 1 else site.element(0)
        yield f"{name}{' | ' * bool(data)}{data} ~ {site.distribution!r}"


def obstacle_lines(reduced: ReducedModel) -> Iterator[str]:
    """Why the variables that are left have no closed form. Those with one reason share a sentence."""
    kept, by_reason = set(kept_names(reduced)), dict[str, list[str]]()
    for site in reduced.written:
        if site.variable is not None and kept.issuperset(shown := user_names([site.variable], reduced)):
            by_reason.setdefault(why_kept(site, reduced), []).extend(shown)
            kept.difference_update(shown)
    for reason, subjects in list(by_reason.items())[:_MOST_OBSTACLES]:
        yield f"{listing(subjects, 5)}: {reason}."


def _effects_made_of(symbols: Sequence[ex.Symbol], model: Model) -> list[str]:
    """In a non-centred model, the effects that people think of are derived from the variables that went."""
    arrays = [symbol for symbol in symbols if symbol.size > 1]
    derived = (model.quantities[name] for name in model.shown if name not in model.parameters)
    return [
        quantity.naming.name
        for quantity in derived
        if any(array in quantity.node.symbols and array.size == quantity.node.size for array in arrays)
    ]


def _crude(post: FittedModel) -> Iterator[str]:
    target = post.record.target
    guesses = list(post.record.crude())
    if target.is_searched and target.modes:
        at_mode = target.coordinates.constrain(target.modes[0].point[None])
        how = "the mode" if len(target.modes) == 1 else f"the heaviest of {len(target.modes)} modes"
        for variable, site in target.coordinates.sites.items():
            if site.name in post and variable.shape == post.model.quantity(site.name).node.shape:
                guesses.append((site.name, at_mode[variable][0], how))
    for name, guess, how in (guess for guess in guesses if not post.is_deferred(guess[0])):
        quantity, (found,) = post.model.quantity(name), post.estimates([name])
        if isinstance(quantity.naming, Proxy):
            if quantity.node.ndim > 1:
                continue
            name_shown = f"{listing(quantity.naming.known_as)}, with the predictors centred,"
        else:
            name_shown = name
        guess = guess.ravel()[quantity.places]
        if not (known := np.isfinite(guess) & ~found.constant).any():
            continue
        draws = post[name].reshape(post.draws, -1)[:, quantity.places[known]]
        low, middle, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0, method="nearest")
        spread = np.where(high > low, (high - low) / 2, found.sd[known])  # a discrete one may barely vary
        gap = float((np.abs(guess[known] - middle) / spread).max())
        short = [float(f"{x:.4g}") for x in guess]
        shown = show(ex.as_node(short if guess.size > 1 else short[0]))
        distance = f"{'up to ' * (guess.size > 1)}{gap:.1f} sd"
        yield f"{name_shown} ≈ {shown}, by {how}; {distance} from the posterior median."


def explain(post: FittedModel) -> Text:
    record = post.record
    if isinstance(record, SavedRecord):
        return Text(record.notes["explanation"])
    reductions = list(reduction_lines(record.reduced, post.model))
    if record.target.collapsed:
        rows, distinct = max(record.target.collapsed)
        reductions.append(
            f"Repeated rows were merged into sufficient statistics: {rows:,} became {distinct:,}."
        )
    method = [f"Tried first: {attempt}." for attempt in record.abandoned]
    method += [f"{record.headline}.", *filter(None, [record.answer.approximation])]
    at_hand = [name for name in post.reported if not post.is_deferred(name)]
    checks = [f"{'passed' if check.passed else 'FAILED'}: {check.text}." for check in record.checks]
    sections = {
        **remarks.sections(post),
        "Factorisation": list(factorisation(record.reduced)),
        "Crude estimates": list(_crude(post)),
        "Reductions": reductions or ["None applies."],
        "Not integrated out": list(obstacle_lines(record.reduced)),
        "Method": method,
        "Checks": [*checks, *filter(None, [post.table(at_hand).note if at_hand else ""])],
    }
    return as_sections(sections)


def as_sections(sections: Mapping[str, Sequence[str]]) -> Text:
    wrap = textwrap.TextWrapper(110, initial_indent="  ", subsequent_indent="      ").fill
    blocks = ["\n".join([title, *map(wrap, lines)]) for title, lines in sections.items() if lines]
    return Text(printable("\n\n".join(blocks)))

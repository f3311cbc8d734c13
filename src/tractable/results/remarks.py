"""What is printed under a fit's table, unasked."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable.expressions import Array
from tractable.graph import listing
from tractable.results.fitted import FittedModel

_DRIVEN = 0.5  # separation gives at least 0.58, and collinearity 1
_NEGLIGIBLE = 0.01


def sections(post: FittedModel) -> dict[str, Sequence[str]]:
    """The model's notes, with what only the draws can show."""
    notes = dict(post.model.notes)
    if faults := failed_checks(post):
        notes["Cautions"] = [*notes.get("Cautions", ()), *faults]
    if driven := driven_by_defaults(post):
        notes["Cautions"] = [
            *notes.get("Cautions", ()),
            f"The default prior, and not the data, drives {listing(driven)}. Separation, collinearity or "
            "too few rows or groups do that. Give a prior that you believe, or simplify the model.",
        ]
    return notes


def failed_checks(post: FittedModel) -> list[str]:
    faults = [check.text for check in post.record.checks if not check.passed]
    return [f"These draws are UNRELIABLE: {'; '.join(faults)}."] * bool(faults)


def doubts(post: FittedModel) -> list[str]:
    """What must be said under any table that is derived from the draws."""
    is_approximate = post.record.answer.approximation is not None
    return [*failed_checks(post), *["The draws are from an approximation, and so is this."] * is_approximate]


def remarks(post: FittedModel, headings: Sequence[str] = ("Family", "Data", "Cautions")) -> list[str]:
    notes = sections(post)
    return [line for heading in headings for line in notes.get(heading, ())]


def driven_by_defaults(post: FittedModel) -> list[str]:
    """The coefficients and sds whose variance or mean would change much with the default priors' precision.

    In units of the priors, let the variables have mean z, and covariance c with a coefficient of sd s. Were
    the posterior normal, scaling the precision would change the log variance at the rate |c|²/s², and the
    mean at c·z/s sds (compare Kallioinen et al. 2023). The measure is the first plus the second squared.
    """
    priors = post.model.for_new_rows().default_priors

    def flat(name: str) -> Array:
        return post[name].reshape(post.draws, -1)

    if not priors:
        return []
    z = np.hstack([(flat(prior.variable) - prior.centre) / prior.scale for prior in priors.values()])
    mean, variance = z.mean(0), z.var(0)
    if not (is_felt := variance * (1 + mean**2) > _NEGLIGIBLE).any():
        return []
    deviations, mean = z[:, is_felt] - mean[is_felt], mean[is_felt]
    noise = (variance[is_felt].sum() + (deviations @ mean).var()) / post.draws
    driven: list[str] = []
    for name in (name for name in post.model.quantities if name in priors):
        known = flat(name) - flat(name).mean(0)
        rates = (known / known.std(0)).T @ deviations / post.draws
        influence = np.square(rates).sum(1) + np.square(rates @ mean) - noise
        driven += post.model.quantity(name).naming.elements(np.flatnonzero(influence > _DRIVEN))
    return driven

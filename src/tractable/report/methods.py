"""A paragraph for a paper: the model, its priors, the computation and the checks."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import metadata

import numpy as np

from tractable.checking.power_scaling import Sensitivity
from tractable.checking.predictive import PredictiveCheck
from tractable.graph import listing
from tractable.report.notation import Notation, Statement
from tractable.results import FittedModel
from tractable.results.record import SavedRecord

_MOST_STATED = 12


def paragraph(
    post: FittedModel,
    notation: Notation | None,
    predictive: PredictiveCheck | None,
    prior: Sensitivity | None,
) -> str:
    """A part that is None could not be worked out, and goes unmentioned."""
    return " ".join([*_model(post, notation), *_computation(post), *_checks(predictive, prior)])


def _stated(statements: list[Statement]) -> str:
    return listing([f"{s.subject.text} {s.relation.text} {s.right.text}" for s in statements], _MOST_STATED)


def _model(post: FittedModel, notation: Notation | None) -> Iterator[str]:
    statements = notation.statements if notation else []
    needed = {name for s in statements for name in s.mentions.values()}
    needed |= {s.name for s in statements if s.role != "derived"}
    if regression := post.model.regression:
        yield (
            f"We fitted the Bayesian regression {regression.formula} ({regression.family.replace('_', ' ')} "
            f"family, {regression.link} link; {regression.counts})."
        )
        if regression.effects:
            yield "Group effects were normal with mean 0."
        if fixed := [line for line in post.model.notes["Priors"] if " ~ " not in line]:
            yield f"We fixed {listing([line.removesuffix(', as given') for line in fixed], _MOST_STATED)}."
        statements = [s for s in statements if not s.mentions]
    elif described := [s for s in statements if s.role != "latent" and s.name in needed]:
        yield f"We fitted the Bayesian model {_stated(described)}."
    if priors := [s for s in statements if s.role == "latent"]:
        yield f"The priors were {_stated(priors)}."
        yield from ["A normal distribution is given by its mean and sd."] * ("Normal(" in _stated(priors))
    if centred := [s.name for s in priors if s.remark]:
        yield f"For {listing(centred, _MOST_STATED)}, the prior applied with the predictors centred."


def _computation(post: FittedModel) -> Iterator[str]:
    record, columns = post.record, post.table().columns
    version = metadata.version("tractable")
    if isinstance(record, SavedRecord):
        version = record.notes["versions"]["tractable"]
    yield f"The posterior was computed with Tractable {version} ({post.method})."
    figures = f"The effective sample size was at least {np.floor(np.nanmin(columns['ess'])):,.0f}"
    if not np.isnan(rhat := columns.get("rhat", np.array(np.nan))).all():
        figures += f", and R-hat at most {np.ceil(1000 * np.nanmax(rhat)) / 1000:.3f},"
    yield f"{figures} in {post.draws:,} draws."
    if failed := [check.text for check in record.checks if not check.passed]:
        yield f"The computation failed its checks: {'; '.join(failed)}."


def _checks(predictive: PredictiveCheck | None, prior: Sensitivity | None) -> Iterator[str]:
    if predictive:
        found = "resembled the data"
        if predictive.extreme:
            found = f"did not reproduce the data's {listing(predictive.extreme)}"
        yield f"In posterior predictive checks, the replicates {found}."
    if prior:
        found = listing(prior.driven) or "no parameter"
        yield f"Power scaling showed that the prior drives {found}."

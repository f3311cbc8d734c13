"""The model on new data, and which of its elements are to be predicted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.data import Dataset, spelling
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends import statistics
from tractable.frontends.formula import FormulaModel, Residuals
from tractable.graph import Model, Naming, Values, listing
from tractable.results.prediction.replication import defined_elements, outcomes
from tractable.results.prediction.rows import Appended
from tractable.results.prediction.transfer import NEW, MisfitError, Transfer


class Extension(NamedTuple):
    transfer: Transfer
    wanted: dict[str, Array]
    """For each target, the flat positions to predict, in the shape of the result."""


def extend(
    fitted: Model,
    draws: Values,
    count: int,
    targets: Sequence[str],
    new: Dataset | None,
    steps: int | None,
    residuals: Residuals = "independent",
) -> Extension:
    if isinstance(fitted.source, FormulaModel):
        if steps is not None:
            raise InputError("steps= continues a time series, but a formula has none. Give new rows.")
        transfer = Transfer(
            fitted, fitted.source.predictive(fitted.data, new, residuals), redrawn=outcomes(fitted)
        )
    elif new is None and steps is None:
        transfer = Transfer(fitted, fitted)
    elif fitted.source is None:
        raise InputError("Only the result of tr.fit can predict for new data.")
    else:
        rows = Appended(fitted, Dataset() if new is None else new, targets, steps)
        return _first_that_fits(fitted, draws, count, targets, rows)
    shapes = {name: transfer.model.quantity(name).node.shape for name in targets}
    return Extension(transfer, {name: ex.positions(shape) for name, shape in shapes.items()})


def _first_that_fits(
    fitted: Model, draws: Values, count: int, targets: Sequence[str], rows: Appended
) -> Extension:
    extents: statistics.Extents = {}
    with statistics.frozen(extents):
        fitted.source.build(fitted.data)
    faults: dict[bool, InputError] = {}
    for data, more_groups in rows.readings():
        try:
            with statistics.frozen(dict(extents), but_maxima=more_groups):
                model = fitted.source.build(data)
            transfer = Transfer(fitted, model, redrawn=() if rows.growths else outcomes(fitted))
            transfer.verify(draws, count, _exempt(transfer, rows))
            return Extension(transfer, _wanted(transfer, targets, all(g.repeats for g in rows.growths)))
        except InputError as fault:
            faults.setdefault(more_groups, fault)
    # If adding groups only changes the fitted part, report the error under the fitted number of groups.
    raise _explained(faults[not isinstance(faults[True], MisfitError)], rows) from None


def _exempt(transfer: Transfer, rows: Appended) -> set[str]:
    """The variables whose distribution the new data may change."""
    observed = set(outcomes(transfer.fitted))
    if not rows.growths:
        return observed
    # A prior may depend on the number of rows, which is harmless if nothing new is drawn from it.
    settled = set(transfer.fitted.parameters) - observed - {site.name for site in transfer.fresh}
    return set() if rows.replaced else settled


def _explained(fault: InputError, rows: Appended) -> InputError:
    advice = "".join(f"New rows are counted after the {g.fitted:,} fitted ones." for g in rows.growths[:1])
    if rows.replaced:
        advice = (
            f"The new data change {listing(rows.replaced)}. What is not given row by row must still hold for "
            "the fitted groups, in their order, and can only be extended to new ones."
        )
    elif isinstance(fault, MisfitError):
        advice = (
            "The model computes something from all rows together that new rows alter, such as ranks or group "
            "codes. Use per= for groups and calls such as x.mean() for statistics, or compute it beforehand. "
            "In a differential equation, a fitted subject keeps its doses, so give it only later ones."
        )
    return InputError(f"{fault} {advice}".strip())


def _wanted(transfer: Transfer, targets: Sequence[str], repeats: bool) -> dict[str, Array]:
    found = {name: _new_elements(transfer, name, repeats) for name in targets}
    if not (wanted := {name: places for name, places in found.items() if places is not None}):
        raise InputError(f"The new data add no element to {listing(targets)}.")
    return wanted


def _new_elements(transfer: Transfer, name: str, repeats: bool) -> Array | None:
    before, after = (model.quantity(name).naming.shape for model in (transfer.fitted, transfer.model))
    grown = [axis for axis, (old, new) in enumerate(zip(before, after)) if new > old]
    if not grown:
        return ex.positions(after) if repeats else None

    def by_row(flags: Array) -> Array:
        return np.moveaxis(flags.reshape(after), grown[0], 0).reshape(after[grown[0]], -1)

    is_new = by_row(transfer.origins[name] == NEW).all(1)
    if not by_row(defined_elements(transfer.model, name))[is_new].any(1).all():
        raise InputError(
            f"The model leaves new rows of {name} undefined: its loops do not reach them. "
            "A loop must run to a length from the data, as in 1:N or 1:length(x), not to a fixed number."
        )
    return ex.positions(after).compress(is_new | repeats, grown[0])


def new_groups(transfer: Transfer) -> dict[str, Array]:
    """For each labelled variable that was drawn for new labels, those labels."""
    sites = [site for site in transfer.fresh if site.name not in outcomes(transfer.fitted)]
    if isinstance(transfer.fitted.source, FormulaModel):  # later times are no groups
        sites = [site for site in sites if site.stages is None or len(site.naming.shape) > 1]
    namings = (site.naming for site in sites)
    return {naming.name: _new_labels(transfer, naming) for naming in namings if naming.labels is not None}


def _new_labels(transfer: Transfer, naming: Naming) -> Array:
    assert naming.labels is not None
    return np.asarray(
        naming.labels[(transfer.origins[naming.name] == NEW).reshape(naming.shape[0], -1).all(1)]
    )


def _refuse_mistyped_labels(name: str, old: list[str], new: list[str]) -> None:
    """Neither a missing label nor another spelling of a fitted one may be taken for a new group."""
    for blank in sorted(spelling.likely_blanks({*old, *new}).intersection(new)):
        raise InputError(
            f"The new data have '{blank}' for a label of {name}, which marks a missing value. "
            "Fill it in or, if it is a new group, give it another label."
        )
    by_number = {spelling.read_number(label, "."): label for label in old}  # 007 is often read as 7
    by_letters = {spelling.folded(label): label for label in old}
    has_twins = len(by_letters) < len(old)  # such as the alleles A and a
    for label in new:
        number = spelling.read_number(label, ".")
        twin = by_number.get(number) if number is not None and number < 2**53 else None
        if twin := twin or (None if has_twins else by_letters.get(spelling.folded(label))):
            raise InputError(
                f"The new data have the label '{label}', where the fit has {name}[{twin}]. "
                "Spell it as in the fit or, if it is a new group, give it another label."
            )


def check_new_labels(transfer: Transfer) -> None:
    for site in transfer.fresh:
        fitted = transfer.fitted.quantities.get(site.name)
        if site.naming.labels is None or fitted is None or (old := fitted.naming.labels) is None:
            continue
        new = _new_labels(transfer, site.naming)
        _refuse_mistyped_labels(site.name, old.astype(str).tolist(), new.astype(str).tolist())
        if site.stages is not None and site.naming.labels.dtype.kind == "i" and len(site.naming.shape) == 1:
            gaps = np.diff(site.naming.labels)
            if np.unique(np.diff(old)).size == 1 and (uneven := gaps != gaps[0]).any():
                last, following = site.naming.labels[np.argmax(uneven) :][:2]
                raise InputError(
                    f"{site.name} takes one step for each label, but the new data jump from {last} to "
                    f"{following}. Give a row for each time between."
                )

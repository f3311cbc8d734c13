"""A script and its data to a model."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from tractable import expressions as ex
from tractable import limits
from tractable.data import Column, Dataset
from tractable.expressions import Array
from tractable.frontends.bugs.block import Block
from tractable.frontends.bugs.censoring import cutpoint_orders
from tractable.frontends.bugs.constraints import absorb_constraints
from tractable.frontends.bugs.syntax import Script
from tractable.frontends.bugs.tricks import as_term, dummy_sites, trick_note
from tractable.graph import Model, Values, interval_masses, listing, simulate

_DATA_SEED = 0  # simulated data are part of the model, so they must not change with the seed of a fit


def build(script: Script, data: Dataset, simulating: bool, tricks: Collection[str] | None) -> Model:
    limits.NAMES.check(len(script.model) + len(script.data), "The model", "Write loops over arrays.")
    block = Block(script.model, script.declarations, data, _run_data_block(script, data), simulating)
    written = Model(tuple(block.sites), block.quantities())
    dummies = dummy_sites(written, script, data, tricks)
    exact = Model(
        tuple(as_term(site) if site in dummies else site for site in written.sites), written.quantities
    )
    model = absorb_constraints(exact, block.position)
    sites = (*model.sites, *interval_masses(model.sites), *cutpoint_orders(written.sites))
    notes = [*_factor_notes(block.columns), *dict.fromkeys(map(trick_note, dummies))]
    return Model(sites, model.quantities, notes={"Data": notes} if notes else {})


def _factor_notes(columns: Mapping[str, Column]) -> Iterator[str]:
    """Labels that are numbers could be taken for the values."""
    for name, column in columns.items():
        if column.declared and column.declared.numbered and not column.is_text:
            codes = np.unique(column.codes()[~column.missing()]).astype(int).tolist()
            labels = [str(column.declared.numbered[code - 1]) for code in codes]
            if labels != list(map(str, codes)):
                pairs = listing([f"'{label}' is {code}" for label, code in zip(labels, codes)], most=4)
                yield f"{name} is an R factor, and as in JAGS is read by its codes: {pairs}."


def _run_data_block(script: Script, data: Dataset) -> dict[str, Array]:
    if not script.data:
        return {}
    block = Block(script.data, script.declarations, data, {})
    for site in block.sites:
        if site.symbols and not site.is_drawable:
            reason = (
                "has an improper distribution" if site.is_latent else "is observed, but has unknown parents"
            )
            raise block.position(site.name).error(f"a data block only simulates, and {site.name} {reason}.")
    values: Values = {}
    simulate([site for site in block.sites if site.symbols], values, 1, np.random.default_rng(_DATA_SEED))
    quantities = block.quantities()
    arrays = ex.evaluate([quantity.node for quantity in quantities.values()], values, 1)
    return {name: array[0, ...] for name, array in zip(quantities, arrays)}

"""More rows than fit in memory: the model is built on each chunk, and only a summary is kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tractable import limits
from tractable.data.inputs import Watched
from tractable.data.tall import TallTable
from tractable.errors import InputError
from tractable.frontends.formula import FormulaModel, chunked
from tractable.frontends.source import ModelSource, build_with_inputs
from tractable.graph import Model, Quantity
from tractable.tall.anchor import Anchor, NeedsAllRowsError, anchor_rows
from tractable.tall.rotation import Rotated
from tractable.tall.spool import Spooled

_ADVICE = "Load the data whole, as in tr.fit(model, tractable.data.load(path))."


@dataclass(frozen=True, eq=False, kw_only=True)
class SummarisedModel(Model):
    anchor: Model
    """The model of a few rows, with the same variables."""

    def require_sites(self) -> None:
        raise InputError(f"This needs the fitted rows, but they were read in chunks and not kept. {_ADVICE}")

    def for_new_rows(self) -> Model:
        return self.anchor

    def quantity(self, name: str) -> Quantity:
        if name in self.anchor.quantities and name not in self.quantities:
            raise InputError(f"{name} has a value for each row, but the rows are read in chunks. {_ADVICE}")
        return super().quantity(name)


def build_in_chunks(source: ModelSource, table: TallTable) -> Model:
    """A model that chunks cannot serve is built on all rows at once, and its notes say why."""
    names: Sequence[str] = table.names
    source = source.bound(names) if isinstance(source, FormulaModel) else source
    try:
        names, keys = _columns_and_keys(source, table)
        return _summarised(source, table, names, keys)
    except (NeedsAllRowsError, InputError) as obstacle:  # a fault in some rows alone may be none in all
        reason = str(obstacle).rstrip(".")
    limits.TALL.check(table.size * len(names), "The data", f"They cannot be read in chunks: {reason}.")
    model = build_with_inputs(source, table.whole(names))
    return replace(model, notes=_noted(model, f"The rows were loaded whole, not in chunks: {reason}."))


def _noted(model: Model, line: str) -> dict[str, Sequence[str]]:
    return {**model.notes, "Data": [*model.notes.get("Data", ()), line]}


def _columns_and_keys(source: ModelSource, table: TallTable) -> tuple[list[str], list[Sequence[str]]]:
    """The columns that the model reads, and the sets of them whose values it takes as labels."""
    keys: list[Sequence[str]]
    if isinstance(source, FormulaModel):
        names, keys = chunked.columns_and_keys(source)
    else:
        watched = Watched(next(table.chunks(table.names)).dataset())
        source.build(watched)
        names = list(watched.inputs())
        keys = [[name] for name in names if watched[name].is_read_as_labels]
    if absent := [name for name in names if name not in table.names]:
        raise NeedsAllRowsError(f"they have no column '{absent[0]}'")
    if not names:
        raise NeedsAllRowsError("the model reads none of their columns")
    return names, keys


def _summarised(
    source: ModelSource, table: TallTable, names: Sequence[str], keys: list[Sequence[str]]
) -> Model:
    if isinstance(source, FormulaModel) and len(source.responses) > 1:
        raise NeedsAllRowsError("the formula has several responses")
    rows = anchor_rows(table, names, keys)
    if isinstance(source, FormulaModel):
        source = chunked.taught(source, rows.dataset(), table)
    anchor = Anchor(source, rows)
    if anchor.model.truncations:
        raise NeedsAllRowsError("the basis of a Gaussian process is checked against every row")
    summaries = [Rotated.of(site, rows.size) or Spooled(site, anchor.model) for site in anchor.observed]
    for chunk in table.chunks(names):
        for summary, site in zip(summaries, anchor.sites_with(chunk)):
            summary.add(site, rows.size)
    sites = [site for summary in summaries for site in summary.sites()]
    anchor.verify(sites)
    lines = " ".join(summary.description for summary in summaries)
    regression = anchor.model.regression
    return SummarisedModel(
        (*anchor.priors, *sites),
        anchor.shared_quantities,
        notes=_noted(anchor.model, f"{table.size:,} rows were read in chunks. {lines}"),
        regression=regression and regression._replace(rows=table.size),
        anchor=anchor.model,
    )

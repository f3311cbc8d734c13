"""The few rows that are built into the model with every chunk.

They hold every label, so each chunk's model has the same variables. They also witness that rows are
independent: whatever rows join them, in whatever order, their densities and the prior must stay as they are.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable.data.tall import Rows, TallTable
from tractable.expressions import Array, Node, Symbol
from tractable.frontends.source import ModelSource, build_with_inputs
from tractable.graph import Coordinates, Model, Site, joint_log_density, variables

_FIRST_ROWS = 500
_MOST_ROWS = 250_000
_PROBE_SCALES = np.array([[1], [1e-2], [1e-6]])  # a large predictor may overflow at the first


class NeedsAllRowsError(Exception):
    """Says why a model cannot be built chunk by chunk."""


def anchor_rows(table: TallTable, names: Sequence[str], keys: Sequence[Sequence[str]]) -> Rows:
    rows = None
    for chunk in table.chunks(names):
        keys = list(dict.fromkeys([*map(tuple, keys), *((name,) for name in chunk.label_columns)]))
        rows = (chunk if rows is None else Rows.joined([rows, chunk])).representatives(keys, _FIRST_ROWS)
        if rows.size > _MOST_ROWS:
            raise NeedsAllRowsError(f"they have more than {_MOST_ROWS:,} different labels")
    assert rows is not None
    return rows


class Anchor:
    def __init__(self, source: ModelSource, rows: Rows) -> None:
        self._source, self._rows = source, rows
        self.model = model = build_with_inputs(source, rows.dataset())
        self._variables = variables(model.sites)
        self.observed = [s for s in model.sites if s.variable is None and s.batch_shape[:1] == (rows.size,)]
        self.priors = [site for site in model.sites if site not in self.observed]
        if not self.observed:
            raise NeedsAllRowsError("no variable of the model is observed in every row")
        self.shared_quantities = dict(model.quantities)
        """In the end, those that do not have a value for each row."""
        coordinates, self._rng = Coordinates(model.sites), np.random.default_rng(0)
        self._probes = coordinates.constrain(_PROBE_SCALES * self._rng.standard_normal(coordinates.free.size))
        self._densities = self._evaluate([site.guarded_log_density for site in model.sites], self._variables)
        self._total = np.zeros(len(_PROBE_SCALES))

    def sites_with(self, chunk: Rows) -> list[Site]:
        """The observed sites of the anchor's rows and then the chunk's, in the anchor's variables."""
        rows, own = Rows.joined([self._rows, chunk]), self._rows.size
        if not chunk.positions[0]:
            order = self._rng.permutation(rows.size)
            self._built(rows.take(order), np.argsort(order)[:own])
        model, densities = self._built(rows, np.arange(own))
        self._total += sum(x[:, own:].reshape(len(x), -1).sum(1) for x in densities)
        renaming: dict[Node, Node] = dict(zip(variables(model.sites), self._variables))
        return [
            new.substituted(renaming)
            for old, new in zip(self.model.sites, model.sites)
            if old in self.observed
        ]

    def verify(self, summary: Sequence[Site]) -> None:
        """The summary must equal the sum of all rows' densities, as the model states them."""
        (found,) = self._evaluate([joint_log_density(summary)], self._variables)
        finite = np.isfinite(self._total)
        if not (finite.any() and np.allclose(found[finite], self._total[finite], rtol=1e-9, atol=1e-6)):
            raise NeedsAllRowsError("the summary of the chunks could not be shown to equal their likelihood")

    def _evaluate(self, nodes: Sequence[Node], symbols: Sequence[Symbol]) -> list[Array]:
        values = {symbol: self._probes[own] for symbol, own in zip(symbols, self._variables)}
        return ex.evaluate(nodes, values, len(_PROBE_SCALES))

    def _built(self, rows: Rows, places: Array) -> tuple[Model, list[Array]]:
        """The model of rows that have the anchor's at `places`, and the densities of its observed sites."""
        model = self._source.build(rows.dataset())
        self._require_same_shapes(model, rows.size)
        symbols, observed = variables(model.sites), []
        densities = self._evaluate([site.guarded_log_density for site in model.sites], symbols)
        for site, before, after in zip(self.model.sites, self._densities, densities):
            if site in self.observed:
                observed.append(after)
            _require_same(site.name, before, after[:, places] if site in self.observed else after)
        self.shared_quantities = shared = {
            name: quantity
            for name, quantity in self.shared_quantities.items()
            if quantity.node.shape == model.quantity(name).node.shape
        }
        pairs = zip(
            self._evaluate([quantity.node for quantity in shared.values()], self._variables),
            self._evaluate([model.quantities[name].node for name in shared], symbols),
        )
        for name, pair in zip(shared, pairs):
            _require_same(name, *pair)
        return model, observed

    def _require_same_shapes(self, model: Model, size: int) -> None:
        expected = [
            (
                site.name,
                (size, *site.value.shape[1:]) if site in self.observed else site.value.shape,
                site.is_latent,
            )
            for site in self.model.sites
        ]
        found = [(site.name, site.value.shape, site.is_latent) for site in model.sites]
        if found != expected or [v.shape for v in variables(model.sites)] != [
            v.shape for v in self._variables
        ]:
            name = next((name for name, *rest in found if (name, *rest) not in expected), found[-1][0])
            raise NeedsAllRowsError(
                f"{name} has missing values, or unknowns that grow in number with the rows"
            )


def _require_same(name: str, before: Array, after: Array) -> None:
    if not np.allclose(before, after, rtol=1e-11, atol=1e-11, equal_nan=True):
        raise NeedsAllRowsError(f"{name} depends on several rows at once, through their order or a statistic")

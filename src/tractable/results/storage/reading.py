"""The contents of a file as a posterior. Draws and summaries need nothing but the file's arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.data import Dataset
from tractable.data.column import Declared
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula import coding_of
from tractable.frontends.formula.coding import decoded, encoded
from tractable.frontends.source import ModelSource, build_with_inputs
from tractable.graph import Model, Naming, Quantity, Values, listing
from tractable.graph.regression import Regression
from tractable.methods import Answer, Check, Estimate, Target
from tractable.reductions import ReducedModel
from tractable.results.estimates import Estimates
from tractable.results.fitted import FittedModel
from tractable.results.prediction.transfer import places_of, unknown_elements
from tractable.results.record import SavedRecord
from tractable.results.storage.inputs import saved_data
from tractable.results.storage.migrations import as_fitted
from tractable.results.storage.netcdf import Contents, Variable
from tractable.results.storage.sources import WITHOUT_DATA, Outline, as_saved, log_joint, restate
from tractable.results.storage.writing import as_observed


class Reader:
    def __init__(self, contents: Contents) -> None:
        self.manifest, self.groups = contents.manifest, contents.groups
        self.count = int(self.manifest["fit"]["draws"])
        self.quantities: dict[str, Quantity] = {}
        self.draws: dict[str, Array] = {}
        self.estimates: dict[str, Estimates] = {}
        for entry in self.manifest["variables"]:
            if entry["group"] is not None:
                self._add_quantity(entry)
            if (found := self._array("estimates", entry["key"])) is not None:
                rows = dict(zip(self.groups["estimates"]["statistic"].values.tolist(), found.values))
                flags = {field: rows[field].astype(bool) for field in ("heavy", "constant")}
                numbers = {field: rows[field] for field in ("mean", "sd", "mcse", "ess", "rhat")}
                self.estimates[entry["name"]] = Estimates(**numbers, **flags)
        self.data = saved_data(contents)

    def _array(self, group: str, key: str | None) -> Variable | None:
        found: Variable | None = self.groups.get(group, {}).get(key)
        return found

    def _add_quantity(self, entry: dict[str, Any]) -> None:
        name, group = entry["name"], self.groups[entry["group"]]
        array = group[entry["key"]]
        sizes = {dim: n for dim, n in zip(array.dims, array.values.shape) if dim not in ("chain", "draw")}
        shape = tuple(sizes.values())
        node: ex.Node = ex.Symbol(name, shape)
        if "draw" in array.dims:
            self.draws[name] = array.values.reshape(self.count, *shape)
            self.draws[name].setflags(write=False)
        else:
            node = ex.Constant(array.values)
        naming = Naming(
            name, shape, entry["first"], group[next(iter(sizes))].values if entry["labelled"] else None
        )
        listed = self._array("listed", entry["key"])
        places = None if listed is None else listed.values
        self.quantities[name] = Quantity(naming, node, entry["parameter"], places, entry["auxiliary"])

    def posterior(
        self, given: ModelSource | None, refit: Callable[[Model, int | None], Estimate]
    ) -> FittedModel:
        """`refit` gives the evidence, if that was not saved."""
        notes, (model, values) = self.manifest["fit"], self._model(given)
        seed = notes["seed"] and int(notes["seed"])
        ancestors = self._array("sample_stats", "ancestor")
        answer = Answer(
            notes["method"],
            np.empty((self.count, 0)),
            chains=notes["chains"],
            ancestors=None if ancestors is None else ancestors.values.ravel(),
            has_power_tails=notes.get("has_power_tails", False),
            approximation=notes["approximation"],
            bias=notes.get("mean_shift", 0.0),
            details={key: notes[key] for key in notes.keys() & {"mean_shift"}},
        )
        record = SavedRecord(
            ReducedModel(model.sites),
            Target([], np.random.SeedSequence(seed)),
            answer,
            lambda: Estimate(**notes["log_evidence"]) if notes["log_evidence"] else refit(model, seed),
            [Check(check["text"], passed=check["passed"]) for check in notes["checks"]],
            notes["abandoned"],
            seed=seed,
            notes=notes,
        )
        return FittedModel(model, values, record, self.manifest["reported"], self.draws, self.estimates)

    def _model(self, given: ModelSource | None) -> tuple[Model, Values]:
        statement = self.manifest["model"]
        if WITHOUT_DATA in statement:
            return self._outline("this fit was saved without its data. Use one that was saved with them.")
        if statement["language"] is None:
            return self._outline("this file holds a simulation, which is saved without its model.")
        name = statement.get("name", "...")
        advice = f"tr.load(path, model={name}), or on the command line --model file.py:{name}."
        try:
            source = restate(statement) if given is None else as_saved(given, statement)
            if source is None:
                return self._outline(f"a saved Python model is never run. Give it again: {advice}")
            source = as_fitted(source, statement)
            try:
                return self._rebuilt(source, self.data)
            except InputError:
                if not any(column.likely_blanks() for column in self.data.values()):
                    raise
                return self._rebuilt(source, self._with_blanks_as_labels())
        except InputError as error:
            if given is not None:
                raise InputError(f"The model that is given is not the one that was saved. {error}") from None
            return self._outline(
                f"this release cannot build it as it was saved. {error} Give it again: {advice}"
            )

    def _outline(self, reason: str) -> tuple[Model, Values]:
        saved: Any = self.manifest.get("regression")
        outline = Outline(
            (),
            self.quantities,
            notes=self.manifest["notes"],
            data=self.data,
            regression=saved and Regression.from_json(saved),
            statement=self.manifest["model"],
            reason=reason,
            observations=self.groups.get("observed_data", {}),
            omitted=[entry["name"] for entry in self.manifest["variables"] if entry["group"] is None],
        )
        symbols: Any = {self.quantities[name].node: draws for name, draws in self.draws.items()}
        return outline, symbols

    def _with_blanks_as_labels(self) -> Dataset:
        """Release 0.1.0 took a missing label, such as R's NA, for a group."""
        columns = (
            replace(column, declared=Declared(column.levels()[0], False))
            if column.likely_blanks()
            else column
            for column in self.data.values()
        )
        return Dataset(columns, is_table=self.data.is_table)

    def _codes(self, model: Model, name: str) -> Array:
        """The draws as sites hold them, which for numbered categories is not as users see them."""
        coding, draws = coding_of(model, name), self.draws[name]
        if coding is None or (values := coding.values) is None:
            return draws
        seen = as_observed(model.quantity(name))
        if _close(np.where(np.isnan(seen), np.nan, draws[0]), seen):
            return encoded(draws, values)
        self.draws[name] = decoded(draws, values)  # release 0.1.0 saved the codes
        self.estimates.pop(name, None)
        return draws

    def _rebuilt(self, source: ModelSource, data: Dataset) -> tuple[Model, Values]:
        model = build_with_inputs(source, data)
        namings = {name: quantity.naming for name, quantity in model.quantities.items()}
        unlike = [
            name for name, saved in self.quantities.items() if not _alike(saved.naming, namings.get(name))
        ]
        if unlike := unlike + [name for name in model.parameters if name not in self.draws]:
            raise InputError(f"They differ in {listing(unlike)}.")
        values: Values = {}
        for site in model.sites:
            if site.variable is not None:
                draws, places = self._codes(model, site.name).reshape(self.count, -1), places_of(site)
                places = places[unknown_elements(site)]
                part = draws if np.array_equal(places, np.arange(draws.shape[1])) else draws.take(places, 1)
                values[site.variable] = part.reshape(self.count, *site.variable.shape)
        found, saved = log_joint(model, values, self.count), self.manifest["model"]["log_joint"]
        if not _close(found, saved):
            raise InputError(f"At the first draw its log density is {found[0]}, and was {saved[0]}.")
        first = {symbol: x[:1] for symbol, x in values.items()}
        derived = ex.evaluate([model.quantities[name].node for name in self.draws], first, 1)
        if unlike := [name for name, x in zip(self.draws, derived) if not _close(x, self.draws[name][:1])]:
            raise InputError(f"They differ in {listing(unlike)}.")
        return model, values


def _alike(saved: Naming, built: Naming | None) -> bool:
    return built is not None and saved.shape == built.shape and np.array_equal(saved.labels, built.labels)  # type: ignore[arg-type]


def _close(a: Any, b: Any) -> bool:
    return bool(np.allclose(np.array(a, float), np.array(b, float), rtol=1e-8, atol=1e-8, equal_nan=True))

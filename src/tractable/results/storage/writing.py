"""A posterior as the contents of a file."""

from __future__ import annotations

import datetime
import math
import platform
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

import numpy as np
import xarray as xr

from tractable import expressions as ex
from tractable import runtime
from tractable.expressions import Array
from tractable.frontends.formula import FormulaModel
from tractable.graph import Naming, Quantity
from tractable.results.explanation import explain
from tractable.results.fitted import FittedModel
from tractable.results.prediction.replication import outcomes
from tractable.results.record import SavedRecord
from tractable.results.remarks import sections
from tractable.results.storage import netcdf, specifications, withholding
from tractable.results.storage.netcdf import Contents
from tractable.results.storage.sources import Outline, describe

STATISTICS = ["mean", "sd", "mcse", "ess", "rhat", "heavy", "constant"]
_MOST_STORED = 2**18
"""Numbers in the draws of a derived quantity that is not reported. Larger ones are computed again."""
_MOST_ESTIMATED = 2**24
ByDraw = Mapping[str, Iterable[tuple[Naming, Array]]]
"""For each group, its variables and their draws."""


@runtime.numerical
def as_datatree(post: FittedModel, *, data: bool = True, by_draw: ByDraw | None = None) -> xr.DataTree:
    """`by_draw` has further groups, which are for other programs."""
    fit = _fit(post)
    if not data:
        keys, stored = _keys(post.model.quantities), getattr(post.model, "observations", {})
        observed = [*outcomes(post.model), *(name for name, key in keys.items() if key in stored)]
        post, fit = withholding.without_data(post, observed), withholding.without_crude_estimates(fit)
    return netcdf.as_tree(_contents(post, fit, by_draw or {}))


def _contents(post: FittedModel, fit: dict[str, Any], by_draw: ByDraw) -> Contents:
    model, answer = post.model, post.record.answer
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    keys, observed = _keys(model.quantities), outcomes(model)
    variables = []
    for name, quantity in model.quantities.items():
        key, naming, group = keys[name], quantity.naming, _group(post, quantity, name in observed)
        if group in ("posterior", "auxiliary"):
            groups[group][key] = _labelled(key, naming, post[name], answer.chains or 1)
        elif group is not None:
            groups[group][key] = _labelled(key, naming, quantity.node.value.astype(float))
        if name in observed and quantity.node.symbols:
            groups["observed_data"][key] = _labelled(key, naming, as_observed(quantity))
        if quantity.listed is not None:
            groups["listed"][key] = xr.DataArray(quantity.listed.astype(np.int64), dims=[f"{key}_element"])
        is_estimated = group is not None or post.draws * quantity.node.size <= _MOST_ESTIMATED
        if quantity.node.symbols and quantity.places.size and is_estimated:
            found = np.array([getattr(post.estimates([name])[0], field) for field in STATISTICS], dtype=float)
            dims = ["statistic", f"{key}_element"]
            groups["estimates"][key] = xr.DataArray(found, {"statistic": STATISTICS}, dims)
        roles = {"parameter": quantity.is_parameter, "auxiliary": quantity.is_auxiliary}
        indices = {"first": naming.first, "labelled": naming.labels is not None}
        variables.append({"name": name, "key": key, "group": group, **roles, **indices})
    variables += [{"name": name, "key": None, "group": None} for name in getattr(model, "omitted", [])]
    if isinstance(model, Outline):
        groups["observed_data"] |= model.observations
    if answer.ancestors is not None:
        groups["sample_stats"]["ancestor"] = _labelled("", Naming(""), answer.ancestors.astype(np.int64), 1)
    for group, arrays in by_draw.items():
        for naming, draws in arrays:
            key = keys.get(naming.name) or _keys([naming.name])[naming.name]
            groups[group][key] = _labelled(key, naming, draws, answer.chains or 1)
    columns = []
    for name, key in _keys(model.data).items():
        column = model.data[name]
        cells = column.plain()
        dims = [f"{key}_dim_{axis}" for axis in range(cells.ndim)]
        groups["constant_data"][key] = xr.DataArray(cells.astype(_storable(cells.dtype)), dims=dims)
        levels = column.declared and {
            "levels": list(column.declared.levels),
            "ordered": column.declared.is_ordered,
            "numbered": list(column.declared.numbered),
        }
        written = column.lasting_notation
        columns.append(
            {"name": name, "key": key, "categories": levels, "notation": written and written._asdict()}
        )
    manifest: dict[str, Any] = {
        "model": describe(model, post.values, post.draws),
        "variables": variables,
        "reported": post.reported,
        "data": {"columns": columns, "table": model.data.is_table},
        "notes": {title: list(lines) for title, lines in sections(post).items()},
        "fit": fit,
        "regression": specifications.as_json(model.regression),
    }
    if isinstance(model.source, FormulaModel):
        manifest["model"]["specification"] = specifications.of(model.source)
    attrs = {
        "inference_library": "tractable",
        "inference_library_version": manifest["fit"]["versions"]["tractable"],
        "created_at": datetime.datetime.now(datetime.UTC).isoformat(),
    }
    return Contents(manifest, {name: xr.Dataset(group, attrs=attrs) for name, group in groups.items()})


def _group(post: FittedModel, quantity: Quantity, is_observed: bool) -> str | None:
    if quantity.node.fixed:
        return "observed_data" if is_observed else "known"
    is_needed = quantity.is_parameter or quantity.naming.name in post.reported
    if is_needed or isinstance(post.model, Outline) or post.draws * quantity.node.size <= _MOST_STORED:
        return "auxiliary" if quantity.is_auxiliary else "posterior"
    return None


def _keys(names: Iterable[str]) -> dict[str, str]:
    """NetCDF names cannot hold a slash, and must differ from those of dimensions."""
    keys: dict[str, str] = {}
    taken = {"chain", "draw", "statistic", "", "."}
    for name in names:
        key = re.sub(r"[/\x00-\x1f]", "_", name)
        while key in taken or re.search(r"_(dim_\d+|element)$", key):
            key += "_"
        taken.add(keys.setdefault(name, key))
    return keys


def _labelled(key: str, naming: Naming, values: Array, chains: int = 0) -> xr.DataArray:
    axes = {f"{key}_dim_{axis}": naming.first + np.arange(n) for axis, n in enumerate(naming.shape)}
    if naming.labels is not None:
        axes[f"{key}_dim_0"] = naming.labels
    if chains:
        axes = {"chain": np.arange(chains), "draw": np.arange(len(values) // chains), **axes}
    return xr.DataArray(values.reshape([len(axis) for axis in axes.values()]), axes, list(axes))


def as_observed(quantity: Quantity) -> Array:
    blanks = {symbol: np.full((1, *symbol.shape), np.nan) for symbol in quantity.node.symbols}
    return np.asarray(ex.evaluate([quantity.node], blanks, 1)[0][0])


def _storable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(float) if dtype.kind == "f" and dtype.itemsize != 4 else dtype.newbyteorder("=")


def _fit(post: FittedModel) -> dict[str, Any]:
    record, evidence = post.record, post.known_evidence
    if isinstance(record, SavedRecord):
        notes = record.notes
    else:
        versions = {name: metadata.version(name) for name in ("tractable", "numpy", "scipy", "llvmlite")}
        notes = {
            "draws": post.draws,
            "chains": int(record.answer.chains),
            "seed": None if record.seed is None else str(record.seed),  # it may have more than 53 bits
            "versions": {"python": platform.python_version(), **versions},
            "headline": post.method,
            "method": record.answer.method,
            "approximation": record.answer.approximation,
            "has_power_tails": bool(record.answer.has_power_tails),
            "integrated_out": record.integrated_out,
            "abandoned": record.abandoned,
            "checks": [{"passed": bool(check.passed), "text": check.text} for check in record.checks],
            "explanation": str(explain(post)),
            "proper": record.is_proper,
            "log_evidence": None,
        }
        if record.answer.approximation is not None:
            notes["mean_shift"] = record.answer.bias
    if evidence is not None and all(map(math.isfinite, evidence)):
        return notes | {"log_evidence": {"value": float(evidence.value), "error": float(evidence.error)}}
    return notes

"""A formula's specification as JSON can hold it, and back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tractable.frontends.formula import FormulaModel
from tractable.frontends.formula.joint import JointModel
from tractable.frontends.formula.priors import Given
from tractable.frontends.formula.specification import (
    Block,
    Default,
    Effects,
    Encoding,
    LinearPredictor,
    Special,
    Specification,
    Variable,
)
from tractable.frontends.formula.terms import Term
from tractable.frontends.formula.tree import Call, Name, Tree


def as_json(value: Any) -> Any:
    """Each record becomes an object with its fields."""
    if isinstance(value, Block):
        value = value._asdict() | {"loadings": list(value.loadings.items())}
    elif isinstance(value, Encoding):
        value = vars(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def of(source: FormulaModel) -> Any:
    if isinstance(source, JointModel):
        return {"responses": [as_json(its.specification) for its in source.members], "rescor": source.rescor}
    return as_json(source.specification)


def restored(
    saved: dict[str, Any], text: str, priors: Mapping[str, Given], drop_missing: bool
) -> FormulaModel:
    members = [
        FormulaModel(text, its.statement, its.family, its.link, priors, drop_missing, its.encoding, its)
        for its in map(from_json, saved.get("responses", [saved]))
    ]
    return JointModel.joining(members, saved["rescor"]) if "responses" in saved else members[0]


def from_json(saved: dict[str, Any]) -> Specification:
    return Specification(
        saved["family"],
        saved["link"],
        _tree(saved["response"]),
        {key: _tree(tree) for key, tree in saved["additions"].items()},
        Encoding(*(saved["encoding"][key] for key in vars(Encoding()))),
        list(map(_predictor, saved["means"])),
        {name: _predictor(predictor) for name, predictor in saved["others"].items()},
        {name: Default(prior["family"], prior["arguments"]) for name, prior in saved["defaults"].items()},
        saved.get("label", ""),
    )


def _tree(saved: Any) -> Tree:
    if not isinstance(saved, dict):
        literal: float | str = saved
        return literal
    return Name(saved["text"]) if "text" in saved else _call(saved)


def _call(saved: dict[str, Any]) -> Call:
    options = tuple((name, _tree(tree)) for name, tree in saved["options"])
    return Call(saved["function"], _trees(saved["arguments"]), options)


def _trees(saved: list[Any]) -> Term:
    return tuple(map(_tree, saved))


def _predictor(saved: dict[str, Any]) -> LinearPredictor:
    effects = [
        Effects(
            list(map(_block, its["blocks"])),
            _trees(its["group"]),
            its["correlated"],
            its.get("label"),
            its.get("cov"),
        )
        for its in saved["effects"]
    ]
    specials = [Special(_call(its["call"]), its["settled"]) for its in saved.get("specials", [])]
    blocks, offsets = list(map(_block, saved["blocks"])), list(_trees(saved["offsets"]))
    return LinearPredictor(blocks, effects, offsets, specials)


def _block(saved: dict[str, Any]) -> Block:
    return Block(
        tuple(Variable(_tree(its["tree"]), its["kind"], its["reference"]) for its in saved["variables"]),
        np.array(saved["cells"], dtype=int),
        {_trees(term): np.array(loading) for term, loading in saved["loadings"]},
        saved["is_constant"],
        saved["centre"],
        saved["scales"] and np.array(saved["scales"], dtype=float),
        saved["aliased"] and _block(saved["aliased"]),
        saved["tolerances"] and np.array(saved["tolerances"], dtype=float),
    )

"""A fit without the user's data, and without any array from which they could be read back."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from tractable import expressions as ex
from tractable.frontends.formula import residuals
from tractable.graph import Quantity
from tractable.results.fitted import FittedModel
from tractable.results.remarks import sections
from tractable.results.storage.sources import WITHOUT_DATA, Outline, describe


def without_data(post: FittedModel, observed: Collection[str]) -> FittedModel:
    """`observed` names the variables that hold data, wholly or in part."""
    model = post.model
    statement = describe(model, post.values, post.draws)

    def is_kept(name: str, quantity: Quantity) -> bool:
        if name in observed:
            return False
        if model.regression:  # its derived variables are coefficients and spreads
            return name not in (*model.regression.kinds["response"], residuals.NAME)
        if isinstance(model, Outline):  # how its variables were derived is no longer known
            return quantity.is_parameter or WITHOUT_DATA in statement
        is_stored = quantity.is_parameter or name in post.reported
        return is_stored and _reads_no_data(quantity, observed)

    kept = {name: quantity for name, quantity in model.quantities.items() if is_kept(name, quantity)}
    outline = Outline(
        (),
        kept,
        notes=sections(post),
        regression=model.regression,
        # A formula's specification has knots and centres, which may be values from the data.
        statement={key: x for key, x in statement.items() if key != "specification"} | {WITHOUT_DATA: True},
        reason="",
        observations={},
        omitted=[*(name for name in model.quantities if name not in kept), *getattr(model, "omitted", [])],
    )
    post.estimates(
        [name for name, quantity in kept.items() if quantity.node.symbols and quantity.places.size]
    )
    bare = FittedModel.of(post)
    bare.model, bare.reported = outline, [name for name in post.reported if name in kept] or outline.shown
    return bare


def _reads_no_data(quantity: Quantity, observed: Collection[str]) -> bool:
    """An array of constants may have been computed from data, as the index of a row's group is."""
    nodes = ex.walk([quantity.node], lambda _: True)
    if any(
        isinstance(node, ex.Data) or (isinstance(node, ex.Symbol) and node.name in observed) for node in nodes
    ):
        return False
    return quantity.is_parameter or all(node.size == 1 for node in nodes if node.fixed)


def without_crude_estimates(notes: dict[str, Any]) -> dict[str, Any]:
    """Of the record of a fit. A group's crude estimate may be its one observation."""
    parts = notes["explanation"].split("\n\n")
    return notes | {"explanation": "\n\n".join(x for x in parts if not x.startswith("Crude estimates"))}

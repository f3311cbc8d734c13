"""Quantities such as `log(rate)`, where the rate is often too near its bound to be stored."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable.errors import InputError
from tractable.expressions import Array, Symbol
from tractable.expressions.intervals import BELOW_ONE, TINY
from tractable.graph import Coordinates, Quantity, Values

_PROBES = 500


class RoundedAwayError(InputError):
    """What the quantity needs of `variable` was lost when that was drawn."""

    variable: Symbol


def unrounded_draws(
    quantities: Sequence[Quantity], coordinates: Coordinates, points: Array, values: Values
) -> dict[str, Array]:
    """Of those that rounding would spoil. They come from the coordinates, in which nothing was lost."""
    draws = {}
    for quantity, symbol in _changed_by_rounding(quantities, values):
        name = quantity.naming.name
        if symbol in coordinates.values:
            nodes = coordinates.express([quantity.node])
            (draws[name],) = ex.evaluate(nodes, values | {coordinates.free: points}, len(points))
            if np.isfinite(draws[name]).all():
                continue
        error = RoundedAwayError(
            f"{name} depends on how near {symbol.name} is to its bound, and many draws are too near to "
            f"store. Report {name} in the fit, or give {symbol.name} a less extreme prior."
        )
        error.variable = symbol
        raise error
    return draws


def _changed_by_rounding(quantities: Sequence[Quantity], values: Values) -> list[tuple[Quantity, Symbol]]:
    derived = [quantity for quantity in quantities if not quantity.is_parameter]
    derived = [quantity for quantity in derived if any(s.bounds.low == TINY for s in quantity.node.symbols)]
    symbols = frozenset().union(*(quantity.node.symbols for quantity in derived))
    values = {s: values[s][:: 1 + len(values[s]) // _PROBES] for s in symbols}
    changed = []
    for symbol in ex.in_order(s for s in values if s.bounds.low == TINY):
        draws = values[symbol]
        is_low, is_high = draws <= TINY, (draws >= BELOW_ONE) & (symbol.bounds.high == BELOW_ONE)
        if (is_low | is_high).mean(0).max(initial=0) < 0.01:
            continue
        perturbed = np.where(is_low, TINY**0.5, np.where(is_high, 1 - 1e-8, draws))
        nodes = [quantity.node for quantity in derived]
        before, after = (ex.evaluate(nodes, values | {symbol: x}, len(draws)) for x in (draws, perturbed))
        for quantity, old, new in zip(derived, before, after):
            is_lost = np.isinf(old).any() and np.isfinite(new).all()
            if is_lost or (np.abs(new - old).mean(0) > 0.01 * old.std(0) + 1e-6).any():
                changed.append((quantity, symbol))
    return changed

"""Statistics that keep their training values when a model is built again with more rows.

New rows follow the training rows, so a statistic such as `x.mean()` stays as it was if it reads only as much
of its operand as it did then. One build notes those extents, and the next is held to them.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from typing import TypeAlias

import numpy as np

from tractable.expressions import Array, Shape

Extents: TypeAlias = dict[Hashable, tuple[Shape, Array | None]]
"""For each use of a statistic: the shape of its operand, and the labels of its first axis."""

_NAMES = "sum prod mean average median var std sd min max amin amax ptp quantile percentile smooth"
_STATISTICS = frozenset(prefix + name for name in _NAMES.split() for prefix in ("", "nan"))
_build: ContextVar[tuple[Extents, Counter[str], bool] | None] = ContextVar("statistics", default=None)


@contextlib.contextmanager
def frozen(extents: Extents, *, but_maxima: bool = False) -> Iterator[None]:
    """What `extents` lacks is noted in it. A maximum may count groups, and must then be free to grow."""
    token = _build.set((extents, Counter(), but_maxima))
    try:
        yield
    finally:
        _build.reset(token)


def is_frozen(function: str) -> bool:
    build = _build.get()
    return build is not None and function in _STATISTICS and not (build[2] and function.endswith("max"))


def training_part(
    function: str, shape: Shape, labels: Array | None = None, place: Hashable = None
) -> list[slice | Array]:
    """An index for each axis of the operand. Uses are told apart by their `place`, or else by their order."""
    build = _build.get()
    assert build is not None
    extents, uses, _ = build
    uses[function] += 1
    old_shape, old_labels = extents.setdefault((function, place or uses[function]), (shape, labels))
    if len(old_shape) != len(shape):
        return [slice(None)] * len(shape)
    index: list[slice | Array] = [slice(length) for length in old_shape]
    if labels is not None and old_labels is not None:
        index[0] = np.isin(labels.astype(str), old_labels.astype(str))
    return index

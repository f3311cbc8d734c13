"""Arguments that many public functions share: lists of names, and seeds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tractable.errors import InputError


def as_list(names: Sequence[str] | str | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def seeds_from(seed: int | None) -> Iterator[int]:
    """A seed for each of several independent fits."""
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed is {seed!r}, but must be a whole number, at least 0.")
    rng = np.random.default_rng(seed)
    return iter(lambda: int(rng.integers(2**63)), None)

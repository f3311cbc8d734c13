"""Work on many columns a block at a time, so that repeated passes over them stay in the cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

_BLOCK_VALUES = 2**17


def blocks(columns: int, length: int) -> Iterator[slice]:
    """Cut ``columns`` columns of ``length`` values each into cache-sized runs."""
    step = max(1, _BLOCK_VALUES // max(1, length))
    return (slice(start, start + step) for start in range(0, columns, step))

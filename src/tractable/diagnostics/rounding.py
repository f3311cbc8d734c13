"""Values that differ only by rounding, as the ones on a correlation matrix's diagonal do."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LAST_PLACES = 4


def is_unchanged(values: NDArray[Any], reference: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each is the reference but for its last binary digits. No more draws can settle those."""
    with np.errstate(all="ignore"):
        tolerance = _LAST_PLACES * np.spacing(np.abs(reference, dtype=float))
        return np.asarray(
            (values == reference) | (np.abs(np.subtract(values, reference, dtype=float)) <= tolerance)
        )

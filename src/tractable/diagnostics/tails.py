"""Does a quantity have a variance? Only if the Pareto shape of its tails is below one half.

Without one, the usual Monte Carlo error of the mean is meaningless (Vehtari, Simpson, Gelman, Yao and
Gabry 2024, who apply their diagnostic to any Monte Carlo average).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tractable.diagnostics import pareto
from tractable.diagnostics.blocks import Floats, blocks

DRAWS_FOR_A_TAIL = 8000  # fewer cannot tell a finite variance from an infinite one
_SCREENING_DRAWS = 200
_FEWEST_EXCESSES = 10


def tail_shape(draws: ArrayLike, are_powers: bool = False) -> Floats:
    """Pareto shape of the upper tail of |x - median|, for each column of draws of shape (n, k).

    It is 0 where the tail is plainly light or has too few values to fit, and inf where a column that
    is not constant has a draw that is not finite. Near 0.5 its standard error is 0.9 / n ** 0.25, or a
    third of that if the tails `are_powers`, which allows Hill's estimate.
    """
    draws = np.asarray(draws, np.float64)
    n = len(draws)
    # Halving keeps differences of the largest floats finite.
    low, high = draws.min(axis=0) / 2, draws.max(axis=0) / 2
    finite = np.isfinite(low) & np.isfinite(high)
    shapes = np.where(finite | (low == high), 0.0, np.inf)
    columns = np.flatnonzero(finite & (low < high))

    # With a shape of 0.5, n / (10 r^2) draws are expected beyond r times the 90% point of the distances.
    # Finding none where a dozen are due shows a light tail, and a few rows locate that point well enough.
    reach = min(np.sqrt(n / 120), 8)
    few = draws[:: max(1, n // _SCREENING_DRAWS)]
    suspect = np.zeros(len(shapes), bool)
    for block in blocks(len(columns), len(few)):
        chosen = columns[block]
        median, distances = _distances(few, chosen)
        farthest = np.maximum(high[chosen] - median, median - low[chosen])
        suspect[chosen] = farthest / max(reach, 1) >= distances[:, int(0.9 * len(few))]

    columns = np.flatnonzero(suspect)
    for block in blocks(len(columns), n):
        _, distances = _distances(draws, columns[block])
        excess = pareto.excesses(distances[:, -pareto.tail_length(n) - 1 :])
        enough = np.count_nonzero(excess, axis=1) >= _FEWEST_EXCESSES
        fitted, _ = pareto.fit(excess[enough])
        # Hill's estimate is half as noisy, but too high for all but power-law tails: use it to confirm those.
        top = distances[enough, -pareto.tail_length(n) - 1 :]
        with np.errstate(divide="ignore", invalid="ignore"):
            hill = np.nan_to_num(np.log(top[:, 1:] / top[:, :1]).mean(axis=1), posinf=0)
        is_power = (fitted > 0.3) if are_powers else (fitted > 0.5) & (hill > 0.8)
        combined = hill if are_powers else np.maximum(fitted, np.minimum(hill, 1))
        shapes[columns[block][enough]] = np.where(is_power, combined, fitted)
    return shapes


def _distances(draws: Floats, columns: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Half the median of each chosen column, and half the distances from it as a sorted row."""
    rows = np.divide(draws[:, columns].T, 2, order="C")
    rows.sort()
    median = rows[:, len(draws) // 2]
    return median, np.sort(np.abs(rows - median[:, None]))

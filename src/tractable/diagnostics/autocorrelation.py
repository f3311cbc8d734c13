"""Effective sample size from autocorrelations, summed by Geyer's (1992) initial monotone sequence.

Long chains are split in two and combined as in Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
That centres each half on its own mean, which biases the autocorrelations of short chains downwards
and so inflates their ESS. Short chains are therefore kept whole and centred on the common mean. Summed
over every lag, their autocovariances then give exactly the spread of the chain means, so a chain that
is shorter than its autocorrelation time counts as about one draw.
"""

import numpy as np
from numpy.typing import NDArray

from tractable.diagnostics.blocks import Floats

_SHORT_CHAIN = 200
# Most series need only a few lags. Past the last of these rounds an FFT beats direct sums.
_DIRECT_LAGS = (8, 24, 64, 160)


def effective_size(series: Floats, chains: int) -> Floats:
    """ESS of the mean of each float32 row, which holds an even number of steps of interleaved chains."""
    rows, size = series.shape
    if size <= _SHORT_CHAIN * chains:
        centred = (series - series.mean(axis=1, keepdims=True))[:, None, :]
        between = excess = np.zeros(rows)
    else:
        half = size // (2 * chains)
        means = split_means(series, chains)
        centred = np.tile(means, half)
        np.subtract(series.reshape(centred.shape), centred, out=centred)
        between = means.reshape(rows, -1).var(axis=1, ddof=1)
        excess = between - _lagged(centred, 0) / (half - 1)

    steps = centred.shape[2] // chains
    covariance = _lagged(centred, 0)[:, None]
    variance = covariance[:, 0] + between
    time = np.ones(rows)
    active = np.arange(rows)
    going = variance > 0
    for lags in (*(lags for lags in _DIRECT_LAGS if lags < steps), steps):
        if not going.any():
            break
        if not going.all():
            active, centred, covariance = active[going], centred[going], covariance[going]
        if lags > _DIRECT_LAGS[-1]:
            covariance = _all_lags(centred, chains)
        else:
            more = [_lagged(centred, lag * chains) for lag in range(covariance.shape[1], lags)]
            covariance = np.column_stack([covariance, *more])
        time[active], going = _geyer((covariance + excess[active, None]) / variance[active, None])
    # Antithetic chains beat independent draws, but an estimate near zero is only noise.
    return np.asarray(size / np.maximum(time, 1 / np.log10(max(size, 10))))


def split_means(series: Floats, chains: int) -> Floats:
    """Means of the two halves of every chain, with shape (rows, 2, chains)."""
    halves = series.reshape(len(series), 2, -1, chains)
    return np.ones(halves.shape[2], series.dtype) @ halves / halves.shape[2]


def _lagged(centred: Floats, shift: int) -> Floats:
    """Autocovariance at one lag: with the chains interleaved, one dot product covers them all."""
    _, pieces, size = centred.shape
    products = np.vecdot(centred[..., shift:], centred[..., : size - shift])
    return np.asarray(products.sum(axis=1) / (pieces * size))


def _all_lags(centred: Floats, chains: int) -> Floats:
    """Autocovariances at every lag, by one inverse transform of the chains' summed power spectra."""
    rows, pieces, size = centred.shape
    steps = size // chains
    padded = min(base << ((2 * steps - 1) // base).bit_length() for base in (2, 3, 5))
    by_chain = np.ascontiguousarray(centred.reshape(rows, pieces, steps, chains).swapaxes(2, 3))
    spectra = np.fft.rfft(by_chain, padded)
    power = (spectra.real**2 + spectra.imag**2).sum(axis=(1, 2))
    return np.asarray(np.fft.irfft(power, padded)[:, :steps] / (pieces * size))


def _geyer(correlation: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the autocorrelation time of each row, and whether further lags would add to it."""
    correlation[:, 0] = 1
    even, odd = correlation[:, :-1:2], correlation[:, 1::2]
    pairs = np.minimum.accumulate(even + odd, axis=1)
    going = pairs[:, -1] > 0
    # Half of the first pair left out steadies the estimate for antithetic chains.
    last = even[np.arange(len(even)), (pairs <= 0).argmax(axis=1)]
    return 2 * np.maximum(pairs, 0).sum(axis=1) - 1 + np.where(going, 0, np.maximum(last, 0)), going

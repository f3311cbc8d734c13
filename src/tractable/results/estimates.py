"""Means and sds with their Monte Carlo errors, from draws of any kind.

For Markov chains the error follows from the effective sample size (Vehtari, Gelman, Simpson, Carpenter and
Bürkner 2021). Resampled draws are copies, and not independent, so they are summed by ancestor (Chan and Lai
2013). Weighted points use the delta method, and quadrature the difference between two resolutions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import scipy.sparse

from tractable import runtime
from tractable.diagnostics import chain_summary, is_unchanged, pareto_k, tail_shape
from tractable.expressions import Array
from tractable.methods.base import Answer, Weighted

Result = TypeVar("Result")

NARROW = 24  # columns; NumPy sums so few faster if each is contiguous
_BLOCK = 2**18  # numbers
_UNSEEN = 1.5  # draws
_FAR_SPREAD = 100  # times that of the draws; it then comes from points of too little weight to be drawn
_NO_VARIANCE_OF_POWER = 0.52
_NO_VARIANCE = 0.75  # the estimate of a tail's shape is noisy, so this is well past the true limit of 0.5


@dataclass
class Estimates:
    """One entry for each element."""

    mean: Array
    sd: Array
    mcse: Array
    ess: Array
    rhat: Array
    heavy: Array
    """Where the tails show no finite variance."""
    constant: Array

    @classmethod
    def joined(cls, parts: Sequence[Estimates]) -> Estimates:
        return cls(*map(np.concatenate, zip(*[vars(part).values() for part in parts])))

    def allow_for_unseen(self, is_event: Array | bool, is_discrete: Array | bool = False) -> None:
        """An event or a value that was drawn seldom or never may be likelier than it seems."""
        is_counted = is_discrete | (is_event & self.constant & ((self.mean == 0) | (self.mean == 1)))
        is_sampled = self.constant | (self.mcse * self.ess > 0.5)
        self.mcse = np.where(is_counted & is_sampled, np.hypot(self.mcse, _UNSEEN / self.ess), self.mcse)


def _spread(centred: Array, weights: Array | None = None) -> Array:
    """The root of a weighted sum of squares that neither overflows nor underflows."""

    def plain(x: Array) -> Array:
        return np.sqrt(np.einsum("ij,ij->j", x, x) if weights is None else weights @ np.square(x))  # type: ignore[no-any-return]

    spread = plain(centred)
    if (extreme := ~((spread > 1e-140) & (spread < 1e140))).any():
        unit = np.maximum(np.abs(centred[:, extreme]).max(0), 1e-300)
        spread[extreme] = unit * plain(centred[:, extreme] / unit)
    return spread


def _by_blocks(function: Callable[[Array], Result], draws: Array) -> list[Result]:
    """Of a few columns at a time, so that temporaries stay small and every core has work."""
    width = max(_BLOCK // len(draws), 16)

    def block(start: int) -> Result:
        runtime.before_pass(draws.size)
        return function(draws[:, start : start + width])

    return runtime.in_parallel(block, range(0, max(draws.shape[1], 1), width))


def from_draws(draws: Array, answer: Answer) -> Estimates:
    """`draws` has a row for each of the answer's draws."""
    descendants = None
    if answer.ancestors is not None:
        count, ancestor = len(draws), np.unique(answer.ancestors, return_inverse=True)[1]
        descendants = scipy.sparse.csr_array((np.ones(count), (ancestor, np.arange(count))))
    return Estimates.joined(_by_blocks(lambda block: _from_block(block, answer, descendants), draws))


def _from_block(draws: Array, answer: Answer, descendants: Any) -> Estimates:
    """`descendants` has a row for each particle that was resampled, which marks its copies."""
    (count, width), chains, are_powers = draws.shape, answer.chains, answer.has_power_tails
    draws = np.asarray(draws, order="F" if width <= NARROW and not chains else "C")
    if (constant := is_unchanged(draws[-1], draws[0])).any():
        constant[constant] = is_unchanged(draws[:, constant], draws[0, constant]).all(0)
    with np.errstate(all="ignore"):
        mean = np.where(constant, draws[0], draws.mean(0))
        centred = draws - mean
        sd = np.where(constant, 0, _spread(centred) / np.sqrt(max(count - 1, 1)))
        ess, rhat, mcse = np.full(width, float(count)), np.full(width, np.nan), sd / np.sqrt(count)
        heavy = ~constant & (
            tail_shape(draws, are_powers) > (_NO_VARIANCE_OF_POWER if are_powers else _NO_VARIANCE)
        )
        if chains:
            bounded = draws if np.isfinite(mean).all() else np.nan_to_num(draws)
            summary = chain_summary(bounded.reshape(chains, -1, width))
            ess, rhat, mcse = summary.ess, summary.rhat, sd / np.sqrt(summary.mean_ess)
        elif descendants is not None:
            # Draws with one ancestor vary together, so their sums are what is independent.
            sizes = np.diff(descendants.indptr)
            mcse = _spread(descendants @ centred) / count
            ess = np.full(width, count**2 / float(sizes @ sizes))
            if heavy.any():  # copies of one far draw can pass for a heavy tail
                distinct = draws[descendants.indices[descendants.indptr[:-1]]]
                heavy[heavy] = tail_shape(distinct[:, heavy], are_powers) > 0.5
    return Estimates(mean, sd, np.where(constant, 0, mcse), ess, rhat, heavy, constant)


def refine(estimates: Estimates, values: Array, rule: Weighted) -> None:
    """Replace what draws gave by weighted averages of `values`, which has a row for each weight."""
    used = rule.weights > 0 if rule.coarse is None else rule.weights + rule.coarse > 0
    values = np.asarray(values, order="F" if values.shape[1] <= NARROW else "K")
    if not used.all():
        values = np.where(used[:, None], values, 0)
    with np.errstate(all="ignore"):
        mean = rule.weights @ values
        centred = values - mean
        sd = _spread(centred, rule.weights)
        if rule.coarse is None:
            error = _spread(centred, np.square(rule.weights))
            heavy = estimates.heavy.copy()
            # A proposal reaches further than the draws do. If weighted squares settle, there is a variance.
            for column in np.flatnonzero(heavy):
                heavy[column] = not pareto_k(np.log(rule.weights * np.square(centred[:, column]))) < 0.5
            heavy |= ~(sd < _FAR_SPREAD * estimates.sd)
        else:
            error, heavy = np.abs(rule.coarse @ centred) + (rule.slack + 1e-9) * sd, estimates.heavy
        if rule.shells is not None:
            # A variance exists if its integral converges: the last shell must add less than the one before.
            inner, outer = (
                np.square(_spread(centred, rule.weights * (rule.shells == shell)) / sd) for shell in (1, 2)
            )
            heavy = ~np.isfinite(sd) | ((outer > 0.8 * inner) & (outer > 1e-4))
            # Shells that each add at most 0.8 of the last come to four times as much as it.
            error += 4 * np.abs((rule.weights * (rule.shells == 2)) @ centred) * (outer > 1e-4)
    use = ~estimates.constant & np.isfinite(sd) & ~heavy
    estimates.heavy = heavy & ~estimates.constant
    estimates.mean[use], estimates.sd[use], estimates.mcse[use] = mean[use], sd[use], error[use]


def quantiles(draws: Array, probabilities: Array) -> Array:
    """Shape (probabilities, elements). Those of a discrete quantity are values that it takes."""
    return np.hstack(_by_blocks(lambda block: _quantiles(block, probabilities), draws))


def _quantiles(draws: Array, probabilities: Array) -> Array:
    ordered = np.array(draws.T, order="C")
    ordered.sort()
    place = probabilities * (len(draws) - 1)
    below, above = ordered[:, np.floor(place).astype(int)], ordered[:, np.ceil(place).astype(int)]
    probes = ordered[:, :: max(len(draws) // 16, 1)]
    is_whole = (probes == np.floor(probes)).all(1, keepdims=True) | (below == above)
    with np.errstate(invalid="ignore"):
        return np.where(
            is_whole, np.where(place % 1 < 0.5, below, above), below + (above - below) * (place % 1)
        ).T

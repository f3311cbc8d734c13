"""How far draws and weights can be trusted: plain arrays in and out, parameters on the last axis.

Input that cannot be judged, such as a NaN, gets the failing value of each diagnostic (an effective
sample size of 0, an infinite R-hat or shape). A NaN result would slip through a comparison.
"""

from tractable.diagnostics.chains import ChainSummary, chain_summary, mean_ess, rhat_limit
from tractable.diagnostics.rounding import is_unchanged
from tractable.diagnostics.tails import tail_shape
from tractable.diagnostics.weights import pareto_k, resample, smooth_weights, weights_ess

__all__ = [
    "ChainSummary",
    "chain_summary",
    "is_unchanged",
    "mean_ess",
    "pareto_k",
    "resample",
    "rhat_limit",
    "smooth_weights",
    "tail_shape",
    "weights_ess",
]

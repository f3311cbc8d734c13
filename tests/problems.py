"""Black-box densities with known answers, each hard in its own way.

The functions take one point at a time and use `math` or `float`, so they can be neither traced nor batched.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

import tractable as tr

ERRORS = 4.5
"""Standard errors. A comparison fails by chance 7 times in a million, and a suite makes a few thousand."""
LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Problem:
    """A density of one parameter, `x`."""

    name: str
    log_q: Callable[..., float]
    domain: Any
    marginals: Sequence[Any]
    """A SciPy distribution for each element."""
    log_evidence: float
    log_concave: bool = True
    """On the unconstrained scale."""
    correlation: float | None = None
    """Of the first two elements."""

    @property
    def model(self) -> Any:
        return tr.density(self.log_q, x=self.domain)

    @property
    def dimension(self) -> int:
        return len(self.marginals)

    @property
    def mean(self) -> np.ndarray:
        return np.array([marginal.mean() for marginal in self.marginals])

    @property
    def sd(self) -> np.ndarray:
        return np.array([marginal.std() for marginal in self.marginals])

    def __str__(self) -> str:
        return self.name


def _two_modes(x: float) -> float:
    a, b = math.log(0.3) - 0.5 * (x + 8) ** 2, math.log(0.7 / 0.5) - 0.5 * ((x - 12) / 0.5) ** 2
    top = max(a, b)
    return top if top == -math.inf else top + math.log1p(math.exp(min(a, b) - top))


class _TwoNormals:
    """The marginal of `_two_modes`. Its parts are too far apart to overlap."""

    def mean(self) -> float:
        return 0.3 * -8 + 0.7 * 12

    def std(self) -> float:
        return math.sqrt(0.3 * (1 + 14**2) + 0.7 * (0.25 + 6**2))

    def ppf(self, level: float) -> float:
        return (
            stats.norm.ppf(level / 0.3, -8) if level < 0.3 else stats.norm.ppf((level - 0.3) / 0.7, 12, 0.5)
        )


def _normal(name: str, mean: np.ndarray, sd: np.ndarray, correlation: float) -> Problem:
    lags = np.abs(np.subtract.outer(range(len(mean)), range(len(mean))))
    covariance = correlation**lags * np.outer(sd, sd)
    precision = np.linalg.inv(covariance)
    return Problem(
        name,
        lambda x: -0.5 * float((x - mean) @ precision @ (x - mean)),
        tr.real(shape=len(mean)),
        [stats.norm(*pair) for pair in zip(mean, sd)],
        0.5 * np.linalg.slogdet(2 * math.pi * covariance)[1],
        correlation=correlation,
    )


_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

PROBLEMS = [
    Problem(
        "skewed",
        lambda x: 0.5 * math.log(x) - x / 2,
        tr.positive(),
        [stats.gamma(1.5, scale=2)],
        math.lgamma(1.5) + 1.5 * math.log(2),
    ),
    Problem(
        "heavy-tailed",
        lambda x: -2 * math.log(math.hypot(1, x - 1)),
        tr.real(),
        [stats.cauchy(1)],
        math.log(math.pi),
        log_concave=False,
    ),
    Problem(
        "mode-on-the-boundary",
        lambda x: 9 * math.log1p(-x),
        tr.interval(0, 1),
        [stats.beta(1, 10)],
        -math.log(10),
    ),
    Problem("two-modes", _two_modes, tr.real(), [_TwoNormals()], _LOG_ROOT_TWO_PI, log_concave=False),
    Problem(
        "narrow-and-far",
        lambda x: -0.5 * float((x - 1e4) / 1e-3) ** 2,
        tr.real(),
        [stats.norm(1e4, 1e-3)],
        _LOG_ROOT_TWO_PI + math.log(1e-3),
    ),
    Problem(
        "very-low",
        lambda x: -100_000 + 7 * math.log(x) + 13 * math.log1p(-x),
        tr.interval(0, 1),
        [stats.beta(8, 14)],
        -100_000 + math.lgamma(8) + math.lgamma(14) - math.lgamma(22),
    ),
    _normal("correlated", np.array([1.0, -2.0]), np.array([1.0, 10.0]), 0.99),
    _normal("ten-dimensions", np.linspace(-3, 6, 10), np.geomspace(0.2, 5, 10), 0.6),
]
BY_NAME = {problem.name: problem for problem in PROBLEMS}


def assert_close(estimate: Any, truth: float, what: str, floor: float = 0.0) -> None:
    """Within the estimate's own standard errors. `floor` allows for the rounding of a deterministic one."""
    value, error = estimate
    assert abs(value - truth) <= ERRORS * error + floor, f"{what} is {value} ± {error}, not {truth}"


def assert_right(post: tr.Posterior, problem: Problem, *, evidence: bool = True) -> None:
    """The mean, spread, quantiles and evidence all lie within their Monte Carlo errors of the truth."""
    columns = post.table("x").columns
    draws = post["x"].reshape(post.draws, -1)
    for i, (marginal, mean, sd) in enumerate(zip(problem.marginals, problem.mean, problem.sd)):
        for level in LEVELS:
            below = draws[:, i] < marginal.ppf(level)
            share = post.expect(lambda _, below=below: below)
            # The second bound keeps a method from passing by reporting a large error.
            error = min(share.error, 2 * math.sqrt(level * (1 - level) / columns["ess"][i]))
            assert_close((share.value, error), level, f"the mass of x[{i}] below its {level} quantile")
        if not math.isfinite(sd):
            assert math.isnan(columns["mcse"][i]), "a mean that does not exist was given an error"
            continue
        assert_close((columns["mean"][i], columns["mcse"][i]), mean, f"the mean of x[{i}]", 1e-6 * sd)
        variance = post.expect(lambda _, deviations=draws[:, i] - mean: deviations**2)
        assert_close(variance, sd**2, f"the variance of the draws of x[{i}]")
        assert_close((columns["sd"][i] ** 2, variance.error), sd**2, f"the reported variance of x[{i}]")
    if problem.correlation is not None:
        standard = (draws - problem.mean) / problem.sd
        gap = post.expect(lambda _: (standard[:, 0] - standard[:, 1]) ** 2)
        assert_close(gap, 2 * (1 - problem.correlation), "twice one minus the correlation")
    if evidence:
        assert post.log_evidence is not None
        assert_close(post.log_evidence, problem.log_evidence, "the log evidence", 1e-6)

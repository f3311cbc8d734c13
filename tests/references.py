"""Independent answers for the engine's tests, in plain NumPy, and comparisons within Monte Carlo error."""

import numpy as np
from scipy import special, stats

import tractable as tr
from tractable.methods import Answer, Goal
from tractable.planner.analysis import Analysis
from tractable.planner.plan import Run
from tractable.planner.problem import Problem
from tractable.planner.routes import plan_for

MAX_Z = 4.5  # one false alarm in 150,000 comparisons


class Quadrature:
    """A log density summed over an even grid, one (low, high, points) for each argument."""

    def __init__(self, log_density, *ranges):
        axes = [np.linspace(*spec) for spec in ranges]
        self.nodes = [axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")]
        logs = log_density(*self.nodes)
        self.weights = special.softmax(logs)
        self.log_evidence = special.logsumexp(logs) + sum(np.log(axis[1] - axis[0]) for axis in axes)

    def moments(self, values, variances=0.0):
        """Of a quantity with these conditional means and variances at the nodes."""
        mean = self.weights @ values
        return mean, np.sqrt(self.weights @ ((values - mean) ** 2 + variances))


def assert_moments(post, element, mean, sd, reference_error=0.0):
    row = post.summary(element.partition("[")[0]).loc[element]
    assert row.ess >= 1000
    assert abs(row["mean"] - mean) <= MAX_Z * np.hypot(row.mcse, reference_error) + 1e-3 * sd
    kurtosis = stats.kurtosis(post[element], fisher=False)
    assert abs(np.log(row.sd / sd)) <= MAX_Z * np.sqrt((kurtosis - 1) / (4 * row.ess)) + 1e-3


def assert_evidence(post, expected):
    value, error = post.log_evidence
    assert error <= 0.031
    assert abs(value - expected) <= MAX_Z * error + 1e-3


def gaussian_model(y, design, prior_covariance, noise_covariance):
    """Log evidence, and posterior means and variances of x, for y = design @ x + noise. Stacks broadcast."""
    cross = prior_covariance @ design.T
    covariance = design @ cross + noise_covariance
    solved = np.linalg.inv(covariance)
    log_evidence = -0.5 * (solved @ y @ y + np.linalg.slogdet(2 * np.pi * covariance)[1])
    variances = np.einsum("...ii->...i", prior_covariance - cross @ solved @ cross.swapaxes(-1, -2))
    return log_evidence, cross @ solved @ y, variances


def removed(post):
    return {symbol.name for step in post.record.reduced.marginalisations for symbol in step.removed}


def steps(post):
    """The kinds of the rewrites that the fit went by."""
    return [step.kind for step in post.record.reduced.steps]


def run_with_only(post, is_kept):
    """As if chains on the model as written had made just these draws."""
    analysis = Analysis(Problem.checked(post.model, Goal(), seed=1))
    values = {symbol: x[is_kept] for symbol, x in post.values.items()}
    answer = Answer("chains", np.empty((is_kept.sum(), 0)), chains=4)
    return Run(
        plan_for(analysis, analysis.observed, tr.HMC()), answer, values, True, np.random.default_rng(1)
    )

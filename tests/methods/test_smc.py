"""Tempering where other methods cannot start, and the honesty of its errors."""

import math

import numpy as np
import pytest
from problems import ERRORS, assert_close
from scipy import special, stats

import tractable as tr
from tractable.fitting.building import build
from tractable.methods import Goal, MethodFailedError, Target
from tractable.methods.weighting import smc
from tractable.methods.weighting.particles import Path

SEEN = np.array([12, 15, 11, 14])


@pytest.fixture(autouse=True)
def no_modes(monkeypatch):
    monkeypatch.setattr(Target, "modes", [])


@tr.model
def unknown_trials(m):
    m.x = tr.Poisson(30)
    m.p = tr.Beta(2, 2)
    m.y = tr.Binomial(m.x, m.p, observed=SEEN)


def _unknown_trials():
    n, total = np.arange(SEEN.max(), 300), SEEN.sum()
    logs = stats.poisson.logpmf(n, 30) + np.log(special.comb(n[:, None], SEEN)).sum(1)
    logs += special.betaln(2 + total, 2 + len(SEEN) * n - total) - special.betaln(2, 2)
    return unknown_trials, special.softmax(logs) @ n, special.logsumexp(logs)


@tr.model
def unequal_modes(m):
    m.x = tr.Normal(0, 10)
    m.z = tr.Normal(0, 10)
    heavy, light = (((m.x - at) ** 2 + (m.z - at) ** 2) / (2 * sd**2) for at, sd in ((8, 1), (-8, 0.5)))
    m.f = tr.Factor(np.logaddexp(math.log(0.9) - heavy, math.log(0.1 / 0.25) - light))


def _unequal_modes():
    variances = np.array([101, 100.25])
    masses = np.array([0.9, 0.1]) * stats.norm.pdf(8, 0, np.sqrt(variances)) ** 2
    mean = masses @ (np.array([800, -800]) / variances) / masses.sum()
    return unequal_modes, mean, math.log(2 * math.pi * masses.sum())


def _assert_standard_normal(scores):
    """Each bound is passed by chance about once in 100,000 times."""
    assert abs(np.mean(scores)) * math.sqrt(len(scores)) < ERRORS
    assert 1e-5 < stats.chi2.cdf(np.square(scores).sum(), len(scores)) < 1 - 1e-5


@pytest.mark.parametrize(("model", "mean", "log_evidence"), [_unknown_trials(), _unequal_modes()])
def test_errors_cover_the_truth(model, mean, log_evidence):
    scores = []
    for seed in range(20):
        post = tr.fit(model, method="smc", ess=500, seed=seed)
        tempering = post.record.answer.evidence.__self__
        with np.errstate(all="ignore"):
            estimates = post.expect(lambda d: d["x"]), post.log_evidence, tempering.replayed_evidence()
        scores.append(
            [(e.value - truth) / e.error for e, truth in zip(estimates, (mean, *[log_evidence] * 2))]
        )
    assert post.details["reference"] == "the prior"
    for column in np.transpose(scores):
        _assert_standard_normal(column)


def test_particles_that_cannot_move_count_by_family(monkeypatch):
    model, mean, _ = _unknown_trials()
    monkeypatch.setattr(smc.Tempering, "mix", _standing_still)
    fits = [tr.fit(model, method="smc", ess=200, seed=seed) for seed in range(30)]
    assert all(post.table("x").columns["ess"][0] < post.draws / 2 for post in fits)
    _assert_standard_normal([(e.value - mean) / e.error for e in (p.expect(lambda d: d["x"]) for p in fits)])


def _standing_still(self, temperature, *limits):
    self.path.evaluations += 1
    return [], smc.Memory(self.particles, temperature)


def test_a_likelihood_that_is_zero_on_most_of_the_prior():
    @tr.model
    def window(m):
        m.x = tr.Normal(0, 50)
        m.y = tr.Uniform(m.x - 0.5, m.x + 0.5, observed=[3.1, 3.9, 3.5])

    post = tr.fit(window, method="smc", seed=1)
    assert stats.kstest(post["x"], stats.uniform(3.4, 0.2).cdf).pvalue > 1e-4
    assert_close(post.log_evidence, math.log(0.2 * stats.norm.pdf(3.5, 0, 50)), "the log evidence")


def test_a_prior_too_vague_to_draw():
    @tr.model
    def rate(m):
        m.x = tr.Gamma(0.001, rate=0.001)
        m.y = tr.Poisson(m.x, observed=3)

    post = tr.fit(rate, method="smc", seed=1)
    assert_close(post.expect(lambda d: d["x"]), 3.001 / 1.001, "the mean")
    assert_close(post.log_evidence, stats.nbinom.logpmf(3, 0.001, 0.001 / 1.001), "the log evidence")


def test_a_wide_reference_finds_a_narrow_peak_far_away():
    model = tr.density(lambda x: -0.5 * ((x - 1e4) / 1e-3) ** 2, x=tr.real())
    post = tr.fit(model, method="smc", seed=1)
    assert post.details["reference"] == "a wide reference"
    assert stats.kstest(post["x"], stats.norm(1e4, 1e-3).cdf).pvalue > 1e-4


def test_work_budget_is_respected():
    target = Target(build(unequal_modes, None).sites, np.random.SeedSequence(1))
    rng = np.random.default_rng(1)
    goal = Goal(work_budget=10_000 * Path(target, Goal(), rng).cost)
    with np.errstate(all="ignore"), pytest.raises(MethodFailedError, match=r"after 1\d,\d+ evaluations"):
        tr.SMC().run(target, goal, rng)


def test_too_many_dimensions_are_refused():
    with pytest.raises(tr.UnreliableError, match=r"500 dimensions.*nuts"):
        tr.fit(tr.density(lambda x: -0.5 * (x * x).sum(), x=tr.real(shape=500)), method="smc", seed=1)

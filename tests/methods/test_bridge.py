"""Bridge sampling on exact autoregressive chains of normalised densities, whose log evidence is zero."""

import math

import numpy as np
import pytest
from problems import assert_close
from scipy import signal, stats
from scipy.special import logit, ndtr

import tractable as tr
from tractable import runtime
from tractable.fitting.building import build
from tractable.methods import Answer, Target
from tractable.methods.base import EVIDENCE_ERROR
from tractable.methods.chains.bridge import bridge


@pytest.fixture(autouse=True)
def _one_thread():
    with runtime.one_blas_thread():
        yield


def target_of(function):
    return Target(build(tr.model(function), {}).sites, np.random.SeedSequence(0))


def normal_chains(chains, length, dimension, rng, correlation=0.6):
    """Standard normal at every step."""
    noise = rng.standard_normal((chains, length, dimension))
    noise[:, 1:] *= math.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], noise, axis=1).reshape(-1, dimension)


def cauchy(m):
    m.x = tr.Cauchy(0, 1, shape=3)


def two_modes(m):
    m.x = tr.Flat(shape=2)
    parts = [
        math.log(share / 2 / math.pi) - ((m.x - at) ** 2).sum() / 2 for share, at in ((0.3, 20), (0.7, -20))
    ]
    m.density = tr.Factor(np.logaddexp(*parts))


def skewed(m):
    m.x = tr.Exponential(rate=1, shape=12)


def indicators(m):
    m.z = tr.Bernoulli(0.2, shape=12)


CASES = {
    cauchy: (3, lambda z: np.tan(math.pi * (ndtr(z) - 0.5))),
    two_modes: (3, lambda z: z[:, :2] + np.where(ndtr(z[:, 2:]) < 0.3, 20, -20)),
    skewed: (12, lambda z: np.log(-np.log(ndtr(-z)))),
    indicators: (12, lambda z: logit(np.interp(ndtr(z), [0, 0.8, 1], [0, 0.5, 1]))),
}


@pytest.mark.parametrize(("chains", "length"), [(4, 600), (128, 20)])
@pytest.mark.parametrize("model", CASES, ids=lambda model: model.__name__)
def test_errors_cover_the_truth(model, chains, length):
    (noises, transform), target, rng, runs = CASES[model], target_of(model), np.random.default_rng(1), 40
    answers = (
        Answer("", transform(normal_chains(chains, length, noises, rng)), chains=chains) for _ in range(runs)
    )
    values, errors = np.transpose([bridge(target, answer, rng) for answer in answers])
    scores = values / errors
    assert errors.max() <= EVIDENCE_ERROR
    assert_close((scores.mean(), runs**-0.5), 0, "the mean error, in standard errors")
    assert stats.chi2.ppf(1e-5, runs) < scores @ scores < stats.chi2.isf(1e-5, runs)


def test_hundreds_of_dimensions_that_are_mostly_standard_normal():
    def model(m):
        m.a = tr.Normal(5, 0.01)
        m.b = tr.Normal(100 * m.a, 0.1)
        m.x = tr.Normal(0, 1, shape=600)

    rng = np.random.default_rng(2)
    points = normal_chains(128, 12, 602, rng)
    points[:, 0] = 5 + 0.01 * points[:, 0]
    points[:, 1] = 100 * points[:, 0] + 0.1 * points[:, 1]
    estimate = bridge(target_of(model), Answer("", points, chains=128), rng)
    assert estimate.error <= EVIDENCE_ERROR
    assert_close(estimate, 0, "the log evidence")


def test_too_few_draws_extend_the_chains_or_give_a_larger_error():
    target, rng = target_of(skewed), np.random.default_rng(3)

    def answer(length, extend):
        points = CASES[skewed][1](normal_chains(4, length, 12, rng, correlation=0.9))
        return Answer("", points, chains=4, extend=extend)

    lengths = []

    def longer(factor):
        lengths.append(math.ceil(60 * factor))
        return answer(lengths[-1], None)

    short, extended = bridge(target, answer(60, None), rng), bridge(target, answer(60, longer), rng)
    assert lengths and extended.error < short.error and short.error > EVIDENCE_ERROR
    assert_close(short, 0, "the log evidence from short chains")
    assert_close(extended, 0, "the log evidence from extended chains")


def test_copies_of_a_draw_count_once():
    target, rng = target_of(skewed), np.random.default_rng(4)
    ancestors = rng.integers(200, size=4000)
    points = np.log(rng.standard_exponential((200, 12)))[ancestors]
    assert_close(bridge(target, Answer("", points, ancestors=ancestors), rng), 0, "the log evidence")

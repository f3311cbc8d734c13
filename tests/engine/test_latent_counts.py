"""Sums over windows, totals and histories, against plain sums over every value."""

import itertools

import numpy as np
import pytest
from references import Quadrature, assert_evidence, assert_moments, removed, steps
from scipy import special, stats

import tractable as tr
from tractable import expressions as ex
from tractable.graph import joint_log_density, variables
from tractable.reductions.reparameterisations.totals import use_totals

OPEN_POPULATION = """model {
  phi ~ dunif(0, 1)
  for (i in 1:n) {
    N[i, 1] ~ dpois(5)
    for (t in 2:T) {
      S[i, t - 1] ~ dbin(phi, N[i, t - 1])
      G[i, t - 1] ~ dpois(1 + births * N[i, t - 1])
      N[i, t] <- S[i, t - 1] + G[i, t - 1]
    }
    for (t in 1:T) { y[i, t] ~ dbin(0.6, N[i, t]) }
  }
}"""
SEEN = np.array([[3, 2, 4, 1], [5, 4, 4, 6], [0, 1, 1, 2], [2, 2, 0, 1], [3, 2, 4, 1]])


def test_large_counts_are_summed_where_their_mass_is():
    rng = np.random.default_rng(0)
    seen = rng.binomial(rng.poisson(600, (12, 1)), 0.5, (12, 3))
    text = """model {
      p ~ dbeta(2, 2)
      for (i in 1:12) { N[i] ~ dpois(600); for (j in 1:3) { y[i, j] ~ dbin(p, N[i]) } }
    }"""
    post = tr.fit(tr.bugs(text), {"y": seen}, seed=1)
    (step,) = post.record.reduced.marginalisations
    ((low, high),) = step.safe_ranges.values()
    assert (low > seen.max()).all() and (high < 900).all()
    sizes, found = np.arange(400, 850), {}

    def log_density(p):
        found["logs"] = stats.poisson.logpmf(sizes, 600) + stats.binom.logpmf(
            seen[..., None], sizes, p[:, None, None, None]
        ).sum(2)
        return special.logsumexp(found["logs"], -1).sum(1) + stats.beta.logpdf(p, 2, 2)

    exact = Quadrature(log_density, (0.45, 0.56, 45))
    chances = special.softmax(found["logs"][:, 0], 1)
    assert_moments(post, "p", *exact.moments(exact.nodes[0]))
    assert_moments(post, "N[1]", *exact.moments(chances @ sizes, chances @ sizes**2 - (chances @ sizes) ** 2))
    assert_evidence(post, exact.log_evidence)


@pytest.mark.parametrize("births", [0, 0.2])
def test_survivors_plus_recruits_form_a_chain(births):
    post = tr.fit(tr.bugs(OPEN_POPULATION), {"y": SEEN, "n": 5, "T": 4, "births": births}, seed=1)
    assert removed(post) == {"N", "S", "G"} and {"totals", "markov chain"} <= set(steps(post))
    sizes, found = np.arange(40), {}
    recruits = stats.poisson.pmf(sizes - sizes[:, None], 1 + births * sizes[:, None, None])
    emissions = stats.binom.pmf(SEEN[..., None], sizes, 0.6)

    def log_density(phi):
        survivors = stats.binom.pmf(sizes, sizes[:, None], phi[:, None, None])
        moves = np.einsum("kas,asb->kab", survivors, recruits)
        ahead = stats.poisson.pmf(sizes, 5) * emissions[:, 0]
        for time in range(1, 4):
            ahead = ahead @ moves * emissions[:, time]
        found["last"] = ahead[:, 1] / ahead[:, 1].sum(1, keepdims=True)
        return np.log(ahead.sum(-1)).sum(-1)

    exact = Quadrature(log_density, (0.001, 0.999, 500))
    mean = found["last"] @ sizes
    assert_moments(post, "phi", *exact.moments(exact.nodes[0]))
    assert_moments(post, "N[2,4]", *exact.moments(mean, found["last"] @ sizes**2 - mean**2))
    assert_evidence(post, exact.log_evidence)
    assert (post["S"] + post["G"] == post["N"][..., 1:]).all()


def test_totals_keep_the_density_and_can_be_undone():
    post = tr.fit(tr.bugs(OPEN_POPULATION), {"y": SEEN[:2], "n": 2, "T": 4, "births": 0.2}, seed=1)
    sites = post.model.sites
    step = use_totals(sites, frozenset(variables(sites)))
    written = {symbol: post.values[symbol][:20] for symbol in variables(sites)}
    carried = step.carried_over(written)
    values = {symbol: carried[symbol] for symbol in variables(step.sites)}
    (before,) = ex.evaluate([joint_log_density(sites)], written, 20)
    np.testing.assert_allclose(ex.evaluate([joint_log_density(step.sites)], values, 20)[0], before)
    step.draw_back(values, 20, np.random.default_rng(0))
    assert step.removed and all((values[symbol] == written[symbol]).all() for symbol in step.removed)


def test_a_function_of_the_whole_past_becomes_the_state():
    text = """model {
      phi ~ dunif(0, 1)
      for (i in 1:n) {
        z[i, 1] ~ dbern(0.3)
        for (t in 2:T) { z[i, t] ~ dbern(phi * z[i, t - 1] + 0.3 * prod(1 - z[i, 1:(t - 1)])) }
        for (t in 1:T) { y[i, t] ~ dbern(0.6 * z[i, t]) }
      }
    }"""
    seen = np.array([[1, 0, 1, 0, 0], [0, 0, 0, 0, 0], [0, 1, 1, 1, 1], [0, 0, 0, 1, 0], [0, 0, 0, 0, 0]])
    post = tr.fit(tr.bugs(text), {"y": seen, "n": 5, "T": 5}, seed=1)
    assert removed(post) == {"z"} and "markov chain" in steps(post)
    paths, found = np.array(list(itertools.product([0, 1], repeat=5))), {}
    before = np.c_[np.zeros(32), paths[:, :-1]]
    emissions = stats.bernoulli.pmf(seen[:, None], 0.6 * paths).prod(-1)

    def log_density(phi):
        chances = phi[:, None, None] * before + 0.3 * np.cumprod(1 - before, 1)
        joint = stats.bernoulli.pmf(paths, chances).prod(-1)[:, None] * emissions
        found["alive"] = joint[:, 0] @ paths[:, 3] / joint[:, 0].sum(1)
        return np.log(joint.sum(-1)).sum(-1)

    exact = Quadrature(log_density, (0.0005, 0.9995, 1000))
    alive = found["alive"]
    assert_moments(post, "phi", *exact.moments(exact.nodes[0]))
    assert_moments(post, "z[1,4]", *exact.moments(alive, alive * (1 - alive)))
    assert_evidence(post, exact.log_evidence)

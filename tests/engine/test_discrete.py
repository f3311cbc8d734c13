import itertools

import numpy as np
import pytest
from references import Quadrature, assert_evidence, assert_moments, removed
from scipy import special, stats

import tractable as tr

Y = np.array([-0.3, 0.4, 2.6, 1.7, 3.1, 0.9, -0.8, 2.2])


def by_enumeration(post, element, position, states, log_joint):
    """For a model of discrete paths and `mu ~ Normal(2, 1)`."""
    paths = np.array(list(itertools.product(range(states), repeat=6)))
    found = {}

    def log_density(mu):
        found["logs"] = log_joint(paths, mu[:, None, None])
        return special.logsumexp(found["logs"], 1) + stats.norm.logpdf(mu, 2, 1)

    exact = Quadrature(log_density, (-3, 7, 61))
    chances, values = special.softmax(found["logs"], 1), paths[:, position]
    assert_moments(post, "mu", *exact.moments(exact.nodes[0]))
    assert_moments(
        post, element, *exact.moments(chances @ values, chances @ values**2 - (chances @ values) ** 2)
    )
    assert_evidence(post, exact.log_evidence)


def emissions(paths, mu):
    return stats.norm.logpdf(Y[:6], mu * paths).sum(-1)


def test_mixture_indicators():
    @tr.model
    def model(m, y):
        m.mu = tr.Normal(2, 1)
        m.z = tr.Bernoulli(0.3, shape=6)
        m.y = tr.Normal(m.mu * m.z, 1, observed=y)

    post = tr.fit(model, {"y": Y[:6]}, seed=1)
    assert removed(post) == {"z"}
    by_enumeration(
        post, "z[5]", 5, 2, lambda paths, mu: stats.bernoulli.logpmf(paths, 0.3).sum(1) + emissions(paths, mu)
    )


@pytest.mark.parametrize("states", [2, 3, 5])
def test_hidden_markov_chain_with_forbidden_moves(states):
    moves = np.triu(np.random.default_rng(states).random((states, states)) + np.eye(states), -1)
    moves /= moves.sum(1, keepdims=True)
    text = """model {
      mu ~ dnorm(2, 1)
      s[1] ~ dcat(P[1, ])
      for (t in 2:6) { s[t] ~ dcat(P[s[t - 1], ]) }
      for (t in 1:6) { z[t] <- s[t] - 1; y[t] ~ dnorm(mu * z[t], 1) }
    }"""
    post = tr.fit(tr.bugs(text), {"y": Y[:6], "P": moves}, seed=1)
    assert removed(post) == {"s"}

    def log_joint(paths, mu):
        with np.errstate(divide="ignore"):
            return np.log(moves[0, paths[:, 0]] * moves[paths[:, :-1], paths[:, 1:]].prod(1)) + emissions(
                paths, mu
            )

    by_enumeration(post, "z[3]", 2, states, log_joint)


@pytest.mark.parametrize("states", [2, 5])
@pytest.mark.parametrize("lengths", [(3, 3), (1, 2, 3), (2, 2, 2)])
def test_separate_chains_of_any_lengths_and_with_repeated_histories(states, lengths):
    moves = np.random.default_rng(states).dirichlet(np.ones(states), states)
    last = np.cumsum(lengths)
    first, y = last - lengths, np.tile(Y[1:3], 3)
    text = """model {
      mu ~ dnorm(2, 1)
      for (i in 1:length(first)) {
        s[first[i]] ~ dcat(P[1, ])
        for (t in (first[i] + 1):last[i]) { s[t] ~ dcat(P[s[t - 1], ]) }
      }
      for (t in 1:6) { z[t] <- s[t] - 1; y[t] ~ dnorm(mu * z[t], 1) }
    }"""
    post = tr.fit(tr.bugs(text), {"y": y, "P": moves, "first": first + 1, "last": last}, seed=1)
    assert removed(post) == {"s"}

    def log_joint(paths, mu):
        before = np.where(np.isin(np.arange(6), first), 0, np.roll(paths, 1, axis=1))
        return np.log(moves[before, paths]).sum(1) + stats.norm.logpdf(y, mu * paths).sum(-1)

    for time in (1, 3, 6):
        by_enumeration(post, f"z[{time}]", time - 1, states, log_joint)


def test_a_number_of_trials_that_may_be_below_the_count():
    text = "model { p ~ dbeta(1, 1); n ~ dcat(chances); for (i in 1:3) { y[i] ~ dbin(p, n) } }"
    y, n = np.array([6, 8, 9]), np.arange(9, 41)
    post = tr.fit(tr.bugs(text), {"y": y, "chances": np.ones(40)}, seed=1)
    joint = special.comb(n[:, None], y).prod(1) * special.beta(y.sum() + 1, 3 * n - y.sum() + 1) / 40
    assert post.method == "closed form"
    law = stats.rv_discrete(values=(n, joint / joint.sum()))
    assert_moments(post, "n", law.mean(), law.std())
    assert_evidence(post, np.log(joint.sum()))


def test_a_value_that_is_never_drawn_still_has_an_error():
    model = tr.bugs("model { mu ~ dnorm(0, 100); k ~ dcat(c(1, 1)); y ~ dt(mu + 5 * k, 1, 200) }")
    row = tr.fit(model, {"y": 10.0}, seed=1).summary().loc["k"]
    assert row.sd == 0 and 0 < row.mcse < 1e-3


def test_indicators_that_are_coupled_are_updated_in_the_chain():
    weights = np.sqrt([2, 3, 5, 7, 11, 13]) / 3  # no two sums are equal, so they form no short chain

    @tr.model
    def model(m, y):
        m.mu = tr.Normal(2, 1)
        m.z = tr.Bernoulli(0.3, shape=6)
        m.y = tr.Normal(m.mu * m.z, 1, observed=y)
        m.total = tr.Normal(m.z @ weights, 0.7, observed=2.0)

    post = tr.fit(model, {"y": Y[:6]}, seed=1)
    assert "z" not in removed(post)

    def log_joint(paths, mu):
        return (
            stats.bernoulli.logpmf(paths, 0.3).sum(1)
            + emissions(paths, mu)
            + stats.norm.logpdf(2, paths @ weights, 0.7)
        )

    by_enumeration(post, "z[5]", 5, 2, log_joint)


def test_change_point_in_a_normal_mean_is_in_closed_form():
    @tr.model
    def model(m, y):
        m.change = tr.DiscreteUniform(1, 7)
        m.level = tr.Normal(0, 2, shape=2)
        m.y = tr.Normal(np.where(np.arange(8) < m.change, m.level[0], m.level[1]), 1, observed=y)

    post = tr.fit(model, {"y": Y}, seed=1)
    places = np.arange(1, 8)
    early = np.arange(8) < places[:, None]
    logs = np.array(
        [stats.multivariate_normal(cov=np.eye(8) + 4 * (row[:, None] == row)).logpdf(Y) for row in early]
    )
    chances = special.softmax(logs)
    assert post.method == "closed form"
    assert_moments(post, "change", chances @ places, np.sqrt(chances @ places**2 - (chances @ places) ** 2))
    assert_evidence(post, special.logsumexp(logs) - np.log(7))


@pytest.mark.parametrize("mean", [8, 90])
def test_unbounded_counts_are_summed_as_far_as_they_go(mean):
    seen = np.array([[3, 5, 4], [1, 0, 2], [6, 4, 4]])

    @tr.model
    def model(m, y):
        m.p = tr.Beta(2, 2)
        m.animals = tr.Poisson(mean, shape=3)
        m.y = tr.Binomial(m.animals[:, None], m.p, observed=y)

    post = tr.fit(model, {"y": seen}, seed=1)
    assert removed(post) == {"animals"}
    sizes, found = np.arange(250), {}

    def log_density(p):
        found["logs"] = stats.poisson.logpmf(sizes, mean) + stats.binom.logpmf(
            seen[..., None], sizes, p[:, None, None, None]
        ).sum(2)
        return special.logsumexp(found["logs"], -1).sum(1) + stats.beta.logpdf(p, 2, 2)

    exact = Quadrature(log_density, (0.002, 0.998, 499))
    chances = special.softmax(found["logs"][:, 0], 1)
    assert_moments(post, "p", *exact.moments(exact.nodes[0]))
    assert_moments(
        post, "animals[0]", *exact.moments(chances @ sizes, chances @ sizes**2 - (chances @ sizes) ** 2)
    )
    assert_evidence(post, exact.log_evidence)

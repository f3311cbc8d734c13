"""Mixtures of many clusters, so far apart that each row's cluster is known and gives the exact answer."""

import numpy as np
import pytest
from references import assert_evidence, assert_moments
from scipy import special, stats

import tractable as tr

MODEL = tr.bugs("""model {
  for (i in 1:N) { z[i] ~ dcat(w[]); y[i] ~ dnorm(mu[z[i]], tau[z[i]]) }
  for (k in 1:K) { mu[k] ~ dnorm(0, 1.0E-4); tau[k] ~ dgamma(2, 2); alpha[k] <- 2 }
  w[1:K] ~ ddirch(alpha[])
}""")


def clusters(count):
    rng = np.random.default_rng(0)
    centres = 25 * (np.arange(count) - count / 2) + rng.uniform(-5, 5, count)
    return [rng.normal(centre, rng.uniform(0.5, 1.5), rng.integers(20, 60)) for centre in centres]


def data(groups, components):
    return {"y": np.concatenate(groups), "N": sum(map(len, groups)), "K": components}


def exact(y):
    """One cluster's log evidence, and the means of mu and tau. The precision is integrated in closed form."""
    mu, shape = y.mean() + np.linspace(-4, 4, 2001), 2 + len(y) / 2
    rate = 2 + np.square(y - mu[:, None]).sum(1) / 2
    logs = stats.norm.logpdf(mu, 0, 100) + special.gammaln(shape) - shape * np.log(rate)
    constant = np.log(4 * (mu[1] - mu[0])) - len(y) / 2 * np.log(2 * np.pi)
    return special.logsumexp(logs) + constant, *(special.softmax(logs) @ np.transpose([mu, shape / rate]))


def test_each_cluster_gets_a_component():
    groups = clusters(12)
    post = tr.fit(MODEL, data(groups, 12), seed=1)
    logs, mu, tau = np.transpose([exact(y) for y in groups])
    counts, order = np.array([len(y) + 2 for y in groups]), post["mu"].argsort(1)
    for name, means in {"mu": mu, "tau": tau, "w": counts / counts.sum()}.items():
        draws = np.take_along_axis(post[name], order, 1)
        assert (abs(draws.mean(0) - means) < 4.5 * draws.std(0) / np.sqrt(1000)).all()
    assert len(np.unique(order[:, 0])) == 12  # the labels are shuffled
    of_allocation = special.gammaln(counts).sum() - special.gammaln(counts.sum()) + special.gammaln(24)
    assert_evidence(post, logs.sum() + of_allocation + special.gammaln(13))


@pytest.mark.parametrize(("count", "is_alone"), [(5, False), (6, True)])
def test_a_spare_component_makes_other_modes_matter(count, is_alone):
    assert ("one numbering" in str(tr.explain(MODEL, data(clusters(count), 6)))) == is_alone


def test_overlapping_components_go_to_gibbs():
    y = np.array([-1.0, 0.5, 1, 3, 3.5, 7, 8])
    model = tr.bugs("""model {
      for (i in 1:7) { z[i] ~ dcat(w[]); y[i] ~ dnorm(mu[z[i]], 1) }
      for (k in 1:6) { mu[k] ~ dnorm(0, 1 / 25) }
      w ~ ddirch(rep(1, 6)); together <- z[3] == z[4]
    }""")
    members = np.indices([6] * 7).reshape(7, -1).T[:, None] == np.arange(6)[:, None]
    counts, sums = members.sum(2), members @ y
    logs = special.gammaln(counts + 1) + (sums**2 / (counts + 1 / 25) - np.log1p(25 * counts)) / 2
    chance = special.softmax(logs.sum(1)) @ (members[..., 2] & members[..., 3]).any(1)
    post = tr.fit(model, {"y": y}, report="together", seed=1)
    assert post.method.startswith("gibbs")
    assert_moments(post, "together", chance, np.sqrt(chance * (1 - chance)))


def test_label_swaps_do_not_hide_that_chains_are_stuck():
    """A component that loses its rows roams a wide prior, and never finds the cluster that needs it."""
    model = tr.bugs("""model {
      for (i in 1:40) { z[i] ~ dcat(rep(1, 4)); for (j in 1:3) { y[i, j] ~ dnorm(mu[z[i], j], 1) } }
      for (k in 1:4) { for (j in 1:3) { mu[k, j] ~ dnorm(0, 1.0E-6) } }
    }""")
    rng = np.random.default_rng(0)
    y = rng.normal(np.tile(rng.normal(0, 10, (4, 3)), (10, 1)))
    with pytest.raises(tr.UnreliableError, match="the log density mixes too slowly"):
        tr.fit(model, {"y": y}, method="gibbs", seed=1)

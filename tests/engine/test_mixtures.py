"""Mixtures whose components are vectors, against a sum over every allocation of a few rows."""

import itertools

import numpy as np
from references import assert_evidence, assert_moments, removed
from scipy import special, stats

import tractable as tr

ROWS = 10
PATHS = np.array(list(itertools.product(range(2), repeat=ROWS)))
MEMBERS = np.stack([1 - PATHS, PATHS], 1)  # allocation, component, row


def log_dirichlet_mass(counts):
    """Of one sequence with these counts, under a uniform prior."""
    size = counts.shape[-1]
    return (
        special.gammaln(counts + 1).sum(-1) + special.gammaln(size) - special.gammaln(counts.sum(-1) + size)
    )


def against_allocations(post, element, logs, means, variances):
    weights = special.softmax(logs)
    mean = weights @ means
    assert "z" in removed(post)
    assert_moments(post, element, mean, np.sqrt(weights @ ((means - mean) ** 2 + variances)))
    assert_evidence(post, special.logsumexp(logs))


def swaps_labels(post):
    return any("swap labels" in step.reason for step in post.record.plan.steps)


def test_each_component_has_its_own_covariance():
    model = tr.bugs("""model {
      for (k in 1:2) { Om[k, 1:2, 1:2] ~ dwish(R, 5) }
      for (i in 1:10) { z[i] ~ dcat(c(2, 1)); y[i, 1:2] ~ dmnorm(centres[z[i], ], Om[z[i], , ]) }
    }""")
    centres = np.array([[0.0, 0], [2, 1]])
    y = np.random.default_rng(0).normal(centres[np.arange(ROWS) % 2], [1, 0.4])
    gaps, counts = y - centres[:, None], MEMBERS.sum(-1)
    rates, df = 3 * np.eye(2) + np.einsum("akn,kni,knj->akij", MEMBERS, gaps, gaps), 5 + counts
    logs = special.multigammaln(df / 2, 2) - special.multigammaln(2.5, 2) - counts * np.log(np.pi)
    logs += 5 * np.log(3) - df / 2 * np.linalg.slogdet(rates).logabsdet + counts * np.log([2 / 3, 1 / 3])
    scales = np.linalg.inv(rates)[:, 0, 1, 1]
    post = tr.fit(model, {"y": y, "R": 3 * np.eye(2), "centres": centres}, seed=1)
    against_allocations(post, "Om[1,2,2]", logs.sum(1), df[:, 0] * scales, 2 * df[:, 0] * scales**2)


def test_latent_classes_on_the_second_axis_swap_labels():
    model = tr.bugs("""model {
      for (j in 1:4) { for (k in 1:2) { p[j, k] ~ dbeta(1, 1) } }
      for (i in 1:10) { z[i] ~ dcat(c(1, 1)); for (j in 1:4) { y[i, j] ~ dbin(p[j, z[i]], 3) } }
    }""")
    y = np.random.default_rng(1).binomial(3, np.array([[0.5, 0.1, 0.9, 0.2], [0.5, 0.9, 0.2, 0.8]] * 5))
    a, b = MEMBERS @ y + 1, MEMBERS @ (3 - y) + 1
    logs = special.betaln(a, b).sum((1, 2)) + np.log(special.comb(3, y)).sum() - ROWS * np.log(2)
    post = tr.fit(model, {"y": y}, seed=1)
    assert swaps_labels(post)
    against_allocations(post, "p[2,1]", logs, *stats.beta.stats(a[:, 0, 1], b[:, 0, 1]))


def test_the_states_of_a_chain_with_categorical_emissions_swap_labels():
    model = tr.bugs("""model {
      for (k in 1:2) { P[k, 1:2] ~ ddirch(c(1, 1)); B[k, 1:3] ~ ddirch(c(1, 1, 1)) }
      z[1] ~ dcat(c(1, 1))
      for (t in 2:10) { z[t] ~ dcat(P[z[t - 1], ]) }
      for (t in 1:10) { for (j in 1:3) { y[t, j] ~ dcat(B[z[t], ]) } }
    }""")
    y = np.array([[1, 1, 2]] * 4 + [[3, 3, 3]] * 4 + [[1, 2, 1]] * 2)
    emitted = MEMBERS @ (y[..., None] == [1, 2, 3]).sum(1)
    moves = MEMBERS[..., :-1] @ MEMBERS[..., 1:].swapaxes(1, 2)
    logs = (log_dirichlet_mass(emitted) + log_dirichlet_mass(moves)).sum(1) - np.log(2)
    post = tr.fit(model, {"y": y}, seed=1)
    assert swaps_labels(post)
    against_allocations(post, "P[1,1]", logs, *stats.beta.stats(*(moves[:, 0] + 1).T))
    against_allocations(
        post, "B[1,3]", logs, *stats.beta.stats(emitted[:, 0, 2] + 1, emitted[:, 0, :2].sum(1) + 2)
    )

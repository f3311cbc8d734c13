"""Mixtures whose components are vectors, against a sum over every allocation of a few rows."""

import itertools

import numpy as np
import pytest
from references import assert_evidence, assert_moments, removed, steps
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
    return "labels" in steps(post)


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


@pytest.mark.parametrize("layout", ["y[i, j] ~ dnorm(u[i], 1)", "y[i, j] ~ dnorm(u[unit[i, j]], 1)"])
def test_an_effect_beside_each_indicator_is_integrated_out(layout):
    model = tr.bugs(f"""model {{
      p ~ dbeta(1, 1)
      for (i in 1:10) {{
        z[i] ~ dbern(p)
        u[i] ~ dnorm(2 * z[i], 1 / (0.25 + z[i]))
        for (j in 1:3) {{ {layout} }}
      }}
    }}""")
    y = np.random.default_rng(2).normal(np.arange(ROWS)[:, None] % 3, 1, (ROWS, 3))
    each = np.array([stats.multivariate_normal.logpdf(y, [2 * z] * 3, np.eye(3) + 0.25 + z) for z in (0, 1)])
    logs = (MEMBERS * each).sum((1, 2)) + log_dirichlet_mass(MEMBERS.sum(-1))
    precisions = 3 + 1 / (0.25 + PATHS[:, 1])
    post = tr.fit(model, {"y": y, "unit": np.indices(y.shape)[0] + 1}, seed=1)
    assert "u" in removed(post)
    means = (y[1].sum() + 2 * PATHS[:, 1] * (precisions - 3)) / precisions
    against_allocations(post, "u[2]", logs, means, 1 / precisions)


def test_the_blocks_of_a_network_swap_their_labels_in_the_chain():
    model = tr.bugs("""model {
      for (i in 1:10) { z[i] ~ dbern(0.45) }
      for (e in 1:45) { y[e] ~ dbern(ifelse(z[a[e]] == z[b[e]], 0.9, 0.1)) }
    }""")
    a, b = np.triu_indices(ROWS, 1)
    y = 1 * ((a < 3) == (b < 3))
    logs = stats.bernoulli.logpmf(y, np.where(PATHS[:, a] == PATHS[:, b], 0.9, 0.1)).sum(1)
    chance = special.softmax(logs + stats.bernoulli.logpmf(PATHS, 0.45).sum(1)) @ PATHS[:, 0]
    post = tr.fit(model, {"y": y, "a": a + 1, "b": b + 1}, seed=1)
    assert_moments(post, "z[1]", chance, np.sqrt(chance * (1 - chance)))


@pytest.mark.parametrize("constraint", ["one ~ dbern(step(3.5 - mu[1]))", "one ~ dinterval(3.5, mu[1])"])
def test_a_constraint_on_one_component_is_no_symmetry(constraint):
    model = tr.bugs(f"""model {{
      for (k in 1:2) {{ mu[k] ~ dnorm(0, 0.04) }}
      for (i in 1:10) {{ z[i] ~ dcat(c(1, 1)); y[i] ~ dnorm(mu[z[i]], 1) }}
      {constraint}
    }}""")
    for seed in range(5):
        post = tr.fit(model, {"y": np.resize([0.0, 7], ROWS), "one": 1}, seed=seed)
        assert post["mu"][:, 0].max() < 3.5 and not swaps_labels(post)


def test_the_better_numbering_is_found_where_priors_tell_components_apart():
    model = tr.bugs("""model {
      for (k in 1:2) { mu[k] ~ dnorm(0, 0.001); s[k] ~ dgamma(2, 0.2) T(, top[k]) }
      w ~ ddirch(c(1, 1))
      for (i in 1:80) { z[i] ~ dcat(w); y[i] ~ dnorm(mu[z[i]], 1 / s[z[i]]^2) }
    }""")
    y = np.random.default_rng(1).normal([-60, 60], [4, 25], (40, 2)).ravel()
    for seed in range(10):
        assert tr.fit(model, {"y": y, "top": [10, 50]}, seed=seed)["mu"][:, 0].max() < -50

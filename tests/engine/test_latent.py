"""Group effects under other likelihoods, against quadrature within each group."""

import numpy as np
import pytest
from references import Quadrature, assert_evidence, assert_moments, run_with_only, steps
from scipy import special, stats

import tractable as tr
from tractable.planner.checks import funnel

Z = np.linspace(-7, 7, 113)
CUTS = np.array([-0.5, 1.0])


def ordinal(y, eta):
    edges = np.r_[-np.inf, CUTS, np.inf]
    return np.log(special.expit(edges[y + 1] - eta) - special.expit(edges[y] - eta) + 1e-300)


FAMILIES = {
    "sparse binary": (
        400,
        2,
        lambda eta, **k: tr.Bernoulli(special.expit(eta), **k),
        lambda y, eta: y * eta - np.logaddexp(0, eta),
    ),
    "Poisson": (
        60,
        2,
        lambda eta, **k: tr.Poisson(np.exp(eta), **k),
        lambda y, eta: stats.poisson.logpmf(y, np.exp(eta)),
    ),
    "negative binomial": (
        40,
        2,
        lambda eta, **k: tr.NegativeBinomial(mean=np.exp(eta), size=2, **k),
        lambda y, eta: stats.nbinom.logpmf(y, 2, 2 / (2 + np.exp(eta))),
    ),
    "ordinal": (80, 3, lambda eta, **k: tr.OrderedLogistic(eta, CUTS, **k), ordinal),
    "Student t": (
        12,
        2,
        lambda eta, **k: tr.StudentT(3, eta, 1, **k),
        lambda y, eta: stats.t.logpdf(y, 3, eta),
    ),
    "latent in the variance": (
        12,
        2,
        lambda eta, **k: tr.Normal(eta, np.exp(eta / 4), **k),
        lambda y, eta: stats.norm.logpdf(y, eta, np.exp(eta / 4)),
    ),
}


def simulated(family, groups, rows):
    rng = np.random.default_rng(groups)
    return family(np.repeat(-0.5 + 1.3 * rng.normal(size=(groups, 1)), rows, axis=1)).sample(seed=rng)


def against_quadrature(post, y, log_likelihood, log_weights=None):
    patterns, counts = np.unique(np.sort(y), axis=0, return_counts=True)
    patterns = patterns.astype(int) if (y % 1 == 0).all() else patterns
    first = np.flatnonzero((patterns == np.sort(y[0])).all(1))[0]
    prior, found = special.log_softmax(-(Z**2) / 2 if log_weights is None else log_weights), {}

    def log_density(mu, s):
        found["eta"] = eta = mu[:, None] + s[:, None] * Z
        logs = [prior + sum(log_likelihood(value, eta) for value in pattern) for pattern in patterns]
        found["chances"] = special.softmax(logs[first], 1)
        return counts @ special.logsumexp(logs, -1) + stats.norm.logpdf(mu) + stats.halfnorm.logpdf(s)

    exact = Quadrature(log_density, (-3, 2, 51), (0.04, 3.96, 50))
    means, squares = ((found["chances"] * found["eta"] ** power).sum(1) for power in (1, 2))
    assert_moments(post, "mu", *exact.moments(exact.nodes[0]))
    assert_moments(post, "s", *exact.moments(exact.nodes[1]))
    assert_moments(post, "effect[0]", *exact.moments(means, np.maximum(squares - means**2, 0)))
    return exact


def grouped(family, centred=True):
    @tr.model
    def model(m, y):
        m.mu, m.s = tr.Normal(), tr.HalfNormal(1)
        if centred:
            m.effect = tr.Normal(m.mu, m.s, shape=len(y))
        else:
            m.z = tr.Normal(shape=len(y))
            m.effect = m.mu + m.s * m.z
        m.y = family(m.effect[:, None], observed=y)

    return model


@pytest.mark.parametrize(("name", "centred"), [*((name, True) for name in FAMILIES), ("Poisson", False)])
def test_effects_are_transported_and_the_answer_is_exact(name, centred):
    groups, rows, family, log_likelihood = FAMILIES[name]
    y = simulated(family, groups, rows)
    post = tr.fit(grouped(family, centred), {"y": y}, seed=1)
    assert "transport" in steps(post)
    assert_evidence(post, against_quadrature(post, y, log_likelihood).log_evidence)


def test_effects_with_heavy_tails_are_not_taken_for_gaussian():
    _, _, family, log_likelihood = FAMILIES["sparse binary"]
    y = simulated(family, 40, 4)

    @tr.model
    def model(m, y):
        m.mu, m.s = tr.Normal(), tr.HalfNormal(1)
        m.effect = tr.StudentT(12, m.mu, m.s, shape=len(y))
        m.y = family(m.effect[:, None], observed=y)

    post = tr.fit(model, {"y": y}, seed=1)
    assert "partly centred" in steps(post)
    against_quadrature(post, y, log_likelihood, stats.t.logpdf(Z, 12))


def test_draws_that_stop_short_of_the_neck_of_a_funnel_fail():
    _, _, family, _ = FAMILIES["sparse binary"]
    post = tr.fit(grouped(family), {"y": simulated(family, 12, 2)}, seed=1)

    def faults(share):
        return list(funnel.check(run_with_only(post, post["s"] >= np.quantile(post["s"], share))))

    assert not faults(0)
    assert "the neck of a funnel in s" in faults(0.05)[0].text


def test_truncated_effects_are_not_taken_for_gaussian():
    _, _, family, log_likelihood = FAMILIES["Poisson"]
    y = simulated(family, 15, 2)

    @tr.model
    def model(m, y):
        m.mu, m.s = tr.Normal(), tr.HalfNormal(1)
        m.z = tr.Truncated(tr.Normal(), lower=-1.0625, shape=len(y))
        m.effect = m.mu + m.s * m.z
        m.y = family(m.effect[:, None], observed=y)

    against_quadrature(
        tr.fit(model, {"y": y}, seed=1), y, log_likelihood, np.where(Z > -1.0625, -(Z**2) / 2, -np.inf)
    )

"""Power scaling against ArviZ and against conjugate closed forms."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import tractable as tr

Z = 4  # about one false alarm in 15,000
Y = np.random.default_rng(1).normal(size=16)


@tr.model
def level(m, y, centre, width):
    m.mu = tr.Normal(centre, width)
    m.y = tr.Normal(m.mu, 1, observed=y)


def fit(centre, width):
    return tr.fit(level, {"y": Y, "centre": centre, "width": width}, seed=1)


def test_the_diagnostic_matches_arviz_on_the_same_draws():
    post = fit(1, 0.3)
    mu, found = post["mu"], tr.sensitivity(post).summary()
    logs = {"prior": stats.norm.logpdf(mu, 1, 0.3), "likelihood": stats.norm.logpdf(Y[:, None], mu).sum(0)}
    for kind, log in logs.items():
        lower, upper = (np.exp((power - 1) * log) for power in (1 / 1.001, 1.001))
        theirs = array_stats.power_scale_sense(
            mu[None], lower[None] / lower.sum(), upper[None] / upper.sum(), 1 / 1.001, 1.001
        )
        assert found.loc["mu", kind] == pytest.approx(theirs, rel=0.01)  # theirs is a finite difference


@pytest.mark.parametrize(
    ("centre", "width", "diagnosis"),
    [(0, 10, ""), (2, 0.3, "prior and data conflict"), (0, 0.02, "the prior dominates")],
)
def test_diagnoses(centre, width, diagnosis):
    found = tr.sensitivity(fit(centre, width))
    assert found.diagnoses == [diagnosis] and found.driven == ["mu"] * bool(diagnosis)
    assert diagnosis in repr(found)


@pytest.mark.parametrize(
    ("centre", "prior", "likelihood", "method"),
    [(0.5, 2, 1, "weights"), (0.5, 1, 0.7, "weights"), (8, 2, 1, "refit"), (8, 1, 0.5, "refit")],
)
def test_scaled_posteriors_match_closed_forms(centre, prior, likelihood, method):
    found = tr.sensitivity(fit(centre, 0.5)).scaled(prior=prior, likelihood=likelihood)
    mean = (4 * prior * centre + likelihood * Y.sum()) / (4 * prior + 16 * likelihood)
    assert found.method == method and abs(found.mean[0] - mean) < Z * found.mcse[0] + 1e-6


@pytest.mark.parametrize("centred", [True, False])
def test_only_the_top_of_a_hierarchy_is_scaled(centred):
    @tr.model
    def hierarchy(m, y):
        m.mu = tr.Normal(0, 1)
        m.tau = tr.HalfNormal(1)
        m.z = tr.Normal(m.mu, m.tau, shape=len(y)) if centred else tr.Normal(0, 1, shape=len(y))
        m.y = tr.Normal(m.z if centred else m.mu + m.tau * m.z, 1, observed=y)

    post = tr.fit(hierarchy, {"y": Y}, seed=1)
    assert tr.sensitivity(post).priors == ["mu", "tau"]
    assert tr.sensitivity(post, "tau", priors="mu").driven == []


def test_refusals():
    post = fit(0, 1)
    density = tr.fit(tr.density(lambda x: -(x**2), x=tr.real()), seed=1)
    for call, message in [
        (lambda: tr.sensitivity(post, priors="y"), "has no prior"),
        (lambda: tr.sensitivity(post).scaled(prior=0), "must be a positive number"),
        (lambda: tr.sensitivity(density), "does not tell its prior from its likelihood"),
    ]:
        with pytest.raises(tr.InputError, match=message):
            call()

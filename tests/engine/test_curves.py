"""Effects that enter through a curve, and vectors that are only used sorted."""

import numpy as np
import pytest
from references import MAX_Z, Quadrature, assert_evidence, assert_moments, run_with_only, steps
from scipy import special, stats

import tractable as tr
from calibration.cases import AGES, exact_growth, growth
from tractable.planner.checks import group_modes


def test_a_growth_curve_for_each_group_is_transported_by_its_tangent():
    rng = np.random.default_rng(0)
    y = rng.normal(rng.normal(3, 0.4, (6, 1)) * special.expit(AGES - rng.normal(0, 0.3, (6, 1))), 0.15)
    post, (logs, means) = tr.fit(growth, {"y": y}, seed=1), exact_growth(y)
    weights = special.softmax(logs)
    mean = weights @ means["s"]
    assert "transport" in steps(post)
    assert_moments(post, "s", mean, np.sqrt(weights @ (means["s"] - mean) ** 2))
    assert_evidence(post, special.logsumexp(logs))


def test_log_normal_effects_in_a_curve():
    rng, times = np.random.default_rng(1), np.array([0.5, 1, 2, 4])
    y = rng.normal(np.exp(rng.normal(0, 0.3, (8, 1)) - np.exp(rng.normal(-1, 0.3, (8, 1))) * times), 0.05)

    @tr.model
    def decay(m, y):
        m.s = tr.Uniform(0.1, 1)
        m.start, m.rate = tr.LogNormal(0, m.s, shape=8), tr.LogNormal(-1, m.s, shape=8)
        m.y = tr.Normal(m.start[:, None] * np.exp(-m.rate[:, None] * times), 0.05, observed=y)

    a, b = (x.ravel() for x in np.meshgrid(*[np.linspace(-2, 2, 201)] * 2))
    curves = np.exp(a[:, None] - np.exp(b[:, None] - 1) * times)
    likelihoods = stats.norm.pdf(y[:, None], curves, 0.05).prod(-1) * 0.02**2

    def log_density(s):
        priors = stats.norm.pdf(a[:, None], 0, s) * stats.norm.pdf(b[:, None], 0, s)
        return np.log(likelihoods @ priors).sum(0) - np.log(0.9)

    post, exact = tr.fit(decay, {"y": y}, seed=1), Quadrature(log_density, (0.105, 0.995, 90))
    assert "logarithm" in steps(post)
    assert_moments(post, "s", *exact.moments(exact.nodes[0]))
    assert_evidence(post, exact.log_evidence)


def test_the_slope_on_a_predictor_that_is_measured_with_error():
    rng = np.random.default_rng(2)
    x = rng.normal(size=80)
    w, y = rng.normal(x, 0.5), rng.binomial(1, special.expit(1.2 * x))

    @tr.model
    def model(m, w, y):
        m.slope, m.s = tr.Normal(0, 2), tr.Uniform(0.5, 2)
        m.x = tr.Normal(0, m.s, shape=80)
        m.w, m.y = tr.Normal(m.x, 0.5, observed=w), tr.Bernoulli(logit=m.slope * m.x, observed=y)

    def log_density(slope, s):
        share, (scores, weights) = s[:, None] ** 2 / (s[:, None] ** 2 + 0.25), special.roots_hermitenorm(21)
        x = (share * w)[..., None] + np.sqrt(0.25 * share)[..., None] * scores
        chances = special.expit((2 * y[:, None] - 1) * slope[:, None, None] * x) @ weights / weights.sum()
        logs = np.log(chances) + stats.norm.logpdf(w, 0, np.hypot(s[:, None], 0.5))
        return logs.sum(1) + stats.norm.logpdf(slope, 0, 2) - np.log(1.5)

    post = tr.fit(model, {"w": w, "y": y}, seed=1)
    exact = Quadrature(log_density, (-1, 6, 71), (0.525, 1.975, 30))
    assert "transport" in steps(post)
    assert_moments(post, "slope", *exact.moments(exact.nodes[0]))
    assert_evidence(post, exact.log_evidence)


def waves(wave, times, mean, effects, relative=None):
    """A model and its data, with the exact moments of the scale and of the first effect."""
    y = np.random.default_rng(0).normal(wave(effects[:, None], times), 0.4)

    @tr.model
    def model(m, y):
        m.s = tr.Uniform(0.2, 3)
        if relative == "parent":
            m.centre = tr.Normal(mean, m.s, shape=len(y))
            m.k = tr.Normal(m.centre, 0.3)
        else:
            m.k = tr.Normal(mean, m.s, shape=len(y))
        if relative == "child":
            m.u = tr.Uniform(m.k - 1, m.k + 1)
            m.w = tr.Normal(m.u, 5, observed=np.zeros(len(y)))
        m.y = tr.Normal(wave(m.k[:, None], times), 0.4, observed=y)

    k, found = np.linspace(-14, 14, 2801), {}
    likelihoods = stats.norm.pdf(y[:, None], wave(k[:, None], times), 0.4).prod(-1)
    if relative == "child":
        likelihoods *= stats.norm.cdf(k + 1, 0, 5) - stats.norm.cdf(k - 1, 0, 5)

    def log_density(s):
        spread = np.hypot(s, 0.3 * (relative == "parent"))
        found["joint"] = joint = stats.norm.pdf(k, mean, spread[:, None, None]) * likelihoods
        return np.log(joint.sum(-1)).sum(1)

    exact = Quadrature(log_density, (0.22, 2.98, 70))
    first = found["joint"][:, 0] / found["joint"][:, 0].sum(1, keepdims=True)
    return (
        model,
        {"y": y},
        exact.moments(exact.nodes[0]),
        exact.moments(first @ k, first @ k**2 - (first @ k) ** 2),
    )


PHASES = (lambda k, t: 2 * np.cos(t - k), np.array([0, 1.5, 3, 4.5]), 0, np.r_[-2.9, np.linspace(-2, 2, 44)])
PEAKS = (
    lambda k, t: 4 * np.exp(-((t - k) ** 2)),
    np.arange(-1.0, 2),
    0,
    np.r_[-3, np.linspace(-1.5, 1.5, 44)],
)


def assert_fails_with_one_mode(post):
    (fault,) = group_modes.check_without_jumps(run_with_only(post, post["k"][:, 0] < 0))
    assert "[0]" in fault.text


@pytest.mark.parametrize("case", [PHASES, PEAKS])
def test_a_group_with_two_modes_has_both(case):
    model, data, scale, first = waves(*case)
    post = tr.fit(model, data, seed=1)
    assert_moments(post, "s", *scale)
    assert_moments(post, "k[0]", *first)
    assert_fails_with_one_mode(post)


@pytest.mark.parametrize("relative", ["child", "parent"])
def test_a_group_jumps_together_with_the_latents_that_are_tied_to_it(relative):
    model, data, _, first = waves(*PHASES[:3], np.r_[-2.9, np.linspace(-2, 2, 11)], relative)
    post = tr.fit(model, data, seed=1)
    assert_moments(post, "k[0]", *first)
    assert_fails_with_one_mode(post)


@pytest.mark.parametrize(
    "case",
    [
        (*PHASES[:3], np.r_[-2.2, np.linspace(-1.4, 1.4, 44)]),  # 0.2% of the mass, and most of the variance
        (*PEAKS[:3], np.r_[-2.2, np.linspace(-1, 1, 44)]),  # a plateau
    ],
)
def test_a_light_and_remote_part_of_a_group_is_drawn_often_enough(case):
    model, data, _, (mean, sd) = waves(*case)
    row = tr.fit(model, data, seed=2).summary("k").loc["k[0]"]
    assert abs(row["mean"] - mean) < MAX_Z * sd / np.sqrt(row.ess)
    assert abs(np.log(row.sd / sd)) < MAX_Z * 0.1


@pytest.mark.parametrize(("size", "term"), [(1, "0"), (2, "4 * step(raw[1] - 5)")])
def test_vectors_that_cannot_be_held_in_order_are_fitted_as_written(size, term):
    model = tr.bugs(f"""model {{
      for (k in 1:{size}) {{ raw[k] ~ dnorm(5, 1) }}
      cut <- sort(raw)
      y ~ dt(cut[1] + {term}, 1, 4)
    }}""")

    def log_density(*raw):
        centre = np.min(raw, axis=0) + (size == 2) * 4 * (raw[0] > 5)
        return stats.norm.logpdf(raw, 5).sum(0) + stats.t.logpdf(7, 4, centre)

    exact = Quadrature(log_density, *[(0.01, 9.99, 500)] * size)
    assert_moments(tr.fit(model, {"y": 7}, seed=1), "raw[1]", *exact.moments(exact.nodes[0]))


@pytest.mark.parametrize("means", [(0, 0, 0), (0, 0, 1)])
def test_cut_points_that_are_sorted(means):
    model = tr.bugs("""model {
      for (k in 1:3) { raw[k] ~ dnorm(means[k], 1) }
      cut <- sort(raw)
      for (k in 1:3) { y[k] ~ dbin(ilogit(cut[k]), 10) }
    }""")
    y, found = np.array([3, 4, 8]), {}

    def log_density(*raw):
        raw = np.stack(raw, 1)
        found["cut"] = np.sort(raw)
        return (stats.norm.logpdf(raw, means) + stats.binom.logpmf(y, 10, special.expit(found["cut"]))).sum(1)

    post = tr.fit(model, {"y": y, "means": means}, seed=1)
    exact = Quadrature(log_density, *[(-3.5 + shift, 4 + shift, 76) for shift in (0, 0.033, 0.067)])
    assert ("sorted" in steps(post)) == (len(set(means)) == 1)
    assert_moments(post, "cut[2]", *exact.moments(found["cut"][:, 1]))
    assert_moments(post, "raw[3]", *exact.moments(exact.nodes[2]))
    assert_evidence(post, exact.log_evidence)

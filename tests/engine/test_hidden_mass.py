"""Posteriors with mass where a proposal or a chain would not go by itself."""

import numpy as np
import pytest
from references import MAX_Z, Quadrature, assert_moments, gaussian_model
from scipy import special, stats

import tractable as tr
from tractable.methods.base import Answer, Weighted
from tractable.reductions.reparameterisations.reflection import fold_reflection
from tractable.results.estimates import from_draws, refine

SEEDS = range(1, 9)


def pooled_z(fits, name, mean):
    rows = [post.summary(name).loc[name] for post in fits]
    return sum((row["mean"] - mean) / np.hypot(row.mcse, 1e-3 * row.sd) for row in rows) / len(rows) ** 0.5


def test_a_saturating_curve_keeps_its_long_ridge():
    dose, y = np.array([0.5, 1, 2, 4, 8, 16]), np.array([0.4, 1.1, 0.9, 2.0, 2.2, 2.9])
    model = tr.bugs("""model {
      base ~ dnorm(0, 0.01); top ~ dnorm(0, 0.01); half ~ dlnorm(1, 0.25)
      for (i in 1:6) { y[i] ~ dt(base + top * dose[i] / (half + dose[i]), 3, 8) }
    }""")

    def log_density(level, stretched, log_half):
        top, shares = np.sinh(stretched), dose[:, None] / (np.exp(log_half) + dose[:, None])
        base = level - top * shares.mean(0)  # the ridge is straight in the curve's mean level
        prior = -(base**2 + top**2) / 200 - (log_half - 1) ** 2 / 8 + np.log(np.cosh(stretched))
        return prior - 4.5 * np.log1p(3 * (y[:, None] - base - top * shares) ** 2 / 8).sum(0)

    exact = Quadrature(log_density, (-2, 5, 60), (-4.5, 4.5, 200), (-10, 11, 80))
    fits = [tr.fit(model, {"dose": dose, "y": y}, seed=seed) for seed in SEEDS]
    assert abs(pooled_z(fits, "top", exact.moments(np.sinh(exact.nodes[1]))[0])) < MAX_Z


def test_the_scale_of_sparse_binary_groups_has_no_bias_over_seeds():
    groups = np.array([38, 33, 29])  # with no success, one and two
    model = tr.bugs("""model {
      m ~ dnorm(0, 1); s ~ dunif(0, 10)
      for (j in 1:100) { u[j] ~ dnorm(m, 1 / s^2); y[j] ~ dbin(ilogit(u[j]), 2) }
    }""")
    noise = np.linspace(-7, 7, 141)

    def log_density(m, s):
        chance = special.expit(m[:, None] + s[:, None] * noise)
        shares = [stats.binom.pmf(k, 2, chance) @ stats.norm.pdf(noise) for k in range(3)]
        return groups @ np.log(shares) - m**2 / 2

    exact = Quadrature(log_density, (-2, 2, 41), (0.025, 5.975, 120))
    fits = [tr.fit(model, {"y": np.repeat([0, 1, 2], groups)}, seed=seed) for seed in SEEDS]
    assert abs(pooled_z(fits, "s", exact.moments(exact.nodes[1])[0])) < MAX_Z


def test_a_curve_that_may_not_have_levelled_off_keeps_the_spread_of_its_ceiling():
    x, y = np.arange(1.0, 9), np.array([0.5, 0.2, 1.4, 1.7, 3.6, 4.8, 6.9, 7.9])
    model = tr.bugs("""model {
      top ~ dlnorm(2, 0.5); rate ~ dlnorm(0, 1); middle ~ dnorm(5, 0.01)
      for (i in 1:8) { y[i] ~ dnorm(top * ilogit(rate * (x[i] - middle)), 4) }
    }""")

    def log_top(at_seven, log_rate, middle):
        return at_seven - special.log_expit(np.exp(log_rate) * (7 - middle))

    def log_density(at_seven, log_rate, middle):
        top = log_top(at_seven, log_rate, middle)
        curve = np.exp(top) * special.expit(np.exp(log_rate) * (x[:, None] - middle))
        prior = -((top - 2) ** 2) / 4 - log_rate**2 / 2 - (middle - 5) ** 2 / 200
        return prior - 2 * ((y[:, None] - curve) ** 2).sum(0)

    exact = Quadrature(log_density, (1.5, 2.3, 40), (-1.8, 0.8, 80), (3, 28, 200))
    mean, sd = exact.moments(np.exp(log_top(*exact.nodes)))
    fits = [tr.fit(model, {"x": x, "y": y}, seed=seed) for seed in SEEDS]
    assert abs(pooled_z(fits, "top", mean)) < MAX_Z
    assert abs(stats.ttest_1samp([post.summary().sd["top"] for post in fits], sd).pvalue) > 1e-4


@pytest.mark.parametrize(
    ("size", "near", "far", "width"), [(2, -20, 30, 0.1), (4, 0, 8, 0.3), (10, 0, 8, 0.3)]
)
def test_a_narrow_mode_far_along_the_diagonal_is_found(size, near, far, width):
    def log_density(x):
        return np.logaddexp(stats.norm.logpdf(x, near).sum(-1), stats.norm.logpdf(x, far, width).sum(-1))

    post = tr.fit(tr.density(log_density, x=tr.real(shape=size)), seed=1)
    assert_moments(post, "x[0]", (near + far) / 2, np.sqrt((1 + width**2) / 2 + (far - near) ** 2 / 4))


def test_a_frequency_with_a_hundred_modes_takes_one_grid():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 40, 25)
    y = rng.normal(np.sin(2.4 * t))
    model = tr.bugs("model { w ~ dunif(0, 10); for (i in 1:25) { y[i] ~ dnorm(sin(w * t[i]), 1) } }")
    exact = Quadrature(lambda w: -0.5 * ((y - np.sin(w[:, None] * t)) ** 2).sum(1), (0, 10, 40_001))
    post = tr.fit(model, {"t": t, "y": y}, seed=1)
    assert len(post.details["shapes"]) == 1
    assert_moments(post, "w", *exact.moments(exact.nodes[0]))


@pytest.mark.parametrize(
    ("prior", "method"), [("dnorm(0.3, 1)", "auto"), ("dunif(-2.2, 4)", "auto"), ("dnorm(0.3, 1)", "hmc")]
)
def test_a_loading_of_either_sign_has_both_by_the_odds_of_its_prior(prior, method):
    successes = np.array([10, 7, 6, 5, 5, 5, 6, 7, 9])  # how many of 60 people have each score
    model = tr.bugs(f"""model {{
      loading ~ {prior}
      for (i in 1:60) {{ trait[i] ~ dnorm(0, 1); y[i] ~ dbin(ilogit(loading * trait[i]), 8) }}
    }}""")
    traits = np.linspace(-7, 7, 141)

    def log_density(loading):
        chance = special.expit(loading[:, None] * traits)
        shares = [stats.binom.pmf(k, 8, chance) @ stats.norm.pdf(traits) for k in range(9)]
        return successes @ np.log(shares) - ("dnorm" in prior) * (loading - 0.3) ** 2 / 2

    exact = Quadrature(log_density, (-2.2, 4, 6201) if "dunif" in prior else (-5, 5, 1001))
    post = tr.fit(model, {"y": np.repeat(np.arange(9), successes)}, method=method, seed=1)
    assert_moments(post, "loading", *exact.moments(exact.nodes[0]))


def test_tempering_by_name_reaches_the_neck_of_a_funnel():
    def log_density(v, x):
        return -v * v / 18 - 4.5 * v - 0.5 * np.sum(x * x, axis=-1) * np.exp(-v)

    post = tr.fit(tr.density(log_density, v=tr.real(), x=tr.real(shape=9)), method="smc", seed=1)
    assert_moments(post, "v", 0, 3)


@pytest.mark.parametrize(("df", "has_variance"), [(1.5, False), (4, True)])
def test_tails_that_fall_as_a_power_have_an_error_only_if_they_have_a_variance(df, has_variance):
    model = tr.density(lambda x: -(df + 4) / 2 * np.log1p(np.sum(x * x, axis=-1) / df), x=tr.real(shape=4))
    assert (tr.fit(model, seed=1).summary().mcse.notna() == has_variance).all()


def test_two_loadings_of_either_sign_with_a_bound_on_one():
    traits = np.random.default_rng(0).normal(size=(2, 25, 1))
    y = 2 * traits + np.random.default_rng(1).normal(size=(2, 25, 4)) * 0.7

    @tr.model
    def factors(m, y, z):
        m.a, m.b = tr.Normal(0, 1), tr.Normal(0, 1)
        m.f, m.g = tr.Normal(0, 1, shape=25), tr.Normal(0, 1, shape=25)
        m.y = tr.StudentT(30, m.f[:, None] * m.a, 0.7, observed=y)
        m.z = tr.StudentT(30, m.g[:, None] * m.b, 0.7, observed=z)
        m.u = tr.Uniform(m.a - 5, m.a + 5)
        m.w = tr.Normal(m.u, 3, observed=0.0)

    summary = tr.fit(factors, {"y": y[0], "z": y[1]}, seed=1).summary(["a", "b"])
    assert (np.abs(summary["mean"]) < MAX_Z * summary.mcse).all() and (summary.sd > 1.3).all()


def test_a_product_with_one_mode_has_no_mirror_image_however_few_the_draws():
    model = tr.bugs("model { a ~ dnorm(0, 0.01); y ~ dnorm(a, 1); b ~ dnorm(5, 1); z ~ dnorm(a * b, 1e-4) }")
    for seed in range(20):
        assert not tr.fit(model, {"y": 3.3, "z": 16}, seed=seed, ess=5, draws=5).record.abandoned


def test_ideal_points_are_found_on_both_sides_with_too_many_dimensions_to_search():
    rng = np.random.default_rng(0)
    y = rng.binomial(6, special.expit(rng.normal(size=(25, 1)) * 2 * rng.normal(size=20)))

    @tr.model
    def votes(m, y):
        m.x, m.b = tr.Normal(shape=25), tr.Normal(0, 2, shape=20)
        m.y = tr.Binomial(6, logit=m.x[:, None] * m.b, observed=y)

    summary = tr.fit(votes, {"y": y}, seed=1).summary("b")
    assert (np.abs(summary["mean"]) < MAX_Z * summary.mcse).all() and summary.sd.max() > 2


def test_stuck_chains_show_no_mirror_image_that_the_data_can_tell():
    model = tr.bugs("model { a ~ dnorm(0, 1); s ~ dexp(0.01); w ~ dnorm(a, 1 / s^2); y ~ dnorm(a^2, 1) }")
    sites = tr.fit(model, {"w": 2, "y": 4}, seed=1).model.sites
    a, s = (next(site.variable for site in sites if site.name == name) for name in "as")
    stuck = {a: np.linspace(1.9, 2.1, 100), s: np.full(100, 500.0)}
    assert fold_reflection(sites, stuck, are_mixed=False) is None
    assert fold_reflection(sites, stuck | {a: stuck[a] * np.resize([1, -1], 100)}, are_mixed=False)


def test_the_shoulder_of_a_dose_response_curve_is_found_with_every_seed():
    doses = np.repeat([0.0, 10, 25, 50, 100, 150], 10)
    y = np.repeat([3.0, 3.8, 7.8, 8.7, 9.2, 9.8], 10) + 2 * np.resize([1, -1], 60)

    @tr.model
    def emax(m, x, y):
        m.half, m.h, m.s = tr.Uniform(0, 300), tr.Uniform(0.5, 5), tr.Uniform(1.5, 3)
        m.base, m.rise = tr.Normal(0, 30), tr.Normal(0, 30)
        m.y = tr.Normal(m.base + m.rise * x**m.h / (m.half**m.h + x**m.h), m.s, observed=y)

    def log_density(half, h, s):
        shares = special.expit(h[:, None] * np.log(np.maximum(doses[::10], 1e-99) / half[:, None]))
        covariance = 900 * (1 + shares[:, :, None] * shares[:, None]) + s[:, None, None] ** 2 / 10 * np.eye(6)
        between = gaussian_model(y.reshape(6, 10).mean(1), np.eye(6), covariance, 0)[0]
        return between - 54 * np.log(s) - 120 / s**2

    exact = Quadrature(log_density, (1, 299, 150), (0.525, 4.975, 90), (1.55, 2.95, 15))
    for seed in range(10):
        assert_moments(tr.fit(emax, {"x": doses, "y": y}, seed=seed), "half", *exact.moments(exact.nodes[0]))


def test_a_mean_that_only_weightless_points_would_move_has_no_error():
    draws = np.random.default_rng(0).normal(size=(1000, 1))
    found = from_draws(draws, Answer("", draws))
    refine(found, np.vstack([draws, [1e250]]), Weighted(draws, np.append(np.full(1000, 1e-3), 1e-200)))
    assert found.heavy.all() and abs(found.mean[0]) < MAX_Z / np.sqrt(1000)


def test_an_event_too_rare_to_be_drawn_still_has_an_error():
    model = tr.bugs("model { p ~ dbeta(1, 1); y ~ dbin(p, 20); rare <- step(p - 0.8) }")
    row = tr.fit(model, {"y": 7}, seed=1).summary().loc["rare"]
    assert abs(row["mean"] - stats.beta.sf(0.8, 8, 14)) < MAX_Z * row.mcse


def test_a_spike_and_slab_regression_has_a_mode_for_each_choice_of_predictors():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 6))
    y = x @ [1, 0.5, 0, 0, 0, 0] + rng.normal(size=20)
    model = tr.bugs("""model {
      for (j in 1:6) { g[j] ~ dbern(0.5); b[j] ~ dnorm(0, ifelse(g[j], 0.1, 1e4)) }
      for (i in 1:20) { y[i] ~ dnorm(inprod(x[i, ], b), 1) }
    }""")
    choices = np.indices([2] * 6).reshape(6, -1).T
    logs, means, variances = gaussian_model(
        y, x, np.where(choices, 10, 1e-4)[..., None] * np.eye(6), np.eye(20)
    )
    weights = special.softmax(logs)
    mean = weights @ means[:, 1]
    sd = np.sqrt(weights @ (variances[:, 1] + (means[:, 1] - mean) ** 2))
    assert_moments(tr.fit(model, {"x": x, "y": y}, seed=1), "b[2]", mean, sd)


def lattice(are_counts):
    """A level with a broad hump in `depth`, and a narrow one that fits the data."""
    rng = np.random.default_rng(0)
    field = rng.normal(3, 0.1, (9, 11))
    y = rng.poisson(np.exp(field)) if are_counts else rng.normal(field, 0.2)

    @tr.model
    def model(m, y):
        m.depth, m.x = tr.Normal(0, 10), tr.Normal(0, 0.1, shape=(9, 11))
        level = 2.8 * np.exp(-(m.depth**2) / 50) + 3 * np.exp(-((m.depth - 15) ** 2)) + m.x
        m.y = tr.Poisson(np.exp(level), observed=y) if are_counts else tr.Normal(level, 0.2, observed=y)

    return model, {"y": y}


@pytest.mark.parametrize(("are_counts", "method"), [(False, "hmc"), (False, "nuts"), (True, "auto")])
def test_chains_that_all_settle_in_a_negligible_mode_start_again(are_counts, method):
    model, data = lattice(are_counts)
    field = np.linspace(-0.6, 0.6, 61)

    def log_density(depth):
        level = (2.8 * np.exp(-(depth**2) / 50) + 3 * np.exp(-((depth - 15) ** 2)))[:, None] + field
        y = data["y"].reshape(-1, 1, 1)
        rows = stats.poisson.pmf(y, np.exp(level)) if are_counts else stats.norm.pdf(y, level, 0.2)
        return np.log(rows @ stats.norm.pdf(field, 0, 0.1)).sum(0) - depth**2 / 200

    exact = Quadrature(log_density, (14.5, 15.5, 201))
    assert_moments(tr.fit(model, data, method=method, seed=1), "depth", *exact.moments(exact.nodes[0]))


@pytest.mark.parametrize("method", ["hmc", "nuts"])
def test_chains_by_name_are_refused_where_only_the_reduced_model_shows_a_second_mode(method):
    y, stripes = np.random.default_rng(0).normal(3, 0.1, (9, 11)), np.resize([3.025, 2.975], 11)

    @tr.model
    def model(m, y):  # the effects take up the misfit of a light mode, and so hide the heavy one from a scan
        m.depth, m.x = tr.Normal(0, 10), tr.Normal(0, 0.1, shape=(9, 11))
        level = 2.9 * np.exp(-(m.depth**2) / 50) + stripes * np.exp(-((m.depth - 15) ** 2)) + m.x
        m.y = tr.Normal(level, 0.05, observed=y)

    with pytest.raises(tr.UnreliableError, match=r"miss (a|another) mode of depth"):
        tr.fit(model, {"y": y}, method=method, seed=1)

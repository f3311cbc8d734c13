"""New rows and groups, in every front end. References are computed from the posterior draws with NumPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tractable as tr

FALSE_ALARM = 1e-5
rng = np.random.default_rng(0)
G = np.repeat(np.arange(6), 5)
X = rng.normal(3, 2, G.size)
Y = rng.normal(0, 1, 6)[G] + 0.5 * X + rng.normal(0, 0.4, G.size)
NAMES = np.array(["b", "d", "f", "h", "=1+1", "서울"])
Z = lambda x: (np.asarray(x) - X.mean()) / X.std()  # noqa: E731


def assert_standard_normal(z):
    assert stats.kstest(np.ravel(z), "norm").pvalue > FALSE_ALARM


@tr.model
def labelled(m, x, g, y):
    m.b, m.tau, m.sigma = tr.Normal(0, 5), tr.HalfNormal(2), tr.HalfNormal(2)
    m.a = tr.Normal(1, m.tau, per=g)
    m.mu = m.a[g] + m.b * (x - x.mean()) / np.std(x)
    m.y = tr.Normal(m.mu, m.sigma, observed=y)


def coded(count):
    @tr.model
    def model(m, x, g, y):
        m.b, m.tau, m.sigma = tr.Normal(0, 5), tr.HalfNormal(2), tr.HalfNormal(2)
        m.a = tr.Normal(1, m.tau, shape=count(g))
        m.y = tr.Normal(m.a[g] + m.b * (x - np.mean(x)) / x.std(), m.sigma, observed=y)

    return model


BUGS = """model {
  b ~ dnorm(0, 0.04); tau ~ dunif(0, 10); sigma ~ dunif(0, 10)
  for (j in 1:J) { a[j] ~ dnorm(1, 1 / tau^2) }
  for (i in 1:N) { y[i] ~ dnorm(a[g[i]] + b * (x[i] - mean(x[])) / (sd(x[]) * sqrt(29 / 30)), 1 / sigma^2) }
}"""
CASES = {  # the model, its groups, further data, and two new groups
    "per": (labelled, NAMES, {}, ["a", "e"]),
    "unique": (coded(lambda g: len(np.unique(g))), np.arange(6), {}, [6, 7]),
    "max": (coded(lambda g: g.max() + 1), np.arange(6), {}, [6, 9]),
    "bugs": (tr.bugs(BUGS), np.arange(1, 7), {"N": 30, "J": 6}, [7, 8]),
    "bugs max": (
        tr.bugs(BUGS.replace("J", "max(g[])").replace("N", "length(y)")),
        np.arange(1, 7),
        {},
        [7, 8],
    ),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    model, groups, more, new = CASES[request.param]
    return tr.fit(model, {"x": X, "g": groups[G], "y": Y, **more}, seed=1), groups, new


@pytest.fixture(scope="module")
def post():
    return tr.fit(labelled, pd.DataFrame({"x": X, "g": NAMES[G], "y": Y}), seed=1)


def test_known_groups_keep_their_effects_and_statistics_stay_frozen(case):
    post, groups, _ = case
    x, chosen = [10.0, 20.0, 30.0], groups[[5, 2, 5]]
    effects = np.column_stack([post[f"a[{group}]"] for group in chosen])
    expected = effects + np.outer(post["b"], Z(x))
    assert np.allclose(post.predict({"x": x, "g": chosen}, kind="mean")["y"], expected)
    assert_standard_normal((post.predict({"x": x, "g": chosen})["y"] - expected) / post["sigma"][:, None])


def test_a_new_group_is_drawn_once_for_all_its_rows(case):
    post, groups, (one, other) = case
    x = [0.0, 1.0, 2.0, 3.0]
    means = post.predict({"x": x, "g": [one, groups[1], other, one]}, kind="mean")["y"]
    effects = means - np.outer(post["b"], Z(x))
    assert np.allclose(effects[:, 0], effects[:, 3])
    assert np.allclose(effects[:, 1], post[f"a[{groups[1]}]"])
    z = (effects[:, [0, 2]] - 1) / post["tau"][:, None]
    assert_standard_normal(z)
    assert_standard_normal((z[:, 0] - z[:, 1]) / np.sqrt(2))


def test_training_rows_are_replicated(post):
    assert np.allclose(post.predict(kind="mean")["y"], post["mu"])
    assert_standard_normal((post.predict()["y"] - post["mu"]) / post["sigma"][:, None])


def test_counts_may_be_given_or_left_as_they_were():
    data = {"x": X, "g": G + 1, "y": Y, "N": 30, "J": 6}
    post, new = tr.fit(tr.bugs(BUGS), data, seed=1), {"x": [1.0, 2.0], "g": [3, 4]}
    expected = post.predict(new, "mean")["y"]
    for more in ({"N": 2}, {"N": 2, "J": 7}, data, {"y": [0, 0]}):
        assert np.allclose(post.predict(more | new, "mean")["y"], expected)
    with pytest.raises(tr.InputError, match="change J"):
        post.predict({"x": [1.0, 2.0], "g": [1, 2], "J": 2})


def test_a_scalar_that_equals_the_number_of_rows_by_chance_stays():
    text = "model { mu ~ dnorm(0, 1); for (i in 1:N) { y[i] ~ dnorm(mu + shift * x[i], 1) } }"
    post = tr.fit(tr.bugs(text), {"shift": 3, "N": 3, "x": [1, 2, 3], "y": [3, 6, 9]}, seed=1)
    assert np.allclose(post.predict({"x": 10}, "mean")["y"][:, 0], post["mu"] + 30)


def test_scalars_alone_give_the_fitted_rows_under_other_settings():
    post = tr.fit(tr.bugs("model { p ~ dbeta(a, 1); y ~ dbin(p, n) }"), {"a": 1, "n": 20, "y": 9}, seed=1)
    assert np.allclose(post.predict({"n": 5}, "mean")["y"], 5 * post["p"])
    with pytest.raises(tr.InputError, match="change a"):
        post.predict({"a": 2})


def test_a_loop_of_fixed_length_cannot_reach_new_rows():
    text = "model { b ~ dnorm(0, 1); for (i in 1:30) { y[i] ~ dnorm(b * x[i], 1) } }"
    with pytest.raises(tr.InputError, match="its loops do not reach them"):
        tr.fit(tr.bugs(text), {"x": X, "y": Y}, seed=1).predict({"x": [2]})


def test_a_prior_may_follow_the_number_of_rows():
    text = "model { b ~ dnorm(0, 1 / N); for (i in 1:N) { y[i] ~ dnorm(b * x[i], 1) } }"
    post = tr.fit(tr.bugs(text), {"N": 30, "x": X, "y": Y}, seed=1)
    assert np.allclose(post.predict({"x": [2]}, "mean")["y"][:, 0], 2 * post["b"])


def test_an_effect_of_one_row_is_never_matched_by_position():
    @tr.model
    def schools(m, se, y):
        m.mu, m.tau = tr.Normal(0, 5), tr.HalfNormal(10)
        m.theta = tr.Normal(m.mu, m.tau, shape=len(se))
        m.y = tr.Normal(m.theta, se, observed=y)

    post = tr.fit(schools, {"se": np.ones(4), "y": [-9, 0, 3, 12]}, seed=1)
    for rows in (2, 4, 6):
        theta = post.predict({"se": np.ones(rows)}, "mean")["y"]
        assert theta.shape == (post.draws, rows)
        assert_standard_normal((theta - post["mu"][:, None]) / post["tau"][:, None])


def test_group_level_arrays_come_from_the_fit_and_can_only_be_extended():
    @tr.model
    def model(m, g, u, y):
        m.b = tr.Normal(0, 5)
        m.a = tr.Normal(m.b * u, 0.5, shape=len(u))
        m.y = tr.Normal(m.a[g], 1, observed=y)

    u = np.linspace(-1, 1, 6)
    post = tr.fit(model, {"g": G, "u": u, "y": Y}, seed=1)
    assert np.array_equal(post.predict({"g": [4]}, "mean")["y"][:, 0], post["a[4]"])
    assert_standard_normal((post.predict({"g": [6], "u": [*u, 9]}, "mean")["y"][:, 0] - 9 * post["b"]) / 0.5)
    for wrong in (u[::-1], u[:2]):
        with pytest.raises(tr.InputError, match="change u"):
            post.predict({"g": [0, 1], "u": wrong})


def test_a_sum_to_zero_constraint_stays_over_the_fitted_groups():
    @tr.model
    def model(m, g, y):
        m.z = tr.Normal(0, 1, per=g)
        m.a = m.z - m.z.mean()
        m.y = tr.Normal(m.a[g], 1, observed=y)

    post = tr.fit(model, {"g": NAMES[G], "y": Y}, seed=1)
    assert np.allclose(post.predict({"g": ["c", "d"]}, "mean")["y"][:, 1], post["a[d]"])


@pytest.mark.parametrize(
    "hidden",
    [
        lambda x, g: (np.asarray(x) - np.asarray(x).mean(), 0),
        lambda x, g: (stats.rankdata(np.asarray(x)), 0),
        lambda x, g: (x, np.unique(g, return_inverse=True)[1]),
    ],
)
def test_what_cannot_be_frozen_is_refused(hidden):
    @tr.model
    def model(m, x, g, y):
        x, codes = hidden(x, g)
        m.a, m.b = tr.Normal(0, 1, shape=len(np.unique(g))), tr.Normal(0, 1)
        m.y = tr.Normal(m.a[codes] + m.b * x, 1, observed=y)

    post = tr.fit(model, {"x": X, "g": NAMES[G], "y": Y}, seed=1)
    with pytest.raises(tr.InputError, match="from all rows together"):
        post.predict({"x": [1.0], "g": ["c"]})


def test_wide_data_grow_along_the_axis_that_the_new_data_describe():
    text = """model { b ~ dnorm(0, 1)
      for (i in 1:N) { a[i] ~ dnorm(0, 1)
        for (j in 1:M) { y[i, j] ~ dnorm(a[i] + b * (day[j] - mean(day)), 1) } }
    }"""
    post = tr.fit(tr.bugs(text), {"y": Y.reshape(6, 5), "day": np.arange(5), "N": 6, "M": 5}, seed=1)
    later = post.predict({"day": [7, 9]}, "mean")["y"]
    assert np.allclose(later, post["a"][:, :, None] + post["b"][:, None, None] * [5, 7])
    assert_standard_normal(post.predict({"N": 2}, "mean")["y"][:, :, 2])


def test_a_formula_keeps_its_scaling_knots_and_levels():
    data = pd.DataFrame({"x": X, "f": np.tile(["u", "v"], 15), "g": NAMES[G], "y": Y})
    post = tr.fit(tr.formula("y ~ ns(x, df=3) + scale(I(x^3)):f + (1 | g)"), data, seed=1)
    rows = [29, 3]
    assert np.allclose(
        post.predict(data.iloc[rows].drop(columns="y"), "mean")["y"], post.predict(kind="mean")["y"][:, rows]
    )
    with pytest.raises(tr.InputError, match="f is 'w'"):
        post.predict({"x": [1.0], "f": ["w"], "g": ["b"]})


def test_a_formula_draws_a_new_group_and_needs_no_censoring_or_weights():
    data = {"x": X, "g": NAMES[G], "y": Y, "c": (X > 6).astype(int), "w": np.ones(30)}
    post = tr.fit(tr.formula("y | cens(c) + weights(w) ~ x + (1 | g)"), data, seed=1, ess=400)
    prediction = post.predict({"x": [0.0, 0.0, 0.0], "g": ["new", "d", "new"]}, "mean")
    effects = prediction["y"] - post["Intercept"][:, None]
    assert np.allclose(effects[:, 0], effects[:, 2])
    assert np.allclose(effects[:, 1], post["Intercept|g[d]"])
    assert_standard_normal(effects[:, 0] / post["sd(Intercept|g)"])
    assert prediction.new_groups["Intercept|g"].tolist() == ["new"]


def test_censored_times_are_replicated_without_their_limits():
    text = "model { r ~ dgamma(2, 2); for (i in 1:N) { t[i] ~ dexp(r); c[i] ~ dinterval(t[i], 2) } }"
    post = tr.fit(tr.bugs(text), {"t": [0.5, 1, np.nan, np.nan], "c": [0, 0, 1, 1], "N": 4}, seed=1)
    for new in (None, {"t": [np.nan]}):
        assert np.allclose(post.predict(new, "mean")["t"], 1 / post["r"][:, None])
    assert stats.kstest((post.predict()["t"] * post["r"][:, None]).ravel(), "expon").pvalue > FALSE_ALARM


def test_a_formula_replicates_its_fitted_rows_without_their_censoring_and_weights():
    data = {"y": [0.5, 1, 0.2, 0.1], "c": [0, 1, -1, 2], "end": [1] * 4, "w": [1, 2, 3, 1]}
    post = tr.fit(tr.formula("y | cens(c, end) + weights(w) ~ 1"), data, seed=1)
    mean, sd = post["Intercept"][:, None], post["sigma"][:, None]
    assert np.allclose(post.predict(kind="mean")["y"], mean)
    assert_standard_normal(((post.predict()["y"] - mean) / sd).ravel())


def test_intervals_for_new_groups_cover():
    @tr.model
    def model(m, g, y):
        m.mu, m.tau = tr.Normal(0, 2), tr.HalfNormal(1)
        m.a = tr.Normal(m.mu, m.tau, per=g)
        m.y = tr.Normal(m.a[g], 0.5, observed=y)

    rng, trials, covered = np.random.default_rng(1), 150, 0
    for seed in range(trials):  # under the prior, a correct 90% interval covers with probability 0.9
        a = rng.normal(rng.normal(0, 2), abs(rng.normal()), 7)
        post = tr.fit(model, {"g": G, "y": rng.normal(a[G], 0.5)}, seed=seed, ess=300)
        low, high = np.quantile(post.predict({"g": [6] * 4})["y"].mean(1), [0.05, 0.95])
        covered += low < rng.normal(a[6], 0.5, 4).mean() < high
    assert stats.binomtest(covered, trials, 0.9).pvalue > 1e-3


def test_poststratification(post):
    table = {"x": [1.0, 2, 3, 4], "g": ["b", "z", "z", "d"], "n": [1, 3, 0, 4], "side": list("wewe")}
    rows = post.predict(table, "mean")["y"]
    assert np.allclose(post.predict(table, "mean", weights="n")["y"], rows @ [1, 3, 0, 4] / 8)
    sides = post.predict(table, "mean", weights="n", by="side")
    assert np.allclose(sides["y"], np.column_stack([rows @ [0, 3, 0, 4] / 7, rows[:, 0]]))
    assert list(sides.summary().index) == ["y[e]", "y[w]"]
    assert list(post.predict(table, by=["side", "g"]).summary().index) == [
        "y[e,d]",
        "y[e,z]",
        "y[w,b]",
        "y[w,z]",
    ]


def test_chunks_stay_aligned_with_the_draws(post):
    x = np.linspace(0, 5, 3000)
    means = post.predict({"x": x, "g": "d"}, names="mu")["mu"]
    assert np.allclose(means, post["a[d]"][:, None] + np.outer(post["b"], Z(x)))


def test_seeds(post):
    new = {"x": [1.0], "g": ["z"]}
    first = post.predict(new)["y"]
    assert np.array_equal(first, post.predict(pd.DataFrame(new))["y"])
    assert not np.allclose(first, post.predict(new, seed=2)["y"])
    assert not np.allclose(first, post.predict({"x": [1.0], "g": ["zz"]})["y"])


def test_later_changes_to_the_users_arrays_do_not_reach_the_fit():
    data = {"x": X.copy(), "g": G.copy(), "y": Y.copy()}
    post = tr.fit(labelled, data, seed=1)
    before = post.predict({"x": [1.0], "g": [2]})["y"]
    data["x"][:], data["g"][:] = 0, 0
    assert np.array_equal(before, post.predict({"x": [1.0], "g": [2]})["y"])


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        ({"X": [1.0], "g": ["b"]}, {}, "lack 'x'. Did you mean 'X'"),
        ({"z": [1.0]}, {}, "none of the columns"),
        ({"x": [1.0, 2.0], "g": ["b"]}, {}, "'x' has 2, 'g' has 1"),
        ({"x": [], "g": []}, {}, "have 0 rows"),
        ({"x": [[1.0]], "g": ["b"]}, {}, "'x' has shape"),
        ({"x": [np.nan], "g": ["b"]}, {}, "'x' has no value in row 1"),
        ({"x": [1.0, 2.0], "g": ["b", None]}, {}, "'g' has no value in row 2"),
        ({"x": [1.0, 2.0, "abc"], "g": ["b"] * 3}, {}, "'x' has .* in row 3"),
        (None, {"kind": "median"}, "kind is 'median'"),
        (None, {"steps": 3}, "has none"),
        (None, {"seed": -1}, "seed is -1"),
        (None, {"names": "nu"}, "no variable 'nu'"),
        ({"x": [1.0], "g": ["b"]}, {"names": "b"}, "has no rows"),
        ({"x": [1.0], "g": ["b"]}, {"weights": "n"}, "weights names 'n'"),
        ({"x": [1.0], "g": ["b"]}, {"weights": [-1]}, "at least 0"),
        ({"x": [1.0], "g": ["b"]}, {"weights": [0], "by": "g"}, "weights of 'b' are all zero"),
    ],
)
def test_bad_input(post, new, options, message):
    with pytest.raises(tr.InputError, match=message):
        post.predict(new, **options)


def test_a_respelt_label_does_not_pass_for_a_new_group():
    post = tr.fit(labelled, {"x": X, "g": [f"00{g}" for g in G], "y": Y}, seed=1)
    with pytest.raises(tr.InputError, match=r"label '3', where the fit has a\[003\]"):
        post.predict({"x": [1.0], "g": [3]})


@pytest.mark.parametrize(("is_flat", "message"), [(True, "no proper prior"), (False, "Factor pull involves")])
def test_new_groups_that_cannot_be_drawn(is_flat, message):
    @tr.model
    def model(m, g, y):
        m.a = tr.Flat(per=g) if is_flat else tr.Normal(0, 3, per=g)
        m.pull = tr.Factor(-(m.a**2))
        m.y = tr.Normal(m.a[g], 1, observed=y)

    post = tr.fit(model, {"g": G, "y": Y}, seed=1, ess=100)
    assert post.predict({"g": [1]})["y"].shape == (post.draws, 1)
    with pytest.raises(tr.InputError, match=message):
        post.predict({"g": [9]})

"""Several responses and missing predictors, against Gaussian algebra and arithmetic on the draws."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import tractable as tr
from tractable.cli import main

FALSE_ALARM, N = 1e-5, 30
rng = np.random.default_rng(0)
SDS, CORRELATIONS = np.array([1, 2, 0.5]), np.array([[1, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 1]])
COVARIANCE = np.outer(SDS, SDS) * CORRELATIONS
X = rng.normal(1, 1, (N, 3))
Y = X + rng.multivariate_normal(np.zeros(3), COVARIANCE, N)
Y[[0, 1, 2, 2], [0, 1, 1, 2]] = np.nan
ROWS = pd.DataFrame(np.hstack([X, Y]), columns=list("uvwabc"))
KNOWN = {
    "sigma_a": 1,
    "sigma_b": 2,
    "sigma_c": 0.5,
    "rescor(a,b)": 0.6,
    "rescor(a,c)": -0.3,
    "rescor(b,c)": 0.2,
}
SLOPES = ["a_u", "b_v", "c_w"]
UNRELATED = tr.formula(
    "bf(a ~ 0 + u) + bf(b ~ 0 + v) + bf(c ~ 0 + w)", priors=KNOWN | dict.fromkeys(SLOPES, tr.Normal(0, 1))
)


@pytest.fixture(scope="module")
def post():
    return tr.fit(UNRELATED, ROWS, seed=1)


def exact(is_seen):
    """The log evidence, and the means of the slopes, given these elements of Y."""
    design = np.vstack([np.diag(row) for row in X])[is_seen.ravel()]
    covariance = np.kron(np.eye(N), COVARIANCE)[np.ix_(*[is_seen.ravel()] * 2)] + design @ design.T
    y = Y[is_seen]
    return stats.multivariate_normal(cov=covariance).logpdf(y), design.T @ np.linalg.solve(covariance, y)


def test_correlated_responses_with_gaps_have_the_exact_posterior(post):
    evidence, means = exact(~np.isnan(Y))
    assert post.log_evidence.value == pytest.approx(evidence)
    found = post.summary().loc[SLOPES]
    assert (abs(found["mean"] - means) <= 4 * found.mcse + 1e-8).all()


def test_a_row_is_left_out_whole(post):
    is_seen, found = ~np.isnan(Y), tr.loo(post)
    wanted = [exact(is_seen)[0] - exact(is_seen & (np.arange(N) != row)[:, None])[0] for row in range(N)]
    assert len(found.pointwise) == N and abs(found.elpd.value - sum(wanted)) < 4 * found.mcse
    np.testing.assert_allclose(found.pointwise, wanted, atol=4 * found.mcse)
    with pytest.raises(tr.InputError, match="left out together"):
        tr.loo(post, "a")


def test_a_saved_fit_draws_responses_together_and_gives_each_its_own_mean(post, tmp_path):
    post.save(path := tmp_path / "fit.nc")
    loaded, new = tr.load(path), {"u": [1], "v": [2], "w": [3]}
    means = np.column_stack([post[name] for name in SLOPES]) * [1, 2, 3]
    np.testing.assert_allclose(np.hstack(list(loaded.predict(new, kind="mean").values())), means)
    noise = np.hstack(list(loaded.predict(new).values())) - means
    for standard in np.linalg.solve(np.linalg.cholesky(COVARIANCE), noise.T):
        assert stats.kstest(standard, "norm").pvalue > FALSE_ALARM
    np.testing.assert_allclose(loaded.contrast("v", response="b").draws.ravel(), post["b_v"], atol=1e-6)


def test_mvbind_gives_each_response_the_terms_and_estimates_their_correlation(tmp_path, capsys):
    ROWS.dropna().to_csv(path := str(tmp_path / "rows.csv"), index=False)
    assert main(["fit", "mvbind(a, b) ~ u + v", path, "--json", "--seed", "1"]) == 0
    summary, rows = json.loads(capsys.readouterr().out)["summary"], ROWS.dropna()
    design = np.column_stack([np.ones(len(rows)), rows.u, rows.v])
    estimates = np.linalg.lstsq(design, rows[["a", "b"]])[0]
    for name, estimate in zip(["a_Intercept", "a_u", "a_v", "b_Intercept", "b_u", "b_v"], estimates.T.flat):
        assert abs(summary[name]["mean"] - estimate) < 0.1 * summary[name]["sd"]
    residuals, found = rows[["a", "b"]] - design @ estimates, summary["rescor(a,b)"]
    assert abs(found["mean"] - residuals.corr().iloc[0, 1]) < 0.6 * found["sd"]  # the prior shrinks it


def test_a_simulation_can_fix_the_correlation():
    fixed = {"a_Intercept": 0, "b_Intercept": 0, "sigma_a": 1, "sigma_b": 2, "rescor(a,b)": 0.6}
    prior = tr.simulate(tr.formula("mvbind(a, b) ~ 1"), ROWS, fixed=fixed, draws=50, seed=1)
    assert stats.kstest(((prior["b"] / 2 - 0.6 * prior["a"]) / 0.8).ravel(), "norm").pvalue > FALSE_ALARM


def test_responses_of_other_families_share_group_effects():
    rows = ROWS.assign(g=np.arange(N) % 5, yes=np.where(ROWS.v > 1, "yes", "no"), grade=np.arange(N) % 3 + 1)
    model = tr.formula(
        "bf(a ~ (1 | p | g), nu = 4, family = student) + bf(yes ~ (1 | p | g), family = bernoulli('probit')) "
        "+ bf(grade ~ u, family = 'ordinal')"
    )
    prior = tr.simulate(model, rows, draws=20, seed=1)
    assert "cor(a_Intercept,yes_Intercept|g)" in prior and prior["cutpoints_grade"].shape == (20, 2)
    assert set(prior["grade"].flat) <= {1, 2, 3} and set(prior["yes"].flat) == {0, 1}
    text = tr.explain(model, rows).text
    assert "probit(p[yes,i])" in text and "nu_a = 4" in text and "independent" in text


GAPS = pd.DataFrame({"z": X[:, 0], "arm": np.where(np.arange(N) % 2, "drug", "none"), "x": Y[:, 1]})
GAPS["y"] = rng.normal(GAPS.x * (1 + (GAPS.arm == "drug")) + GAPS.z, 0.5)
GAPS.loc[[1, 2], "y"], GAPS.loc[[5, 8, 9], "x"] = [3.0, np.nan], np.nan


@pytest.fixture(scope="module")
def imputed():
    return tr.fit(tr.formula("y ~ z + arm * mi(x)", "x | mi() ~ z"), GAPS, seed=1)


def expected(post, x, z, is_none):
    slope = post["y_mi(x)"][:, None] + post["y_arm:mi(x)"] * is_none
    return post["y_Intercept"][:, None] + post["y_z"][:, None] * z + post["y_arm"] * is_none + slope * x


def test_a_missing_predictor_has_the_posterior_that_both_formulas_give_it(imputed):
    """Given all else, it is normal."""
    post, rows = imputed, GAPS.iloc[[1, 5, 8, 9]]
    z, is_none = rows.z.to_numpy(), (rows.arm == "none").to_numpy()
    base = expected(post, 0, z, is_none)
    slope, prior = (
        expected(post, 1, z, is_none) - base,
        post["x_Intercept"][:, None] + post["x_z"][:, None] * z,
    )
    from_x, from_y = post["sigma_x"][:, None] ** -2, post["sigma_y"][:, None] ** -2
    precision = from_x + slope**2 * from_y
    mean = (prior * from_x + slope * (rows.y.to_numpy() - base) * from_y) / precision
    standard = (post["x"][:, rows.index] - mean) * np.sqrt(precision)
    assert stats.kstest(standard.ravel(), "norm").pvalue > FALSE_ALARM


def test_fitted_rows_keep_their_imputed_values_in_predictions_and_contrasts(imputed):
    post, z, is_none = imputed, GAPS.z.to_numpy(), (GAPS.arm == "none").to_numpy()
    x = post["x"]
    np.testing.assert_allclose(post.predict(kind="mean")["y"], expected(post, x, z, is_none), atol=1e-9)
    found = post.means("arm", response="y")["none"]
    np.testing.assert_allclose(found, expected(post, x, z, True).mean(1), atol=1e-9)
    slopes = (expected(post, 1, z, is_none) - expected(post, 0, z, is_none)).mean(1)
    np.testing.assert_allclose(post.contrast("x", response="y").draws.ravel(), slopes, atol=1e-6)
    found = post.means("x", at={"x": 2}, response="y").draws.ravel()
    np.testing.assert_allclose(found, expected(post, 2, z, is_none).mean(1), atol=1e-9)


def test_a_new_row_uses_its_predictor_or_draws_it(imputed):
    post = imputed
    found = post.predict({"z": 1, "arm": "drug", "x": [2, None]})
    x = np.column_stack([np.full(post.draws, 2), found["x"][:, 1]])
    standard = (found["y"] - expected(post, x, 1, False)) / post["sigma_y"][:, None]
    assert stats.kstest(standard.ravel(), "norm").pvalue > FALSE_ALARM
    assert "x is missing in row 2" in found.notes[0]
    assert "drawn from its formula" in post.predict({"z": [1], "arm": ["drug"]}).notes[0]


def test_a_binary_predictor_is_summed_out():
    rows = {"x": [0, 1, 1, np.nan, np.nan], "y": [0.1, 2.2, 1.7, 1.9, 0.4]}
    priors = {"y_mi(x)": 2, "y_Intercept": 0, "sigma_y": 1, "x_Intercept": tr.Normal(0, 1)}
    post = tr.fit(
        tr.formula("bf(y ~ mi(x)) + bf(x | mi() ~ 1, family=bernoulli)", priors=priors), rows, seed=1
    )
    logit = np.linspace(-8, 8, 801)[:, None]
    p, y = special.expit(logit), np.array(rows["y"][3:])
    one, zero = p * stats.norm.pdf(y, 2), (1 - p) * stats.norm.pdf(y)
    weights = stats.norm.pdf(logit) * p**2 * (1 - p) * (one + zero).prod(1, keepdims=True)
    found = post.summary(kind="missing")
    assert (
        abs(found["mean"] - (weights * one / (one + zero)).sum(0) / weights.sum()) <= 4 * found.mcse + 1e-4
    ).all()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a ~ u; b ~ v", "write bf\\(a ~ ...\\) \\+ bf\\(b"),
        ("mvbind(a, a) ~ u", "a has two formulas"),
        ("a ~ u; rescor = TRUE", "for several responses"),
        ("mvbind(a, b) ~ u; rescor = 1", "TRUE or FALSE"),
        ("mvbind(a, b) | weights(w) ~ u", "a has additions.*rescor = FALSE"),
        ("bf(a ~ u) + bf(b ~ u, family=poisson) + set_rescor(TRUE)", "b is poisson"),
        ("bf(a ~ b) + bf(b ~ a)", "in a circle"),
        ("bf(a ~ u) + bf(b ~ u, family=cox)", "cox family cannot"),
        ("mvbind(a, b) ~ ar(u); rescor = FALSE", "one response"),
        ("a ~ mi(b)", "needs a formula that imputes b"),
        ("a ~ log(mi(b)); b | mi() ~ 1", "not within a function"),
        ("a ~ (mi(b) | g); b | mi() ~ 1", "or a group term"),
        ("a ~ mi(b); b | mi(w) ~ 1", "measured with error"),
        ("a | weights(w) ~ mi(b); b | mi() ~ 1", "neither formula takes weights"),
        ("bf(a ~ mi(b)) + bf(b ~ 1, family=ordinal)", "must be a number"),
    ],
)
def test_slips_are_named(text, complaint):
    with pytest.raises(tr.InputError, match=complaint):
        tr.formula(text)

"""Group effects that are correlated across predictors, as in (1 | p | g)."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tractable as tr
from tractable.data import load
from tractable.planner.crossed import for_large_factors
from tractable.reductions import prune

FALSE_ALARM = 1e-5
rng = np.random.default_rng(0)
G, X = np.repeat(np.arange(12), 8), np.tile(np.arange(8.0), 12)
EFFECTS = rng.multivariate_normal([0, 0], [[4, 0.8], [0.8, 0.25]], 12)
ROWS = pd.DataFrame({"g": G, "x": X, "y": rng.normal(X + EFFECTS[G, 0], np.exp(EFFECTS[G, 1]))})


def test_a_label_joins_terms_of_one_predictor_as_one_term_would():
    priors = {"sd(x|g)": "HalfNormal(1)"}
    apart, whole = (
        tr.fit(tr.formula(text, priors=priors), ROWS, seed=1).summary()
        for text in ("y ~ x + (1 | p | g) + (0 + x | p | g)", "y ~ x + (x | g)")
    )
    assert list(apart.index) == list(whole.index)
    assert (abs(apart["mean"] - whole["mean"]) <= 4 * np.hypot(apart.mcse, whole.mcse) + 1e-9).all()


def test_effects_of_two_predictors_have_the_correlation_that_is_named():
    names = ["Intercept|g", "x|g", "sigma_Intercept|g"]
    fixed = {f"sd({name})": sd for name, sd in zip(names, [2, 0.5, 0.3])}
    fixed |= {"cor(Intercept,x|g)": 0, "cor(Intercept,sigma_Intercept|g)": 0.6, "cor(x,sigma_Intercept|g)": 0}
    model = tr.formula("y ~ (x | p | g); sigma ~ (1 | p | g)")
    prior = tr.simulate(model, ROWS, fixed=fixed | {"Intercept": 0, "sigma_Intercept": 0}, draws=200, seed=1)
    level, slope, spread = (prior[name] for name in names)
    noise = (prior["y"] - level[:, G] - slope[:, G] * X) / np.exp(spread[:, G])
    for standard in (level / 2, slope / 0.5, (spread / 0.3 - 0.6 * level / 2) / 0.8, noise):
        assert stats.kstest(standard.ravel(), "norm").pvalue > FALSE_ALARM


def test_a_fit_is_saved_shown_and_predicts_with_its_centred_effects(tmp_path):
    model = tr.formula(
        "y ~ a + b * sin(x); a ~ x + (x | p | g); b ~ (1 | p | g); nl = TRUE",
        priors={"a": "Normal(0, 3)", "b": "Normal(0, 1)"},
    )
    tr.fit(model, ROWS, ess=200, seed=1).save(path := tmp_path / "fit.nc")
    post = tr.load(path)
    wave = (post["b_Intercept"] + post["b_Intercept|g"][:, 3]) * np.sin(5)
    wanted = (
        post["a_Intercept"] + post["a_Intercept|g"][:, 3] + 5 * post["a_x"] + 5 * post["a_x|g"][:, 3] + wave
    )
    np.testing.assert_allclose(post.predict({"x": [5], "g": [3]}, kind="mean")["y"][:, 0], wanted)
    means = post.predict({"x": [5]}, kind="mean", groups="population")["y"][:, 0]
    np.testing.assert_allclose(means, post["a_Intercept"] + 5 * post["a_x"] + np.sin(5) * post["b_Intercept"])
    assert "cor(a_x,b_Intercept|g)" in repr(post)
    assert tr.explain(model, ROWS).text.count("(u[1][j], u[2][j], u[3][j])") == 1


def test_other_labels_stay_apart_and_a_matrix_takes_a_prior_by_its_label():
    model = tr.formula("y ~ (1 | p | g); sigma ~ (1 | q | g)")
    assert not any("cor" in name for name in tr.simulate(model, ROWS, draws=2, seed=1).summary().index)
    model = tr.formula("y ~ (1 | p | g); sigma ~ (1 | p | g)", priors={"cor(p|g)": "LKJ(eta=50)"})
    assert tr.simulate(model, ROWS, draws=200, seed=1)["cor(Intercept,sigma_Intercept|g)"].std() < 0.2


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("y ~ (1 | p || g)", "single bars"), ("y ~ (1 | p | g) + (x | p | g)", "effect Intercept\\|g twice")],
)
def test_slips_are_named(text, complaint):
    with pytest.raises(tr.InputError, match=complaint):
        tr.fit(tr.formula(text), ROWS)


def test_rounding_on_the_diagonal_of_a_correlation_matrix_does_not_keep_a_grid_refining():
    priors = {"sd(Intercept|g)": 2, "sd(x|g)": 0.3, "sigma": 1}
    for groups in (3, 4, 5):
        post = tr.fit(tr.formula("y ~ x + (x | g)", priors=priors), ROWS[ROWS.g < groups], seed=1)
        assert post.method.startswith("grid") and not post.record.abandoned


def test_crossed_factors_of_correlated_effects_are_not_left_to_sweeps():
    """With eight rows a group, collapsed Gibbs would need minutes where a transport needs seconds."""
    rng = np.random.default_rng(1)
    rows = dict(zip("gh", rng.integers(100, size=(2, 800)))) | dict(zip("ab", rng.normal(size=(2, 800))))
    model = tr.formula("mvbind(a, b) ~ (1 | p | g) + (1 | q | h)").build(load(rows))
    assert for_large_factors(prune(model.sites)) is None

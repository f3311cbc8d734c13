"""A formula's fit in the rest of the workflow, under the names that its summary uses."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tractable as tr
from tractable.cli import main

FALSE_ALARM = 1e-5
rng = np.random.default_rng(0)
G, X = np.repeat(np.arange(15), 6), np.tile(np.arange(6.0), 15)
ROWS = pd.DataFrame({"g": G, "x": X, "arm": np.where(G % 2, "drug", "none")})
ROWS["y"] = rng.normal(50, 4, 15)[G] + rng.normal(2, 1, 15)[G] * X + rng.normal(size=G.size)
MODEL = tr.formula("y ~ x + arm + (x | g)")


@pytest.fixture(scope="module")
def post():
    return tr.fit(MODEL, ROWS, seed=1)


def test_internal_names_stay_out_of_the_account(post):
    assert "sd(Intercept|g)" in post.method
    for text in (post.method, post.explain(), repr(tr.sensitivity(post, refit=False))):
        assert "centred Intercept" not in text and "centred sd" not in text and "Intercept + x" not in text
    assert tr.sensitivity(post, priors=["Intercept"], refit=False).priors == ["Intercept"]
    assert "less its mean" in tr.explain(MODEL, ROWS).text


def test_group_effects_do_not_bury_the_rest(post):
    assert repr(post).count("... 12 more") == 2 and "cor(Intercept,x|g)" in repr(post)


def test_single_elements_can_be_summarised(post, tmp_path, capsys):
    names = ["x|g[14]", "sigma"]
    pd.testing.assert_frame_equal(post.summary(names), post.summary().loc[names])
    ROWS.to_csv(path := str(tmp_path / "rows.csv"), index=False)
    assert main(["fit", "y ~ arm + (1 | g)", path, "--var", "Intercept|g[3]", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["summary"]) == ["Intercept|g[3]"]


def test_one_value_stands_for_all_new_rows(post):
    short = post.predict({"x": [0, 5], "arm": "drug", "g": 3}, kind="mean")["y"]
    full = post.predict({"x": [0, 5], "arm": ["drug"] * 2, "g": [3, 3]}, kind="mean")["y"]
    np.testing.assert_array_equal(short, full)


def test_the_spreads_of_correlated_effects_can_be_fixed():
    fixed = {"sd(Intercept|g)": 4, "sd(x|g)": 0.5, "cor(Intercept,x|g)": -0.6}
    prior = tr.simulate(MODEL, ROWS, fixed=fixed, draws=500, seed=1)
    first, second = prior["Intercept|g"].ravel() / 4, prior["x|g"].ravel() / 0.5
    for standard in (first, (second + 0.6 * first) / 0.8):
        assert stats.kstest(standard, "norm").pvalue > FALSE_ALARM
    with pytest.raises(tr.InputError, match="between -1 and 1"):
        tr.simulate(MODEL, ROWS, fixed={"cor(Intercept,x|g)": 1.5})


def test_priors_that_had_no_response_to_go_by_say_so():
    model, rows = tr.formula("y ~ x"), {"x": X}
    for shown in (tr.simulate(model, rows, seed=1), tr.check(tr.simulate(model, rows, seed=1))):
        assert "no values of y" in repr(shown)
    assert "no values" not in repr(tr.simulate(model, rows, fixed={"Intercept": 1, "x": 2, "sigma": 3}))
    assert "no values" not in repr(tr.simulate(model, ROWS, seed=1))


@pytest.mark.parametrize(
    ("first", "second", "family", "message"),
    [
        ("y | cens(c)", "y", "poisson", r"upper limit of y\[1\] is inf.*censored differently"),
        ("y | weights(n)", "y", "poisson", r"weight of y\[0\] is 5 in a, but 1 in b"),
        ("y | trials(n)", "y | trials(n + c)", "binomial", r"trials of y\[1\] is 5 in a, but 6 in b"),
    ],
)
def test_additions_are_part_of_the_data(first, second, family, message):
    rows = {"y": [1, 4, 2, 3], "n": [5, 5, 5, 5], "c": [0, 1, 0, 0]}
    a, b = (tr.fit(tr.formula(f"{left} ~ 1", family=family), rows, seed=1) for left in (first, second))
    with pytest.raises(tr.InputError, match=message):
        tr.compare({"a": a, "b": b})


def test_a_check_counts_a_row_as_often_as_its_weight():
    rows = {"y": [0, 1, 2, 3], "w": [30, 12, 3, 0]}
    post = tr.fit(tr.formula("y | weights(w) ~ 1", family="poisson"), rows, seed=1)
    check = tr.check(post)
    assert check["zeros"].observed[0] == 30 and check["max"].observed[0] == 2 and not check.extreme

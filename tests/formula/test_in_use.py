"""A formula's fit in the rest of the workflow, under the names that its summary uses."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tractable as tr
from tractable import expressions as ex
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
    assert "lost its mean" in tr.explain(MODEL, ROWS).text


def test_group_effects_do_not_bury_the_rest(post):
    assert "Not shown: 30 group effects" in repr(post) and "cor(Intercept,x|g)" in repr(post)


def test_single_elements_can_be_summarised(post, tmp_path, capsys):
    names = ["x|g[14]", "sigma"]
    pd.testing.assert_frame_equal(post.summary(names), post.summary().loc[names])
    ROWS.to_csv(path := str(tmp_path / "rows.csv"), index=False)
    assert main(["fit", "y ~ arm + (1 | g)", path, "--var", "Intercept|g[3]", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["summary"]) == ["Intercept|g[3]"]


def test_one_value_stands_for_all_new_rows(post):
    short = post.predict({"x": [0, 5], "arm": "none", "g": 3}, kind="mean")["y"]
    full = post.predict({"x": [0, 5], "arm": ["none"] * 2, "g": [3, 3]}, kind="mean")["y"]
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


def test_a_word_that_r_left_missing_is_no_category(tmp_path):
    rows = ROWS.assign(arm=ROWS["arm"].where(ROWS.index % 7 > 0))
    rows.to_csv(path := tmp_path / "rows.csv", index=False, na_rep="NA")
    with pytest.raises(tr.InputError, match=r"'arm' is missing in row 1 .*If 'NA' is a category"):
        tr.fit(tr.formula("y ~ arm"), path)
    for model in (
        tr.formula("y ~ arm", drop_missing=True),
        tr.formula("y ~ (1 | arm)", drop_missing=True),
        tr.formula("arm ~ x", family="bernoulli"),
    ):
        post = tr.fit(model, path, seed=1)
        pd.testing.assert_frame_equal(post.summary(), tr.fit(model, rows, seed=1).summary())
        post.save(tmp_path / "fit.nc")
        np.testing.assert_equal(dict(tr.load(tmp_path / "fit.nc").predict()), dict(post.predict()))
    countries = tr.fit(tr.formula("y ~ land"), ROWS.assign(land=["DE", "NA"] * 45), seed=1)
    assert countries.predict({"land": ["NA"]}) and "land[NA]" in countries.summary().index


def test_curves_and_averages_follow_transforms_and_dropped_rows():
    rows = ROWS.assign(x=ROWS["x"].where(ROWS.index % 7 > 0))
    post = tr.fit(tr.formula("y ~ ns(x, 2) + factor(g)", drop_missing=True), rows, seed=1)
    assert [ax.get_xlabel() for ax in post.plot("curve").axes] == ["x", "g"]
    assert post.predict(kind="mean", by="g")["y"].shape == (post.draws, 15)
    assert post.predict({"x": 1, "g": 2, "w": [1, 3]}, weights="w", by="g")["y"].shape == (post.draws, 1)


@pytest.mark.parametrize("text", ["y ~ x * arm", "y ~ 0 + arm + poly(x, 2) + x:g"])
def test_the_graph_that_is_shown_has_the_mean_that_was_fitted(text):
    post = tr.fit(tr.formula(text), ROWS, seed=1)
    *priors, response = post.model.source.as_written(post.model.data)[0].sites
    values = {site.variable: post[site.name] for site in priors}
    (mean,) = ex.evaluate([response.distribution.loc], values, post.draws)
    np.testing.assert_allclose(mean, post.predict(kind="mean")["y"], rtol=1e-9)


def test_slips_get_advice(post, tmp_path, capsys):
    assert "New groups" in repr(post.predict({"x": 1, "arm": "none", "g": 99}))
    with pytest.raises(tr.InputError, match="Did you mean 'none'"):
        post.predict({"x": 1, "arm": "nonee", "g": 1})
    with pytest.raises(tr.InputError, match=r"plot\('density', 'sigma'\)"):
        post.plot("sigma")
    with pytest.raises(tr.InputError, match=r"factor\(children\)"):
        tr.fit(tr.formula("y ~ children"), {"y": [1, 2, 4, 3], "children": ["0", "1", "2", "many"]})
    with pytest.raises(tr.InputError, match="Number its categories from 1"):
        tr.fit(tr.bugs("model { a ~ dnorm(arm[1], 1) }"), ROWS)
    for path, advice in (("rows.csv", "The model comes first"), ("fit.nc", "is a saved fit")):
        assert main(["fit", str(tmp_path / path)]) == 2 and advice in capsys.readouterr().err


@tr.model
def by_group(m, y, g):
    m.a = tr.Normal(0, 1, per=g)
    m.y = tr.Normal(m.a[g], 1, observed=y)


GROUPED = [tr.formula("y ~ (1 | g)"), by_group]


def in_groups(*labels):
    return {"y": [1, 2, 3, 4, 9, -5], "g": np.repeat(labels, 2).tolist()}


@pytest.mark.parametrize("model", GROUPED)
def test_a_missing_label_is_no_group_but_namibia_is(model):
    with pytest.raises(tr.InputError, match=r"'g' .* row 5"):
        tr.fit(model, in_groups("ann", "bob", "NA"))
    assert any(e.endswith("[NA]") for e in tr.fit(model, in_groups("DE", "FR", "NA"), seed=1).summary().index)
    assert tr.fit(model, in_groups("DE", "FR", "ZA"), seed=1).predict({"g": ["DE", "NA"]}).new_groups
    with pytest.raises(tr.InputError, match="missing value"):
        tr.fit(model, in_groups("ann", "bob", "cy"), seed=1).predict({"g": ["ann", "NA"]})


@pytest.mark.parametrize("model", GROUPED)
def test_a_file_in_which_a_missing_label_was_a_group_opens_whole(model, tmp_path, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("tractable.data.spelling.LIKELY_BLANKS", frozenset())
        post = tr.fit(model, in_groups("ann", "bob", "NA"), seed=1)
        post.save(tmp_path / "fit.nc")
        expected = post.predict({"g": ["ann", "NA"]}, "mean")["y"]
    loaded = tr.load(tmp_path / "fit.nc", model if model is by_group else None)
    np.testing.assert_allclose(loaded.predict({"g": ["ann", "NA"]}, "mean")["y"], expected)


@pytest.mark.parametrize("model", GROUPED)
def test_a_label_in_another_case_is_no_new_group_unless_case_matters(model):
    with pytest.raises(tr.InputError, match=r"'ohio', where the fit has .*\[Ohio\]"):
        tr.fit(model, in_groups("Iowa", "Ohio", "Utah"), seed=1).predict({"g": ["ohio"]})
    assert tr.fit(model, in_groups("A", "a", "B"), seed=1).predict({"g": ["b"]}).new_groups


def test_a_check_takes_rows_in_proportion_to_any_weights():
    rows = {"y": [0, 1, 2, 3, 9], "w": np.array([30.5, 50.5, 30.5, 10.5, 0.01])}
    model = tr.formula("y | weights(w) ~ 1", family="poisson", priors={"Intercept": "Normal(0.1, 0.01)"})
    for post in (tr.fit(model, rows, seed=1), tr.simulate(model, rows, seed=1)):
        mean = tr.check(post)["mean"]
        assert mean.observed[0] == pytest.approx(np.average(rows["y"], weights=rows["w"]), abs=3 / 122)
        assert mean.replicated.std() == pytest.approx(np.sqrt(1.1 / 122), rel=0.1) and not mean.is_extreme


@pytest.mark.parametrize("family", ["ordinal", "categorical"])
def test_numbered_categories_are_predicted_and_checked_as_their_numbers(family):
    model, rows = tr.formula("y ~ 1", family=family), {"y": [1, 2, 5, 10] * 10}
    post = tr.fit(model, rows, seed=1)
    assert set(np.unique(post.predict()["y"])) == {1, 2, 5, 10}
    expected = sum(level * post.predict(kind="mean", category=level)["y"] for level in (1, 2, 5, 10))
    np.testing.assert_allclose(post.predict(kind="mean")["y"], expected)
    for its in (post, tr.simulate(model, rows, seed=1)):
        check = tr.check(its, ["mean", "min"])
        assert check["mean"].observed[0] == 4.5 and check["min"].replicated.min() == 1


def test_words_have_no_mean():
    rows = {"y": ["bus", "car", "train"] * 5, "x": np.arange(15)}
    post = tr.fit(tr.formula("y ~ x", family="categorical"), rows, seed=1)
    for options in ({"kind": "mean"}, {"weights": "x"}):
        with pytest.raises(tr.InputError, match="category="):
            post.predict(**options)
    assert "0 for bus" in repr(post.predict()) and "0 for bus" in repr(tr.check(post))
    assert post.plot("curve").legends[0].get_texts()[2].get_text() == "y = train"


@pytest.mark.parametrize("is_from_earlier_release", [False, True])
def test_a_missing_or_simulated_category_is_its_number(is_from_earlier_release, tmp_path, monkeypatch):
    model, rows = tr.formula("y ~ 1", family="ordinal"), {"y": [np.nan, *[1, 2, 5] * 10]}
    assert set(np.unique(tr.simulate(model, rows, seed=1)["y"])) == {1, 2, 5}
    with monkeypatch.context() as patch:
        if is_from_earlier_release:
            patch.setattr("tractable.frontends.formula.builder.decoded_node", lambda codes, _: codes)
        tr.fit(model, rows, seed=1).save(tmp_path / "fit.nc")
    post = tr.load(tmp_path / "fit.nc")
    row = post.summary().loc["y[0]"]
    assert set(post["y[0]"]) == {1, 2, 5} and not tr.check(post).extreme
    assert abs(row["mean"] - post.predict(kind="mean")["y"].mean()) < 4 * row.mcse


@pytest.mark.parametrize("groups", ["typical", "population"])
@pytest.mark.parametrize("label", [{}, {"g": 3}])
def test_observations_in_other_groups_set_the_fitted_effects_aside(post, groups, label):
    found = post.predict({"x": [0], "arm": "drug"} | label, groups=groups)["y"][:, 0]
    sd = np.hypot(post["sigma"], post["sd(Intercept|g)"] * (groups == "population"))
    assert stats.kstest((found - post["Intercept"]) / sd, "norm").pvalue > FALSE_ALARM

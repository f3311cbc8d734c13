"""Terms against designs built by hand, and what must not depend on units or on the rows at hand."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import tractable as tr
from tractable import expressions as ex
from tractable.data import load
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.parser import parse
from tractable.frontends.formula.specification import Encoding

R = json.loads(Path(__file__).with_name("references.json").read_text())
ROWS = 72
rng = np.random.default_rng(0)
x, z = rng.uniform(1, 5, ROWS), rng.normal(2, 1, ROWS)
f, g, h = np.resize(list("abc"), ROWS), np.repeat(np.arange(8, 14), 12), np.resize(list("uuuvvv"), ROWS)
y = x + rng.normal(size=6)[g - 8] * (1 + x / 4) + rng.normal(size=ROWS)
DATA = {"y": y, "x": x, "z": z, "f": f, "g": g, "h": h, "flag": h == "v", "body mass": x, "ऊँचाई": z}
ONE, (A, B, C), V = {"Intercept": 1}, (f == level for level in "abc"), h == "v"
F = {"f[b]": B, "f[c]": C}


def effects(name, column, groups=g):
    return {f"{name}[{level}]": column * (groups == level) for level in np.unique(groups).tolist()}


DESIGNS = {
    "1": ONE,
    "x + z - 1": {"x": x, "z": z},
    "x * z": ONE | {"x": x, "z": z, "x:z": x * z},
    "x*z - z + z:x": ONE | {"x": x, "x:z": x * z},
    "(x + z + h)^2 - x:z": ONE | {"x": x, "z": z, "h[v]": V, "x:h[v]": x * V, "z:h[v]": z * V},
    "0 + x + f + h": {"f[a]": A} | F | {"x": x, "h[v]": V},
    "f * h": ONE | F | {"h[v]": V, "f:h[b,v]": B * V, "f:h[c,v]": C * V},
    "f / x": ONE | F | {"f:x[a]": A * x, "f:x[b]": B * x, "f:x[c]": C * x},
    "f:h": ONE | {f"f:h[{i},{j}]": (f == i) & (h == j) for i, j in ["au", "av", "bu", "bv", "cu"]},
    "0 + I(z > 2)": {"I(z > 2)[FALSE]": z <= 2, "I(z > 2)[TRUE]": z > 2},
    "flag / x": ONE | {"flag": V, "flag:x[FALSE]": ~V * x, "flag:x[TRUE]": V * x},
    "flag * f": ONE | F | {"flag": V, "flag:f[b]": V * B, "flag:f[c]": V * C},
    "(x - 1) + (z + (1 | f))": {"x": x, "z": z} | effects("Intercept|f", 1, f),
    "h:x + h:f": ONE
    | {"h:x[u]": ~V * x, "h:x[v]": V * x}
    | {f"h:f[{i},{j}]": (h == i) & (f == j) for i, j in ["ub", "uc", "vb", "vc"]},
    "((0 + flag) | g)": ONE | effects("flag.FALSE|g", ~V) | effects("flag.TRUE|g", V),
    "factor(f, ref='c')": ONE | {"factor(f, ref='c')[a]": A, "factor(f, ref='c')[b]": B},
    "factor(g)": ONE | {f"factor(g)[{level}]": g == level for level in range(9, 14)},
    "log(x) + I(-z**2/2+1) + I(f == 'b')": ONE
    | {"log(x)": np.log(x), "I(-z^2 / 2 + 1)": 1 - z**2 / 2, "I(f == 'b')": B},
    "scale(x) + center(z)": ONE | {"scale(x)": stats.zscore(x, ddof=1), "center(z)": z - z.mean()},
    "`body mass` + ऊँचाई": ONE | {"body mass": x, "ऊँचाई": z},
    "(x * z | g)": ONE
    | effects("Intercept|g", 1)
    | effects("x|g", x)
    | effects("z|g", z)
    | effects("x:z|g", x * z),
    "(h || g)": ONE | effects("Intercept|g", 1) | effects("h.v|g", V),
    "0 + (0 + x | g) + (1 | f)": effects("x|g", x) | effects("Intercept|f", 1, f),
    "(1 | f / h)": ONE | effects("Intercept|f", 1, f) | effects("Intercept|f:h", 1, f + ":" + h),
}


def random_values(model):
    """Any values will do, as long as scales are positive and correlation matrices are valid."""
    sites = [site for site in model.sites if site.variable is not None]
    values = {site.variable: rng.uniform(0.5, 1, (1, *site.variable.shape)) for site in sites}
    return values | {
        s.variable: s.distribution.sample(1, 0) for s in sites if isinstance(s.distribution, tr.LKJ)
    }


def mean_and_elements(model, values):
    quantities = [model.quantity(name) for name in model.shown]
    mean, *rest = ex.evaluate([model.sites[-1].distribution.loc, *(q.node for q in quantities)], values, 1)
    return mean[0], {name: v for q, drawn in zip(quantities, rest) for name, v in zip(q.elements, drawn.flat)}


@pytest.mark.parametrize("priors", [{}, {"Intercept": "Normal(0, 1)"}], ids=["default", "given"])
@pytest.mark.parametrize("right", DESIGNS)
def test_design(right, priors):
    columns = DESIGNS[right]
    model = tr.formula(f"y ~ {right}", priors=priors if "Intercept" in columns else {}).build(load(DATA))
    mean, elements = mean_and_elements(model, random_values(model))
    assert {name for name in elements if not name.startswith(("sd(", "cor(", "sigma"))} == set(columns)
    np.testing.assert_allclose(mean, sum(elements[name] * column for name, column in columns.items()))


@pytest.mark.parametrize("text", [key for key in R if "(" in key])
def test_bases_are_those_of_r_on_training_rows_and_new_ones(text):
    (tree,), learnt = parse(text, "The term"), Encoding()
    parts = [
        Frame(load({"x": rows}), ["x"], [], False, learnt).basis(tree) for rows in (R["x"][:-3], R["x"][-3:])
    ]
    np.testing.assert_allclose(np.hstack(parts).ravel(), R[text], atol=1e-9)


def test_group_priors_as_given_against_the_exact_evidence():
    priors = {"Intercept": tr.Normal(0, 3), "x": 1, "sigma": 1, "sd(Intercept|g)": 2, "sd(x | g)": 0.5}
    post = tr.fit(tr.formula("y ~ x + (x | g)", priors=priors | {"cor(g)": "LKJ(eta=3)"}), DATA, seed=1)
    rows = np.column_stack([np.ones(ROWS), x]).reshape(6, 12, 2)

    def density(r):
        covariance = 9 + np.eye(ROWS) + linalg.block_diag(*(rows @ [[4, r], [r, 0.25]] @ rows.mT))
        return stats.multivariate_normal.pdf(y, x, covariance) * stats.beta.pdf(r, 3, 3, -1, 2)

    nodes, weights = np.polynomial.legendre.leggauss(30)
    masses = weights * [density(r) for r in nodes]
    found = post.summary().loc["cor(Intercept,x|g)"]
    assert abs(found["mean"] - nodes @ masses / masses.sum()) < 4 * found["mcse"] + 1e-6
    assert abs(post.log_evidence.value - np.log(masses.sum())) < 4 * post.log_evidence.error + 1e-6


def assert_same(first, second, factor=1.0):
    assert abs(first["mean"] * factor - second["mean"]) <= 4 * np.hypot(
        first["mcse"] * factor, second["mcse"]
    )


@pytest.mark.parametrize("right", ["x * z + (1 | g)", "z * x + f * x + I(x^2)", "x + (x | g)"])
@pytest.mark.parametrize("family", ["normal", "gamma"])
def test_units_and_shifts_change_no_conclusion(family, right):
    data, model = DATA | {"y": np.exp(y / 4)}, tr.formula(f"y ~ {right}", family=family)
    moved = data | {"y": data["y"] * 1e6, "x": (x + 2000) / 1000, "z": z - 50}
    before, after = tr.fit(model, data, seed=1), tr.fit(model, moved, seed=2)
    name, power = {"x * z": ("x:z", 1), "z * x": ("I(x^2)", 2), "x + (": ("sd(x|g)", 1)}[right[:5]]
    factor = 1000**power * (1e6 if family == "normal" else 1)
    assert_same(before.summary().loc[name], after.summary().loc[name], factor)
    gap = before.log_evidence.value - after.log_evidence.value - ROWS * np.log(1e6)
    assert abs(gap) < 4 * np.hypot(before.log_evidence.error, after.log_evidence.error) + 1e-6


def test_new_rows_are_built_from_what_was_learnt():
    trained = tr.formula("y ~ scale(x) * f + ns(z, 3) + (x | g) + (1 | f:h)", "sigma ~ z").build(load(DATA))
    source, rows = trained.source, [40, 2]
    new_rows = {name: DATA[name][rows] for name in "xzfgh"} | {"y": [0, 0]}
    rebuilt = source.build(load(new_rows))
    values = random_values(trained)
    by_name = {variable.name: value for variable, value in values.items()}
    again = {site.variable: by_name[site.name] for site in rebuilt.sites[:-1]}
    np.testing.assert_allclose(
        mean_and_elements(rebuilt, again)[0], mean_and_elements(trained, values)[0][rows]
    )
    assert rebuilt.notes["Priors"] == trained.notes["Priors"]
    unseen = source.build(load(new_rows | {"g": [1, 8]}), simulating=True)
    assert unseen.quantity("x|g").elements[-2:] == ["x|g[13]", "x|g[1]"]
    with pytest.raises(tr.InputError, match=r"f is 'd' in row 2.*a, b and c"):
        source.build(load(new_rows | {"f": ["a", "d"]}))


def test_simulation_can_fix_coefficients_and_needs_no_response():
    fixed = {"Intercept": 1, "x": 2, "z": 0, "x:z": -1, "sigma": 1e-9}
    fake = tr.simulate(tr.formula("y ~ x * z"), {"x": x, "z": z}, fixed=fixed, seed=1, draws=10)
    np.testing.assert_allclose(fake["y"][0], 1 + 2 * x - x * z, atol=1e-6)


def test_declared_order_of_levels(tmp_path):
    import polars as pl

    order = ["c", "unused", "a", "b"]
    frame = pd.DataFrame({"y": y, "f": pd.Categorical(f, order, ordered=True)})
    frame.to_parquet(parquet := tmp_path / "data.parquet")
    codes, numbers = ",".join(f"{order.index(level) + 1}L" for level in f), ",".join(map(str, y))
    factor = f"structure(c({codes}), levels = c({str(order)[1:-1]}), class = c('ordered', 'factor'))"
    (dump := tmp_path / "data.R").write_text(f"y <- c({numbers})\nf <- {factor}")
    for data in (frame, parquet, dump, pl.DataFrame({"y": y, "f": pl.Series(f, dtype=pl.Enum(order))})):
        assert tr.formula("y ~ f").build(load(data)).quantity("f").elements == ["f[a]", "f[b]"]
        ordinal = tr.formula("f ~ y", family="ordinal").build(load(data))
        assert ordinal.quantity("cutpoints").elements == ["cutpoints[c|a]", "cutpoints[a|b]"]


def test_labels_keep_their_spelling_and_numbers_sort_by_value():
    data = {"y": y[:4], "g": ["10", "007", "7", "2.5"], "country": ["NA", "서울", "DE", "FR"]}
    model = tr.formula("y ~ (1 | g) + (1 | country)").build(load(data))
    assert model.quantity("Intercept|g").naming.labels.tolist() == ["2.5", "007", "7", "10"]
    assert model.quantity("Intercept|country").naming.labels.tolist() == ["DE", "FR", "NA", "서울"]


def test_levels_that_look_alike_get_a_note():
    model = tr.formula("y ~ arm").build(load({"y": y[:4], "arm": ["drug", "Drug.", "none", "none"]}))
    assert model.notes["Data"] == ["arm has both 'drug' and 'Drug.', which count as two levels."]


def test_a_predictor_does_not_take_the_name_of_a_parameter():
    assert tr.formula("y ~ sigma").build(load({"y": y, "sigma": x})).shown == [
        "Intercept",
        "b_sigma",
        "sigma",
    ]


def test_an_empty_cell_loses_its_coefficient_with_a_note():
    model = tr.formula("y ~ f * h").build(load(DATA).take_rows(~(B & V)))
    assert model.quantity("f:h").elements == ["f:h[c,v]"]
    assert "f:h[b,v]" in model.notes["Data"][0]


def test_missing_responses_are_predicted_and_rows_are_dropped_on_request():
    data = DATA | {"y": np.where(np.arange(ROWS) == 5, np.nan, y), "f": [None, *f[1:]]}
    post = tr.fit(tr.formula("y ~ x + f", drop_missing=True), data, seed=1)
    gap = post.expect(lambda d: d["y[4]"] - d["Intercept"] - d["x"] * x[5] - d["f[c]"])
    assert abs(gap.value) < 4 * gap.error
    assert post["y"].shape[1] == ROWS - 1
    assert "missing f: 1 of 72 rows" in post.explain()


def test_eight_schools_has_no_sigma():
    data = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18], "school": range(8)}
    priors = {"Intercept": tr.Normal(0, 5), "sd(Intercept|school)": tr.HalfCauchy(5)}
    post = tr.fit(tr.formula("y | se(sigma) ~ (1 | school)", priors=priors), data, seed=1)
    assert post.reported == ["Intercept", "sd(Intercept|school)", "Intercept|school"]
    assert post.log_evidence.value == pytest.approx(-31.31, abs=0.01)  # by quadrature, to two decimals

"""Maps and known covariances, against dense normal algebra."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributions.maps import MAP, intrinsic_covariance, proper_covariance
from scipy import stats

import tractable as tr
from tractable.cli import main

NAMES = np.array(list("gfedcba"))
CODES = np.array([6, 0, 1, 3, 3, 4, 5, 0, 6])  # area 2 has no data, and area 3 is an island
Y = np.array([0.3, -1.2, 2.0, 0.7, 1.1, -0.4, 0.9, -2.2, 1.6])
ROWS, PRIORS = {"y": Y, "area": NAMES[CODES]}, {"Intercept": tr.Normal(0, 3), "sigma": 0.8}
TABLE = pd.DataFrame(MAP, NAMES, NAMES)
PAIRS = [(NAMES[i], NAMES[j], MAP[i, j]) for i, j in zip(*np.triu(MAP).nonzero())] + [("d", "d", 1)]
INTRINSIC = 4 * intrinsic_covariance(MAP)
TYPES = {
    "escar": ({"car": 0.7}, 4 * proper_covariance(MAP, 0.7)),
    "icar": ({}, INTRINSIC),
    "bym2": ({"rhocar": 0.6}, 0.6 * INTRINSIC + 0.4 * 4 * np.eye(7)),
}


def marginal(effects):
    return stats.multivariate_normal(cov=9 + effects[np.ix_(CODES, CODES)] + 0.64 * np.eye(len(Y)))


def fit_intrinsic(data, term="car(W, gr=area, type='icar')"):
    return tr.fit(tr.formula(f"y ~ {term}", priors=PRIORS | {"sdcar": 2}), data, seed=1)


@pytest.mark.parametrize("kind", TYPES)
def test_each_type_is_exact_with_parts_islands_and_an_area_without_data(kind):
    fixed, covariance = TYPES[kind]
    model = tr.formula(f"y ~ car(W, gr=area, type='{kind}')", priors=PRIORS | fixed | {"sdcar": 2})
    post = tr.fit(model, ROWS | {"W": TABLE}, seed=1)
    assert post.log_evidence.value == pytest.approx(marginal(covariance).logpdf(Y))
    links = 9 + covariance[2, CODES]
    slopes = np.linalg.solve(marginal(covariance).cov, links)
    sd, draws = (
        (9 + covariance[2, 2] - slopes @ links) ** 0.5,
        post.predict({"area": ["e"]}, kind="mean")["y"],
    )
    assert stats.kstest(draws[:, 0], stats.norm(slopes @ Y, sd).cdf).pvalue > 1e-3
    assert "so independent: d." in post.explain() and "without data: e." in post.explain()


FORMS = {
    "codes from 0": (CODES, MAP),
    "codes from 1": (CODES + 1, scipy.sparse.csr_array(MAP)),
    "categories": (pd.Categorical(NAMES[CODES], NAMES), MAP.tolist()),
    "columns in another order": (NAMES[CODES], TABLE[sorted(NAMES)]),
    "a column of labels": (NAMES[CODES], TABLE.reset_index()),
    "pairs": (NAMES[CODES], PAIRS),
    "pairs both ways": (NAMES[CODES], pd.DataFrame(PAIRS + [(j, i, w) for i, j, w in PAIRS])),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_forms_of_a_map(form):
    post = fit_intrinsic({"y": Y} | dict(zip(["area", "W"], FORMS[form])))
    assert post.log_evidence.value == pytest.approx(marginal(INTRINSIC).logpdf(Y))


def test_lists_of_neighbours_and_a_row_for_each_area():
    lists = {name: NAMES[row > 0] for name, row in zip(NAMES, MAP)}
    by_label = fit_intrinsic({"y": Y[:7], "area": NAMES, "W": lists})
    by_row = fit_intrinsic({"y": Y[:7], "W": MAP > 0}, "car(W, type='icar')")
    assert by_label.log_evidence.value == pytest.approx(by_row.log_evidence.value)


@pytest.mark.parametrize("table", [TABLE.rename_axis(""), pd.DataFrame(PAIRS, columns=["from", "to", "w"])])
def test_the_command_takes_a_second_file_and_the_saved_fit_needs_none(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(ROWS).to_csv("rows.csv", index=False)
    table.to_csv("map.csv", index=len(table) == 7)
    priors = ["--prior=Intercept=Normal(0, 3)", "--prior=sigma=0.8", "--prior=sdcar=2"]
    call = [
        "fit",
        "y ~ car(W, area, 'icar')",
        "rows.csv",
        "--data2",
        "W=map.csv",
        "--out",
        "fit.nc",
        "--json",
    ]
    assert main(call + priors) == 0
    assert "Intercept" in json.loads(capsys.readouterr().out)["summary"]
    post = tr.load("fit.nc")
    assert post.log_evidence.value == pytest.approx(marginal(INTRINSIC).logpdf(Y))
    assert post.predict({"area": ["e", "a"]})["y"].shape == (post.draws, 2)
    with pytest.raises(tr.InputError, match=r"'z' in row 1.*not on the map"):
        post.predict({"area": ["z"]})


def test_known_covariance():
    covariance = proper_covariance(MAP, 0.9) + 0.2
    data, priors = ROWS | {"A": pd.DataFrame(covariance, NAMES, NAMES)}, PRIORS | {"sd(Intercept|area)": 2}
    post = tr.fit(tr.formula("y ~ (1 | gr(area, cov=A))", priors=priors), data, seed=1)
    assert post.log_evidence.value == pytest.approx(marginal(4 * covariance).logpdf(Y))
    fitted, new = (post.predict({"area": ["e", "z"]}, kind="mean")["y"] - post["Intercept"][:, None]).T
    assert fitted == pytest.approx(post["Intercept|area"][:, 2])
    assert stats.kstest(new, stats.norm(0, 2 * covariance.diagonal().mean() ** 0.5).cdf).pvalue > 1e-3


def test_the_population_of_related_groups_has_their_known_variances():
    covariance = proper_covariance(MAP, 0.5)
    model = tr.formula("y ~ (1 | gr(area, cov=A))", family="poisson", priors={"sd(Intercept|area)": 0.5})
    post = tr.fit(model, {"y": np.arange(9), "area": CODES, "A": covariance}, seed=1)
    means = post.predict({"area": [0, 3]}, kind="mean", groups="population")["y"]
    expected = np.exp(post["Intercept"][:, None] + 0.25 * covariance.diagonal()[[0, 3]] / 2)
    assert means == pytest.approx(expected, rel=1e-3)


def test_correlated_effects_of_related_groups_have_a_kronecker_covariance():
    known, x = proper_covariance(MAP, 0.9), np.arange(9.0) / 4
    fixed = {"sd(Intercept|area)": 2, "sd(x|area)": 0.5, "cor(Intercept,x|area)": -0.6}
    data = ROWS | {"x": x, "A": pd.DataFrame(known, NAMES, NAMES)}
    post = tr.fit(tr.formula("y ~ (1 + x | gr(area, cov=A))", priors=PRIORS | fixed), data, seed=1)
    design, among = np.column_stack([np.ones(9), x]), np.array([[4, -0.6], [-0.6, 0.25]])
    covariance = 9 + known[np.ix_(CODES, CODES)] * (design @ among @ design.T) + 0.64 * np.eye(9)
    assert post.log_evidence.value == pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(Y))
    new = post.predict({"area": ["z"], "x": 3}, kind="mean", seed=1)["y"][:, 0] - post["Intercept"]
    variance = known.diagonal().mean() * (among @ [1, 3] @ [1, 3])
    assert stats.kstest(new, stats.norm(0, variance**0.5).cdf).pvalue > 1e-3

    counts = tr.formula("y ~ (1 + x | gr(area, cov=A))", family="poisson", priors=fixed)
    post = tr.fit(counts, data | {"y": np.arange(9)}, seed=1)
    means = post.predict({"area": ["g"], "x": 3}, kind="mean", groups="population")["y"][:, 0]
    expected = np.exp(post["Intercept"] + known[0, 0] * (among @ [1, 3] @ [1, 3]) / 2)
    assert means == pytest.approx(expected, rel=1e-3)


REFUSED = [
    ("car(V, gr=area)", MAP, "needs the matrix 'V'.*--data2 V=FILE"),
    ("car(W, gr=area)", MAP, "which of the 7 rows of W is which area"),
    ("car(W)", MAP, "Say with gr="),
    ("car(W, gr=area, type='sar')", TABLE, "type must be"),
    ("car(W, gr=area)", TABLE / (1 + TABLE.sum()), "W must be symmetric"),
    ("car(W, gr=area)", -TABLE, "none can be negative"),
    ("car(W, gr=area)", TABLE.iloc[1:, 1:], "area has 'g', but W has no such row"),
    ("car(W, gr=area)", PAIRS[:-1], "area has 'd', which W lacks"),
    ("car(W, gr=area)", [*PAIRS, ("e", "g", 3)], "two different weights"),
    ("car(W, gr=area)", [(1, 2), (2, 3), (3, 4)], "not those of area"),
    ("car(W, gr=area)", np.ones(5), r"has shape \(5,\)"),
    ("(1 | gr(area, cov=W))", TABLE, "must be positive definite"),
    ("(1 | gr(area, by=y))", TABLE, "by= is not supported"),
    ("(1 | gr(area, cov=2))", TABLE, "takes a column and the name of a matrix"),
    ("(1 | p | gr(area, cov=W)) + (0 + x | p | area)", TABLE + 5 * np.eye(7), "all or none"),
]


@pytest.mark.parametrize(("term", "matrix", "message"), REFUSED)
def test_refusals(term, matrix, message):
    with pytest.raises(tr.InputError, match=message):
        tr.fit(tr.formula(f"y ~ {term}"), ROWS | {"W": matrix, "x": np.arange(9)})

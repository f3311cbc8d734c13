"""Comparisons against closed forms, and their refusals."""

import json

import numpy as np
import pytest
from scipy import stats

import tractable as tr
from tractable.cli import main

Z = 4  # about one false alarm in 15,000
X = np.linspace(-1, 1, 30)
Y = 2 * X + np.random.default_rng(1).normal(size=30)
FLAT = "model { a ~ dnorm(0, 1/4); for (i in 1:30) { response[i] ~ dnorm(a, 1) } }"


@tr.model
def line(m, x, y):
    m.a = tr.Normal(0, 2)
    m.b = tr.Normal(0, 2)
    m.y = tr.Normal(m.a + m.b * x, 1, observed=y)


@tr.model
def improper(m, y):
    m.a = tr.Flat()
    m.y = tr.Normal(m.a, 1, observed=y)


def fit_line(y=Y, **options):
    return tr.fit(line, {"x": X[: len(y)], "y": y}, seed=1, **options)


@pytest.mark.parametrize("method", ["auto", "importance", "metropolis"])
def test_bayes_factors_match_closed_forms_across_front_ends(method):
    fits = {"flat": tr.fit(tr.bugs(FLAT), {"response": Y}, seed=1), "line": fit_line(method=method)}
    found = tr.compare(fits)
    covariance = 4 + np.eye(30)
    sloped, flat = (stats.multivariate_normal.logpdf(Y, cov=covariance + v * np.outer(X, X)) for v in (4, 0))
    factor = found.log_bayes_factor("line", "flat")
    assert abs(factor.value - (sloped - flat)) < Z * factor.error + 1e-8
    assert found.bayes_factor("line", "flat").value == pytest.approx(np.exp(factor.value))
    gaps = found.loos["line"].pointwise - found.loos["flat"].pointwise
    assert found.difference("line", "flat") == pytest.approx((gaps.sum(), np.sqrt(30) * gaps.std(ddof=1)))
    assert list(found.summary().index) == ["line", "flat"] and repr(found).startswith("line predicts best")


def test_improper_priors_have_cross_validation_but_no_bayes_factor():
    fits = {"<b>": tr.fit(improper, {"y": Y}, seed=1), "line": fit_line()}
    found = tr.compare(fits)
    assert found.best == "line" and "log_bayes_factor" not in found.summary()
    assert "&lt;b&gt;" in found._repr_html_() and "<b>" not in found._repr_html_()
    for call in (lambda: found.bayes_factor("line", "<b>"), lambda: tr.compare(fits, evidence=True)):
        with pytest.raises(tr.InputError, match="the prior of a is improper"):
            call()


@pytest.mark.parametrize(
    ("y", "message"),
    [(Y[:-1], "30 observed values, but b has 29"), (np.where(X > 0.99, 0, Y), r"y\[29\] is 0 in b")],
)
def test_different_data_are_refused(y, message):
    with pytest.raises(tr.InputError, match=message):
        tr.compare({"a": fit_line(), "b": fit_line(y)})


def test_densities_are_compared_by_their_evidence():
    fits = {
        name: tr.fit(tr.density(lambda x, s: -0.5 * (x / s) ** 2, x=tr.real()), {"s": s}, seed=1)
        for name, s in {"narrow": 1.0, "wide": 3.0}.items()
    }
    found = tr.compare(fits)
    factor = found.bayes_factor("wide", "narrow")
    assert found.best == "wide" and abs(factor.value - 3) < Z * factor.error + 1e-6
    assert "No cross-validation" in repr(found)


def test_the_command(tmp_path, capsys):
    data = tmp_path / "counts.json"
    data.write_text(json.dumps({"y": np.random.default_rng(2).negative_binomial(1, 0.1, 60).tolist()}))
    families = ["--family", "poisson", "--family", "negative_binomial"]
    assert main(["compare", "y ~ 1", "y ~ 1", str(data), *families, "--seed", "1", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["best"] == "y ~ 1 (negative_binomial)"
    assert answer["models"]["y ~ 1 (poisson)"]["log_bayes_factor"] < 0
    assert main(["compare", "y ~ 1", "sqrt(y) ~ 1", str(data)]) == 2
    assert "same observations" in capsys.readouterr().err
    assert main(["compare", "y ~ 1", str(data)]) == 2


def test_saved_fits_compare_as_they_did_before_saving(tmp_path, capsys):
    data = {"x": X, "y": Y}
    fits = {str(tmp_path / f"{n}.nc"): tr.fit(tr.formula(f"y ~ {n}"), data, seed=1) for n in ("1", "x")}
    for path, post in fits.items():
        post.save(path)
    assert main(["compare", *fits, "--no-evidence", "--json"]) == 0
    saved = json.loads(capsys.readouterr().out)["models"]
    for name, row in tr.compare(fits, evidence=False).rows.items():
        assert saved[name] == pytest.approx(row)
    assert main(["check", next(iter(fits))]) == 0

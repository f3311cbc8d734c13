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


def test_a_density_is_set_against_counts_by_its_mass():
    y = (np.arange(60) < 3).astype(int)
    narrow = tr.bugs("model { a ~ dnorm(0, 1); for (i in 1:60) { y[i] ~ dnorm(a, 16) } }")
    coin = tr.bugs("model { p ~ dbeta(1, 1); for (i in 1:60) { y[i] ~ dbern(p) } }")
    found = tr.compare({"normal": tr.fit(narrow, {"y": y}, seed=1), "coin": tr.fit(coin, {"y": y}, seed=1)})
    a = np.linspace(-1, 1, 2001)[:, None]
    masses = stats.norm.cdf(y + 0.5, a, 0.25) - stats.norm.cdf(y - 0.5, a, 0.25)
    joint = stats.norm.pdf(a) * masses.prod(1, keepdims=True) * 0.001
    its, evidence = found.loos["normal"], found.evidences["normal"]
    assert abs(its.elpd.value - np.log(joint.sum() / (joint / masses).sum(0)).sum()) < Z * its.mcse
    assert abs(evidence.value - np.log(joint.sum())) < Z * evidence.error + 1e-4
    assert found.best == "coin" and "rounded values" in repr(found)


def fit_trick(relation, seen, **data):
    model = tr.bugs(f"model {{ a ~ dnorm(0, 1); for (i in 1:30) {{ {relation} }} }}")
    return tr.fit(model, {"y": Y, "zeros": [seen] * 30, "dummy": [seen] * 30, **data}, seed=1)


@pytest.mark.parametrize(
    ("relation", "seen"),
    [
        ("zeros[i] ~ dpois(C + 0.9189 + 0.5 * pow(y[i] - a, 2))", 0),
        ("phi[i] <- C + pow(y[i] - a, 2) / 2; dummy[i] ~ dpois(phi[i])", 0),
        ("dummy[i] ~ dbern(dnorm(y[i], a, 1) / C)", 1),
    ],
)
def test_the_constant_of_a_trick_does_not_decide(relation, seen):
    with pytest.raises(tr.InputError, match="constant of a zeros or ones trick"):
        tr.compare({str(constant): fit_trick(relation, seen, C=constant) for constant in (1000, 10000)})


def test_tricks_with_one_constant_compare_as_their_distributions_do():
    def factor(relation):
        fits = {name: fit_trick(relation.replace("law", name), 0) for name in ("norm", "logis")}
        return tr.compare(fits).log_bayes_factor("norm", "logis")

    ours, plain = map(factor, ["zeros[i] ~ dpois(1000 - logdensity.law(y[i], a, 1))", "y[i] ~ dlaw(a, 1)"])
    assert abs(ours.value - plain.value) < Z * np.hypot(ours.error, plain.error) + 1e-6


def test_an_unreliable_total_ranks_nothing(tmp_path, capsys):
    data = {"x": X, "y": np.append(Y[:-1], 40).tolist()}
    fits = {str(tmp_path / f"{n}.nc"): tr.fit(tr.formula(f"y ~ {n}"), data, seed=1) for n in ("1", "x")}
    with pytest.raises(tr.UnreliableError, match=r"y\[29\]") as caught:
        tr.compare(fits, refits=0)
    assert "predicts best" not in repr(caught.value.partial)
    for path, post in fits.items():
        post.save(path)
    assert main(["compare", *fits, "--refits", "0", "--no-evidence", "--json"]) == 3
    assert json.loads(capsys.readouterr().out)["best"] is None

"""The hierarchical form, read off the graph, is what the user stated, whichever front end they used."""

import json
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import tractable as tr
from tractable.cli import main

RNG = np.random.default_rng(0)
DATA = {"g": np.tile([1, 2, 3, 4, 5], 4), "x": RNG.normal(size=20), "y": RNG.normal(size=20), "N": 20}
GROUPED = """model {
  mu ~ dnorm(0, 0.04)
  s ~ dnorm(0, 1) T(0, )
  tau <- 1 / s^2
  b ~ dnorm(0, 1)
  for (j in 1:5) { a[j] ~ dnorm(mu, tau) }
  for (i in 1:N) { m[i] <- a[g[i]] + b * x[i]
                   y[i] ~ dnorm(m[i], 1) }
}"""


@tr.model
def grouped(m, g, x, y):
    m.mu = tr.Normal(0, 5)
    m.s = tr.HalfNormal(1)
    m.b = tr.Normal(0, 1)
    m.a = tr.Normal(m.mu, m.s, per=g)
    m.m = m.a[g] + m.b * x
    m.y = tr.Normal(m.m, 1, observed=y)


def lines(model, data=DATA):
    """Without their ranges."""
    statements = tr.explain(model, data, method="nuts").notation.statements
    return [f"{s.subject.text} {s.relation.text} {s.right.text}" for s in statements]


@pytest.mark.parametrize("model", [tr.bugs(GROUPED), grouped])
def test_two_front_ends_read_alike(model):
    assert lines(model)[:3] == ["y[i] ~ Normal(m[i], 1)", "m[i] = a[g[i]] + b * x[i]", "a[j] ~ Normal(mu, s)"]
    assert {"mu ~ Normal(0, 5)", "s ~ HalfNormal(1)"} < set(lines(model))
    outline = tr.explain(model, DATA)
    assert "prod_j p(a[j] | mu, s) prod_i p(y[i] | m[i])" in outline.text
    assert r"{a}_{j} &\sim \text{Normal}({\mu}, s)" in outline.latex
    assert sorted(outline.integrated) == ["a", "b", "mu"]


def form(*formula, data=DATA, **options):
    outline = tr.explain(tr.formula(*formula, **options), data, method="nuts")
    return [f"{line.subject.text} {line.relation.text} {line.right.text}" for line in outline.notation.form]


def test_a_formula_reads_as_in_a_textbook_with_its_likelihood_once():
    data = DATA | {"y": [np.nan, *DATA["y"][1:]], "f": list("abcd") * 5}
    priors = {"Intercept": "Normal(1, 2)", "x": 3, "f": "Normal(0, 4)", "f[b]": "Cauchy(0, 1)", "sigma": 5}
    assert form("y ~ x + f + (1 | g)", data=data, priors=priors | {"sd(Intercept|g)": "HalfNormal(6)"}) == [
        "y[i] ~ Normal(mu[i], sigma)",
        "mu[i] = beta[0] + beta[1] x[i] + beta[2][f[i]] + u[1][g[i]]",
        "u[1][j] ~ Normal(0, tau[1])",
        "beta[0] ~ Normal(1, 2)",
        "beta[1] = 3",
        "beta[2][b] ~ Cauchy(0, 1)",
        "beta[2][c] ~ Normal(0, 4)",
        "beta[2][d] ~ Normal(0, 4)",
        "sigma = 5",
        "tau[1] ~ HalfNormal(6)",
    ]


@pytest.mark.parametrize(
    ("text", "family", "expected"),
    [
        ("g ~ x", "ordinal", ["logit(Pr(g[i] <= k)) = kappa[k] - eta[i]", "eta[i] = beta[1] x[i]"]),
        ("y | se(g) ~ 1", "student", ["y[i] ~ StudentT(nu, mu[i], g[i])", "mu[i] = beta[0]"]),
        (
            "g ~ offset(x); zi ~ y",
            "zero_inflated_poisson",
            [
                "g[i] ~ ZeroInflated(Poisson(mu[i]), pi[i])",
                "log(mu[i]) = beta[0] + x[i]",
                "logit(pi[i]) = beta[1] + beta[2] y[i]",
            ],
        ),
    ],
)
def test_families_in_textbook_form(text, family, expected):
    assert form(text, family=family)[: len(expected)] == expected


@pytest.mark.parametrize(("text", "family"), [("y ~ x + (x | g)", "normal"), ("g ~ x", "categorical")])
def test_a_formula_is_shown_in_the_names_of_its_summary(text, family):
    outline = tr.explain(tr.formula(text, family=family), DATA)
    shown = " ".join([*outline.notation.text(), outline.latex, outline.svg, *outline.integrated])
    assert "with the predictors centred" in shown
    assert "centred" not in shown.replace("with the predictors centred", "")


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        ("z[t] ~ dnorm(a * z[t - 1], 1)", "z[t] ~ Normal(a * z[t-1], 1)"),
        ("z[t] <- a * z[t - 1] - (x[t] - y[t - 1])", "z[t] = a * z[t-1] - (x[t] - y[t-1])"),
        ("z[t] <- 1 / (a * (x[t] + t))", "z[t] = 1 / a / (x[t] + t)"),
        ("z[t] <- a * (x[t] - mean(x[]))", "z[t] = a * (x[t] - mean_k(x[k]))"),
    ],
)
def test_lags_recursions_and_brackets(loop, expected):
    text = f"""model {{ a ~ dunif(0, 1)  z[1] ~ dnorm(0, 1)
        for (t in 2:N) {{ {loop} }}
        for (t in 1:N) {{ y[t] ~ dnorm(z[t], 1) }} }}"""
    assert re.sub(r"\bt\b", "i", expected) in [re.sub(r"\bt\b", "i", line) for line in lines(tr.bugs(text))]


def test_a_random_index_is_a_subscript_and_missing_rows_share_a_line():
    text = """model { for (k in 1:2) { mu[k] ~ dnorm(0, 1) }
        for (i in 1:4) { z[i] ~ dcat(w[])  y[i] ~ dnorm(mu[z[i]], 1) } }"""
    outline = tr.explain(tr.bugs(text), {"w": [0.3, 0.7], "y": [1, np.nan, 2, np.nan]})
    (line,) = (line for line in outline.notation.text() if line.startswith("y["))
    assert " ".join(line.split()) == "y[i] ~ Normal(mu[z[i]], 1) i = 1, ..., 4"


def test_an_expression_too_long_to_read_names_its_variables():
    @tr.model
    def doubling(m):
        m.a = tr.Normal(0, 1)
        x = m.a
        for _ in range(40):
            x = np.tanh(x) + np.sin(x)
        m.y = tr.Normal(x, 1, observed=0.5)

    assert lines(doubling)[0] == "y ~ Normal(f(a), 1)"


def test_the_diagram_tells_roles_apart():
    root = ET.fromstring(tr.explain(tr.bugs(GROUPED), DATA).svg)
    groups = [(g.get("class"), "".join(g.findtext("{*}text", ""))) for g in root.iterfind(".//{*}g")]
    roles = {text: kind.split()[1] for kind, text in groups if kind.startswith("node ")}
    expected = {"y": "observed", "m": "derived", "s": "latent", "x": "input"}
    assert roles == expected | dict.fromkeys(["a", "b", "mu"], "integrated")
    assert sorted(text for kind, text in groups if kind == "cluster") == ["i: 20", "j: 5"]


def test_the_command_plans_without_fitting(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("tractable.planner.loop.attempt", lambda *_: pytest.fail("it fitted"))
    (tmp_path / "m.bug").write_text(GROUPED)
    (tmp_path / "d.json").write_text(json.dumps({key: np.array(x).tolist() for key, x in DATA.items()}))
    files = [str(tmp_path / name) for name in ("m.bug", "d.json", "m.svg")]
    assert main(["explain", *files[:2], "--diagram", files[2]]) == 0
    assert "grid on s: 1 dimension" in capsys.readouterr().out
    assert ET.parse(files[2]).getroot().tag.endswith("svg")


def test_a_long_chain_of_shared_parts_is_written_in_full_and_drawn_in_part():
    chain = "".join(f"b{k + 1} <- (b{k} + b{k}) / 2; " for k in range(1200))
    outline = tr.explain(tr.bugs(f"model {{ b0 ~ dnorm(0, 1); {chain} y ~ dnorm(b1200, 1) }}"), {"y": 1})
    assert len(outline.notation.statements) == 1202 and "150 of 1,202 variables" in outline.svg

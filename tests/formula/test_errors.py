"""Every refusal names its culprit, and text is never run."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import tractable as tr
from tractable.cli import main
from tractable.data import load

DATA = {
    "y": [1.5, -0.2, 3.1, 0.7],
    "x": [0, 1, 2, 4],
    "count": [0, 3, 1, 7],
    "two": [1, 2, 2, 1],
    "share": [0.1, 0.5, 0.3, 0.9],
    "word": ["low", "high", "mid", "low"],
    "answer": ["no", "yes", "no", "yes"],
    "gaps": [1, None, 2, None],
    "stray": ["1", "2", "oops", "4"],
    "same": [0.1] * 4,
    "only": ["a"] * 4,
    "none": [None] * 4,
    "short": [1, 2],
    "matrix": np.ones((4, 2)),
}
FORMULAS = {
    " ": "is empty",
    "y + x": "not a formula",
    "y ~ x +": "column 8: unexpected end",
    "y ~ (x": "closing bracket is missing",
    "y ~ x | word": "column 7: unexpected '|'",
    "y ~ body mass": "between backticks",
    "y ~ `x": "a backtick at each end",
    "y ~ x[0]": "unexpected '['",
    "y ~ x ~ count": "unexpected '~'",
    "y ~ 2 * x": "2 is not a term",
    "y ~ 'x'": "not quotes",
    "y ~ x^2": "write I(x^2)",
    "y ~ x:-count": "removes a term from nothing",
    "y ~ x * (1 | word)": "a term on its own",
    "y ~ x - offset(count)": "a term on its own",
    "y ~ (0 | word)": "needs a term before the bar",
    "y ~ (1 | word) + (x | word)": "Intercept|word twice",
    "y ~ y": "both the response and a predictor",
    "1 ~ x": "must name a column",
    "y ~ " + "(" * 500 + "x" + ")" * 500: "nested more than",
    "y ~ " + "*".join("abcdefghijklmnop"): "the limit is 2,000",
    "y ~ x" + " " * 50_000: "the limit is 50,000",
    "y ~ Count": "Did you mean 'count'?",
    "why ~ x": "needs 'why'",
    "y ~ np.log(share)": "Did you mean 'log'?",
    "y ~ __import__('os')": "cannot call __import__()",
    "y ~ eval('1')(x)": "unexpected '('",
    "y ~ log(x, 2)": "takes one argument",
    "y ~ log(x)": "'log(x)' is -inf in row 1",
    "y ~ scale(sqrt(y))": "'sqrt(y)' is nan in row 2",
    "y ~ log(word)": "it holds text",
    "y ~ I(x + 'a')": "is text, where a number is needed",
    "y ~ log(factor(x))": "cannot be used as a number",
    "y ~ log(poly(x, 2))": "has several columns",
    "y ~ I(word == 'lo')": "Did you mean 'low'?",
    "y ~ bs(x, k=3)": "df=, knots= and degree=",
    "y ~ bs(x, df=2)": "df must be a whole number from 3",
    "y ~ bs(x, df=count)": "not a column",
    "y ~ bs(x, df=4, knots=1)": "not both",
    "y ~ ns(x, knots=9)": "inside the range",
    "y ~ poly(two, 2)": "less than the number of different values",
    "y ~ scale(same)": "all the same",
    "y ~ factor(word, ref='top')": "no such level",
    "y ~ factor(word, levels=c('low', 'mid'))": "is 'high' in row 2",
    "y ~ same": "same does not vary",
    "y ~ x + I(2 * x)": "adds nothing to x",
    "y ~ only": "'a' in every row",
    "y ~ gaps": "'gaps' is missing in row 2 (index 1) and row 4 (index 3)",
    "y ~ (1 | gaps)": "drop_missing=True",
    "y ~ stray": "'oops' in row 3",
    "stray ~ x": "'oops' in row 3",
    "none ~ x": "missing in every row",
    "y ~ x + short": "'short' has shape (2,)",
    "y ~ matrix": "one value a row",
    "y | weight(x) ~ 1": "Did you mean 'weights'?",
    "y | se() ~ 1": "must be se and perhaps sigma",
    "y | se(share) + se(share) ~ 1": "se() twice",
    "y | se(share, sigma=x) ~ 1": "TRUE or FALSE",
    "y | se(x) ~ 1": "'x' is 0 in row 1",
    "y | weights(x - 1) ~ 1": "at least 0",
    "y | cens(count) ~ 1": "-1, 0, 1 or 2",
    "y | cens(word) ~ 1": "has 'high'",
    "y | cens(two) ~ 1": "cens(c, upper)",
    "y | cens(two, share) ~ 1": "must end above y",
    "y | trials(x) ~ 1": "'binomial'",
    "y ~ x; shape ~ x": "can be for sigma",
    "y ~ x; sigma ~ x; sigma ~ 1": "two formulas",
    "word ~ x": "Use family 'categorical'",
    "answer ~ x": "Use family 'bernoulli'",
    "only ~ x": "from 2 to 100",
}
FAMILIES = {
    ("y", "poison"): "Did you mean 'poisson'?",
    ("y", "poisson"): "suit family 'normal'",
    ("share", "bernoulli"): "suit family 'beta'",
    ("exp(y)", "beta"): "suit family 'gamma'",
    ("count", "gamma"): "suit family 'poisson'",
    ("two", "bernoulli"): "'bernoulli' with factor(two)",
    ("I(x > 1)", "lognormal"): "suit family 'bernoulli'",
    ("count", "binomial"): "count | trials(n)",
    ("count | trials(5)", "binomial"): "is 7 in row 4 (index 3), but it must be at most 5",
    ("word", "bernoulli"): "'categorical'",
    ("word", "ordinal"): "factor(word, levels=c('high', 'low', 'mid'))",
    ("y", "ordinal"): "holds measurements",
    ("stray", "categorical"): "'oops' in row 3",
}
PRIORS = [
    ({"X": "Normal(0, 1)"}, "Did you mean 'x'?"),
    ({"word[top]": 0}, "word[mid]"),
    ({"x": "Norml(0, 1)"}, "Did you mean 'Normal'?"),
    ({"x": "Normal(0, 1"}, "The prior of x, line 1, column 12"),
    ({"x": "Normal(0, 1, 2)"}, "the arguments of Normal are loc, scale"),
    ({"x": "Normal(0, -1)"}, "scale of x"),
    ({"x": "Normal(0, 1/0)"}, "division by zero"),
    ({"x": "Normal(mu, 1)"}, "'mu' is not a number"),
    ({"x": "Normal(0, 1, observed=1)"}, "no observed="),
    ({"x": "open('file')"}, "not a distribution"),
    ({"x": tr.Poisson(1)}, "continuous distribution"),
    ({"x": tr.Normal([0, 1], 1)}, "x has shape ()"),
    ({"sigma": 0}, "must lie between 0"),
    ({"sigma": tr.Dirichlet([1, 1])}, "distribution of one number"),
    ({"sigma": "Gamma(2, 1)"}, "rate="),
    ({"cor(answer)": "lkj(2)"}, "write LKJ(eta=2)"),
    ({"cor(Intercept,x|answer)": "Normal(0, 1)"}, "must be LKJ(2, eta)"),
    (["x"], "must go by name"),
]


def assert_refused(message, *texts, data=DATA, **options):
    with pytest.raises(tr.InputError, match=re.escape(message)):
        tr.formula(*texts, **options).build(load(data))


@pytest.mark.parametrize("text", FORMULAS, ids=lambda text: text[:40])
def test_bad_formula(text):
    assert_refused(FORMULAS[text], text)


@pytest.mark.parametrize(("left", "family"), FAMILIES)
def test_response_that_does_not_suit_the_family(left, family):
    assert_refused(FAMILIES[left, family], f"{left} ~ 1", family=family)


@pytest.mark.parametrize(("priors", "message"), PRIORS)
def test_bad_prior(priors, message):
    assert_refused(message, "y ~ x + word + (x | answer)", priors=priors)


def test_other_refusals():
    assert_refused("takes identity or log", "y ~ x", link="logit")
    assert_refused("Data go to tr.fit", "y ~ x", DATA)
    assert_refused("no complete rows", "y ~ none", drop_missing=True)
    assert_refused("must be a distribution", "two ~ x", family="ordinal", priors={"cutpoints": 0})
    many = {"y": np.arange(6000), "a": np.arange(6000) % 31}
    assert_refused("suit a group term", "a ~ factor(y)", data=many)
    days = {"y": range(28), "day": [f"day {day + 1}" for day in range(28)]}
    assert_refused("a different category in every row", "y ~ day", data=days)
    assert_refused("the limit is 30", "y ~ (factor(a) | a)", data=many)
    assert_refused("Colons", "y ~ (1 | a:b)", data={"y": [1, 2], "a": ["p:q", "p"], "b": ["r", "q:r"]})


def test_the_command(tmp_path, capsys):
    (path := tmp_path / "data.csv").write_text("y,the dose,g\n1,0.5,a\n3,1,a\n2,NA,b\n7,2,b\n4,3,c\n0,0,c\n")
    command = [
        "fit",
        "y ~ poly(`the dose`, degree=1) + (1 | g)",
        str(path),
        "--family",
        "poisson",
        "--seed",
        "1",
    ]
    assert main(command) == 2
    assert "line 4 of 'data.csv'" in capsys.readouterr().err
    command += ["--drop-missing", "--prior", "poly(the dose,degree=1)=Normal(0, scale=3)"]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert "poly(the dose, degree=1) ~ Normal(0, 3), as given" in printed
    assert "sd(Intercept|g) ~ HalfNormal(2.5)" in printed
    assert main([*command, "--json"]) == 0
    assert {"Intercept", "Intercept|g[b]"} < json.loads(capsys.readouterr().out)["summary"].keys()
    assert main([*command, "--prior", "Normal(0, scale=1)"]) == 2
    assert main(["fit", "model.bug", "--family", "poisson"]) == 2
    assert "are for a formula" in capsys.readouterr().err


def test_a_formula_does_not_load_pandas():
    code = "import sys, tractable; tractable.formula('y ~ x'); assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)

"""Damaged texts and files end in an answer or in one of our two errors, and never in anything else."""

import contextlib
import re
import tempfile
from pathlib import Path

import numpy as np
from properties.models import model
from properties.search import for_all

import tractable as tr

ANYWHERE = [*"()[]{},;:~+-*/^|=<>!&%$#'\"`.\\\n\t\x00 é٣²01", "", "-1", "1e308", "1e-320", "1e999", "NA"]
IN_BUGS = re.split(
    " ",
    "<- for in model data var T( I( %*% i j N G x y a b X P [] [,] [1:2] [0] [2:1] dnorm dbern dcat "
    "dmnorm dwish ddirch dinterval dsum dmulti dunif dt dpois dflat sum c rep sort rank inverse log logit "
    "step dim length t",
)
IN_FORMULAS = re.split(
    " ",
    "|| (1|g) (x|g) y x g h k word log( I( poly( bs( factor( offset( scale( trials(k) se(w) cens(h) "
    "weights(w) sigma TRUE Normal Gamma LKJ Truncated( Dirichlet Mixture Ordered Censored c( rate= shape= "
    "per= observed=",
)
IN_FILES = re.split(" ", "null true NaN [] {} [[1],[2]] c( list( .Dim NULL 1:3 rep( <- y x L \r\n \ufeff 1,5")
FORMULAS = [
    ("y ~ x * word + (1 + x | g)", "normal"),
    ("y | se(w, sigma=TRUE) ~ poly(x, 2) + (1 | g/h); sigma ~ x", "normal"),
    ("k | trials(9) ~ 0 + factor(h) + I(x^2)", "binomial"),
    ("k ~ bs(x, df=4) + offset(log(w)) + (0 + x || g)", "poisson"),
    ("y | weights(w) + cens(h > 1) ~ (x + w)^2 - x:w", "normal"),
]
PRIORS = ["Normal(0, 2.5)", "Truncated(StudentT(3, 0, 1), lower=0)", "Gamma(2, rate=1/sqrt(2))", "0.5"]
FILES = {
    "data.csv": 'x,y,"g"\n0.5,1.2,a\n1,NA,b\n2,3e0,a\n',
    "data.txt": "x[] y[] g[]\n0.5 1.2 1\n1 NA 2\n2 3 1\nEND\n",
    "data.tsv": "x\ty\tg\n0,5\t1,2\ta\n1\t\tb\n2\t3\ta\n",
    "data.json": '{"x": [0.5, 1, 2], "y": [1.2, null, 3], "g": ["a", "b", "a"], "M": [[1, 2], [3, 4]]}',
    "data.jsonl": '{"x": 0.5, "y": 1.2, "g": 1}\n{"x": 1, "g": 2}\n',
    "data.R": "x <- c(0.5, rep(1, 2))\ny <- structure(c(1, NA, 3), .Dim=3L)\ng <- 1:3\nM <- matrix(1:4,2)",
    "data.dat": 'list(x = c(0.5, 1), y = c(1, NA), g = structure(c(1L, 2L), levels = c("a", "b")))',
}
ROWS, RNG = np.arange(24), np.random.default_rng(0)
TABLE = {"y": RNG.normal(size=24), "x": RNG.normal(size=24), "k": ROWS % 5, "w": 1 + ROWS % 2}
TABLE |= {"g": ROWS // 6, "h": ROWS % 3, "word": np.array(["a", "b"])[ROWS // 12]}


def mutated(pick, text, words):
    tokens = re.findall(r"[\w.]+\s*|.\s*", text, re.DOTALL)
    for _ in range(pick(1, 1, 2, 3)):
        place, new = pick(*range(len(tokens))), pick(*pick(ANYWHERE, words, tokens))
        if pick(True, False):  # a word for a word gets past the parser
            place = pick(
                place, *(at for at, old in enumerate(tokens) if old[:1].isalnum() == new[:1].isalnum())
            )
        tokens[place : place + pick(1, 1, 0, 2)] = [new]
    return "".join(tokens)


def fit_or_refuse(make, data):
    with contextlib.suppress(tr.InputError, tr.UnreliableError):
        repr(tr.fit(make(), data, seed=1, ess=100, max_seconds=0.1))


def damaged_bugs(pick):
    case = model(pick)
    return mutated(pick, case.bugs, IN_BUGS), case


@for_all(damaged_bugs, 100)
def test_bugs(case):
    fit_or_refuse(lambda: tr.bugs(f"model {{\n{case[0]}\n}}"), case[1].data())


def damaged_formula(pick):
    text, family = pick(*FORMULAS)
    return mutated(pick, text, IN_FORMULAS), pick(family, family, "student", "gamma", "bernoulli")


@for_all(damaged_formula, 100)
def test_formulas(case):
    fit_or_refuse(lambda: tr.formula(case[0], family=case[1]), TABLE)


@for_all(lambda pick: {pick("x", "sigma"): mutated(pick, pick(*PRIORS), IN_FORMULAS)}, 100)
def test_priors(case):
    fit_or_refuse(lambda: tr.formula("y ~ x", priors=case), TABLE)


@tr.model
def grouped(m, x, y, g):
    m.a = tr.Normal(0, 1, per=g)
    m.y = tr.Normal(m.a[g] * x, 1, observed=y)


def damaged_file(pick):
    name = pick(*FILES)
    return name, mutated(pick, FILES[name], IN_FILES)


@for_all(damaged_file, 200)
def test_data_files(case):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, case[0])).write_bytes(case[1].encode())
        fit_or_refuse(lambda: grouped, path)
        fit_or_refuse(
            lambda: tr.bugs("model { a ~ dnorm(0, 1); for (i in 1:2) y[i] ~ dnorm(a * x[i], 1) }"), path
        )

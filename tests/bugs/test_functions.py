"""Operators and functions, on data and on random arguments."""

import numpy as np
import pytest
from bugs.tools import build, computed
from scipy import linalg, special, stats

from tractable import expressions as ex
from tractable.frontends.bugs.functions import FUNCTIONS
from tractable.frontends.bugs.probability import PROBABILITY_FUNCTIONS

V, W = np.array([0.3, 0.9, 0.1]), np.array([2.0, -1.0, 4.0])
M = np.array([[2, 0.5, 0.1], [0.5, 1, -0.3], [0.1, -0.3, 1.5]])
R = np.arange(6.0).reshape(2, 3)

AS_JAGS_PRINTS = {
    "1:5-1": [0, 1, 2, 3, 4],
    "2*1:3": [2, 4, 6],
    "-1:2": [-1, 0, 1, 2],
    "1:4/2": [0.5, 1, 1.5, 2],
    "1:3>2": [0, 0, 1],
    "2^3^2": 512,
    "-2^2": -4,
    "2^-1": 0.5,
    "2**3": 8,
    "1--1": 2,
    "1||0&&0": 1,
    "-c(1,2)%*%1:2": -5,
    "1.e3 + .5 + 1E-2": 1000.51,
    "round(c(2.5,-2.5,-2.6,-0.5))": [3, -2, -3, 0],
    "dround(c(2.5,2.567,1234), c(0,2,-2))": [2, 2.57, 1200],
    "equals(.1+.2,.3)": 1,
    "(.1+.2)==.3": 0,
    "rank(c(3,1,3,2))": [3, 1, 4, 2],
    "order(c(3,1,3,2))": [2, 4, 1, 3],
    "rep(c(1,2),2)": [1, 2, 1, 2],
    "rep(c(1,2),c(2,1))": [1, 1, 2],
    "dinterval(2,c(1,2,3))": 1,
    "dsum(c(1,2),c(3,4))": [4, 6],
    "interp.lin(5,c(1,2),c(3,4))": 4,
    "dhyper(2,5,6,4,2)": 0.436364,
    "pgen.gamma(1.3,2,.7,1.5)": 0.215863,
    "dnt(1,.5,4,5)": 0.422813,
    "qnt(.3,.5,4,5)": 0.246832,
    "dnchisqr(2,3,1.5)": 0.154963,
    "dexp(-1,1)": 0,
    "qpois(c(0,1),2)": [0, np.inf],
    "logdensity.sample(c(1,1,0,0),c(1,2,3,4),2)": -2.8622,
    "logdensity.rw1(c(-1,.5,.5),2,1:3)": -3.39473,
    "logdensity.multi(c(1,2),c(1,3),3)": -0.863046,
    "logdensity.interval(1,2,c(1,3))": 0,
}

TRIGONOMETRY = {
    f"{prefix}{name}({argument})": getattr(np, "arc" * bool(prefix) + name)(V + (argument != "v"))
    for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    for prefix in ("", "a", "arc")
    for argument in ["v + 1" if name == "cosh" else "v"]
}
BY_NUMPY = TRIGONOMETRY | {
    "mexp(v %*% t(w))": linalg.expm(np.outer(V, W)),
    "abs(w) + exp(w) - log(v) * sqrt(v) / pow(v, w)": abs(W) + np.exp(W) - np.log(V) * V**0.5 / V**W,
    "expit(w) + 2 * iprobit(w) + lgamma(v)": special.expit(W) + 2 * special.ndtr(W) + special.gammaln(V),
    "logit(v) + 2 * ilogit(w)": special.logit(V) + 2 * special.expit(W),
    "cloglog(v) + 2 * icloglog(w)": np.log(-np.log(1 - V)) + 2 * (1 - np.exp(-np.exp(W))),
    "probit(v) + 2 * phi(w)": stats.norm.ppf(V) + 2 * stats.norm.cdf(W),
    "loggam(v) + 2 * logfact(v)": special.gammaln(V) + 2 * special.gammaln(V + 1),
    "step(w - 2) + trunc(w * v * 3) + round(v)": (W >= 2) + np.trunc(W * V * 3) + V.round(),
    "ifelse(w > 0 && !(v >= 0.3) || w <= -1, v, 7)": [7, 0.9, 0.1],
    "(w < 2) + 2 * (w != 4) + 4 * (w == 2) + 8 * equals(w, 4)": [6, 3, 8],
    "w %% 3 + 10 * +w %/% 3": W % 3 + 10 * (W // 3),
    "c(sum(v, w), prod(v, 2), max(v, w), min(r, v))": [6.3, 2 * V.prod(), 4, 0],
    "c(mean(r), sd(w), inprod(v, w), logdet(m))": [2.5, W.std(ddof=1), V @ W, np.linalg.slogdet(M)[1]],
    "c(length(r), dim(r), length(r[1, ]))": [6, 2, 3, 3],
    "c(r, v)": [*R.ravel("F"), *V],
    "inverse(m) %*% t(r)": np.linalg.solve(M, R.T),
    "v %*% m %*% w": V @ M @ W,
    "r[, 2:3] %*% m[1:2, 3]": R[:, 1:] @ M[:2, 2],
    "c(sort(v), order(v), rank(v))": [0.1, 0.3, 0.9, 3, 1, 2, 2, 3, 1],
    "c(ranked(v, 2), rank(v, 2))": [0.3, 3],
    "interp.lin(v[1], c(0, 0.2, 1), w)": np.interp(0.3, [0, 0.2, 1], W),
    "dsum(dround(v, 0), rep(dinterval(v[1], sort(w)), 3))": [1, 2, 1],
}


@pytest.mark.parametrize(("text", "expected"), AS_JAGS_PRINTS.items())
def test_as_jags(text, expected):
    np.testing.assert_allclose(computed(f"x <- {text}"), expected, rtol=5e-6)


@pytest.mark.parametrize(("text", "expected"), BY_NUMPY.items(), ids=list(BY_NUMPY))
def test_on_data_and_on_unknowns(text, expected):
    arrays = {"v": V, "w": W, "m": M, "r": R}
    np.testing.assert_allclose(computed(f"x <- {text}", arrays), expected)
    priors = """for (i in 1:3) { v[i] ~ dnorm(0, 1); w[i] ~ dnorm(0, 1)
        for (j in 1:3) { m[i, j] ~ dnorm(0, 1) }; for (j in 1:2) { r[j, i] ~ dnorm(0, 1) } }"""
    np.testing.assert_allclose(computed(f"{priors} x <- {text}", **arrays), expected)


def test_every_function_is_tried():
    tried = " ".join([*AS_JAGS_PRINTS, *BY_NUMPY])
    names = {name for name in FUNCTIONS.keys() - PROBABILITY_FUNCTIONS.keys() if not name.endswith("<-")}
    assert [name for name in names if name.removeprefix("unary ") not in tried] == []


@pytest.mark.parametrize(
    ("link", "inverse"),
    [("log", np.exp), ("logit", special.expit), ("probit", special.ndtr), ("cloglog", stats.gumbel_l.cdf)],
)
def test_links(link, inverse):
    np.testing.assert_allclose(computed(f"for (i in 1:3) {{ {link}(x[i]) <- w[i] }}", {"w": W}), inverse(W))


def test_array_functions_within_loops():
    text = """for (i in 1:2) { for (j in 1:3) {
        x[i, j] <- r[i, ] %*% m[, j] + inprod(r[i, ], v) + max(r[i, ], j) + sum(sort(m[j, ]) * (1:3)) } }"""
    expected = R @ M + (R @ V)[:, None] + np.maximum.outer(R.max(1), [1, 2, 3]) + np.sort(M) @ [1, 2, 3]
    np.testing.assert_allclose(computed(text, {"r": R, "m": M, "v": V}), expected)


def test_a_quantile_has_its_derivative():
    model = build("a ~ dexp(1); p ~ dbeta(1, 1); x <- qgamma(p, a, 2)")
    a, p = (site.variable for site in model.sites)
    slopes = ex.gradient(model.quantity("x").node, [a, p])
    found = ex.evaluate(slopes, {a: np.array([3.0]), p: np.array([0.2])}, 1)
    by_shape = np.diff(stats.gamma.ppf(0.2, [3 - 1e-5, 3 + 1e-5], scale=0.5)) / 2e-5
    law = stats.gamma(3, scale=0.5)
    np.testing.assert_allclose(np.ravel(found), [*by_shape, 1 / law.pdf(law.ppf(0.2))], rtol=1e-6)


def test_zero_times_the_log_of_zero_is_zero():
    text = "p ~ dbeta(1, 1); for (i in 1:2) { x[i] <- r[i] * (log(r[i]) - log(5 * p)) }"
    np.testing.assert_allclose(computed(text, {"r": [0, 3]}, p=0.4), [0, 3 * np.log(1.5)])
    assert computed("k ~ dpois(2); x <- k * log(k / 2)", k=0) == 0
    assert computed("k ~ dpois(2); x <- -k * log(k)", k=0) == 0

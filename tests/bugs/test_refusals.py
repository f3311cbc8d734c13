"""Bad models and data: each message names the place, the element, the value and the rule."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from bugs.tools import build

import tractable as tr
from tractable.data import load

DATA = {"y": [1, 2.5, -3], "g": [1, 0, 2], "k": [0, 1, 4], "gap": [1, np.nan, 3], "M": np.ones((2, 3))}
M = "m ~ dnorm(0, 1);"
EACH = M + "for (i in 1:3) "

REFUSED = {
    "x ~ dnorm(0, 1": "unexpected '}'. Expected ',' or ')'",
    "x <- 1 < 2 < 3": "'<', which cannot be chained",
    "x <- 3 $ 4": "unexpected '$'",
    "x ~ dnrom(0, 1)": "no distribution 'dnrom'. Did you mean 'dnorm'?",
    "x <- ilogt(1)": "no function 'ilogt'. Did you mean 'ilogit'?",
    "sqrt(x) <- 1": "no link function 'sqrt'. The links are log, logit, probit, cloglog",
    "x ~ car.l1(g, g, g, 1)": "'car.l1' is not supported",
    M + "x <- cut(m)": "'cut' is not supported",
    "x ~ dnorm(0)": "dnorm(mean, precision) takes 2 argument(s), not 1",
    "x <- exp(1, 2)": "exp takes 1 argument(s), not 2",
    "x <- gapp": "'gapp' is neither in the data nor defined in the model. Did you mean 'gap'?",
    EACH + "y[i] ~ dgamma(1, exp(m))": "y[3] is -3, but under its Gamma distribution it must be positive",
    EACH + "y[i] ~ dpois(exp(m))": "y[2] is 2.5, but under its Poisson distribution it must be a whole",
    EACH + "k[i] ~ dbin(ilogit(m), 3)": "k[3] is 4, but under its Binomial",
    EACH + "x[i] ~ dnorm(m, y[i])": "precision of x[3] (dnorm) is -3, from y[3] = -3, but must be positive",
    EACH
    + "y[i] ~ dnorm(m, 1) T(0,)": "y[3] is -3, but under its Truncated distribution it must be at least 0",
    EACH + "x[i] <- y[g[i]]": "g[2] is 0, but they run from 1 to 3",
    EACH + "x[i] <- y[i + 1]": "i + 1 is 4 when i = 3, but they run from 1 to 3",
    EACH + "x[i] <- g[y[i]]": "y[2] is 2.5, but a subscript must be a whole number",
    EACH + "x[i] <- m * gap[i]": "gap[2] is missing in the data",
    EACH + "x[i] <- m * log(y[i])": "log(y[i]) is not defined: y[3] is -3",
    EACH + "x[i] <- m / g[i]": "m / g[i] divides by zero: g[2] is 0",
    EACH + "x[i] <- sum(y[1:(i - 1)])": "the subscript 1:(i - 1) of y selects nothing",
    EACH + "x[i] <- m * y": "x[i] is a scalar, but is set to a vector of length 3",
    EACH + "x[i] ~ dnorm(y, 1)": "a vector of length 3 does not match a scalar",
    EACH + "x <- i": "x is defined more than once",
    EACH + "y[i] <- m": "y[1] is in the data, so the model cannot also compute it",
    EACH + "x[i] ~ dnorm(m, 1) I(0,)": "may mean truncation or censoring",
    EACH + "g[i] ~ dinterval(y[i], 2)": "g[1] is 1, but must be dinterval(1, [2]), which is 0",
    EACH + "k[i] ~ dinterval(m, c(0, 1))": "k[3] is 4, but under its dinterval",
    EACH + "g[i] ~ dinterval(m, c(2, 1))": "is [2, 1], but must be in increasing order",
    EACH + "y[i] ~ dround(m, 0)": "y[2] is 2.5, but must be dround(2.5, 0), which is 2",
    M + "y[1] ~ dsum(exp(m), m^2)": "the sum y[1] cannot be observed",
    M + "x <- y[m]": "m is a subscript of y, so it must be a whole number, but m is continuous",
    M + "x[m] <- 1": "m is continuous",
    "z ~ dbern(0.5); x <- y[z]": "z is a subscript of y, and can be 0, but they run from 1 to 3",
    "z ~ dpois(1); for (i in 1:z) x[i] <- 1": "must be fixed by the data, but this one depends on z",
    "for (i in 1:y) x[i] <- 1": "y is a vector of length 3, but the end of a range must be a scalar",
    "for (i in 1:1.0E12) x[i] <- 1": "the limit is",
    "x <- y + M[, 1]": "a vector of length 2 does not match a vector of length 3",
    "x <- M %*% M": "a 2 by 3 matrix cannot be multiplied by a 2 by 3 matrix",
    "x <- max(3:2)": "in 'max', there are no elements",
    "x ~ dunif(0, 1); k[2] ~ dinterval(x, 2)": "in the interval that k sets, the lower of x",
    "x <- M[1]": "M is a 2 by 3 matrix, but is given 1 subscript(s)",
    "x <- dnorm(1, 0, -1)": "the precision is -1, but must be positive",
    "x[1:2] ~ ddirch(k + 1)": "x is a vector of length 2 here, but ddirch gives a vector of length 3",
    "x[1:3] ~ ddirch(k + 1) T(0,)": "cannot be bounded",
    "gap ~ dmulti(k + 1, 5)": "A row of gap is partly missing",
    "b[2] <- 1; x <- sum(b)": "b[1] is used, but nothing defines it",
    "a <- b + 1; b ~ dnorm(a, 1)": "cycle: a and b depend on each other",
    "m ~ dnorm(mean(y), 1); y[1] ~ dnorm(m, 1)": "Statistics of the data belong in a data block",
    "var y[4]; model { x <- y }": "declared as a vector of length 4, but in the data is a vector of length 3",
    "data { x ~ dflat() } model { }": "a data block only simulates",
    "for (i in 1+1:2) x[i] <- 1": "JAGS reads this range as 1 + (1:2), and WinBUGS as (1 + 1):2. Both",
}


@pytest.mark.parametrize("text", REFUSED)
def test_refusal(text):
    with pytest.raises(tr.InputError, match=rf"^Line 1, column \d+: .*{re.escape(REFUSED[text])}"):
        build(text, DATA)


def test_the_position_is_that_of_the_fault():
    with pytest.raises(tr.InputError, match=r"^Line 3, column 13: 'nu'"):
        build("model {\n  mu ~ dnorm(0, 1)\n  x ~ dnorm(nu, 1)\n}")


@pytest.mark.parametrize("source", ["absent.bug", "x ~ dnorm(0, 1)", "data { }", "", ".", None])
def test_what_is_no_model(source):
    with pytest.raises(tr.InputError, match="model"):
        tr.bugs(source)


def mutants(path, count):
    """The model with one word or sign dropped, or replaced by another of its own."""
    tokens = re.findall(r"[\w.]+|<-|%\*%|\S", re.sub("#.*", "", path.read_text()))
    words = [token for token in tokens if token[0].isalnum()]
    rng = random.Random(path.name)
    for _ in range(count):
        place = rng.randrange(len(tokens))
        new = rng.choice(
            ["", *words, "0"] if tokens[place] in words else ["", ":", "-", ",", "~", "<-", "%*%"]
        )
        yield " ".join([*tokens[:place], new, *tokens[place + 1 :]])


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("models/*.bug")), ids=lambda path: path.stem
)
def test_a_slip_raises_no_other_exception(path):
    data = load(path.with_suffix(".json"))
    for text in mutants(path, 40):
        try:
            tr.bugs(text + "\n").build(data)
        except tr.InputError as error:
            assert str(error).startswith("Line "), text

"""Random small models, each written twice: in Python and in BUGS.

A phrase is a pair of spellings. A model declares whichever variables its phrases mention. All locations
and scales are in multiples of `unit`, so the same model can be stated in other units.
"""

import re
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

import tractable as tr

EACH_GROUP, EACH_ROW = "for (j in 1:G) ", "for (i in 1:N) "


def _scale(name):
    return [
        (f"m.{name} = tr.HalfNormal(unit)", f"{name} ~ dnorm(0, 1 / unit^2) T(0,)"),
        (f"m.{name} = tr.Uniform(0, 4 * unit)", f"{name} ~ dunif(0, 4 * unit)"),
        (
            f"m.{name}_p = tr.Gamma(3, rate=2 * unit**2); m.{name} = m.{name}_p**-0.5",
            f"{name}_p ~ dgamma(3, 2 * unit^2); {name} <- 1 / sqrt({name}_p)",
        ),
        (f"m.{name} = 0.8 * unit", f"{name} <- 0.8 * unit"),
    ]


# Each may mention those above it.
PRIORS = {
    "sigma": _scale("sigma"),
    "tau": _scale("tau"),
    "a": [
        ("m.a = tr.Normal(0, 2 * unit)", "a ~ dnorm(0, 0.25 / unit^2)"),
        ("m.a = tr.Normal(unit, 2 * m.sigma)", "a ~ dnorm(unit, 1 / (4 * sigma^2))"),
        ("m.a = tr.Logistic(0, unit)", "a ~ dlogis(0, 1 / unit)"),
    ],
    "c": [
        ("m.c = tr.Normal(0, 1)", "c ~ dnorm(0, 1)"),
        ("m.c = tr.Uniform(-1, 1)", "c ~ dunif(-1, 1)"),
    ],
    "b": [
        ("m.b = tr.Normal(0, unit, shape=3)", "for (j in 1:3) b[j] ~ dnorm(0, 1 / unit^2)"),
        ("m.b = tr.Normal(m.a, m.tau, shape=3)", "for (j in 1:3) b[j] ~ dnorm(a, pow(tau, -2))"),
        (
            "m.b = tr.MultivariateNormal(np.zeros(3), precision=P / m.tau**2)",
            "b[1:3] ~ dmnorm(c(0, 0, 0), P / tau^2)",
        ),
        (
            "m.b_p = tr.Normal(0, unit, shape=2); m.b = np.append(0, m.b_p)",
            "b[1] <- 0; for (j in 1:2) { b_p[j] ~ dnorm(0, 1 / unit^2); b[j + 1] <- b_p[j] }",
        ),
    ],
    "u": [
        ("m.u = tr.Normal(0, m.tau, shape=G)", EACH_GROUP + "u[j] ~ dnorm(0, 1 / tau^2)"),
        ("m.u = tr.Normal(m.a, m.tau, shape=G)", EACH_GROUP + "u[j] ~ dnorm(a, 1 / (tau * tau))"),
        (
            "m.u = tr.RandomWalk(m.tau, shape=G) if G > 1 else tr.Normal(0, m.tau, shape=1)",
            "u[1] ~ dnorm(0, 1 / tau^2); for (j in 2:G) u[j] ~ dnorm(u[j - 1], 1 / tau^2)",
        ),
        (
            "m.u_p = tr.Normal(0, 1, shape=G); m.u = m.tau * np.cumsum(m.u_p)",
            EACH_GROUP + "{ u_p[j] ~ dnorm(0, 1); u[j] <- tau * sum(u_p[1:j]) }",
        ),
    ],
    "v": [
        (
            "m.v = tr.Normal(0, unit, shape=(G, 3))",
            EACH_GROUP + "for (k in 1:3) v[j, k] ~ dnorm(0, 1 / unit^2)",
        ),
        (
            "m.v = tr.Normal(m.u[:, None] + m.b, m.sigma)",
            EACH_GROUP + "for (k in 1:3) v[j, k] ~ dnorm(u[j] + b[k], 1 / sigma^2)",
        ),
        (
            "m.v = tr.MultivariateNormal(m.b, precision=P / unit**2, shape=(G, 3))",
            EACH_GROUP + "v[j, 1:3] ~ dmnorm(b, P / unit^2)",
        ),
    ],
    "q": [
        ("m.q = tr.Normal(0, 1, observed=q)", EACH_ROW + "q[i] ~ dnorm(0, 1)"),
        ("m.q = tr.Normal(m.c * x, 1, observed=q)", EACH_ROW + "q[i] ~ dnorm(c * x[i], 1)"),
    ],
    "p": [
        ("m.p = tr.Beta(2, 3)", "p ~ dbeta(2, 3)"),
        ("m.p = tr.Uniform(0, 1)", "p ~ dunif(0, 1)"),
    ],
    "rate": [
        ("m.rate = tr.Exponential(rate=1)", "rate ~ dexp(1)"),
        ("m.rate = tr.Gamma(3, rate=2 / m.p)", "rate ~ dgamma(3, 2 / p)"),
    ],
    "rates": [("m.rates = tr.Gamma(2, rate=m.rate, shape=G)", EACH_GROUP + "rates[j] ~ dgamma(2, rate)")],
    "shares": [("m.shares = tr.Dirichlet([1, 2, 3])", "shares[1:3] ~ ddirch(c(1, 2, 3))")],
    "on": [("m.on = tr.Bernoulli(m.p)", "on ~ dbern(p)")],
    "z": [
        ("m.z = tr.Bernoulli(m.p, shape=G)", EACH_GROUP + "z[j] ~ dbern(p)"),
        ("m.z = tr.Binomial(2, 0.3, shape=G)", EACH_GROUP + "z[j] ~ dbin(0.3, 2)"),
    ],
}
TERMS = [
    ("m.a", "a"),
    ("m.a * x", "a * x[i]"),
    ("x * unit", "x[i] * unit"),
    ("m.b[1] * w", "b[2] * w[i]"),
    ("m.b[h]", "b[h[i] + 1]"),
    ("X @ m.b", "inprod(X[i, ], b)"),
    ("(X[:, 1:] * m.b[:-1]).sum(1)", "sum(X[i, 2:3] * b[1:2])"),
    ("m.b @ P @ X.T / 3", "inprod(b %*% P, X[i, ]) / 3"),
    ("m.u[g]", "u[g[i] + 1]"),
    ("m.u[::-1][g] * w", "u[G - g[i]] * w[i]"),
    ("m.u[g] - m.u.mean()", "u[g[i] + 1] - mean(u)"),
    ("m.v[g, h]", "v[g[i] + 1, h[i] + 1]"),
    ("(m.v[g] * X).sum(-1)", "inprod(v[g[i] + 1, ], X[i, ])"),
    ("m.b[0] * m.q", "b[1] * q[i]"),
    ("unit * m.q", "unit * q[i]"),
    ("np.where(w > 0, m.a * np.log(w), 0)", "a * log(w[i] + equals(w[i], 0))"),
    ("np.where(w > 0, m.a / w, m.b[0])", "ifelse(w[i] > 0, a / max(w[i], 1), b[1])"),
]
JOINS = [
    *[("{} + {}", "{} + {}")] * 3,
    ("{} - ({}) / 2", "{} - ({}) / 2"),
    ("np.where(x > 0, {}, {})", "ifelse(x[i] > 0, {}, {})"),
    ("{} + m.c * ({})", "{} + c * ({})"),
    ("{} + ({}) / (1 + m.p * w)", "{} + ({}) / (1 + p * w[i])"),
    ("np.where(x > m.c, {}, {})", "ifelse(x[i] > c, {}, {})"),
    ("{} + m.on * ({})", "{} + on * ({})"),
    ("np.where(m.z[g] == 0, {}, {})", "ifelse(z[g[i] + 1] == 0, {}, {})"),
]
SPREADS = [
    *[("m.sigma", "1 / sigma^2")] * 2,
    ("m.sigma * (1 + w)", "pow(sigma * (1 + w[i]), -2)"),
    ("np.where(w > 0, m.sigma, m.tau)", "ifelse(w[i] > 0, 1 / sigma^2, 1 / tau^2)"),
    ("unit / np.sqrt(m.rates[g])", "rates[g[i] + 1] / unit^2"),
    ("np.sqrt(m.sigma**2 + w * unit**2)", "1 / (sigma^2 + w[i] * unit^2)"),
]
RATES = [
    ("m.rate", "rate"),
    ("m.rates[g] * (1 + w)", "rates[g[i] + 1] * (1 + w[i])"),
    ("m.rate * m.rates[g]", "rate * rates[g[i] + 1]"),
    ("m.rate**(1 + w)", "rate^(1 + w[i])"),
    ("np.where(x > m.c, m.rate, 1 / m.rates[0])", "ifelse(x[i] > c, rate, 1 / rates[1])"),
    ("m.rate * (1 + m.z[g])", "rate * (1 + z[g[i] + 1])"),
    ("m.rate + w", "rate + w[i]"),
    ("3 * m.shares[h]", "3 * shares[h[i] + 1]"),
]
CHANCES = [
    ("m.p", "p"),
    ("np.where(x > 0, m.p, 1 - m.p)", "ifelse(x[i] > 0, p, 1 - p)"),
    ("m.p**(1 + w)", "p^(1 + w[i])"),
    ("m.p / (1 + w)", "p / (1 + w[i])"),
    ("np.where(m.on, m.p, 0.5)", "ifelse(on, p, 0.5)"),
    ("np.exp(-m.rate * (1 + w))", "exp(-rate * (1 + w[i]))"),
]


def _filled(template, *phrases):
    return tuple(spelling.format(*parts) for spelling, *parts in zip(template, *phrases))


def _predictor(pick, depth=2):
    if not depth or pick(True, False, False):
        return pick(*TERMS)
    return _filled(pick(*JOINS), _predictor(pick, depth - 1), _predictor(pick, depth - 1))


def _likelihood(pick):
    """The name of the response, and its distribution."""
    mean = _predictor(pick)
    normal = ("y", _filled(("Normal({}, {}", "dnorm({}, {})"), mean, pick(*SPREADS)))
    return pick(
        *[normal] * 5,
        ("k", _filled(("Poisson(np.exp(({}) / unit / 4)", "dpois(exp(({}) / unit / 4))"), mean)),
        ("k", _filled(("Binomial(2, expit(({}) / unit)", "dbin(ilogit(({}) / unit), 2)"), mean)),
        ("k", _filled(("Poisson({}", "dpois({})"), pick(*RATES))),
        ("k", _filled(("Binomial(2, {}", "dbin({}, 2)"), pick(*CHANCES))),
        ("k", ("Categorical(m.shares, first=0", None)),
        ("t", _filled(("Gamma(2, rate={}", "dgamma(2, {})"), pick(*RATES))),
        (
            "t",
            _filled(("LogNormal(({}) / unit, m.sigma / unit", "dlnorm(({}) / unit, (unit / sigma)^2)"), mean),
        ),
    )


@dataclass(frozen=True)
class Case:
    python: str
    bugs: str
    rows: int
    groups: int
    missing: float

    def python_model(self):
        names = {"np": np, "tr": tr, "expit": expit}
        exec(f"def model(m, G, unit, P, X, x, w, g, h, q, y, k, t, label):\n    {self.python}", names)
        return tr.model(np.errstate(divide="ignore")(names["model"]))

    def bugs_model(self):
        return tr.bugs(f"model {{\n{self.bugs}\n}}")

    def data(self, unit=1.0, order=slice(None)):
        rng, n = np.random.default_rng(self.rows), self.rows
        columns = {
            "x": rng.choice([-1, 0, 0.5, 1.5], n),
            "w": rng.choice([0, 0, 1, 2], n),
            "g": rng.integers(self.groups, size=n),
            "h": rng.integers(3, size=n),
            "X": rng.normal(size=(n, 3)),
            "q": np.where(np.arange(n) % 20 == 1, np.nan, rng.normal(size=n)),
        }
        gaps = np.where((rng.random(n) < self.missing) & (np.arange(n) > 0), np.nan, 0)
        responses = {
            "y": unit * rng.normal(size=n).round(1) * (n > 1),
            "t": rng.gamma(2, size=n),
            "k": rng.integers(3, size=n),
        }
        columns |= {name: x + gaps for name, x in responses.items()} | {"label": 1 + columns["h"]}
        fixed = {"N": n, "G": self.groups, "unit": unit, "P": np.eye(3) + 0.3}
        return fixed | {name: column[order] for name, column in columns.items()}


def model(pick):
    lines = []
    for name, (python, bugs) in dict(_likelihood(pick) for _ in range(pick(1, 1, 2))).items():
        if bugs is None:
            lines += [
                (
                    "m.label = tr.Categorical(m.shares, observed=label - 1)",
                    EACH_ROW + "label[i] ~ dcat(shares)",
                )
            ]
        else:
            lines += [(f"m.{name} = tr.{python}, observed={name})", f"{EACH_ROW}{name}[i] ~ {bugs}")]
    for name, priors in reversed(PRIORS.items()):
        if name == "a" or any(re.search(rf"m\.{name}\b", python) for python, _ in lines):
            lines.insert(0, pick(*priors))
    python, bugs = zip(*lines)
    return Case(
        "; ".join(python), "\n".join(bugs), pick(6, 1, 2, 40, 130), pick(3, 1, 2, 15), pick(0, 0, 0.2)
    )

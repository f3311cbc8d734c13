"""A fit for each kind of route. As a script, it prints the digests of those that are named."""

import hashlib
import json
import sys

import numpy as np

import tractable as tr

RNG = np.random.default_rng(0)
DATA = {
    "x": RNG.normal(size=60),
    "g": np.arange(60) % 12,
    "h": np.arange(60) // 12,
    "X": RNG.normal(size=(5000, 4)),
}
DATA |= {"y": RNG.normal(DATA["x"] + DATA["g"] / 4), "k": RNG.poisson(2, 60), "b": RNG.integers(2, size=5000)}


@tr.model
def counts(m, k):
    m.rate = tr.Gamma(2, rate=1)
    m.k = tr.Poisson(m.rate, observed=k)


@tr.model
def logistic(m, X, b):
    """Large enough for its batches to be spread over threads."""
    m.beta = tr.Normal(0, 1, shape=4)
    m.b = tr.Bernoulli(logit=X @ m.beta, observed=b)


@tr.model
def robust(m, x, y):
    m.a, m.slope, m.sigma = tr.Normal(0, 5), tr.Normal(0, 5), tr.HalfNormal(2)
    m.y = tr.StudentT(4, m.a + m.slope * x, m.sigma, observed=y)


MIXTURE = tr.bugs("""model {
    p ~ dbeta(4, 4); for (j in 1:2) mu[j] ~ dnorm(3 * j - 3, 1)
    for (i in 1:60) { z[i] ~ dbern(p); y[i] ~ dnorm(mu[z[i] + 1], 1) }
}""")
BLACK_BOX = tr.density(lambda theta, y: -sum(float(v - theta) ** 2 for v in y[:3]), theta=tr.real())
FITS = {
    "closed form": (counts, "auto"),
    "gaussian": (tr.formula("y ~ x + (1 | g) + (1 | h)"), "auto"),
    "transported": (tr.formula("k ~ x + (1 | g)", family="poisson"), "auto"),
    "summed": (MIXTURE, "auto"),
    "threaded": (logistic, "auto"),
    "black box": (BLACK_BOX, "auto"),
    **{
        name: (counts, name)
        for name in ("grid", "simpson", "gauss-hermite", "rejection", "ars", "ratio-of-uniforms")
    },
    **{
        name: (robust, name)
        for name in ("laplace", "importance", "smc", "metropolis", "gibbs", "variational", "hmc", "nuts")
    },
}


def fit(name, **options):
    model, method = FITS[name]
    data = {key: x for key, x in DATA.items() if (len(x) > 60) == (model is logistic)}
    return tr.fit(model, data, method=method, seed=1, **{"ess": 200, **options})


def digest(name):
    post = fit(name)
    arrays = [*(post[variable] for variable in post.model.parameters), post.table().columns["mean"]]
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


if __name__ == "__main__":
    print(json.dumps({name: digest(name) for name in sys.argv[1:]}))

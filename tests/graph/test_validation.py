"""Bad models and data raise InputError, which names the variable, the element, the value and the rule."""
# ruff: noqa: E501

import re
import textwrap

import numpy as np
import pytest

import tractable as tr

DATA = {
    "x": [1.0, -2.0, 0.0],
    "gap": [1.0, None, 3.0],
    "far": [1.0, 2.0, np.inf],
    "k": [1, 7, 2.5],
    "Outcome": [1, 2, 3],
}

CASES = {
    "m.y = tr.Gamma(m.s, rate=1, observed=x)": "y[1] is -2, but under its Gamma distribution it must be positive",
    "m.y = tr.Poisson(m.s, observed=k)": "y[2] is 2.5, but under its Poisson distribution it must be a whole",
    "m.y = tr.Binomial([5, 6, 9], 1 / (1 + m.s), observed=k)": "y[1] is 7, but under its Binomial distribution",
    "m.y = tr.Binomial([5, 6], 1 / (1 + m.s), observed=[1, 7])": "at least 0 and at most 6",
    "m.y = tr.Poisson(m.s, observed=[None, 1, -1])": "y[2] is -1",
    "m.y = tr.Normal(m.a, 1, observed=far)": "y[2] is inf",
    "m.y = tr.Uniform(0, m.s, observed=x)": "y[1] is -2",
    "m.y = tr.Truncated(tr.Normal(m.a), lower=0, observed=x)": "y[1] is -2",
    "m.y = tr.Dirichlet([m.s, 1], observed=[[0.5, 0.5], [0.5, 0.6]])": "starts at y[1,0] is [0.5, 0.6]",
    "m.y = tr.Bernoulli([0.5, 0], observed=[1, 1])": "y[1] is 1, which is impossible",
    "m.y = tr.Normal(m.a, 2 * x, observed=k)": "scale of y[1] (Normal) is -4, from x[1] = -2, but must be positive",
    "m.b = tr.Beta(0, 1)": "The a of b (Beta) is 0, but must be positive",
    "m.b = tr.MultivariateNormal([0, 0], cov=[[1, 2], [2, 1]])": "positive definite",
    "m.y = tr.Normal(m.a * gap, 1, observed=x)": "gap[1] is missing (NaN), but y depends on it. Give gap a",
    "m.y = tr.Normal(m.a * (gap - gap.mean()), 1, observed=x)": "gap[1] is missing",
    "m.gap = tr.Normal(observed=gap)\nm.y = tr.Normal(m.a * gap, observed=x)": "Use m.gap",
    "m.y = tr.Normal(m.a * np.array([1, np.nan, 2]), 1, observed=x)": "element[1] is nan",
    "m.y = tr.Normal(m.a * far, 1, observed=x)": "is inf, from far[2] = inf, but must be finite",
    "m.y = tr.Normal(m.a + np.sqrt(x), 1, observed=x)": "is nan, from x[1] = -2",
    "m.y = tr.Normal(m.a * np.log(x**2), 1, observed=x)": "is -inf, from x[2] = 0",
    "m.y = tr.Normal(m.a, 1, observed=np.sqrt(x))": "y[1] is not missing, but computes to NaN, from x[1] = -2",
    "m.y = tr.Normal(m.a, 1, observed=gap - gap.mean())": "use np.nanmean",
    "m.y = tr.Normal(m.a * x[:, None], 1, observed=k)": "y has shape (3,), but its parameters give shape (3, 1)",
    "m.y = tr.Normal(m.a * x, 1, observed=k[:, None])": "y has shape (3, 1), but its parameters give shape (3,)",
    "m.y = tr.Normal(m.a * x, 1, observed=1)": "y has shape (), but",
    "m.y = tr.Normal(x[:2], k)": "shapes (2,) and (3,), which do not match",
    "m.y = tr.Normal(shape=2, observed=x)": "declared with shape (2,), but its observations have shape (3,)",
    "m.b = tr.Normal(shape=(10**6, 10**6))": "the limit is",
    "m.b = tr.Normal(ordered=True)": "b is ordered, so it must be a vector",
    "m.b = tr.Normal(0, 1, obseved=x)": "Did you mean 'observed'",
    "m.y = tr.Normal(observed=m.a)": "observed= of y needs a known value",
    "m.a = tr.Normal()": "m.a is assigned twice",
    "m.a += 1": "m.a is assigned twice",
    "x[0] = 1": "x cannot be changed in place",
    "m.b = tr.Normal(m.b, 1)": "m.b is used before it is assigned",
    "m.sigma = m.s\nm.b = m.sigm": "Did you mean 'sigma'",
    "m.b = np.log(m.a)": "b is not defined in",
    "m.f = tr.Factor(np.log(x[2]))": "The factor f is -inf",
    "m.c = tr.Censored(tr.Normal(), lower=0)\nm.d = tr.Normal(m.c)\nm.y = tr.Normal(m.d, observed=1)": (
        "c is not observed and y depends on it, but its Censored distribution has atoms"
    ),
    "m.c = tr.ZeroInflated(tr.LogNormal(), zero_probability=0.5, observed=gap)\nm.f = tr.Factor(-m.c)": "has atoms",
}


def fit(body, arguments="x, gap, far, k"):
    scope = {"np": np, "tr": tr}
    start = "m.a, m.s = tr.Normal(), tr.HalfNormal()\n"
    exec(f"def model(m, {arguments}):\n" + textwrap.indent(start + body, "    "), scope)
    return tr.fit(tr.model(scope["model"]), DATA, seed=1)


@pytest.mark.parametrize("body", CASES)
def test_bad_input_is_named(body):
    with pytest.raises(tr.InputError, match=re.escape(CASES[body])):
        fit(body)


def test_a_likelihood_that_is_not_assigned_does_not_give_the_prior():
    def model(m, x):
        m.a = tr.Normal()
        tr.Normal(m.a, 1, observed=x)

    with pytest.raises(tr.InputError, match=r"line \d+ is not part of the model"):
        tr.fit(tr.model(model), DATA)


@pytest.mark.parametrize("argument", ["outcom", "outcome=None"])
def test_a_name_that_the_data_lack_gets_the_nearest(argument):
    with pytest.raises(tr.InputError, match=r"which is not in the data\. Did you mean 'Outcome'"):
        fit("", argument)


@pytest.mark.parametrize(
    "body",
    [
        "m.y = tr.Normal(np.where(np.isnan(gap), m.s, m.a * gap), 1, observed=x)",
        "seen = ~np.isnan(gap)\nm.y = tr.Normal(m.a * gap[seen], 1, observed=x[seen])",
        "m.y = tr.Normal(m.a, 1, observed=np.log(gap) - np.nanmean(gap))",
        "m.y = tr.Censored(tr.Normal(m.a), upper=far, observed=x)",
        "m.y = tr.Poisson(np.exp(m.a + np.log(x**2)), observed=[1, 3, 0])",
        "m.c = tr.Censored(tr.Normal(m.a), lower=0)\nm.y = tr.Normal(m.a, observed=x)",
        "m.y = tr.Normal(m.a, observed=[])",
    ],
)
def test_near_misses_are_fitted(body):
    assert np.isfinite(fit(body)["a"]).all()

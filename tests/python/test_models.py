"""Whole models against quadrature with SciPy's densities, and the forms that data come in."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import tractable as tr

X = np.array([-1.2, 0.3, 0.8, -0.4, 1.5, 0.0])
Y = np.array([0.0, 0.9, 1.7, 0.0, 2.0, 0.4])
COUNTS = np.array([0, 2, 0, 1, 5, 0])
GAP = np.array([1, 1, np.nan, 1, 1, 1])
SEEN = ~np.isnan(GAP)
A = np.linspace(-7, 7, 2801)[:, None]
norm = stats.norm


def ordinal(a):
    below = expit(np.array([-np.inf, -1, 1, np.inf]) - (a * X)[..., None])
    return np.diff(below)[:, np.arange(6), COUNTS % 3]


# How y depends on a standard normal a; and each row's likelihood.
LIKELIHOODS = {
    "missing": (lambda a: tr.Normal(a * X, 1, observed=Y * GAP), lambda a: norm.pdf(Y, a * X)[:, SEEN]),
    "none": (lambda a: tr.Poisson(np.exp(a), observed=[3, None]), lambda a: stats.poisson.pmf(3, np.exp(a))),
    "truncated": (
        lambda a: tr.Truncated(tr.Normal(a, 2), lower=0, observed=Y),
        lambda a: norm.pdf(Y, a, 2) / norm.sf(0, a, 2),
    ),
    "censored": (
        lambda a: tr.Censored(tr.Normal(a * X, 1), 0, 2, observed=Y * GAP),
        lambda a: np.select([Y == 0, Y == 2], [norm.cdf(0, a * X), norm.sf(2, a * X)], norm.pdf(Y, a * X))[
            :, SEEN
        ],
    ),
    "mixture": (
        lambda a: tr.Mixture([0.3, 0.7], tr.Normal(np.stack([a, -a]), [1, 2]), observed=Y),
        lambda a: 0.3 * norm.pdf(Y, a) + 0.7 * norm.pdf(Y, -a, 2),
    ),
    "zeros": (
        lambda a: tr.ZeroInflated(tr.Poisson(np.exp(a * X)), zero_probability=0.2, observed=COUNTS),
        lambda a: 0.2 * (COUNTS == 0) + 0.8 * stats.poisson.pmf(COUNTS, np.exp(a * X)),
    ),
    "ordinal": (lambda a: tr.OrderedLogistic(a * X, [-1, 1], observed=COUNTS % 3), ordinal),
    "factor": (lambda a: tr.Factor(-((Y - a) ** 4)), lambda a: np.exp(-((Y - a) ** 4))),
    "part of a row": (
        lambda a: tr.MultivariateNormal([a, 0], cov=[[1, 0.5], [0.5, 1]], observed=[[1, np.nan], [0.5, 2]]),
        lambda a: norm.pdf(1, a) * norm.pdf(2) * norm.pdf(0.5, a + 1, 0.75**0.5),
    ),
}


def assert_matches(post, weights, with_evidence=True):
    weights = weights.prod(1) * (A[1, 0] - A[0, 0])
    found = post.summary().loc["a"]
    assert found["mean"] == pytest.approx(weights @ A[:, 0] / weights.sum(), abs=4 * found["mcse"] + 1e-7)
    if with_evidence:
        value, error = post.log_evidence
        assert value == pytest.approx(np.log(weights.sum()), abs=4 * error + 1e-7)


@pytest.mark.parametrize("kind", LIKELIHOODS)
def test_a_likelihood_gives_the_posterior_and_evidence(kind):
    declared, reference = LIKELIHOODS[kind]

    def model(m):
        m.a = tr.Normal(0, 1)
        m.y = declared(m.a)

    assert_matches(tr.fit(tr.model(model), seed=1), np.hstack([norm.pdf(A), reference(A)]))


def test_a_missing_predictor_with_a_distribution_is_integrated_over():
    @tr.model
    def model(m, x, y):
        m.a, m.x = tr.Normal(0, 1), tr.Normal(0, 2, observed=x)
        m.y = tr.Normal(m.a * m.x, 1, observed=y)

    post = tr.fit(model, {"x": X * GAP, "y": Y}, seed=1)
    rows = np.where(SEEN, norm.pdf(X, 0, 2) * norm.pdf(Y, A * X), norm.pdf(Y, 0, np.hypot(1, 2 * A)))
    assert_matches(post, np.hstack([norm.pdf(A), rows]))
    assert list(post.summary().index) == ["a", "x[2]"]
    np.testing.assert_array_equal(post["x"][0, SEEN], X[SEEN])


def test_a_named_method_leaves_missing_censored_values_to_simulation():
    def model(m):
        m.a = tr.Normal(0, 1)
        m.y = LIKELIHOODS["censored"][0](m.a)

    post = tr.fit(tr.model(model), method="importance", seed=1)
    assert_matches(post, np.hstack([norm.pdf(A), LIKELIHOODS["censored"][1](A)]))
    assert (post["y[2]"].min(), post["y[2]"].max()) == (0, 2)


def test_flat_priors_give_least_squares_and_no_evidence():
    @tr.model
    def model(m):
        m.b, m.sigma = tr.Flat(shape=2), tr.Flat(lower=0)
        m.jeffreys = tr.Factor(-np.log(m.sigma))
        m.y = tr.Normal(m.b[0] + m.b[1] * X, m.sigma, observed=Y)

    post, line = tr.fit(model, seed=1), stats.linregress(X, Y)
    inside = post.expect(lambda d: abs(d["b[1]"] - line.slope) < stats.t.ppf(0.9, 4) * line.stderr)
    assert inside.value == pytest.approx(0.8, abs=4 * inside.error)
    assert post.log_evidence is None


def test_an_ordered_vector_has_the_order_statistics():
    def model(m):
        m.c = tr.Uniform(0, 1, shape=3, ordered=True)
        m.y = tr.Bernoulli(m.c[0], observed=1)  # the gaps become Dirichlet(2, 1, 1, 1)

    post = tr.fit(tr.model(model), seed=1)
    assert (abs(post.summary()["mean"] - [0.4, 0.6, 0.8]) < 4 * post.summary()["mcse"]).all()
    assert post.log_evidence.value == pytest.approx(np.log(1 / 4), abs=4 * post.log_evidence.error)


def test_every_form_of_data_gives_the_same_draws_and_is_left_alone(tmp_path):
    @tr.model
    def model(m, g, x, y, scale=2):
        x -= x.mean()
        m.a, m.b = tr.Normal(0, scale, per=g), tr.Normal(0, 1)
        m.y = tr.Normal(m.a[g] + m.b * x, 1, observed=y)

    lists = {"g": list("abbaca"), "x": X.tolist(), "y": [0.5, 1, None, 0, 2, 3]}
    frame = pd.DataFrame(lists, index=[9, 8, 7, 3, 2, 1])
    arrays = {name: frame[name].to_numpy(copy=True) for name in frame}
    frame.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "data.json").write_text(json.dumps(lists))
    forms = [lists, frame, arrays, frame.convert_dtypes(), tmp_path / "data.csv", str(tmp_path / "data.json")]
    before = copy.deepcopy([lists, frame, arrays])
    first, *others = (tr.fit(model, form, seed=1).summary() for form in forms)
    for other in others:
        pd.testing.assert_frame_equal(other, first)
    np.testing.assert_equal([lists, arrays], before[::2])
    pd.testing.assert_frame_equal(frame, before[1])
    assert all(array.flags.writeable for array in arrays.values())

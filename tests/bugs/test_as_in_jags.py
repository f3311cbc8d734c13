"""Edges, ties, zeros and factors, where JAGS has a rule that is easy to miss."""

import numpy as np
import pytest
from bugs.tools import assert_estimate, build, computed, log_density
from scipy import integrate, stats
from scipy.stats import norm

import tractable as tr
from tractable.data.r_dump import read_r_dump


def fit(text, data=None):
    return tr.fit(tr.bugs(f"model {{ {text} }}"), data, seed=1)


@pytest.mark.parametrize("cutpoints", ["cut", "cut[] + 0 * x[i]"])
def test_cutpoints_stay_in_order_around_an_empty_category(cutpoints):
    rows = f"for (i in 1:6) {{ z[i] ~ dnorm(0, 1); y[i] ~ dinterval(z[i], {cutpoints}) }}"
    post = fit("for (k in 1:3) { cut[k] ~ dnorm(0, 1) }; " + rows, {"y": [0, 0, 1, 1, 3, 3], "x": np.ones(6)})
    # The normal probabilities of the four categories are Dirichlet(3, 3, 1, 3).
    for k, below in enumerate([3, 6, 7], start=1):
        assert_estimate(post, f"cut[{k}]", stats.beta(below, 10 - below).expect(norm.ppf))


def test_cutpoints_of_a_known_value_stay_in_order():
    post = fit("a ~ dnorm(0, 1); b ~ dnorm(0, 1); y ~ dinterval(0, c(a, b))", {"y": 0})
    assert_estimate(post, "b", 2 / np.pi**0.5)  # the larger of two half-normals


def test_discrete_cutpoints_cannot_tie():
    post = fit("a ~ dbin(0.5, 2); b ~ dbin(0.5, 2); y ~ dinterval(-1, c(a, b))", {"y": 0})
    assert_estimate(post, "a", 2 / 5)  # (0, 1), (0, 2) and (1, 2) have weights 2, 1 and 2


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("dbeta(0, 1, 9)", 9),
        ("dbeta(1, 9, 1)", 9),
        ("dbeta(0, 2, 2)", 0),
        ("dbeta(0, 0.5, 2)", np.inf),
        ("dgamma(0, 1, 2)", 2),
        ("dweib(0, 1, 2)", 2),
        ("dweib(0, 2, 2)", 0),
        ("dchisqr(0, 2)", 0.5),
        ("df(0, 2, 5)", 1),
        ("dnchisqr(0, 2, 1)", np.exp(-0.5) / 2),
        ("dgen.gamma(0, 0.5, 2, 2)", 4 / np.pi**0.5),
        ("logdensity.gamma(0, 1, 3)", np.log(3)),
        ("dnegbin(0, 0.5, 0)", 1),
        ("dnegbin(1, 0.5, 0)", 0),
        ("pnegbin(0, 0.5, 0)", 1),
        ("dinterval(1.5, c(2, 1))", 0),
        ("dround(c(15, 25, 35, -15), -1)", [20, 20, 40, -20]),
        ("dround(2.567, 1.6)", 2.57),
        ("dround(c(2.675, -2.675, 1.005, 0.125), 2)", [2.67, -2.67, 1, 0.12]),
    ],
)
def test_a_function_on_an_edge(call, expected):
    np.testing.assert_allclose(computed(f"x <- {call}"), expected, rtol=1e-10)


def test_p_values_of_exactly_zero():
    p = np.array([0, 0, 0, 0.5])
    mass, first = (
        integrate.quad(lambda w, k=k: w**k * (w * 9 * (1 - p) ** 8 + 1 - w).prod(), 0, 1)[0] for k in (0, 1)
    )
    text = "w ~ dunif(0, 1); for (i in 1:4) { ones[i] ~ dbern((w * dbeta(p[i], 1, 9) + 1 - w) / 100) }"
    assert_estimate(fit(text, {"p": p, "ones": np.ones(4)}), "w", first / mass)

    @tr.model
    def mixture(m, p):
        m.w = tr.Uniform(0, 1)
        m.p = tr.Mixture([m.w, 1 - m.w], [tr.Beta(1, 9), tr.Uniform(0, 1)], observed=p)

    assert_estimate(tr.fit(mixture, {"p": p}, seed=1), "w", first / mass)


@pytest.mark.parametrize(
    ("law", "rate"), [("dgamma(1, a)", 1.5), ("dweib(1, a)", 1.5), ("dbeta(1, a)", 1 + np.log(2))]
)
def test_an_observation_on_an_edge_with_a_finite_density(law, rate):
    assert_estimate(
        fit(f"a ~ dgamma(2, 1); for (i in 1:2) {{ y[i] ~ {law} }}", {"y": [0, 0.5]}), "a", 4 / rate
    )


@pytest.mark.parametrize("law", ["dgamma(2, a)", "dgamma(0.5, a)", "dgamma(a, 1)"])
def test_on_any_other_edge_it_is_refused(law):
    with pytest.raises(tr.InputError, match="y is 0, but under its Gamma"):
        build(f"a ~ dgamma(2, 1); y ~ {law}", {"y": 0})


def test_a_negative_binomial_may_have_size_zero():
    assert_estimate(fit("n ~ dpois(2); y ~ dnegbin(0.5, n)", {"y": 0}), "n", 1)


@pytest.mark.parametrize(
    ("digits", "seen", "first", "last"),
    [(-1, 20, 15, 25), (-1, 30, 26, 34), (-1, 0, 0, 5), (-2, 100, 51, 149), (0, 20, 20, 20), (1, 20, 20, 20)],
)
def test_a_rounded_count_ties_to_even(digits, seen, first, last):
    post = fit(f"t ~ dnegbin(0.01, 1); y ~ dround(t, {digits})", {"y": seen})
    assert (post["t"].min(), post["t"].max()) == (first, last)
    assert post.log_evidence.value == pytest.approx(np.log(0.99**first - 0.99 ** (last + 1)))


@pytest.mark.parametrize("labels", ['"3", "1", "2"', '"c", "a", "b"', '"10", "0.5", "01"'])
@pytest.mark.parametrize("key", ["levels", ".Label"])
def test_an_r_factor_is_read_by_its_codes(labels, key):
    data = read_r_dump(f'g <- structure(c(3L, 2L, 3L), {key} = c({labels}), class = "factor")', "data", None)
    model = tr.bugs("model { x <- g }").build(data)
    np.testing.assert_array_equal(model.quantity("x").node.value, [3, 2, 3])
    assert ("read by its codes" in str(model.notes)) == ("a" not in labels)


def test_real_zeros_are_no_trick():
    post = fit(
        "a ~ dnorm(0, 1); N ~ dunif(1, 3); for (i in 1:5) { y[i] ~ dpois(a + log(N)) }", {"y": [0] * 5}
    )
    mass, first = (
        integrate.dblquad(
            lambda a, n, k=k: a**k * np.exp(-a * a / 2 - 5 * a) / n**5, 1, 3, lambda n: -np.log(n), 9
        )[0]
        for k in (0, 1)
    )
    assert_estimate(post, "a", first / mass)
    assert not post.model.notes


@pytest.mark.parametrize(
    ("relation", "is_trick"),
    [
        ("y ~ dpois(a + log(b))", False),
        ("y ~ dpois(a + log(b) + a * b)", False),
        ("y ~ dpois(a - loggam(b) + exp(a))", False),
        ("y ~ dpois(a + log(b) + exp(b))", False),
        ("y ~ dpois(log(b) + pow(a / b, 2) / 2)", True),
        ("y ~ dpois(1 - log(dnorm(0, a, b)))", True),
        ("k ~ dbern(b * dnorm(0, a, 4))", False),
        ("k ~ dbern(3 * dnorm(0, a, 4))", False),
        ("k ~ dbern(dnorm(1, 0, b) / dnorm(a, 0, b))", False),
        ("k ~ dbern(b * dnorm(0, a, 4) / 1000)", True),
    ],
)
def test_only_a_plain_trick_is_one_and_a_note_says_so(relation, is_trick):
    model = build(f"a ~ dnorm(0, 1); b ~ dexp(1); {relation}", {"y": 0, "k": 1})
    assert (model.sites[-1].distribution.name == "LogTerm") == is_trick
    assert ("trick, not as data" in str(model.notes)) == is_trick


@pytest.mark.parametrize(
    "mean",
    [
        "g * exp(1000 * a)",
        "exp(1000 * a) * g",
        "g * pow(10, 1000 * a)",
        "g * a * exp(1000 * a)",
        "a * g * (1 + cosh(1000 * a))",
        "g * exp(exp(10 * a))",
        "g / exp(-1000 * a)",
        "g * sqrt(-a)",
        "g * pow(2 * a, 1000)",
        "g * max(abs(exp(1000 * a) - 1), 1)",
        "-(g * a) * a / 2 * exp(1000 * a)",
        "prod(g, exp(1000 * a))",
        "step(-a) * exp(1000 * a)",
        "step(-a) * a * exp(1000 * a)",
        "step(-a) * (a + exp(1000 * a))",
        "inprod(c(g, 1), c(exp(1000 * a), 0))",
        "c(g, 1) %*% c(exp(1000 * a), 0)",
    ],
)
def test_a_zero_wins_over_an_overflow(mean):
    found = log_density(f"a ~ dnorm(0, 1); y ~ dnorm({mean}, 1)", {"y": 0, "g": 0}, a=2)
    assert found == pytest.approx(norm.logpdf(2) + norm.logpdf(0))


def test_so_it_does_where_other_rows_need_the_overflow():
    text = "a ~ dnorm(0, 1); for (i in 1:3) { x[i] <- 1 / (1 + g[i] * exp(1000 * a)) }"
    np.testing.assert_allclose(computed(text, {"g": [0, 2, 0]}, a=2), [1, 0, 1])
    np.testing.assert_allclose(computed(text, {"g": [0, 2, 0]}, a=0), [1, 1 / 3, 1])


@pytest.mark.parametrize("method", ["auto", "laplace"])
def test_a_zero_does_not_truncate_a_python_model(method):
    @tr.model
    def switched(m, g, y):
        m.a = tr.Normal(0, 1, shape=2)
        m.y = tr.Normal(g * np.exp(np.array([1000, 0.001]) * m.a), 1, observed=y)

    assert_estimate(tr.fit(switched, {"g": [0, 1], "y": [0, 1]}, seed=1, method=method), "a[0]", 0)


def test_the_log_determinant_of_any_matrix():
    data = {"A": [[2, 0.1], [0.9, 1]]}
    assert computed("x <- logdet(A)", data) == pytest.approx(np.log(1.91))
    assert computed("r ~ dexp(1); x <- logdet(r * inverse(A))", data, r=2) == pytest.approx(np.log(4 / 1.91))
    for matrix in ([[1, 3], [2, 1]], -np.eye(2)):
        with pytest.raises(tr.InputError, match=r"logdet\(A\) is not defined"):
            build("x <- logdet(A)", {"A": matrix})


def test_the_model_is_shown_as_it_was_written():
    text = "model { a ~ dnorm(0, 1); for (i in 1:3) { y[i] ~ dnorm(exp(a) * g[i] + logdet(a * a * A), 1) } }"
    shown = tr.explain(tr.bugs(text), {"y": [1, 2, 3], "g": [0, 1, 2], "A": [[2, 0.1], [0.9, 1]]})
    assert "exp(a) * g[i] + logdet(" in str(shown)

import numpy as np
import pytest
from references import Quadrature, assert_evidence, assert_moments, gaussian_model, removed
from scipy import linalg, stats

import tractable as tr

RNG = np.random.default_rng(5)
ROWS = 90
A, B = RNG.permutation(ROWS) % 18, RNG.permutation(ROWS) % 7
X = RNG.normal(size=ROWS)
Y = 1 + 0.8 * RNG.normal(size=18)[A] + 0.5 * X + RNG.normal(size=ROWS)
DATA = {"a": A, "b": B, "x": X, "y": Y}
ONES, BY_A, BY_B = np.ones((ROWS, 1)), np.eye(18)[A], np.eye(7)[B]


def against_dense_algebra(post, element, column, y, design, prior, noise=1.0):
    """For a model whose one other unknown is `s ~ HalfNormal(1)`. `prior` gives the covariance from s."""
    found = {}

    def log_density(s):
        log_evidence, found["means"], found["variances"] = gaussian_model(
            y, design, np.array([prior(x) for x in s]), noise * np.eye(len(y))
        )
        return log_evidence + stats.halfnorm.logpdf(s)

    exact = Quadrature(log_density, (0.01, 4.99, 250))
    assert not post.record.abandoned
    assert post.record.target.labels == ["s"]
    assert_moments(post, "s", *exact.moments(exact.nodes[0]))
    assert_moments(post, element, *exact.moments(found["means"][:, column], found["variances"][:, column]))
    assert_evidence(post, exact.log_evidence)


@pytest.mark.parametrize("spelling", ["centred", "non-centred", "deviations", "design matrix"])
def test_every_spelling_of_varying_intercepts_gets_one_plan(spelling):
    @tr.model
    def model(m, a, y):
        m.mu, m.s = tr.Normal(0, 3), tr.HalfNormal(1)
        if spelling == "centred":
            m.effect = tr.Normal(m.mu, m.s, shape=18)
        else:
            m.z = tr.Normal(0, 1 if spelling == "non-centred" else m.s, shape=18)
            m.effect = m.mu + (m.s * m.z if spelling == "non-centred" else m.z)
        m.y = tr.Normal(BY_A @ m.effect if spelling == "design matrix" else m.effect[a], 1, observed=y)

    against_dense_algebra(
        tr.fit(model, DATA, seed=1), "effect[3]", 3, Y, BY_A, lambda s: 9 + s**2 * np.eye(18)
    )


def test_crossed_and_nested_effects():
    @tr.model
    def model(m, a, b, y):
        m.s = tr.HalfNormal(1)
        m.school = tr.Normal(0, 0.7, shape=6)
        m.classroom = tr.Normal(m.school[np.arange(18) // 3], m.s)
        m.rater = tr.Normal(0, m.s / 2, shape=7)
        m.y = tr.Normal(m.classroom[a] + m.rater[b], 1, observed=y)

    def prior(s):
        return linalg.block_diag(
            0.49 * np.kron(np.eye(6), np.ones((3, 3))) + s**2 * np.eye(18), s**2 / 4 * np.eye(7)
        )

    against_dense_algebra(tr.fit(model, DATA, seed=1), "rater[2]", 20, Y, np.hstack([BY_A, BY_B]), prior)


def test_correlated_intercepts_and_slopes():
    shape = np.array([[1, 0.4], [0.4, 0.5]])

    @tr.model
    def model(m, a, x, y):
        m.s = tr.HalfNormal(1)
        m.line = tr.MultivariateNormal(np.zeros(2), cov=m.s**2 * shape, shape=(18, 2))
        m.y = tr.Normal(m.line[a, 0] + m.line[a, 1] * x, 1, observed=y)

    design = np.hstack([BY_A, BY_A * X[:, None]])
    against_dense_algebra(
        tr.fit(model, DATA, seed=1), "line[4,1]", 22, Y, design, lambda s: s**2 * np.kron(shape, np.eye(18))
    )


def test_two_first_order_series_with_gaps_and_one_mean():
    text = """model {
      s ~ dnorm(0, 1) T(0,); m ~ dnorm(0, 1)
      for (j in 1:2) {
        level[j, 1] ~ dnorm(0, 1)
        for (t in 2:40) { level[j, t] ~ dnorm(0.8 * level[j, t - 1], 1 / s^2) }
        for (t in 1:40) { y[j, t] ~ dnorm(m + level[j, t], 1) }
      }
    }"""
    y, seen = Y[:80], np.arange(80) % 7 > 1
    post = tr.fit(tr.bugs(text), {"y": np.where(seen, y, np.nan).reshape(2, 40)}, seed=1)
    summing = np.linalg.inv(np.eye(40) - 0.8 * np.eye(40, k=-1))

    def prior(s):
        return linalg.block_diag(*[summing * np.r_[1, [s**2] * 39] @ summing.T] * 2, 1)

    against_dense_algebra(post, "level[2,3]", 42, y[seen], np.hstack([np.eye(80), ONES[:80]])[seen], prior)


def test_a_ridge_regression_with_collinear_columns_is_diagonalised():
    design = np.random.default_rng(0).normal(size=(ROWS, 30)) * np.geomspace(0.01, 10, 30)
    design[:, -1] = design[:, -2]

    @tr.model
    def ridge(m, x, y):
        m.s = tr.HalfNormal(1)
        m.b = tr.Normal(0, m.s, shape=30)
        m.y = tr.Normal(x @ m.b, 1, observed=y)

    y = Y + design @ np.linspace(-0.5, 0.5, 30)
    post = tr.fit(ridge, {"x": design, "y": y}, seed=1)
    assert post.record.target.program.work < 30**2
    against_dense_algebra(post, "b[29]", 29, y, design, lambda s: s**2 * np.eye(30))


def test_a_second_order_walk_with_gaps():
    text = """model {
      s ~ dnorm(0, 1) T(0,)
      for (t in 1:2) { level[t] ~ dnorm(0, 1) }
      for (t in 3:60) { level[t] ~ dnorm(2 * level[t - 1] - level[t - 2], 1 / s^2) }
      for (t in 1:60) { y[t] ~ dnorm(level[t], 1) }
    }"""
    y, seen = np.cumsum(np.cumsum(0.6 * X[:60])) + X[30:], np.arange(60) % 7 > 1
    post = tr.fit(tr.bugs(text), {"y": np.where(seen, y, np.nan)}, seed=1)
    differences = np.vstack([np.eye(60)[:2], np.diff(np.eye(60), 2, axis=0)])
    summing = np.linalg.inv(differences)
    against_dense_algebra(
        post,
        "level[15]",
        14,
        y[seen],
        np.eye(60)[seen],
        lambda s: summing * np.r_[1, 1, [s**2] * 58] @ summing.T,
    )


def test_a_seasonal_series_is_a_wide_band():
    text = """model {
      s ~ dnorm(0, 1) T(0,)
      for (t in 1:11) { season[t] ~ dnorm(0, 1) }
      for (t in 12:180) { season[t] ~ dnorm(-sum(season[(t - 11):(t - 1)]), 1 / s^2) }
      for (t in 1:180) { y[t] ~ dnorm(season[t], 1) }
    }"""
    window = np.tri(180) - np.tri(180, k=-12)
    summing = np.linalg.inv(np.vstack([np.eye(180)[:11], window[11:]]))
    y = summing @ (0.5 * np.append(X, X[::-1])) + np.random.default_rng(0).normal(size=180)
    post = tr.fit(tr.bugs(text), {"y": y}, seed=1)
    against_dense_algebra(
        post, "season[99]", 98, y, np.eye(180), lambda s: summing * np.r_[[1] * 11, [s**2] * 169] @ summing.T
    )


def test_a_gaussian_process_whose_covariance_is_nearly_singular():
    x = np.linspace(0, 3, 40)
    kernel, y = np.exp(-0.5 * (x[:, None] - x) ** 2) + 1e-10 * np.eye(40), 2 * np.sin(2 * x) + X[:40]

    @tr.model
    def model(m, y):
        m.s = tr.HalfNormal(1)
        m.f = tr.MultivariateNormal(np.zeros(40), cov=m.s**2 * kernel)
        m.y = tr.Normal(m.f, 1, observed=y)

    against_dense_algebra(
        tr.fit(model, {"y": y}, seed=1), "f[11]", 11, y, np.eye(40), lambda s: s**2 * kernel
    )


def test_regression_far_from_the_origin_keeps_its_digits():
    @tr.model
    def model(m, x, y):
        m.a, m.b, m.s = tr.Flat(), tr.Flat(), tr.Flat(lower=0)
        m.y = tr.Normal(m.a + m.b * x, m.s, observed=y)

    post = tr.fit(model, {"x": X, "y": Y + 1e9}, seed=1)
    line = stats.linregress(X, Y)
    assert_moments(post, "b", line.slope, line.stderr * np.sqrt((ROWS - 2) / (ROWS - 5)))


def test_the_cost_of_a_point_does_not_grow_with_rows_and_grows_linearly_along_a_chain():
    def work(model, data):
        return tr.fit(model, data, seed=1, ess=100).record.target.program.work

    @tr.model
    def groups(m, a, x, y):
        m.s, m.sigma, m.slope = tr.HalfNormal(1), tr.HalfNormal(1), tr.Normal()
        m.effect = tr.Normal(0, m.s, per=a)
        m.y = tr.Normal(m.effect[a] + m.slope * x, m.sigma, observed=y)

    @tr.model
    def walk(m, y):
        m.s = tr.HalfNormal(1)
        m.level = tr.RandomWalk(m.s, shape=len(y))
        m.y = tr.Normal(m.level, 1, observed=y)

    assert work(groups, {name: np.tile(x, 100) for name, x in DATA.items()}) == work(groups, DATA)
    assert work(walk, {"y": np.tile(Y, 20)}) < 12 * work(walk, {"y": np.tile(Y, 2)})


def test_large_crossed_factors_are_swept_and_not_factorised():
    rng = np.random.default_rng(3)
    a, b = rng.integers(0, 330, 3000), rng.integers(0, 260, 3000)
    y = 1 + 0.7 * rng.normal(size=330)[a] + 0.5 * rng.normal(size=260)[b] + rng.normal(size=3000)

    @tr.model
    def model(m, a, b, y):
        m.mu, m.s = tr.Normal(0, 3), tr.HalfNormal(1)
        m.u, m.v = tr.Normal(0, m.s, shape=330), tr.Normal(0, 0.5, shape=260)
        m.y = tr.Normal(m.mu + m.u[a] + m.v[b], 1, observed=y)

    post = tr.fit(model, {"a": a, "b": b, "y": y}, seed=1)
    assert post.method.startswith("collapsed Gibbs")
    design, found = np.hstack([np.ones((3000, 1)), np.eye(330)[a], np.eye(260)[b]]), []
    gram, projected = design.T @ design, design.T @ y

    def log_density(s):
        variances = np.r_[9, [s**2] * 330, [0.25] * 260]
        covariance = np.linalg.inv(gram + np.diag(1 / variances))
        found.append([covariance[0] @ projected, covariance[0, 0]])
        logdet = np.linalg.slogdet(covariance)[1] - np.log(variances).sum()
        return (
            stats.norm.logpdf(y).sum()
            + (projected @ covariance @ projected + logdet) / 2
            + stats.halfnorm.logpdf(s)
        )

    exact = Quadrature(lambda s: np.array([log_density(x) for x in s]), (0.5, 0.95, 19))
    assert_moments(post, "s", *exact.moments(exact.nodes[0]))
    assert_moments(post, "mu", *exact.moments(*np.transpose(found)))
    assert_evidence(post, exact.log_evidence)


def test_large_factors_that_are_partly_nested_are_factorised():
    """Pupils meet three teachers of one school, and a few then move to another."""
    rng = np.random.default_rng(4)
    pupil = np.repeat(np.arange(600), 3)
    teacher = 10 * ((pupil // 20 + (rng.random(1800) < 0.02)) % 30) + rng.integers(10, size=1800)
    y = 0.7 * rng.normal(size=600)[pupil] + 0.5 * rng.normal(size=300)[teacher] + rng.normal(size=1800)

    @tr.model
    def model(m, pupil, teacher, y):
        m.s = tr.HalfNormal(1)
        m.u, m.v = tr.Normal(0, m.s, shape=600), tr.Normal(0, 0.5, shape=300)
        m.y = tr.Normal(m.u[pupil] + m.v[teacher], 1, observed=y)

    post = tr.fit(model, {"pupil": pupil, "teacher": teacher, "y": y}, seed=1)
    assert post.method.startswith("grid")
    design = np.hstack([np.eye(600)[pupil], np.eye(300)[teacher]])
    gram, projected = design.T @ design, design.T @ y

    def log_density(s):
        variances = np.r_[[s**2] * 600, [0.25] * 300]
        precision = gram + np.diag(1 / variances)
        logdet = np.linalg.slogdet(precision)[1] + np.log(variances).sum()
        gain = projected @ np.linalg.solve(precision, projected) - logdet
        return stats.norm.logpdf(y).sum() + gain / 2 + stats.halfnorm.logpdf(s)

    exact = Quadrature(lambda s: np.array([log_density(x) for x in s]), (0.5, 0.95, 19))
    assert_moments(post, "s", *exact.moments(exact.nodes[0]))
    assert_evidence(post, exact.log_evidence)


FEW = Y[:6]
NEAR_MISSES = {
    "enters the variance": (
        lambda u, v: tr.Normal(u + v, np.exp(u / 2), observed=FEW),
        lambda u, v: stats.norm.logpdf(FEW, u + v, np.exp(u / 2)),
        {"v"},
    ),
    "product": (
        lambda u, v: tr.Normal((1 + u) * v, 1, observed=FEW),
        lambda u, v: stats.norm.logpdf(FEW, (1 + u) * v),
        {"v"},
    ),
    "truncated data": (
        lambda u, v: tr.Truncated(tr.Normal(u + v, 1), lower=-2, observed=FEW),
        lambda u, v: stats.truncnorm.logpdf(FEW, -2 - u - v, np.inf, u + v),
        set(),
    ),
    "kink": (
        lambda u, v: tr.Normal(np.maximum(u, 0) + v, 1, observed=FEW),
        lambda u, v: stats.norm.logpdf(FEW, np.maximum(u, 0) + v),
        {"v"},
    ),
}


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_what_is_only_nearly_gaussian_stays_in_the_model(case):
    likelihood, log_likelihood, expected = NEAR_MISSES[case]

    @tr.model
    def model(m):
        m.u, m.v = tr.Normal(), tr.Normal()
        m.y = likelihood(m.u, m.v)

    post = tr.fit(model, seed=1)
    exact = Quadrature(
        lambda u, v: stats.norm.logpdf([u, v]).sum(0) + log_likelihood(u[:, None], v[:, None]).sum(1),
        (-6, 6, 241),
        (-6, 6, 241),
    )
    assert removed(post) == expected
    assert_moments(post, "u", *exact.moments(exact.nodes[0]))
    assert_moments(post, "v", *exact.moments(exact.nodes[1]))
    assert_evidence(post, exact.log_evidence)


def walk_by_cumsum(m, y):
    m.s, m.e = tr.HalfNormal(1), tr.Normal(shape=len(y))
    m.level = m.s * np.cumsum(m.e)
    m.y = tr.Normal(m.level, 1, observed=y)


def walk_by_scan(m, y):
    m.s = tr.HalfNormal(1)
    m.e = tr.Normal(0, m.s / 2, shape=len(y))
    m.level = tr.scan(lambda before, e: 0.9 * before + 2 * e, 0.0, m.e)
    m.y = tr.Normal(m.level, 1, observed=y)


WALK_IN_BUGS = """model {
  s ~ dnorm(0, 1) T(0,)
  for (t in 1:90) { e[t] ~ dnorm(0, 1); y[t] ~ dnorm(x[t + 1], 1); level[t] <- x[t + 1] }
  x[1] <- 0
  for (t in 1:90) { x[t + 1] <- 0.9 * x[t] + s * e[t] }
}"""


@pytest.mark.parametrize(
    ("model", "persistence", "element"),
    [
        (tr.model(walk_by_cumsum), 1, "level[40]"),
        (tr.model(walk_by_scan), 0.9, "level[40]"),
        (tr.bugs(WALK_IN_BUGS), 0.9, "level[41]"),
    ],
)
def test_a_series_of_innovations_is_integrated_as_a_sparse_chain(model, persistence, element):
    y, summing = Y + 0.3 * np.cumsum(X), np.linalg.inv(np.eye(ROWS) - persistence * np.eye(ROWS, k=-1))
    post = tr.fit(model, {"y": y}, seed=1)
    assert post.record.target.program.footprint < 10 * ROWS
    against_dense_algebra(post, element, 40, y, np.eye(ROWS), lambda s: s**2 * summing @ summing.T)

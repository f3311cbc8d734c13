"""Mixed models that are large in their variances, their crossing or their groups, against dense algebra."""

import numpy as np
import pytest
from references import Quadrature, assert_evidence, assert_moments, gaussian_model, steps
from scipy import linalg, stats

import tractable as tr
from tractable import expressions as ex
from tractable import runtime, thresholds
from tractable.fitting.building import build_to_fit
from tractable.methods import Goal, Importance
from tractable.planner.loop import opening_plan
from tractable.planner.problem import Problem


def crossed_rows(subjects, items, seed):
    rng = np.random.default_rng(seed)
    subject, item = np.indices((subjects, items)).reshape(2, -1)
    a, b = rng.choice([-0.5, 0.5], (2, len(item)))
    y = 0.6 * rng.normal(size=subjects)[subject] * (1 + a) + 0.4 * rng.normal(size=items)[item]
    return {"subject": subject, "item": item, "a": a, "b": b, "y": rng.normal(y)}


@runtime.numerical
def first_plan_of(formula, data, family="normal"):
    model = build_to_fit(tr.formula(formula, family=family), data)
    return opening_plan(Problem.checked(model, Goal(), seed=1))


def test_crossed_slopes_that_are_transported_by_group(monkeypatch):
    monkeypatch.setattr(thresholds, "MANY_EFFECTS", 0)
    monkeypatch.setattr(thresholds, "WORTH_SEPARATING", 0)
    data, shape = crossed_rows(12, 6, seed=1), np.array([[1, 0.6], [0.6, 0.8]])
    del data["b"]

    @tr.model
    def model(m, subject, item, a, y):
        m.mu, m.s = tr.Normal(0, 3), tr.HalfNormal(1)
        m.u = tr.MultivariateNormal(0, cov=m.s**2 * shape, shape=(12, 2))
        m.v = tr.Normal(m.mu, m.s / 2, shape=6)
        m.y = tr.Normal(m.u[subject, 0] + m.u[subject, 1] * a + m.v[item], 1, observed=y)

    post, found = tr.fit(model, data, seed=1), {}
    assert steps(post) == ["transport"] and not post.record.abandoned
    slopes = np.eye(12)[data["subject"], :, None] * np.c_[np.ones(72), data["a"]][:, None]
    design = np.hstack([slopes.reshape(72, -1), np.eye(6)[data["item"]]])

    def log_density(s):
        priors = np.array([linalg.block_diag(*[x**2 * shape] * 12, 9 + x**2 / 4 * np.eye(6)) for x in s])
        logs, found["means"], found["variances"] = gaussian_model(data["y"], design, priors, np.eye(72))
        return logs + stats.halfnorm.logpdf(s)

    exact = Quadrature(log_density, (0.01, 2.99, 150))
    assert_moments(post, "s", *exact.moments(exact.nodes[0]))
    for element, column in {"u[0,1]": 1, "v[0]": 24}.items():
        assert_moments(
            post, element, *exact.moments(found["means"][:, column], found["variances"][:, column])
        )
    assert_evidence(post, exact.log_evidence)


@pytest.mark.parametrize("family", ["normal", "bernoulli"])
def test_a_maximal_design_costs_little_more_than_its_rows(family):
    data = crossed_rows(40, 30, seed=2)
    data["y"] = data["y"] if family == "normal" else data["y"] > 0
    plan = first_plan_of("y ~ a * b + (a * b | subject) + (a * b | item)", data, family)
    assert plan.method.name == "hmc"
    assert plan.target.program.work < 2 * plan.analysis.target(plan.analysis.observed).program.work


def test_chains_take_over_from_weights_when_variances_are_many():
    data = crossed_rows(30, 12, seed=3)
    few = first_plan_of("y ~ a + (a | subject)", data)
    many = first_plan_of("y ~ a + (a * b + I(item > 5) | subject)", data)
    assert isinstance(few.method, Importance)
    assert many.method.name == "hmc" and many.target.dimension == 16


def test_one_row_a_group_is_a_problem_in_two_dimensions():
    rng = np.random.default_rng(4)
    y = rng.normal(12, 1, 40)

    @tr.model
    def model(m, y):
        m.mu, m.s, m.sigma = tr.Normal(0, 30), tr.HalfNormal(2), tr.HalfNormal(1)
        m.u = tr.Normal(0, m.s, shape=len(y))
        m.y = tr.Normal(m.mu + m.u, m.sigma, observed=y)

    def log_density(s, sigma):
        variance, squares = s**2 + sigma**2, np.square(y - y.mean()).sum()
        logs = stats.norm.logpdf(y.mean(), 0, np.sqrt(900 + variance / 40)) - squares / variance / 2
        return logs - 39 / 2 * np.log(variance) - s**2 / 8 - sigma**2 / 2

    post, exact = tr.fit(model, {"y": y}, seed=1), Quadrature(log_density, *[(0.005, 2.495, 250)] * 2)
    assert post.method.startswith("grid") and not post.record.abandoned
    assert_moments(post, "sigma", *exact.moments(exact.nodes[1]))


def test_a_long_sum_is_not_written_out_in_every_element_that_reads_it():
    x = ex.Symbol("x", (40, 2000))
    totals = 1 + ex.take(ex.sum_over(x, -1), np.arange(90_000) % 40)
    assert ex.fuse_linear([totals])[0] is totals

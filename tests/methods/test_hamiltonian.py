"""The integrator's exact properties, and both gradient samplers against quadrature."""

import numpy as np
import pytest
import xarray
from arviz_stats.base import array_stats
from references import Quadrature, assert_evidence, assert_moments, gaussian_model
from scipy import stats

import tractable as tr
from tractable import expressions as ex
from tractable.expressions.procedures import Assign, For, Interpreter
from tractable.fitting.building import build
from tractable.methods import Goal, Target
from tractable.methods.chains.dynamics import Dynamics
from tractable.methods.chains.hmc import FixedLength
from tractable.methods.chains.metric import Metric
from tractable.methods.chains.nuts import NoUTurn
from tractable.methods.chains.running import Chains
from tractable.methods.chains.skew import SkewMap
from tractable.native.machine import host
from tractable.native.running import NativeRunner

RUNNERS = {"numpy": Interpreter, "native": lambda *arguments: NativeRunner(*arguments, host())}


@tr.model
def skewed(m):
    m.rate = tr.Gamma([2, 3, 1.5], rate=1)
    m.x = tr.StudentT(5, m.rate[0], 1 + m.rate[1], shape=8)


def target_of(model):
    return Target(build(model, {}).sites, np.random.SeedSequence(0))


@pytest.fixture(params=RUNNERS)
def flow(request):
    """Positions and momenta, side by side, after five leaps under a full metric with skew."""
    rng, dynamics = np.random.default_rng(0), Dynamics(target_of(skewed))
    body = [Assign(dynamics.with_step(ex.as_node(0.2))), dynamics.evaluate, For(5, dynamics.leap)]
    metric = Metric.dense(rng.normal(size=11) / 4, np.eye(11) + rng.normal(size=(11, 11)) / 8)
    skew = SkewMap(np.array([0, 2]), np.array([0.1, -0.2]), np.array([0.8, 1.1]), np.array([-0.45, 0.25]))

    def run(states):
        runner = RUNNERS[request.param](body, len(states), rng)
        dynamics.set_metric(runner, metric, skew)
        runner[dynamics.here.position], runner[dynamics.momentum] = np.hsplit(states, 2)
        runner.run(0)
        return np.hstack([runner[dynamics.here.position], runner[dynamics.momentum]])

    return run


def test_the_integrator_is_reversible(flow):
    start, flip = np.random.default_rng(1).normal(size=(12, 22)) / 2, np.repeat([1, -1], 11)
    end = flow(start)
    assert np.abs(end - start).max() > 1
    np.testing.assert_allclose(flip * flow(flip * end), start, atol=1e-10)


def test_the_integrator_keeps_volume(flow):
    start, moves = np.random.default_rng(2).normal(size=22) / 2, 1e-5 * np.eye(22)
    up, down = np.vsplit(flow(start + np.vstack([moves, -moves])), 2)
    assert np.linalg.det((up - down) / 2e-5) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("kind", [FixedLength, NoUTurn])
def test_a_transition_keeps_exact_draws_exact(kind):
    """With steps so long that an error in the choice of a state would show."""
    rng, target, chains = np.random.default_rng(3), target_of(skewed), 20_000
    rates = rng.gamma([2, 3, 1.5], size=(chains, 3))
    points = np.hstack([np.log(rates), rates[:, :1] + (1 + rates[:, 1:2]) * rng.standard_t(5, (chains, 8))])
    sampler = kind(target, Goal(), rng, chains)
    sampler.metric, sampler.step, sampler.duration = (
        Metric.diagonal(np.zeros(11), np.repeat([1, 4], [3, 8])),
        0.4,
        2,
    )
    steps = sampler.transitions(points, 4)
    assert 0.3 < steps.acceptance.mean() < 0.8
    rates, x = np.exp(steps.points[:, -1, :3]), steps.points[:, -1, 3]
    uniforms = [*stats.gamma.cdf(rates, [2, 3, 1.5]).T, stats.t.cdf((x - rates[:, 0]) / (1 + rates[:, 1]), 5)]
    assert min(stats.kstest(u, "uniform").pvalue for u in uniforms) > 1e-4


def test_nuts_goes_on_until_it_turns():
    @tr.model
    def wide(m):
        m.x = tr.Normal(0, 1, shape=50)

    lengths = {}
    for step in (0.4, 0.025):
        sampler = NoUTurn(target_of(wide), Goal(), np.random.default_rng(0))
        sampler.step = step
        lengths[step] = step * sampler.transitions(sampler.rng.normal(size=(16, 50)), 20).evaluations
    # Every orbit takes 2 pi, and turns back after half of it. The last doubling goes up to twice as far.
    assert all(np.pi < length.mean() < 2 * np.pi for length in lengths.values())


@pytest.mark.parametrize("method", ["nuts", "hmc"])
def test_gradient_samplers_on_a_hierarchy(method):
    y, errors = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])

    @tr.model
    def schools(m):
        m.mu, m.tau = tr.Normal(0, 5), tr.HalfNormal(5)
        m.theta = tr.Normal(m.mu, m.tau, shape=8)  # centred: its divergences must be repaired
        m.y = tr.Normal(m.theta, errors, observed=y)

    post, found = tr.fit(schools, method=method, seed=1), {}

    def log_density(tau):
        evidence, *found["theta"] = gaussian_model(
            y, np.eye(8), 25 + tau[:, None, None] ** 2 * np.eye(8), np.diag(errors**2)
        )
        return evidence + stats.halfnorm.logpdf(tau, scale=5)

    exact = Quadrature(log_density, (0.025, 29.975, 600))
    assert_moments(post, "tau", *exact.moments(exact.nodes[0]))
    assert_moments(post, "theta[0]", *exact.moments(*(part[:, 0] for part in found["theta"])))
    assert_evidence(post, exact.log_evidence)


@pytest.mark.parametrize("method", ["hmc", "nuts", "gibbs", "metropolis"])
def test_arviz_accepts_the_saved_chains(method, tmp_path):
    @tr.model
    def counts(m):
        m.level, m.spread = tr.Normal(0, 2), tr.LogNormal(-0.5, 0.2)
        m.effects = tr.Normal(m.level, m.spread, shape=5)
        m.y = tr.Poisson(np.exp(m.effects), observed=[12, 30, 7, 19, 15])

    post = tr.fit(counts, method=method, seed=1)
    post.save(tmp_path / "fit.nc")
    with xarray.open_datatree(tmp_path / "fit.nc") as tree:
        draws = [tree.posterior[name].values for name in ("level", "spread", "effects")]
    assert all(len(x) == 4 for x in draws)
    found = np.concatenate([np.ravel(array_stats.rhat(x, chain_axis=0, draw_axis=1)) for x in draws])
    assert found.max() <= 1.01
    np.testing.assert_allclose(post.summary().rhat, found, atol=1e-3)


def test_one_stray_chain_is_not_hidden_in_its_superchain():
    rng, target = np.random.default_rng(0), target_of(skewed)
    shifts = 3.0 * (np.arange(16) == 5)[:, None, None]
    chains = Chains(
        "test",
        target,
        lambda _, steps, thinning: shifts + rng.normal(size=(16, steps, 11)),
        np.zeros((16, 11)),
        Goal(),
        rng,
    )
    assert not all(check.passed for check in chains.run().checks)

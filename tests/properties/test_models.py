"""A model has one posterior, however it is spelt, reduced, ordered or measured."""

import re
from dataclasses import replace

import jax
import numpy as np
import scipy.stats
from expressions.harness import under_llvm
from hypothesis import assume
from properties.models import model
from properties.search import EFFORT, for_all

import tractable as tr
from tractable import expressions as ex
from tractable.fitting.building import build
from tractable.graph import joint_log_density, variables
from tractable.methods import Target
from tractable.reductions import RULES, prune
from tractable.reductions.reparameterisations.funnels import non_centre

POINTS = 3
FALSE_ALARMS = 1e-4 / EFFORT  # for each comparison of two fits


def target_and_points(sites):
    target = Target(sites, np.random.SeedSequence(0))
    return target, 0.7 * np.random.default_rng(0).standard_normal((POINTS, target.dimension))


def joint(graph, values):
    return ex.evaluate([joint_log_density(graph.sites)], values, POINTS)[0]


def joint_by_name(graph, arrays):
    """At whole arrays, whichever way the front end has cut them into pieces."""
    values = {
        site.variable: arrays[site.name].reshape(POINTS, -1)[:, places].reshape(POINTS, *site.variable.shape)
        for site in graph.sites
        if site.variable is not None
        for places in [slice(None) if site.places is None else site.places]
    }
    return joint(graph, values)


@for_all(model, 60)
def test_the_target_is_the_joint_density_with_its_gradient(case):
    for source in (case.python_model(), case.bugs_model()):
        graph = build(source, case.data())
        target, points = target_and_points(graph.sites)
        expected = joint(graph, target.coordinates.constrain(points)) + target.log_jacobian(points)
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(target.log_density(points), expected, rtol=1e-9)
        assert_gradient_and_concavity(target, points)


def assert_gradient_and_concavity(target, points):
    step = 1e-6 * points[::-1]
    heights, slopes = target.value_and_gradient(points)
    rise = (target.log_density(points + step) - target.log_density(points - step)) / 2
    assert (np.abs((slopes * step).sum(1) - rise) <= 1e-10 * (1 + np.abs(heights))).all()
    if target.is_log_concave:
        assert target.log_density(points.mean(0, keepdims=True)) >= heights.mean() - 1e-9


@for_all(model, 60)
def test_python_bugs_and_shuffled_rows_have_one_density(case):
    graph, order = build(case.python_model(), case.data()), np.random.default_rng(0).permutation(case.rows)
    target, points = target_and_points(graph.sites)
    values, nodes = target.coordinates.constrain(points), [q.node for q in graph.quantities.values()]
    arrays = dict(zip(graph.quantities, ex.evaluate(nodes, values, POINTS)))
    shuffled = arrays | {name: arrays[name][:, order] for name in arrays.keys() & set("qykt")}
    in_bugs = build(case.bugs_model(), case.data(order=order))
    np.testing.assert_allclose(joint_by_name(in_bugs, shuffled), joint(graph, values), rtol=1e-9)


@for_all(lambda pick: (model(pick), pick(False, True), pick(*range(20))), 80)
def test_every_reduction_is_exact(case):
    case, in_bugs, seed = case
    sites = build(case.bugs_model() if in_bugs else case.python_model(), case.data()).sites
    rng = np.random.default_rng(seed)
    kept = frozenset(symbol for symbol in variables(sites) if rng.random() < 0.2)
    plan = prune(sites, kept)
    for rule in [*rng.permutation(3 * RULES), non_centre]:
        if (smaller := plan.then(rule, kept)) is not plan:
            plan = smaller
            target, points = target_and_points(plan.sites)
            values = target.coordinates.constrain(points)
            plan.draw_back(values, POINTS, rng)
            assert plan.verify(values, target.log_density(points) - target.log_jacobian(points)) < 1e-6
            assert_gradient_and_concavity(target, points)


@for_all(model, 25)
def test_a_reduced_target_is_the_same_in_native_code(case):
    target, points = target_and_points(
        prune(build(case.python_model(), case.data()).sites).reduced(RULES).sites
    )
    found = under_llvm([target.coordinates.free], target.gradient_program.outputs, [points])
    for native, by_numpy in zip(found, target.value_and_gradient(points)):
        np.testing.assert_allclose(native, by_numpy, rtol=1e-8, atol=1e-8)


@for_all(model, 3)
def test_a_reduced_target_is_the_same_under_jax(case):
    target, points = target_and_points(
        prune(build(case.python_model(), case.data()).sites).reduced(RULES).sites
    )
    program = ex.Program([target.coordinates.free], target.gradient_program.outputs, ex.jax_backend())
    with jax.enable_x64(True):
        found = jax.jit(lambda point, constants: program(point, constants=constants))(
            points[0], program.constants
        )
    for by_jax, by_numpy in zip(found, target.value_and_gradient(points)):
        np.testing.assert_allclose(by_jax, by_numpy[0], rtol=1e-8, atol=1e-8)


def chance_below(post, name, edge):
    return post.expect(lambda d: d[name].reshape(-1, *edge.shape) <= edge)


def assert_same_posterior(first, second, scales):
    """Compares the chance of lying below the first fit's mean, which has an error even under heavy tails."""
    names = [name for name in first.model.parameters if name not in "qykt"]
    limit = scipy.stats.norm.isf(FALSE_ALARMS / 2 / sum(first[name][0].size for name in names))
    for name in names:
        middle = first[name].mean(0)
        one, other = (
            chance_below(first, name, middle),
            chance_below(second, name, middle * scales.get(name, 1)),
        )
        assert (np.abs(one.value - other.value) <= limit * np.hypot(one.error, other.error)).all(), name


def easy_model(pick):
    """Steps, products of unknowns and many indicators take a fit seconds; the identities above cover them."""
    case = model(pick)
    assume(not re.search(r"m\.(c|z|on|q|v)\b", case.python))
    return replace(case, rows=pick(6, 40), groups=min(case.groups, 3))


def fit(source, data, **options):
    post = tr.fit(source, data, seed=1, ess=400, **options)
    assert not [reason for reason in post.record.abandoned if "failed its check" in reason]
    return post


@for_all(lambda pick: (easy_model(pick), pick(1e-4, 1e5)), 12)
def test_a_fit_in_bugs_with_other_units_and_shuffled_rows_agrees(case):
    case, unit = case
    first = fit(case.python_model(), case.data())
    second = fit(case.bugs_model(), case.data(unit, np.random.default_rng(0).permutation(case.rows)))
    scales = dict.fromkeys(["sigma", "tau", "a", "b", "b_p", "u", "v"], unit)
    assert_same_posterior(first, second, scales | dict.fromkeys(["sigma_p", "tau_p"], unit**-2))


@for_all(easy_model, 4)
def test_a_fit_without_reductions_agrees(case):
    source, data = case.python_model(), case.data()
    assert_same_posterior(fit(source, data), fit(source, data, method="gibbs"), {})

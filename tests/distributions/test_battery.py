"""One battery for every distribution. Each test of draws raises a false alarm for one seed in 100,000."""

import numpy as np
import pytest
from distributions.cases import JOINT, SCALAR, log_density
from distributions.checks import FALSE_ALARM, assert_follows
from expressions.harness import COMPILERS, assert_gradient, under_numpy
from scipy import stats

import tractable.distributions as d
from tractable import expressions as ex
from tractable.distributions.supports import COUNT, Reals
from tractable.errors import InputError


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.distribution.name for case in cases])


ALL = SCALAR + JOINT
WITH_TAILS = [case for case in SCALAR if case.tails]


def symbolic(distribution, x):
    """The distribution with random parameters, and the inputs and values that make it the same again."""
    inputs, values = [ex.Symbol("x", x.shape)], [x]
    counts = [node for name, node in distribution.parameters.items() if distribution.domains[name] is COUNT]

    def replace(node, rank):
        if node in counts:  # a table of values needs to know its length
            return node
        inputs.append(ex.Symbol("parameter", node.shape))
        values.append(node.value)
        return inputs[-1]

    return distribution.map_parameters(replace), inputs, values


def expected_density(case, x):
    return np.array([log_density(case.reference, point) for point in x])


def test_the_table_is_complete():
    assert {case.distribution.name for case in ALL} == set(d.FAMILIES)


@over(ALL)
def test_density(case):
    x = case.distribution.sample(12, seed=1)
    expected = expected_density(case, x)
    np.testing.assert_allclose(case.distribution.logpdf(x), expected, rtol=1e-10)
    random, inputs, values = symbolic(case.distribution, x)
    result = under_numpy(inputs, [random.guarded_log_density(inputs[0])], values)[0]
    np.testing.assert_allclose(result, expected, rtol=1e-10)


@over(WITH_TAILS)
def test_tails(case):
    x = case.distribution.sample(12, seed=2)
    x = np.concatenate([x, x[:3] + 0.5, x[:3] - 4, [-np.inf, np.inf]])
    random, inputs, values = symbolic(case.distribution, x)
    inputs[0] = ex.Symbol("x", x.shape, ex.intervals.ANYTHING)
    below = np.concatenate([case.reference.cdf(x[:-2]), [0, 1]])
    for upper, expected in (False, below), (True, 1 - below):
        fixed = case.distribution.log_tail(ex.as_node(x), upper).value
        for tail in fixed, under_numpy(inputs, [random.log_tail(inputs[0], upper)], values)[0]:
            np.testing.assert_allclose(np.exp(tail), expected, rtol=1e-8, atol=1e-12)


@over(ALL)
@pytest.mark.parametrize("run", COMPILERS)
def test_compiled_code_agrees(case, run):
    random, inputs, values = symbolic(case.distribution, case.distribution.sample(5, seed=3))
    x = inputs[0]
    outputs = [random.guarded_log_density(x), *ex.gradient(ex.sum_over(random.log_density(x)), inputs[:2])]
    if any(case is other for other in WITH_TAILS):
        outputs += [random.log_tail(x, upper) for upper in (False, True)]
    for result, expected in zip(run(inputs, outputs, values), under_numpy(inputs, outputs, values)):
        np.testing.assert_allclose(result, expected, rtol=1e-7, atol=1e-9)


@over(ALL)
def test_gradient(case):
    distribution = case.distribution
    x = distribution.sample(6, seed=4)
    random, inputs, values = symbolic(distribution, x)
    smooth = not distribution.support.discrete and getattr(case, "tails", True)
    if not smooth:
        inputs, values, point = inputs[1:], values[1:], ex.as_node(x)
    else:
        point = inputs[0]
    outputs = [random.log_density(point)]
    if any(case is other for other in WITH_TAILS):
        tails = [random.log_tail(point, upper) for upper in (False, True)]
        outputs += [ex.where(tail > -np.inf, tail, 0) for tail in tails]
    output = ex.join(outputs)
    # Matrices stay symmetric, and bounds that a value may sit on stay where they are.
    changes = {s: (s + ex.matrix_transpose(s)) / 2 for s in inputs if s.shape[-2:] == (3, 3)}
    if not smooth:
        bounds = [getattr(random, name, None) for name in ("lower", "upper")]
        changes |= {s: ex.as_node(value) for s, value in zip(inputs, values) if s in bounds}
    assert_gradient(inputs, ex.substitute([output], changes)[0], values)


@over(ALL)
def test_draws_and_moments(case):
    x = case.distribution.sample(20_000, seed=5)
    assert case.distribution.support.contains(ex.as_node(x)).value.all()
    if isinstance(case.distribution.support, Reals):
        assert_follows(x, case.reference.cdf)
    else:
        assert_follows(case.statistic(x), case.law.cdf)
    if (moments := case.distribution.moments()) is None:
        return
    mean, variance = (node.value for node in moments)
    if hasattr(case.reference, "stats"):
        count = 2 if np.isfinite(mean) else 1  # without a mean, there is no convention for the variance
        np.testing.assert_allclose([mean, variance][:count], case.reference.stats()[:count])
        return
    limit = stats.norm.isf(FALSE_ALARM / (4 * x[0].size)) / np.sqrt(len(x))
    for terms, expected in (x, mean), ((x - mean) ** 2, variance):
        assert (np.abs(terms.mean(axis=0) - expected) <= limit * terms.std(axis=0)).all()


@over(ALL)
def test_shapes(case):
    """Each parameter in turn carries batch axes, and then all do."""
    single, event = case.distribution, case.distribution.event_shape
    assert single.batch_shape == () and single.sample(seed=6).shape == event
    count = len(single.ranked_nodes)
    for chosen in [*({i} for i in range(count)), set(range(count))]:
        turns = iter(range(count))

        def widen(node, rank, turns=turns, chosen=chosen):
            return ex.broadcast(node, (4, 1, *node.shape)) if next(turns) in chosen else node

        batched = single.map_parameters(widen)
        assert batched.batch_shape == (4, 1)
        assert batched.sample(0).shape == (0, 4, 1, *event)
        with np.errstate(all="ignore"):
            x = batched.draw(np.random.default_rng(6), (2, 4, 3))
        assert x.shape == (2, 4, 3, *event)
        assert single.support.discrete or len(np.unique(x)) > 8
        np.testing.assert_allclose(batched.logpdf(x), single.logpdf(x), rtol=1e-10)


@over(ALL)
def test_outside_the_support(case):
    for x in case.outside:
        assert case.distribution.logpdf(x) == -np.inf


@over(ALL)
def test_invalid_parameters(case):
    x = case.distribution.sample(seed=7)
    for use in case.invalid.sample, lambda: case.invalid.logpdf(x):
        with pytest.raises(InputError, match=r"The \w+ of \w+ is .+, but must be"):
            use()

"""One test of the inverse and the Jacobian, for every reparameterisation."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

import tractable as tr
from tractable import expressions as ex
from tractable.fitting.building import build
from tractable.graph import variables
from tractable.methods import Target
from tractable.planner.approximations.gaussian import GaussianApproximator
from tractable.planner.labelling import order_components
from tractable.planner.learnt_coordinates import open_funnel
from tractable.reductions import ReducedModel
from tractable.reductions.discrete import sum_discrete
from tractable.reductions.reparameterisations.funnels import estimate_likelihoods, non_centre, partly_centre
from tractable.reductions.reparameterisations.innovations import use_levels
from tractable.reductions.reparameterisations.log_scale import on_log_scale
from tractable.reductions.reparameterisations.reflection import fold_reflection
from tractable.reductions.reparameterisations.sorting import hold_in_order
from tractable.reductions.reparameterisations.tails import on_sinh_scale
from tractable.reductions.reparameterisations.transport import LatentGaussian, transport


def target_of(sites):
    return Target(sites, np.random.SeedSequence(0))


def some_values(sites, rng, centre=0.0, spread=1.0):
    space = target_of(sites).coordinates
    return space.constrain(rng.normal(centre, spread, (50, space.free.size)))


def by_rule(rule):
    return lambda sites, rng: rule(sites, frozenset(variables(sites)))


def transported(sites, rng):
    latent = LatentGaussian(sites, frozenset(variables(sites)))
    return transport(sites, GaussianApproximator(latent, target_of, rng).fit().system)


EFFECTS = """m ~ dnorm(0, 1); s ~ dexp(1)
for (j in 1:3) { a[j] ~ dnorm(m, 1 / s^2); b[j] ~ dlnorm(a[j], 1 / s^2); y[j] ~ dpois(b[j]) }"""
CASES = {
    # kind: the model, how to make the step, and how many old points each new one stands for
    "non-centred": (EFFECTS, by_rule(non_centre), 1),
    "partly centred": (
        EFFECTS,
        lambda sites, rng: partly_centre(sites, estimate_likelihoods(sites, some_values(sites, rng))),
        1,
    ),
    "logarithm": (EFFECTS, by_rule(on_log_scale), 1),
    "sinh": (
        EFFECTS,
        lambda sites, rng: on_sinh_scale(sites, np.arange(8) % 4 != 1, rng.normal(size=8), np.full(8, 0.3)),
        1,
    ),
    "transport": (
        "m ~ dnorm(0, 1); s ~ dexp(1); for (j in 1:3) { a[j] ~ dnorm(m, 1 / s^2); y[j] ~ dpois(exp(a[j])) }",
        transported,
        1,
    ),
    "levels": (
        """s ~ dexp(1); x[1] <- 0; for (t in 1:14) { e[t] ~ dnorm(0, 1); x[t + 1] <- 0.8 * x[t] + s * e[t] }
        for (j in 1:3) { y[j] ~ dnorm(x[5 * j], 1) }""",
        by_rule(use_levels),
        1,
    ),
    "learnt scales": (
        "v ~ dnorm(0, 1 / 4); for (j in 1:3) { a[j] ~ dnorm(0, exp(-v)); y[j] ~ dnorm(a[j], 1e-4) }",
        lambda sites, rng: open_funnel(target_of(sites), rng),
        1,
    ),
    "sorted": (
        "for (j in 1:3) { c[j] ~ dnorm(0, 1); y[j] ~ dnorm(d[j], 1) }; d <- sort(c)",
        by_rule(hold_in_order),
        6,
    ),
    "labels": (
        """for (k in 1:2) { mu[k] ~ dnorm(0, 1); s[k] ~ dexp(1) }
        for (j in 1:3) { z[j] ~ dcat(c(0.5, 0.5)); y[j] ~ dnorm(mu[z[j]], 1 / s[z[j]]^2) }""",
        lambda sites, rng: order_components(target_of(sites), rng),
        2,
    ),
    "reflection": (
        "a ~ dnorm(0, 1); for (j in 1:3) { f[j] ~ dnorm(0, 1); y[j] ~ dnorm(a * f[j], 1) }",
        lambda sites, rng: fold_reflection(sites, some_values(sites, rng, 2, 0.1), True),
        2,
    ),
}


@pytest.mark.parametrize("kind", CASES)
def test_the_inverse_and_the_jacobian(kind):
    text, make, copies = CASES[kind]
    model, rng = build(tr.bugs(f"model {{ {text} }}"), {"y": [1, 4, 2]}), np.random.default_rng(0)
    sites = ReducedModel(model.sites).then(sum_discrete).sites
    with np.errstate(all="ignore"):
        step = make(sites, rng)
    old, new = target_of(sites), target_of(step.sites)
    assert step.kind == kind and new.dimension == old.dimension

    def mapped(points, noise_seed):
        """All points get the same noise, and so the same copy."""
        drawn = [new.coordinates.constrain(point[None]) for point in points]
        for values in drawn:
            step.draw_back(values, 1, np.random.default_rng(noise_seed))
        return {symbol: np.concatenate([values[symbol] for values in drawn]) for symbol in drawn[0]}

    for seed, point in enumerate(rng.normal(0, 0.7, (3, new.dimension))):
        values = mapped([point], seed)
        given = {symbol: values[symbol] for symbol in variables(sites)}
        np.testing.assert_allclose(new.points_of(step.carried_over(given), 1)[0], point, atol=1e-7)

        ahead, behind = (mapped(point + 1e-5 * side * np.eye(len(point)), seed) for side in (1, -1))
        slopes = (old.points_of(ahead, len(point)) - old.points_of(behind, len(point))) / 2e-5
        # Each side's own map from unconstrained space has a Jacobian too.
        on_own_scales = old.log_jacobian(old.points_of(given, 1)) - new.log_jacobian(point[None])
        expected = np.linalg.slogdet(slopes)[1] + on_own_scales + math.log(copies)
        np.testing.assert_allclose(ex.evaluate([step.log_jacobian], values, 1)[0], expected, atol=1e-5)

        density = new.log_density(point[None]) - new.log_jacobian(point[None])
        assert ReducedModel(sites, (step,)).verify(values, density) < 1e-7


def test_every_kind_is_among_the_cases():
    sources = "".join(path.read_text("utf-8") for path in Path(tr.__file__).parent.rglob("*.py"))
    # The row space has fewer coordinates than it replaces. test_many_coefficients.py holds it to an evidence.
    # Totals are of counts, which have no Jacobian. test_latent_counts.py tests their inverse.
    assert set(re.findall(r'Reparameterisation\(\s+kind="(.*)"', sources)) <= {*CASES, "row space", "totals"}

"""A transport whose factor is interpolated must still be an exact change of coordinates."""

import numpy as np
import pytest
import scipy.sparse

import tractable as tr
from tractable import expressions as ex
from tractable.fitting.building import build
from tractable.graph import Coordinates
from tractable.reductions.gaussian import GaussianSystem
from tractable.reductions.reparameterisations.interpolated import interpolated_transport
from tractable.reductions.reparameterisations.transport import transport

SIDE = 10
PATH = scipy.sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(SIDE, SIDE))


@tr.model
def field(m, y):
    m.sd, m.sigma = tr.HalfNormal(1), tr.HalfNormal(1)
    m.level = tr.Normal(0, 1)
    m.u = tr.ICAR(scipy.sparse.kronsum(PATH, PATH), m.sd)
    m.y = tr.Normal(m.level + m.u, m.sigma, observed=y)


def interpolated(width):
    rng = np.random.default_rng(1)
    sites = build(field, {"y": rng.normal(size=SIDE**2)}).sites
    system = GaussianSystem(sites, frozenset(site.variable for site in sites[2:4]), 1e9)
    variances, root = Coordinates(sites[:2]), width * np.array([[1, 0], [0.5, 1]])
    found = interpolated_transport(transport(sites, system), sites, system, variances, np.zeros(2), root, rng)
    return *found, system, variances


def test_its_jacobian_and_inverse_are_exact_where_it_fits_badly():
    step, misfit, system, variances = interpolated(0.5)
    assert misfit > 15
    count = system.noise.size + 1
    values = variances.constrain(np.tile([1.5, -1.0], (count, 1)))
    noise = np.eye(count, count - 1, -1)
    *latents, log_jacobian = ex.evaluate(
        [*step.outputs.values(), step.log_jacobian], values | {system.noise: noise}, count
    )
    points = np.column_stack(latents)
    slopes = points[1:] - points[0]  # the field lies in a plane, so this has a column more than rows
    assert log_jacobian[0] == pytest.approx(np.linalg.slogdet(slopes @ slopes.T)[1] / 2)
    assert step.carried_over(values | dict(zip(step.outputs, latents)))[system.noise] == pytest.approx(
        noise, abs=1e-7
    )


def test_it_matches_the_exact_transport_to_second_order():
    wide, narrow = (interpolated(width)[1] for width in (0.02, 0.01))
    assert wide / narrow == pytest.approx(2**6, rel=0.2)

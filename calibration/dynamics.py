"""Differential equations whose solutions are known, so that the exact answers need no solver."""

import numpy as np

import tractable as tr
from calibration.cases import LOG_NORMAL, NORMAL, SLOW, Case, log_normal, nodes
from tractable.planner.checks import solver_error

TIMES = np.array([1.0, 2, 4, 7])


@tr.model
def logistic_growth(m, y):
    m.rate, m.capacity = tr.LogNormal(0, 0.5), tr.LogNormal(0, 0.5)
    size = tr.ode(lambda t, x: m.rate * x * (1 - x / m.capacity), 0.1, TIMES)
    m.y = tr.LogNormal(np.log(size), 0.3, observed=y)


def exact_logistic_growth(y):
    prior, rate, capacity = nodes(LOG_NORMAL, LOG_NORMAL, points=201)
    size = capacity / (1 + (10 * capacity - 1) * np.exp(-rate * TIMES[:, None]))
    logs = (log_normal(np.log(y), np.log(size.T), 0.3) - np.log(y)).sum(1)
    return prior + logs, {"rate": rate, "capacity": capacity}


@tr.model
def coarse_spring(m, y):
    m.z = tr.Normal()
    place = tr.ode(lambda t, x: [x[1], -((6 + 0.02 * m.z) ** 2) * x[0]], [1, 0], TIMES, tolerance=1e-2)
    m.y = tr.Normal(place[:, 0], 0.05, observed=y)


def exact_coarse_spring(y):
    prior, z = nodes(NORMAL, points=401)
    return prior + log_normal(y, np.cos(np.outer(6 + 0.02 * z, TIMES)), 0.05).sum(1), {"z": z}


CASES = {
    "ode": Case(logistic_growth, exact_logistic_growth, "grid", simulations=SLOW),
    "tighter-solver": Case(
        coarse_spring, exact_coarse_spring, "grid", simulations=SLOW, remedies=(solver_error.tighter,)
    ),
}

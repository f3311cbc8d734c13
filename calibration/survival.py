"""Lifetimes that are censored and enter late. An exact answer gets them whole, and applies the limits."""

import numpy as np
from scipy import special, stats

import tractable as tr
from calibration.cases import HALF_NORMAL, LOG_NORMAL, NORMAL, SLOW, Case, nodes

# Events at 0.5, 1, 1.5 and 2 put the steps of bhaz(df=2) at 1 and 2. After that the hazard is their average.
ROWS = {
    "start": np.tile([0, 0, 0.3, 0.6], 3),
    "time": np.array([0.5, 1, 1.5, 2, 1.2, 1.2, 1.2, 1.2, 2, 2, 2, 2]),
    "status": np.repeat([1, 0, 0], 4),
    "x": np.tile([-1, 0, 1], 4),
}
GROUPS = {name: np.tile(column, 8) for name, column in ROWS.items()} | {"g": np.arange(96) // 3}
HAZARD = stats.gamma(4, scale=1 / 12)


def formula(text, family="cox", **priors):
    baseline = {"baseline": tr.Gamma(4, rate=12)} if family == "cox" else {}
    return tr.formula(text, family=family, priors=baseline | priors)


def limits(rows):
    return np.where(rows["status"], np.inf, rows["time"])


def followed(time, edges, rows=ROWS):
    """For each row and interval: whether it has the event, and the time at risk."""
    exposures = np.diff(np.clip(edges, rows["start"][:, None], np.minimum(time, limits(rows))[:, None]))
    return (time < limits(rows))[:, None] * np.diff(1 * (time[:, None] <= edges)), exposures


def exact_cox(time):
    prior, b, first, second = nodes(NORMAL, HAZARD, HAZARD, points=41)
    hazards, (events, exposures) = (
        np.c_[first, second, (first + second) / 2],
        followed(time, [0, 1, 2, np.inf]),
    )
    logs = np.log(hazards) @ events.sum(0) + b * (events.sum(1) @ ROWS["x"])
    logs -= (np.exp(np.outer(b, ROWS["x"])) @ exposures * hazards).sum(1)
    return prior + logs, {"x": b, "baseline[1]": first}


@tr.model
def strata(m, time):
    m.b, m.hazards = tr.Normal(), tr.Gamma(4, rate=5, shape=4)
    steps = tr.PiecewiseExponential(
        m.hazards, [[1], [1]], ratio=np.exp(m.b * ROWS["x"]), stratum=np.arange(12) % 2
    )
    m.time = tr.Censored(tr.Truncated(steps, lower=ROWS["start"]), upper=2, observed=time)


def exact_strata(time):
    prior, b = nodes(NORMAL, points=201)
    within = (np.arange(12) % 2)[:, None] == [0, 0, 1, 1]
    exposures = np.diff(np.clip([0, 1, 2], ROWS["start"][:, None], time[:, None]))[:, [0, 1, 0, 1]] * within
    events = np.c_[time <= 1, (time > 1) & (time < 2)][:, [0, 1, 0, 1]] * within
    shapes, rates = 4 + events.sum(0), 5 + np.exp(np.outer(b, ROWS["x"])) @ exposures
    logs = special.gammaln(shapes) - special.gammaln(4) + 4 * np.log(5) - shapes * np.log(rates)
    logs = logs.sum(1) + b * (events.sum(1) @ ROWS["x"])
    return prior + logs, {"b": b, "hazards[3]": shapes[3] / rates[:, 3]}


def exact_frailty(time):
    prior, sd, hazard = nodes(HALF_NORMAL, HAZARD, points=41)
    log_weights, z = nodes(NORMAL, points=51)
    events, exposures = (np.bincount(GROUPS["g"], its[:, 0]) for its in followed(time, [0, np.inf], GROUPS))
    rates = (hazard[:, None] * np.exp(np.outer(sd, z)))[..., None]
    logs = special.logsumexp(log_weights[:, None] + events * np.log(rates) - exposures * rates, 1).sum(1)
    return prior + logs, {"sd(Intercept|g)": sd, "baseline[1]": hazard}


def exact_loglogistic(time):
    prior, centre, shape = nodes(NORMAL, LOG_NORMAL, points=121)
    of_logs, (start, stop) = (
        stats.logistic(centre[:, None], 1 / shape[:, None]),
        np.log([ROWS["start"], ROWS["time"]]),
    )
    logs = np.where(time < limits(ROWS), of_logs.logpdf(np.log(time)) - np.log(time), of_logs.logsf(stop))
    logs -= of_logs.logsf(start)
    return prior + logs.sum(1), {"Intercept": centre, "shape": shape}


SURV = "Surv(start, time, status)"
CASES = {
    "cox": Case(formula(f"{SURV} | bhaz(df=2) ~ x", x=tr.Normal()), exact_cox, "importance", data=ROWS),
    "cox-strata": Case(strata, exact_strata, "grid", ("conjugate",)),
    "cox-frailty": Case(
        formula(f"{SURV} | bhaz(df=1) ~ (1 | g)", **{"sd(Intercept|g)": tr.HalfNormal(1)}),
        exact_frailty,
        "HMC",
        ("transport",),
        SLOW,
        data=GROUPS,
    ),
    "delayed-entry": Case(
        formula(f"{SURV} ~ 1", "loglogistic", Intercept=tr.Normal(), shape=tr.LogNormal(0, 0.5)),
        exact_loglogistic,
        "grid",
        data=ROWS,
    ),
}

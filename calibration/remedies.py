"""A small model for each remedy that the cases of the routes do not reach, with its exact answer.

Simulated data seldom call for a remedy. So most cases hand the planner a finding, as if a run had shown it,
and the fit starts from the plan that the planner gives for it.
"""

import numpy as np
from scipy import special, stats

import tractable as tr
from calibration.cases import (
    NORMAL,
    SLOW,
    Case,
    binomial,
    effects,
    exact_normal_sample,
    log_normal,
    nodes,
    normal_sample,
    summed,
)
from tractable.methods import Answer, Finding
from tractable.methods.findings import Divergences, MissedShoulder, Uncomputable, UnevenWeights
from tractable.planner.checks import (
    coefficient_modes,
    funnel,
    group_modes,
    mirror_image,
    power_tails,
    shoulder,
    verification,
    windows,
)
from tractable.planner.loop import next_plan
from tractable.planner.plan import Attempt, Run


def after(plan, *findings):
    """As if each finding in turn had been the only fault of a run."""
    for finding in findings:
        plan = next_plan([Attempt(plan, [finding])])
    return plan


def after_chains_stuck_at(place, check):
    """With whatever the check finds of chains that never left one point."""

    def start(plan):
        plan, rng = plan.on(plan.analysis.observed), np.random.default_rng(0)
        points = rng.normal(place, 0.01, (100, plan.target.dimension))
        values = plan.target.coordinates.constrain(points)
        return after(plan, *check(Run(plan, Answer("stuck", points, chains=4), values, True, rng)))

    return start


@tr.model
def product(m, y):
    m.loading, m.factor = tr.Normal(0.3, 1), tr.Normal(0.2, 1)
    m.y = tr.Normal(m.loading * m.factor, 0.5, observed=y)


def exact_product(y):
    """Given the loading, the factor is Gaussian."""
    prior, score = nodes(NORMAL, points=201)
    loading = 0.3 + score
    variance = loading**2 + 0.25
    factor = 0.2 + loading * (y - 0.2 * loading) / variance
    return prior + log_normal(y, 0.2 * loading, np.sqrt(variance)), {"loading": loading, "factor": factor}


AMBIGUOUS = (
    lambda effect, observed: tr.Normal(np.sqrt(0.25 + (effect - 0.3) ** 2), 0.3, observed=observed),
    lambda y, effect: log_normal(y, np.sqrt(0.25 + (effect - 0.3) ** 2), 0.3),
)
"""An observation shows how far its effect is from 0.3, but not on which side."""


@tr.model
def conjugate_spread(m, y):
    m.precision = tr.Gamma(3, rate=3)
    m.effect = tr.Normal(0, m.precision**-0.5, shape=3)
    m.y = tr.Binomial(4, logit=m.effect, observed=y)


def exact_conjugate_spread(y):
    prior, precision = nodes(stats.gamma(3, scale=1 / 3), points=101)
    weights, scores = nodes(NORMAL, points=201)
    effect = precision[:, None, None] ** -0.5 * scores
    logs, means = summed(weights + binomial(4)[1](y[:, None], effect), effect)
    return prior + logs.sum(1), {"precision": precision, "effect[0]": means[:, 0]}


def diverging_chains(plan):
    while plan.method.name != "hmc":
        plan = after(plan, Finding(""))
    return after(plan, Divergences(""))


@tr.model
def elusive_animals(m, y):
    """So few are seen that the first ceiling of the sum is too low."""
    m.logit = tr.Normal(-3, 0.5)
    m.n = tr.Poisson(50)
    m.y = tr.Binomial(m.n, logit=m.logit, observed=y)


def exact_elusive_animals(y):
    """The seen and the unseen are independent Poisson counts."""
    prior, score = nodes(NORMAL, points=101)
    logit = -3 + score / 2
    logs = stats.poisson.logpmf(y, 50 * special.expit(logit))
    return prior + logs, {"logit": logit, "n": y + 50 * special.expit(-logit)}


TIMES = np.linspace(0, 2, 41)


@tr.model
def wave(m, y):
    """With more unknowns than are searched for modes."""
    m.frequency = tr.Normal(8, 1)
    m.effect = tr.Normal(0, 0.3, shape=len(TIMES))
    m.y = tr.Normal(m.effect + np.sin(m.frequency * TIMES), 0.4, observed=y)


def exact_wave(y):
    prior, score = nodes(NORMAL, points=801)
    residuals = y - np.sin(np.outer(8 + score, TIMES))
    means = {"frequency": 8 + score, "effect[40]": 0.36 * residuals[:, -1]}
    return prior + log_normal(residuals, 0, 0.5).sum(1), means


@tr.model
def heavy_priors(m, y):
    m.logit = tr.StudentT(8, 0, 1, shape=3)
    m.y = tr.Binomial(6, logit=m.logit, observed=y)


def exact_heavy_priors(y):
    prior, logit = nodes(stats.t(8), points=401)
    logs, means = summed(prior + binomial(6)[1](y[:, None], logit), logit)
    return logs.sum(keepdims=True), {"logit[0]": means[0]}


@tr.model
def missable_signals(m, y):
    """Each observation may be noise, so the likelihood levels off far from it."""
    m.signal = tr.Normal(0, 2, shape=4)
    m.y = tr.Mixture([0.7, 0.3], [tr.Normal(m.signal, 0.5), tr.Normal(0, 2)], observed=y)


def exact_missable_signals(y):
    prior, score = nodes(NORMAL, points=401)
    likelihood = np.logaddexp(
        np.log(0.7) + log_normal(y[:, None], 2 * score, 0.5), np.log(0.3) + log_normal(y[:, None], 0, 2)
    )
    logs, means = summed(prior + likelihood, 2 * score)
    return logs.sum(keepdims=True), {"signal[0]": means[0]}


def without_both_rewrites(plan):
    plan = after(plan, Uncomputable(""))
    return after(plan, verification.WrongRewrite("", plan.model.steps[-1]))


CASES = {
    "reflection": Case(
        product,
        exact_product,
        "grid",
        ("reflection",),
        500,
        remedies=(mirror_image.fold,),
        start=after_chains_stuck_at(1.0, mirror_image.check),
    ),
    "group-jumps": Case(
        *effects(3, tr.Logistic, stats.logistic.logpdf, *AMBIGUOUS),
        "gibbs",
        simulations=SLOW,
        options={"ess": 100},
        remedies=(group_modes.gibbs_with_jumps, group_modes.jump_more),
        start=lambda plan: after(plan, group_modes.MissedGroupMode(""), group_modes.RareGroupMode("", 300)),
    ),
    "non-centred": Case(
        *effects(4, tr.Logistic, stats.logistic.logpdf, *binomial(2)),
        "HMC",
        ("non-centred",),
        SLOW,
        options={"method": "hmc"},
        remedies=(funnel.non_centred,),
        start=diverging_chains,
    ),
    "hidden-funnel": Case(
        conjugate_spread,
        exact_conjugate_spread,
        "HMC",
        ("non-centred",),
        SLOW,
        remedies=(funnel.non_centred_before_marginalising,),
        start=diverging_chains,
    ),
    "longer-sum": Case(
        elusive_animals,
        exact_elusive_animals,
        "grid",
        ("discrete",),
        SLOW,
        remedies=(windows.widen,),
    ),
    "restart": Case(
        wave,
        exact_wave,
        "HMC",
        simulations=SLOW,
        options={"method": "hmc", "ess": 400},
        remedies=(coefficient_modes.start_there,),
        start=after_chains_stuck_at(0.0, coefficient_modes.check),
    ),
    "sinh": Case(
        heavy_priors,
        exact_heavy_priors,
        "importance",
        ("sinh",),
        400,
        remedies=(power_tails.suspect_the_prior,),
        start=lambda plan: after(plan, UnevenWeights("")),
    ),
    "shoulder": Case(
        missable_signals,
        exact_missable_signals,
        "importance",
        simulations=SLOW,
        remedies=(shoulder.come_in_from_the_prior,),
        start=lambda plan: after(plan, MissedShoulder("")),
    ),
    "without-rewrites": Case(
        normal_sample,
        exact_normal_sample,
        "grid",
        simulations=500,
        remedies=(verification.without_last_step, verification.without_that_step),
        start=without_both_rewrites,
    ),
}

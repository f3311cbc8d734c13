"""The loop is given findings, and its plans are held to the table."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import pytest
from references import assert_moments

import tractable as tr
from tractable.fitting.building import build
from tractable.methods import Finding, Goal, Target
from tractable.methods.chains.jumps import jumps_in
from tractable.methods.findings import Divergences, PoorMixing, SlowProgress, Uncomputable, UnevenWeights
from tractable.planner.checks import coefficient_modes, funnel, group_modes, verification
from tractable.planner.loop import next_plan, opening_plan
from tractable.planner.plan import Attempt
from tractable.planner.problem import Problem
from tractable.planner.remedies import TABLE
from tractable.progress import time_left
from tractable.reductions.reparameterisations.funnels import EffectLikelihood
from tractable.thresholds import PILOT_SHARE, WORTH_A_PILOT

SCHOOLS = "m ~ dnorm(0, 1); s ~ dexp(1); for (j in 1:40) { a[j] ~ dnorm(m, 1 / s^2); y[j] ~ dnorm(a[j], 1) }"
ROBUST = "s ~ dexp(1); for (j in 1:40) { a[j] ~ dt(0, 1 / s^2, 4); y[j] ~ dnorm(a[j], 1) }"
HEAVY = "for (j in 1:3) { b[j] ~ dt(0, 1, 1); y[j] ~ dpois(exp(b[j] - b[j]^2 / 9)) }"
Y = {"y": np.linspace(-3, 3, 40)}


def opening(text, data=Y, **options):
    return opening_plan(Problem.checked(build(tr.bugs(f"model {{ {text} }}"), data), Goal(), 1, **options))


def after(plan, *findings):
    return next_plan([Attempt(plan, findings)])


@np.errstate(all="ignore")
def every_plan(plan, finding):
    attempts = []
    while plan is not None:
        attempts.append(Attempt(plan, [finding]))
        plan = next_plan(attempts)
    return [attempt.plan for attempt in attempts]


def kinds(plan):
    return [step.kind for step in plan.model.steps]


def paused(work):
    return SlowProgress("", work, lambda budget: None)


def test_plans_and_targets_cannot_be_changed():
    plan = opening(SCHOOLS)
    for owner, field in [(plan, "method"), (plan.target, "starts"), (plan.analysis, "folds")]:
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(owner, field, None)


def test_a_finding_with_no_remedy_leads_down_the_routes_to_their_end():
    plans = every_plan(opening(SCHOOLS), Finding(""))
    tried = [(plan.method.name, "gaussian" in kinds(plan)) for plan in plans]
    assert tried[:2] == [("grid", True), ("importance", True)]
    assert tried[-1] == ("nuts", False)


@pytest.mark.parametrize("kind", [Divergences, PoorMixing, funnel.MissedFunnelMass])
def test_each_remedy_for_a_funnel_is_applied_once(kind):
    centred = opening(ROBUST)
    opened = after(centred, kind(""))
    assert (centred.method.name, kinds(centred)) == ("hmc", [])
    assert (opened.method.name, kinds(opened), opened.route) == ("hmc", ["non-centred"], centred.route)
    assert after(opened, kind("")).route > centred.route


def test_weak_effects_are_partly_centred_and_then_wholly():
    centred = opening(ROBUST)
    (site,) = (site for site in centred.model.sites if site.name == "a")
    partly = after(centred, funnel.WeakEffects("", {site: EffectLikelihood(np.ones(40), np.zeros(40), 1.0)}))
    assert kinds(partly) == ["partly centred"]
    assert kinds(after(partly, Divergences(""))) == ["non-centred"]


def test_a_funnel_that_a_marginalisation_hides_is_opened_without_it():
    plan = opening("t ~ dgamma(1, 1); for (j in 1:40) { a[j] ~ dnorm(0, t); y[j] ~ dt(a[j], 1, 4) }")
    while kinds(plan) != ["conjugate"]:
        plan = after(plan, Finding(""))
    assert kinds(after(plan, Divergences(""))) == ["non-centred"]


def test_a_rewrite_that_fails_is_left_out():
    plan = opening(SCHOOLS)
    for finding in (verification.WrongRewrite("", plan.model.steps[-1]), Uncomputable("")):
        assert "gaussian" not in kinds(after(plan, finding))


def test_a_sum_that_was_cut_short_is_made_longer():
    post = tr.fit(tr.bugs("model { p ~ dbeta(2, 50); n ~ dpois(70); y ~ dbin(p, n) }"), {"y": 3}, seed=1)
    assert "the sum over n was cut too short" in post.record.abandoned[0]
    ((_, high),) = post.record.reduced.steps[0].safe_ranges.values()
    assert post["n"].max() <= high


def test_uneven_weights_make_a_heavy_prior_suspect():
    plan = opening(HEAVY, {"y": [3, 4, 2]})
    suspected = after(plan, UnevenWeights(""))
    assert (kinds(plan), kinds(suspected), suspected.method.name) == ([], ["sinh"], "importance")
    assert after(suspected, UnevenWeights("")).route > suspected.route


def test_chains_start_again_only_at_a_dominant_mode():
    plan, points = opening(ROBUST, method=tr.NUTS()), np.ones((2, 41))
    assert after(plan, coefficient_modes.OtherMode("", points, True)).target.starts is points
    assert after(plan, coefficient_modes.OtherMode("", points, False)) is None


def test_a_mode_of_one_group_leads_to_jumps_unless_the_method_was_named():
    jumping = after(opening(ROBUST), group_modes.MissedGroupMode(""))
    longer = after(jumping, group_modes.RareGroupMode("", 9000))
    assert (longer.method.name, longer.least_draws, longer.target.has_rare_modes) == ("gibbs", 9000, True)
    assert after(opening(ROBUST, method=tr.HMC()), group_modes.MissedGroupMode("")) is None


def test_chains_start_again_for_each_of_a_few_coefficients():
    plan, restarts = opening(ROBUST, method=tr.NUTS()), 0
    while plan := after(plan, coefficient_modes.OtherMode("", np.ones((2, 41)), True)):
        restarts += 1
    assert restarts == 3


def test_a_remedy_that_failed_is_not_run_again_after_every_route():
    plans = every_plan(opening(ROBUST), group_modes.MissedGroupMode(""))
    assert sum(group_modes.gibbs_with_jumps in plan.remedies for plan in plans) == 1


def test_a_proposal_of_the_user_is_tried_once():
    plan = opening(HEAVY, {"y": [3, 4, 2]}, method=tr.Importance(tr.Cauchy(0, 1)))
    assert after(plan, UnevenWeights("")) is None


def test_every_route_integrates_out_what_keep_leaves_out():
    text = "m ~ dnorm(0, 1); for (j in 1:30000) { z[j] ~ dbern(0.3); y[j] ~ dnorm(m * z[j], 1) }"
    plans = every_plan(opening(text, {"y": np.linspace(-3, 3, 30000)}, keep="m"), Finding(""))
    assert all(plan.model.integrated_out == ["z"] for plan in plans)


def test_opening_a_hidden_funnel_keeps_the_sinh_scale():
    text = "c ~ dt(0, 1, 1); w ~ dt(c, 1, 1); t ~ dgamma(1, 1)"
    text += "; for (j in 1:3) { a[j] ~ dnorm(0, t); y[j] ~ dt(a[j], 1, 4) }"
    plans = every_plan(opening(text, {"y": [1, 2, 3], "w": 0}), Divergences(""))
    opened = next(plan for plan in plans if funnel.non_centred_before_marginalising in plan.remedies)
    assert kinds(opened) == ["non-centred", "sinh"]


def test_effects_with_power_tails_keep_their_jumps():
    text = "c ~ dt(0, 1, 1); for (j in 1:3) { a[j] ~ dt(0, 1, 3); y[j] ~ dnorm(exp(-a[j]^2), 25) }"
    plan = opening(text, {"y": [0.3, 0.5, 0.6]}, method=tr.Gibbs())
    assert kinds(plan) == ["sinh"] and any(jumps_in(plan.target.sites))


def test_a_short_wait_goes_on_with_no_pilot():
    plan, slow = opening(ROBUST), paused(WORTH_A_PILOT / 10)
    resumed = after(plan, slow)
    assert resumed.resume is slow.resume and resumed.target is plan.target


def test_pilots_get_a_share_of_a_long_wait_and_the_shortest_resumes():
    first, slow, quicker = opening(ROBUST), paused(1e10), paused(8e9)
    attempts = [Attempt(first, [slow])]
    pilot = next_plan(attempts)
    assert kinds(pilot) == ["non-centred"] and pilot.work_budget <= slow.remaining
    costly = Attempt(pilot, [Divergences("")], work=PILOT_SHARE * slow.remaining)
    assert next_plan([*attempts, costly]).resume is slow.resume
    attempts.append(Attempt(pilot, [quicker], work=1e8))
    attempts.append(Attempt(next_plan(attempts), [Finding("")], work=PILOT_SHARE * slow.remaining))
    assert next_plan(attempts).resume is quicker.resume


def test_chains_pause_at_their_budget_and_resume_to_the_right_answer():
    model = tr.bugs("model { a ~ dnorm(0, 1); b ~ dnorm(a, 100) }")
    target = Target(build(model, {}).sites, np.random.SeedSequence(1))
    answer = tr.Metropolis().run(target, Goal(work_budget=1e7), np.random.default_rng(1))
    (slow,) = (check for check in answer.checks if not check.passed)
    finished = slow.resume(math.inf)
    assert all(check.passed for check in finished.checks)
    assert abs(finished.points[:, 0].mean()) < 4.5 / math.sqrt(1000)


def test_the_explanation_gives_shares_of_the_work_and_what_stood_in_the_way():
    post = tr.fit(tr.bugs(f"model {{ {ROBUST} }}"), {"y": np.linspace(-1, 1, 40)}, seed=1)
    text = " ".join(post.explain().split())
    assert "% of the work)" in text and "a: a StudentT prior has no conjugate form" in text
    logistic = tr.fit(tr.bugs("model { b ~ dnorm(0, 1); y ~ dbern(ilogit(b)) }"), {"y": 1}, seed=1)
    assert "b: Gaussian, but y is Bernoulli" in logistic.explain()
    assert_moments(logistic, "b", 0.41324, 0.91062)  # by quadrature


def test_the_time_left_follows_from_the_fraction_done():
    assert (time_left(30, 0.25), time_left(0.1, 0.25), time_left(30, 0)) == ("about 0:01:30 left", "", "")


def test_the_manual_has_a_row_for_every_kind_of_finding():
    text = (Path(__file__).parents[2] / "docs/architecture.md").read_text("utf-8")
    assert not [row.kind for row in TABLE if f"`{row.kind.__name__}`" not in text]

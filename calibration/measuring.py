"""Run one route: the ranks of the truth, the route that each fit took, and its true errors."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from scipy import special

from calibration import cases, dependence, dynamics, remedies, responses, smooths, survival
from tractable import expressions as ex
from tractable import native
from tractable.calibration.trials import Calibration, method_of, trials
from tractable.fitting import Posterior, fit
from tractable.fitting.building import build
from tractable.fitting.options import chosen_method, make_goal
from tractable.planner.loop import opening_plan, solve_from
from tractable.planner.problem import Problem
from tractable.planner.running import LatestDraws
from tractable.runtime import numerical

CASES = cases.CASES | dependence.CASES | remedies.CASES | responses.CASES | survival.CASES | dynamics.CASES
CASES |= smooths.CASES
FALSE_ALARMS = 0.01 / (2 * len(CASES))  # 1% for the whole suite: half for ranks, and half for errors
LEAST_ON_ROUTE = 0.8
COVERAGE, WORST_MISS = 0.95, 6  # the second in reported errors
RESOLUTION = 1e-4  # of the exact answers: in posterior sds, and in the log evidence
FAULTS = {"bias": (0.2, 1), "wide": (0, 1.2), "narrow": (0, 0.8)}
"""A shift in sds, and a factor on the spread."""


@dataclass(frozen=True)
class Measurement:
    calibration: Calibration
    on_route: int
    misses: dict[str, list[float]]
    """For some means and the evidence: each fit's distance from the exact answer, in its reported errors."""
    seconds: float

    def covered(self, name):
        return np.abs(self.misses[name]) <= special.ndtri((1 + COVERAGE) / 2)

    def complaints(self):
        found = self.calibration
        yield from (f"the posterior of {name} is {fault}" for name, fault in found.faults.items())
        if found.refuses_too_often:
            yield f"{len(found.refusals)} data sets were refused. The first: {found.refusals[0].reason}"
        if self.on_route < LEAST_ON_ROUTE * found.simulations:
            yield f"only {self.on_route} of {found.simulations} fits took the route: {found.methods}"
        for name, misses in self.misses.items():
            covered = self.covered(name)
            if special.bdtr(covered.sum(), len(covered), COVERAGE) < FALSE_ALARMS / len(self.misses):
                yield f"the errors of {name} cover the exact answer only {covered.mean():.1%} of the time"
            if not (worst := np.abs(misses).max()) <= WORST_MISS:
                yield f"{name} was off by {worst:.1f} of its errors in answer {np.argmax(np.abs(misses))}"


@numerical
def measure(route, simulations=None, fault=None):
    """The seed is the route's name, so a shorter run repeats the start of a longer one."""
    case, start, on_route, misses = CASES[route], time.process_time(), [], defaultdict(list)

    def fits():
        seed, fitter = int.from_bytes(route.encode()), partial(fit_from, case.start) if case.start else fit
        endless = trials(case.model, case.data, seed, fitter=fitter, **case.options)
        for trial in islice(endless, simulations or case.simulations):
            if isinstance(post := trial.outcome, Posterior):
                on_route.append(took_route(case, post))
                for name, miss in misses_of(post, *case.exact(**trial.fake.data)).items():
                    misses[name].append(miss)
                if fault:
                    trial = trial._replace(outcome=planted(post, *FAULTS[fault]))
            yield trial

    calibration = replace(Calibration.of(fits()), false_alarms=FALSE_ALARMS)
    return Measurement(calibration, sum(on_route), dict(misses), time.process_time() - start)


def fit_from(start, model, seed, method="auto", ess=1000):
    with ex.shared_symbols(), native.one_fit():
        problem = Problem.checked(build(model, None), make_goal(ess, None), seed, None, chosen_method(method))
        return Posterior.of(solve_from(start(opening_plan(problem)), LatestDraws()))


def took_route(case, post):
    kinds = tuple(step.kind for step in post.record.reduced.steps)
    return method_of(post).startswith(case.method) and kinds == case.rewrites


def misses_of(post, logs, means):
    weights, evidence = special.softmax(logs), post.log_evidence
    misses = {"evidence": (evidence.value - special.logsumexp(logs)) / np.hypot(evidence.error, RESOLUTION)}
    for element, values in means.items():
        name, place = (element, 0) if element in post else post.locate(element)
        (found,) = post.estimates([name])
        error = np.hypot(found.mcse[place], RESOLUTION * (found.sd[place] or 1))
        if found.constant[place]:  # as in `expect`: what was never seen is not thereby impossible
            error = 1 / found.ess[place]
        misses[element] = (found.mean[place] - np.sum(weights * values)) / error
    return misses


def planted(post, shift, factor):
    """With a fault in the draws of the first parameter."""
    values, variable = dict(post.values), post.model.sites[0].variable
    mean, sd = values[variable].mean(0), values[variable].std(0)
    values[variable] = mean + shift * sd + factor * (values[variable] - mean)
    return Posterior(post.model, values, post.record, post.reported)

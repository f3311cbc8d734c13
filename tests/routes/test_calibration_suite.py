"""The quick part of `make calibrate`, and proof that it can fail."""

import functools
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from calibration import cases
from calibration.__main__ import main
from calibration.cases import FAST
from calibration.measuring import CASES, FALSE_ALARMS, FAULTS, measure, planted
from tractable.calibration.trials import Calibration, trials
from tractable.planner import remedies


@pytest.fixture
def applied(monkeypatch):
    """The remedies that give a new plan or analysis during the test."""
    seen = set()

    @functools.cache
    def watched(remedy):
        def apply(attempt, finding):
            if outcome := remedy(attempt, finding):
                seen.add(remedy)
            return outcome

        return apply

    table = [row._replace(remedies=[*map(watched, row.remedies)]) for row in remedies.TABLE]
    monkeypatch.setattr(remedies, "TABLE", table)
    return seen


@pytest.mark.parametrize("route", CASES)
def test_the_first_data_sets_of_each_route(route, applied):
    count = 8 if CASES[route].simulations == FAST else 2
    found = measure(route, count)
    assert found.on_route >= count / 2  # a share of so few says little; the other limits allow for the count
    assert not list(replace(found, on_route=count).complaints())
    assert applied >= set(CASES[route].remedies)


def test_every_remedy_has_a_case():
    named = {remedy for case in CASES.values() for remedy in case.remedies}
    assert named == {remedy for row in remedies.TABLE for remedy in row.remedies}


def test_planted_faults_fail_a_fast_route_at_its_full_size():
    case = CASES["closed-form"]
    fits = list(islice(trials(case.model, case.data, 1, ess=100), FAST))

    def faults(shift, factor):
        spoilt = (trial._replace(outcome=planted(trial.outcome, shift, factor)) for trial in fits)
        with np.errstate(all="ignore"):
            return replace(Calibration.of(spoilt), false_alarms=FALSE_ALARMS).faults

    assert not faults(0, 1)
    for fault, words in {"bias": "too high", "wide": "too wide", "narrow": "too narrow"}.items():
        assert words in faults(*FAULTS[fault])["precision"]


def test_the_command_fails_on_a_wrong_route_or_wrong_errors_and_keeps_results(monkeypatch, tmp_path, capsys):
    def shifted(y):
        logs, means = cases.exact_normal_sample(y)
        return logs + 0.01, means

    wrong = replace(CASES["closed-form"], simulations=10, method="grid", exact=shifted)
    arguments, right = (
        ["closed-form", "--results", str(tmp_path)],
        replace(CASES["closed-form"], simulations=10),
    )
    monkeypatch.setattr("calibration.__main__.source_digest", lambda: "old code")
    monkeypatch.setitem(CASES, "closed-form", wrong)
    assert main(arguments) == 1
    text = capsys.readouterr().out
    assert "only 0 of 10 fits took the route" in text and "errors of evidence cover" in text
    monkeypatch.setitem(CASES, "closed-form", right)
    assert main(arguments) == 1
    monkeypatch.setattr("calibration.__main__.source_digest", lambda: "new code")
    assert main(arguments) == 0

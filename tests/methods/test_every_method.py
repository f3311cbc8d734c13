"""Every method on every known-answer problem: right, a labelled approximation, or a documented refusal."""

import math

import pytest
from problems import BY_NAME, PROBLEMS, assert_right

import tractable as tr
from tractable.methods import METHODS

APPROXIMATE = {"laplace", "variational"}
REFUSALS = {
    "direct": dict.fromkeys(BY_NAME, "no closed form"),
    "grid": {"ten-dimensions": "10 dimensions"},
    "simpson": {"ten-dimensions": "10 dimensions"},
    "gauss-hermite": {"heavy-tailed": "heavy tail", "ten-dimensions": "10 dimensions"},
    "ars": {
        "heavy-tailed": "log-concave",
        "two-modes": "log-concave",
        "correlated": "one",
        "ten-dimensions": "one",
    },
    "ratio-of-uniforms": {"ten-dimensions": "accept"},
}


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_method_on_problem(method, problem):
    if cause := REFUSALS.get(method, {}).get(problem.name):
        with pytest.raises(tr.UnreliableError, match=cause):
            tr.fit(problem.model, method=method, seed=1)
        return
    post = tr.fit(problem.model, method=method, seed=1)
    assert ("approximation" in post.method) == (method in APPROXIMATE)
    if method in APPROXIMATE:
        assert not math.isnan(post.details["pareto_k"])
    else:
        assert_right(post, problem)


@pytest.mark.parametrize("method", ["auto", *(name for name in METHODS if name not in APPROXIMATE)])
def test_seven_successes_in_twenty(method):
    post = tr.fit(
        tr.bugs("model { theta ~ dunif(0, 1); y ~ dbin(theta, 20) }"), {"y": 7}, method=method, seed=1
    )
    row, (evidence, error) = post.summary().loc["theta"], post.log_evidence
    assert abs(row["mean"] - 0.363636) <= 4.5 * row.mcse + 1e-6
    assert abs(row.sd**2 / 0.010061 - 1) <= 4.5 * math.sqrt(2 / row.ess)
    assert abs(evidence + 3.044522) <= 4.5 * error + 1e-6

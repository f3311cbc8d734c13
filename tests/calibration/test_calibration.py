"""tr.calibrate: its ranks and limits on known draws, and its fake data in every front end."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import special

import tractable as tr
from tractable.calibration import ranks
from tractable.calibration.trials import Calibration, trials
from tractable.checking.sample import Sample
from tractable.diagnostics import resample
from tractable.methods import Answer, MethodFailedError

X = np.linspace(-1, 1, 5)
GAPS = np.array([0.3, np.nan, 0.1, np.nan, 2.0])


@tr.model
def location(m, y):
    m.mu = tr.Normal()
    m.y = tr.Normal(m.mu, 1, shape=5, observed=y)


@tr.model
def renamed(m, heights):
    m.mu = tr.Normal()
    m.log_height = tr.Normal(m.mu, 1, observed=np.log(heights))


@tr.model
def walk(m, y):
    m.drift = tr.Normal()
    m.y = tr.RandomWalk(1, drift=m.drift, observed=y)


@tr.model
def censored(m, y):
    m.mu = tr.Normal()
    m.y = tr.Censored(tr.Normal(m.mu, 1), upper=0.5, shape=5, observed=y)


def of_ranks(columns):
    return Calibration({f"q{i}": its for i, its in enumerate(columns)}, [], {"grid": len(columns[0])})


@pytest.mark.parametrize(
    ("model", "data", "ranked"),
    [
        (location, None, ["mu"]),
        (location, {"y": GAPS}, ["mu", "y[1]", "y[3]"]),
        (renamed, {"heights": [1.5, 1.8]}, ["mu"]),
        (walk, {"y": GAPS}, ["drift", "y[1]", "y[3]"]),
        (censored, None, ["mu"]),
        (tr.bugs("model { p ~ dbeta(2, 2); y ~ dbin(p, 9); next ~ dbern(p) }"), {"y": 3}, ["p", "next"]),
        (
            tr.bugs("model { d ~ dnorm(0, 1); for (t in 2:5) { y[t] ~ dnorm(y[t - 1] + d, 1) } }"),
            {"y": GAPS},
            ["d", "y[2]", "y[4]"],
        ),
        (tr.formula("y ~ x", priors={"sigma": 1}), {"x": X, "y": 50 + X**3}, ["Intercept", "x"]),
    ],
)
def test_every_front_end_is_calibrated_with_its_own_pattern_of_observations(model, data, ranked):
    found = tr.calibrate(model, data, simulations=25, ess=100, seed=1)
    assert found.passed and set(found.ranks) == {*ranked, "log likelihood", "log prior"}


def test_a_fit_of_fake_data_is_the_fit_that_a_user_would_get():
    fake, _, post = next(trials(walk, {"y": GAPS}, 1))
    assert (np.isnan(fake.data["y"]) == np.isnan(GAPS)).all()
    assert post.log_evidence.value == pytest.approx(tr.fit(walk, fake.data).log_evidence.value)


LIMITS = {"y": [0, 0.5, -1, 0, 0.3], "c": [1, -1, 2, 0, 1], "end": [1] * 5, "w": [1, 3, 2, 0, 4]}
UNIT_PRIORS = {"Intercept": "Normal(0, 1)", "sigma": 1}
RECORDED = tr.formula("y | cens(c, end) + weights(w) ~ 1", priors=UNIT_PRIORS)
SURVIVAL = tr.bugs(
    "model { r ~ dgamma(3, 3); for (i in 1:3) { t[i] ~ dexp(r); over[i] ~ dinterval(t[i], c[i]) } }"
)
TIMES = {"t": [0.2, np.nan, np.nan], "over": [0, 1, 1], "c": [9, 0.5, 0.7]}


@pytest.mark.parametrize(("model", "data", "count"), [(RECORDED, LIMITS, 10), (SURVIVAL, TIMES, 3)])
def test_censoring_and_weights_are_simulated(model, data, count):
    fits = list(itertools.islice(trials(model, data, 1, ess=100), 40))
    sites = [[s for s in fit.outcome.model.sites if s.name in "yt" and not s.is_latent] for fit in fits]
    assert {sum(site.value.size for site in its) for its in sites} == {count}
    assert any(site.distribution.name == "Censored" for its in sites for site in its)
    assert Calibration.of(fits).passed


def test_data_that_cannot_be_simulated_are_refused():
    with pytest.raises(tr.InputError, match="weights must be whole"):
        tr.calibrate(RECORDED, LIMITS | {"w": [0.5] * 5}, simulations=10, seed=1)
    trick = tr.bugs("model { m ~ dunif(1, 2); zeros ~ dpois(10 - logdensity.norm(1, 0, m)) }")
    with pytest.raises(tr.InputError, match="bare term"):
        tr.calibrate(trick, {"zeros": 0}, simulations=10, seed=1)


def test_observed_chooses_what_to_condition_on():
    model = tr.bugs("model { p ~ dbeta(2, 2); y ~ dbin(p, 9); next ~ dbern(p) }")
    assert "next" not in tr.calibrate(model, simulations=10, seed=1).ranks
    assert "next" in tr.calibrate(model, simulations=10, observed="y", seed=1).ranks


@dataclass(frozen=True)
class DeafToData(tr.Grid):
    def run(self, target, goal, rng):
        return Answer("prior draws", rng.standard_normal((goal.draws, 1)))


def test_only_the_log_likelihood_tells_the_prior_from_the_posterior():
    found = tr.calibrate(location, simulations=40, method=DeafToData(), ess=100, seed=1)
    assert list(found.faults) == ["log likelihood"] and not found.passed
    assert "FAILED" in repr(found) and "TOO LOW" in found._repr_html_()
    assert found.summary().loc["log likelihood", "p"] < found.limit
    assert len(found.plot().axes) == 3 and len(found.plot("mu").axes) == 1
    with pytest.raises(tr.InputError, match="Did you mean 'mu'"):
        found.plot("Mu")


@dataclass(frozen=True)
class Moody(tr.Grid):
    def run(self, target, goal, rng):
        if rng.random() < 0.3:
            raise MethodFailedError("not today")
        return super().run(target, goal, rng)


def test_refusals_count_against_the_model_and_a_seed_repeats_the_result():
    found, again = (tr.calibrate(location, simulations=20, method=Moody(), seed=1) for _ in range(2))
    assert not found.faults and not found.passed and found.simulations == 20
    assert found.refusals[0].data["y"].shape == (5,) and "not today" in repr(found)
    assert np.array_equal(found.ranks["mu"], again.ranks["mu"])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (location, {"simulations": 3}, "simulations is 3"),
        (location, {"method": "gird"}, "Did you mean 'grid'"),
        (location, {"observed": "Y"}, "Did you mean 'y'"),
        (location, {"seed": -1}, "seed is -1"),
        (tr.bugs("model { a ~ dnorm(0, 1); b <- 2 * a }"), {"observed": "b"}, "no distribution"),
        (tr.bugs("model { a ~ dflat(); y ~ dnorm(a, 1) }"), {}, "improper prior"),
        (tr.density(lambda x: -x * x, x=tr.real()), {}, "no distribution to draw from"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(tr.InputError, match=message):
        tr.calibrate(model, **options)


def sticky_chains(rng, width):
    """Four chains whose 2,000 draws are worth about 100."""
    draws = rng.standard_normal((4, 500, width))
    for step in range(1, 500):
        draws[:, step] = 0.9 * draws[:, step - 1] + np.sqrt(0.19) * draws[:, step]
    return draws.reshape(2000, width), {"chains": 4}


def copies(rng, width):
    chosen = resample(np.zeros(400), 2000, rng)
    return rng.standard_normal((400, width))[chosen], {"ancestors": chosen}


@pytest.mark.parametrize(("make", "effective"), [(sticky_chains, 105), (copies, 400)])
def test_dependent_draws_are_thinned_and_give_uniform_ranks(make, effective):
    rng = np.random.default_rng(1)
    draws, kind = make(rng, 3000)
    rows = ranks.nearly_independent(Sample({}, Answer("", draws, **kind)), draws[:, :3])
    assert effective / 5 < len(rows) < effective
    assert of_ranks([ranks.fractional_ranks(rng.standard_normal(3000), draws[rows], rng)]).passed


@pytest.mark.parametrize("chance", [0, 0.02, 0.5])
def test_ties_leave_ranks_uniform(chance):
    rng = np.random.default_rng(1)
    truth, *draws = 1.0 * (rng.random((20, 20_000)) < chance)
    assert of_ranks([ranks.fractional_ranks(truth, np.array(draws), rng)]).passed


def test_the_limits_allow_for_the_number_of_tests():
    rng = np.random.default_rng(1)
    results = [replace(of_ranks(rng.random((20, 50))), false_alarms=0.1) for _ in range(300)]
    assert sum(not found.passed for found in results) < 30 + 3 * np.sqrt(27)  # binomial, at its bound


def test_a_wrong_shape_fails_where_the_curve_leaves_the_band():
    scores = np.random.default_rng(1).uniform(-np.sqrt(3), np.sqrt(3), 2000)  # the right mean and variance
    found = of_ranks([special.ndtr(scores)])
    low, high = ranks.allowed_counts(2000, found.limit)
    below = ranks.counts_below(found.ranks["q0"])
    assert found.faults == {"q0": "misshapen"} and ((below < low) | (below > high)).any()

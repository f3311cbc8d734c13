"""Predictive checks against exact tail probabilities; their pictures; and the command."""

import io
import json

import numpy as np
import pytest
from scipy import stats

import tractable as tr
from tractable.cli import main

Z = 4  # about one false alarm in 15,000
RNG = np.random.default_rng(1)
X = RNG.normal(size=120)
DATA = {
    "normal": X + RNG.normal(size=120),
    "poisson": RNG.negative_binomial(1, 0.2, 120),
    "bernoulli": (RNG.logistic(size=120) < X).astype(int),
}


@tr.model
def coins(m, y):
    m.p = tr.Beta(2, 2)
    m.y = tr.Bernoulli(m.p, shape=10, observed=y)


@tr.model
def level(m, y):
    m.mu = tr.Normal(0, 3)
    m.y = tr.Normal(m.mu, 1, observed=y)


def assert_near(estimate, exact):
    assert abs(estimate.value - exact) < Z * estimate.error


@pytest.mark.parametrize(("run", "shapes"), [(tr.fit, (10, 4)), (tr.simulate, (2, 2))])
def test_ties_count_as_half_before_and_after_the_fit(run, shapes):
    found = tr.check(run(coins, {"y": [1] * 8 + [0] * 2}, seed=1), ["mean", np.sum])
    heads = stats.betabinom(10, *shapes)
    assert_near(found["mean"].p, heads.sf(8) + heads.pmf(8) / 2)
    assert found["sum"].p == found["mean"].p and found.is_prior == (run is tr.simulate)


def test_a_discrepancy_sees_its_own_draw_and_missing_values_are_left_out():
    y = np.array([0.5, np.nan, 1.9, -1.0, 3.1])
    post = tr.fit(level, {"y": y}, method="gibbs", seed=1)
    found = tr.check(post, {"misfit": lambda y, d: np.sum((y - d["mu"]) ** 2), "size": len})
    grid = stats.norm.ppf(np.linspace(0, 1, 4001)[1::2], np.nansum(y) / (4 + 1 / 9), (4 + 1 / 9) ** -0.5)
    assert_near(found["misfit"].p, stats.chi2.sf(np.nansum((y - grid[:, None]) ** 2, axis=1), 4).mean())
    assert found["size"].observed[0] == 4 and not found["size"].is_extreme


@pytest.mark.parametrize("family", DATA)
def test_defaults_and_pictures_suit_the_data(family):
    post = tr.fit(tr.formula("`$y$` ~ x", family=family), {"$y$": DATA[family], "x": X}, seed=1)
    found = tr.check(post)
    assert found.extreme == (["sd", "zeros", "max"] if family == "poisson" else [])
    figure = found.plot()
    figure.savefig(io.BytesIO(), dpi=30)
    expected = {"normal": "density", "poisson": "frequency", "bernoulli": "share of ones"}
    assert figure.axes[0].get_ylabel().startswith(expected[family])
    assert len(figure.axes) == 1 + len(found.summary())


def test_censored_values_are_filled_in_alike_by_bugs_and_formulas():
    rng = np.random.default_rng(2)
    times, limits = rng.exponential(size=150), rng.exponential(size=150)
    over, seen = (times > limits).astype(int), np.minimum(times, limits)
    bugs = tr.bugs("""model {
        rate ~ dgamma(1, 1)
        for (i in 1:150) { t[i] ~ dexp(rate); over[i] ~ dinterval(t[i], limit[i]) }
    }""")

    @tr.model
    def python(m, t, over):
        m.rate = tr.Gamma(1, rate=1)
        m.t = tr.Censored(tr.Exponential(rate=m.rate), upper=np.where(over, t, np.inf), observed=t)

    # A censored time is its limit plus a fresh lifetime.
    mean = (seen.sum() + over.sum() * (1 + seen.sum()) / (150 - over.sum())) / 150
    for model, t in ((bugs, np.where(over, np.nan, times)), (python, seen)):
        found = tr.check(tr.fit(model, {"t": t, "over": over, "limit": limits}, seed=1), "mean")
        completed = found["mean"].observed
        assert abs(completed.mean() - mean) < Z * completed.std() / np.sqrt(len(completed))
        assert not found.extreme and "filled in" in repr(found)
    formula = tr.formula("t | cens(over) + weights(w) ~ 1", family="weibull")
    assert not tr.check(tr.fit(formula, {"t": seen, "over": over, "w": np.ones(150)}, seed=1)).extreme


def test_the_prior_can_be_checked_before_there_are_data():
    found = tr.check(tr.simulate(coins, seed=1))
    assert np.isnan(found["mean"].p.value) and "observed" not in repr(found)
    found.plot().savefig(io.BytesIO(), dpi=30)


def test_refusals():
    post = tr.fit(level, {"y": [0.1, 0.5, -2]}, seed=1)
    for call, message in [
        (lambda: tr.check(post, "maxx"), "Did you mean 'max'"),
        (lambda: tr.check(post, np.sort), "must give one number"),
        (lambda: tr.check(post, lambda y: np.log(y).sum()), "is NaN for the data"),
        (lambda: tr.check(post, names="mu"), "not an observed variable"),
        (lambda: tr.check(tr.fit(tr.density(lambda x: -(x**2), x=tr.real()))), "none to replicate"),
    ]:
        with pytest.raises(tr.InputError, match=message):
            call()


def test_the_command(tmp_path, capsys):
    data, picture = tmp_path / "counts.json", tmp_path / "check.svg"
    data.write_text(json.dumps({"y": DATA["poisson"].tolist()}))
    command = ["check", "y ~ 1", str(data), "--family", "poisson", "--seed", "1"]
    assert main([*command, "--prior", "Intercept=Normal(0, 0.1)", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert "zeros" in answer["extreme"] and answer["driven_by_prior"] == ["Intercept"]
    assert main([*command, "--before-fit", "--statistic", "max", "--plot", str(picture)]) == 0
    assert capsys.readouterr().out.startswith("Prior predictive check of y") and picture.stat().st_size
    assert main([*command, "--plot", str(tmp_path / "absent" / "check.png")]) == 2

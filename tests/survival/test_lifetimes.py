"""Survival curves, hazards and areas against formulas; codings, truncation, the workflow and bad input."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import tractable as tr
from tractable.cli import main
from tractable.effects.response import Response
from tractable.plots import survival


def simulated(rows, shape=1.5, seed=1):
    rng = np.random.default_rng(seed)
    x, arm, limit = rng.normal(size=rows), np.arange(rows) % 2, rng.uniform(0.5, 3, rows)
    lifetime = rng.weibull(shape, rows) * np.exp(0.4 * x + 0.5 * arm)
    columns = {"time": np.minimum(lifetime, limit), "died": 1 * (lifetime < limit), "x": x}
    return pd.DataFrame(columns | {"arm": np.take(["a", "b"], arm), "ward": np.arange(rows) % 9})


TABLE = simulated(90)


def fit(formula, table=TABLE, family="cox", **options):
    return tr.fit(tr.formula(formula, family=family, **options), table, seed=1)


@pytest.fixture(scope="module")
def cox():
    return fit("Surv(time, died) ~ x + strata(arm)")


def test_a_weibull_population_has_the_average_of_its_curves():
    post, times = fit("Surv(time, died) ~ x", family="weibull"), np.array([0.2, 1, 40])
    rows, shape = {"x": [-1, 2]}, post["shape"][:, None, None]
    means = np.exp(post["Intercept"][:, None] + post["x"][:, None] * rows["x"])[..., None]
    each = stats.weibull_min(shape, scale=means / special.gamma(1 + 1 / shape))

    def found(kind, times):
        return post.means(over=rows, kind=kind, times=times).draws

    assert found("survival", times) == pytest.approx(each.sf(times).mean(1))
    assert found("hazard", times[:2]) == pytest.approx(each.pdf(times[:2]).sum(1) / each.sf(times[:2]).sum(1))
    areas = (means * special.gammainc(1 / shape, -each.logsf(times))).mean(1)
    assert (abs(found("rmst", times) - areas).mean(0) < 0.02 * areas.std(0)).all()


def test_the_area_under_an_abrupt_fall():
    table = pd.DataFrame({"x": (x := np.linspace(0, 3, 60)), "t": np.exp(x + 0.05 * np.cos(40 * x))})
    post = fit("t ~ x", table, "lognormal")
    means = np.exp(post["Intercept"] + post["x"] + post["sigma"] ** 2 / 2)
    areas = post.means(at={"x": 1}, kind="rmst", times=15).draws[:, 0]
    assert abs(areas - means).max() < 0.05 * means.std()


def test_a_frailty_is_integrated_out_of_a_curve():
    post = fit("Surv(time, died) | bhaz(df=1) ~ (1 | ward)")
    scores, weights = special.roots_hermitenorm(60)
    hazards = post["baseline"] * np.exp(post["sd(Intercept|ward)"][:, None] * scores)
    expected = np.exp(-0.7 * hazards) @ weights / weights.sum()
    found = post.means(kind="survival", times=0.7).draws[:, 0]
    assert abs(found - expected).max() < 0.05 * expected.std()


def test_python_models_have_curves():
    @tr.model
    def waits(m, y):
        m.rate = tr.Gamma(1, rate=1)
        m.y = tr.Censored(tr.Exponential(rate=m.rate), upper=2, observed=y)

    post = tr.fit(waits, {"y": [0.3, 1.2, 2, 2, 0.8]}, seed=1)
    assert post.means(kind="survival", times=1.5).draws[:, 0] == pytest.approx(np.exp(-1.5 * post["rate"]))
    assert post.plot("survival").axes[0].lines[1].get_ydata()[-1] == pytest.approx(2 / 5)


@pytest.mark.parametrize(
    "response",
    ["Surv(time, died + 1)", "Surv(time, event=died == 1)", "time | cens(1 - died)", "Surv(0, time, died)"],
)
def test_every_coding_gives_one_posterior(response, cox):
    other = fit(f"{response} ~ x + strata(arm)").summary("x")
    assert other[["mean", "sd"]].to_numpy() == pytest.approx(cox.summary("x")[["mean", "sd"]], rel=1e-4)


def test_splitting_a_row_or_weighting_it_is_as_repeating_it():
    def slope(formula, table):
        return fit(formula, table, priors={"x": tr.Normal(0, 1)}).summary("x")[["mean", "sd"]].to_numpy()

    halves = pd.concat(
        [TABLE.assign(start=0, time=TABLE.time / 2, died=0), TABLE.assign(start=TABLE.time / 2)]
    )
    whole = slope("Surv(time, died) ~ x", TABLE)
    assert slope("Surv(start, time, died) ~ x", halves) == pytest.approx(whole, rel=1e-4)
    twice = slope("Surv(time, died) ~ x", pd.concat([TABLE, TABLE]))
    assert slope("Surv(time, died) | weights(w) ~ x", TABLE.assign(w=2)) == pytest.approx(twice, rel=1e-4)


def test_truncation_has_the_posterior_of_a_grid():
    y, lower = np.array([0.4, 1.9, 1.2, 2.6, 0.9]), np.array([0, 0.5, -np.inf, 1, 0])
    priors = {"Intercept": tr.Normal(0, 2), "sigma": 1}
    post = fit("y | trunc(lb=lower, ub=3) ~ 1", {"y": y, "lower": lower}, "normal", priors=priors)
    mu = np.linspace(-8, 10, 2001)[:, None]
    logs = stats.truncnorm.logpdf(y, lower - mu, 3 - mu, mu).sum(1) - mu[:, 0] ** 2 / 8
    assert post.summary().loc["Intercept", "mean"] == pytest.approx(
        special.softmax(logs) @ mu[:, 0], abs=1e-3
    )
    assert post.predict({"lower": [2]})["y"].min() >= 2


@pytest.mark.parametrize(("family", "fits"), [("weibull", True), ("exponential", False)])
def test_replicates_hold_the_kaplan_meier_curve_of_a_true_model_only(family, fits):
    table = simulated(1200, shape=2.5).assign(start=np.arange(1200) % 3 * 0.3).query("time > start")
    post = fit("Surv(start, time, died) ~ x + arm", table, family)
    rows = survival.follow_up(response := Response(post.model, None))
    grid, curves = survival.replicated(post, response, rows, np.ones((1, len(table)), dtype=bool))
    times, curve = survival.kaplan_meier(rows)
    gaps = np.interp(grid[1:], times, curve) - curves[:, 0, 1:].mean(0)
    assert (abs(gaps / curves[:, 0, 1:].std(0)).max() < 3.5) == fits


def test_the_workflow(cox, tmp_path, capsys):
    cox.save(path := tmp_path / "fit.nc")
    curves = cox.means("arm", kind="survival")
    assert curves.dimensions[1].labels[:4] == ["0", "0.05", "0.1", "0.15"] and curves.plot().axes
    assert main(["means", str(path), "--by", "arm", "--kind", "survival", "--times", "1,9", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["summary"]["b, 1"]["mean"] == pytest.approx(curves["b", 1].mean())
    assert "extrapolated" in printed["notes"][-1]
    alive = tr.load(path).predict(TABLE.assign(arm="b"))["time"] > 1
    assert abs(alive.mean() - curves["b", 1].mean()) < 4 * 0.5 / np.sqrt(alive.size)
    assert np.isfinite(tr.loo(cox).elpd.value) and not tr.check(cox).extreme
    cox.report(page := tmp_path / "fit.html")
    assert "Kaplan-Meier" in page.read_text() and "log hazard ratios" in page.read_text()


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("Surv(time, ward) ~ x", "cox", "all 0 and 1, all 1 and 2"),
        ("Surv(time, arm) ~ x", "cox", "Say which is the event"),
        ("Surv(time, died, type='counting') ~ x", "cox", "type must be"),
        ("Surv(time, time, died) ~ x", "cox", "above its start"),
        ("Surv(time, died, type='left') ~ x", "cox", "only right censoring"),
        ("Surv(time, died > 1) ~ x", "cox", "no event"),
        ("Surv(time, died) ~ x + strata(arm)", "weibull", "takes no strata"),
        ("Surv(time, died) ~ x:strata(arm)", "cox", "a term on its own"),
        ("Surv(time, died) ~ x + frailty(ward)", "cox", r"write \(1 \| ward\)"),
        ("time | trunc(lb=0) ~ x", "cox", "For delayed entry"),
        ("time | trunc(ub=1) ~ x", "weibull", "at most 1"),
    ],
)
def test_bad_formulas(formula, family, message):
    with pytest.raises(tr.InputError, match=message):
        fit(formula, family=family)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "survial"}, "Did you mean 'survival'"),
        ({"times": 1}, "A mean has no times"),
        ({"kind": "rmst"}, "needs times"),
        ({"kind": "hazard", "times": [0, 1]}, "above 0"),
        ({"kind": "survival", "times": "late"}, "must be a number"),
        ({"kind": "hazard", "times": 1e6}, "Nothing survives"),
        ({"kind": "survival", "over": {"x": [0], "arm": ["c"]}}, "only for the strata a and b"),
    ],
)
def test_bad_questions(options, message, cox):
    with pytest.raises(tr.InputError, match=message):
        cox.means(**options)


def test_the_prior_drives_only_a_group_without_events(cox):
    assert not tr.sensitivity(cox, refit=False).driven
    post = fit("Surv(time, died) ~ x + arm", TABLE.assign(died=TABLE.died * (TABLE.arm == "a")))
    assert tr.sensitivity(post, refit=False).driven[0] == "arm[b]"


def test_censoring_in_bugs_is_no_predictor():
    text = "model { r ~ dexp(1); for (i in 1:4) { c[i] ~ dinterval(t[i], limit[i]); t[i] ~ dexp(r) } }"
    post = tr.fit(tr.bugs(text), {"t": [1, None, 3, None], "c": [0, 1, 0, 1], "limit": [2, 2, 4, 4]}, seed=1)
    (panel,) = post.plot("survival").axes
    assert panel.lines[1].get_ydata() == pytest.approx([1, 3 / 4, 3 / 4, 3 / 8, 3 / 8])


def test_what_has_no_curve():
    with pytest.raises(tr.InputError, match="cannot be negative"):
        fit("time ~ x", family="normal").means(kind="survival")
    with pytest.raises(tr.InputError, match="no Kaplan-Meier curve"):
        fit("Surv(time, died, type='left') ~ 1", family="exponential").plot("survival")

"""The figures of a study: its intervals, a forest plot and a forecast."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import tractable as tr

RNG = np.random.default_rng(0)


def line(ax, label):
    return [its for its in ax.lines if its.get_label() == label][-1]


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_intervals_show_a_trials_treatment_effect_first_beside_zero():
    data = {
        "patient": np.repeat(np.arange(12), 4),
        "arm": np.repeat(["a", "b"], 24),
        "visit": list("wxyz") * 12,
    }
    data["y"] = np.append(100 + 50 * (data["arm"] == "b")[1:] + RNG.normal(size=47), np.nan)
    post = tr.fit(tr.formula("y ~ arm + visit + (1 | patient)"), data, seed=1)
    coefficients, others, _ = post.plot("intervals").axes
    assert rows(coefficients) == ["arm[b]", "visit[x]", "visit[y]", "visit[z]"] and "Intercept" in rows(
        others
    )
    alone = post.plot("intervals", "arm").axes[0]
    assert line(alone, "_zero").get_xdata() == [0, 0] and alone.get_xlim()[0] < 0


def test_intervals_keep_single_numbers_beside_arrays():
    model = tr.bugs("model { effect ~ dnorm(0, 1); for (j in 1:8) { a[j] ~ dnorm(0, 1) } }")
    assert rows(tr.fit(model, seed=1).plot("intervals").axes[0]) == ["effect"]


def test_a_forest_plot_shrinks_each_study_as_the_closed_form_does():
    y, se = np.array([2.0, -1.0, 0.5]), np.array([1.0, 0.5, 2.0])
    model = tr.formula("y | se(s) ~ 1 + (1 | study)", priors={"Intercept": 0.3, "sd(Intercept|study)": 1})
    post = tr.fit(model, {"y": y, "s": se, "study": ["c", "a", "b"]}, seed=1)
    (ax,) = post.plot("forest", "study").axes
    order, variance = [1, 2, 0], 1 / (1 + se**-2)
    assert rows(ax) == ["a", "b", "c", "overall"]
    error = 1.25 * np.sqrt(variance.max() / post.draws)
    assert_allclose(line(ax, "median").get_xdata(), (variance * (0.3 + y / se**2))[order], atol=4 * error)
    assert_allclose(ax.containers[0][0].get_xdata(), y[order])
    with pytest.raises(tr.InputError, match="no group effect or grouping"):
        post.plot("forest", "Intercept")


@tr.model
def walk(m, y):
    m.drift = tr.Normal(0, 1e-6)
    m.y = tr.RandomWalk(2, drift=m.drift, initial=tr.Normal(0, 10), observed=y)


@pytest.mark.parametrize("ahead", [4, {"y": [1, 0, 3, np.nan, np.nan, np.nan, np.nan]}])
def test_the_fan_of_a_random_walk_widens_as_the_root_of_time(ahead):
    post = tr.fit(walk, {"y": [1.0, 0.0, 3.0]}, seed=1)
    (ax,) = post.plot("forecast", ahead=ahead).axes
    assert line(ax, "data").get_ydata().tolist() == [1, 0, 3]
    assert line(ax, "median").get_xdata().tolist() == [2, 3, 4, 5, 6]
    x, y = ax.collections[0].get_paths()[0].vertices.T
    for steps in (1, 4):
        sd, error = 2 * np.sqrt(steps), np.sqrt(0.025 * 0.975 / post.draws) / stats.norm.pdf(1.96)
        assert abs(y[x == 2 + steps].max() - 3 - 1.96 * sd) < 4 * error * sd
    with pytest.raises(tr.InputError, match="how far"):
        post.plot("forecast")
    with pytest.raises(tr.InputError, match="no option 'ahead'"):
        post.plot("density", ahead=3)


def test_the_fan_of_a_formula_continues_each_series_on_the_scale_of_the_data():
    days = np.datetime64("2020-01-06") + 7 * np.tile([2, 0, 1], 2)
    data = {"day": days, "g": list("aaabbb"), "y": np.exp([2.0, 0.1, 0.5, -1.0, 0.3, 0.2])}
    model = tr.formula("log(y) ~ ar(day, g)", priors={"Intercept": "Normal(0, 1e-6)", "ar": 0.8, "sigma": 1})
    post = tr.fit(model, data, seed=1)
    for ax, group, last in zip(post.plot("forecast", ahead=3).axes, "ab", (2, -1), strict=True):
        assert ax.get_ylabel() == f"y, g = {group}" and ax.get_xticklabels()[-1].get_text() == "2020-02-10"
        logs = np.log(line(ax, "median").get_ydata())
        assert_allclose(logs, last * 0.8 ** np.arange(4), atol=4 * 1.25 / np.sqrt(post.draws))
    with pytest.raises(tr.InputError, match="after the last fitted day, g = a"):
        post.plot("forecast", ahead={"day": days[:1], "g": ["a"]})
    with pytest.raises(tr.InputError, match="needs the future x"):
        tr.fit(tr.formula("y ~ x + ar(day, g)"), data | {"x": range(6)}, seed=1).plot("forecast", ahead=1)


def test_a_curve_shows_rates_and_every_predictor_that_moves_the_mean():
    rng = np.random.default_rng(1)
    data = {"x": rng.random(200), "z": rng.random(200), "years": rng.uniform(1, 9, 200)}
    data["y"] = rng.poisson(2 * data["years"]) * (rng.random(200) > data["z"] / 2)
    model = tr.formula("y ~ x + offset(log(years)); zi ~ z", family="zero_inflated_poisson")
    post = tr.fit(model, data, seed=1)
    axes = post.plot("curve").axes
    assert [(ax.get_xlabel(), ax.get_ylabel()) for ax in axes] == [("x", "y / years"), ("z", "y / years")]
    counted = 1 / (1 + np.exp(post["zi_Intercept"][:, None] + np.outer(post["zi_z"], data["z"])))
    rate = np.exp(post["Intercept"] + post["x"] * data["x"].min()) * counted.mean(1)
    assert axes[0].lines[0].get_ydata()[0] == pytest.approx(np.median(rate), abs=0.05 * rate.std())
    assert axes[0].dataLim.ymax == pytest.approx((data["y"] / data["years"]).max())
    spread = tr.fit(tr.formula("y ~ x; sigma ~ z"), data, seed=1)
    assert [ax.get_xlabel() for ax in spread.plot("curve").axes] == ["x"]

"""Expected values that have no formula in their family, and the probabilities of categories."""

import json

import numpy as np
import pytest
from scipy import integrate, special, stats

import tractable as tr
from tractable.cli import main
from tractable.results.prediction.means import numerical_mean


def between(reference, low, high):
    return reference.expect(lb=low, ub=high, conditional=True)


def clipped_count(reference, low, high):
    return np.clip(np.arange(200), low, high) @ reference.pmf(np.arange(200))


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [
        (tr.Truncated(tr.Normal(1, 2), 30), stats.truncnorm.mean(14.5, np.inf, 1, 2)),
        (tr.Truncated(tr.Normal(1, 2), -1, 2), stats.truncnorm.mean(-1, 0.5, 1, 2)),
        (tr.Truncated(tr.StudentT(3, 0, 1), 0), 2 * np.sqrt(3) / np.pi),
        (tr.Truncated(tr.Cauchy(0, 1), 0, 5), between(stats.cauchy(), 0, 5)),
        (tr.Truncated(tr.Cauchy(0, 1), 0), np.nan),
        (tr.Truncated(tr.Gamma(0.5, rate=1), None, 2), between(stats.gamma(0.5), 0, 2)),
        (tr.Truncated(tr.Poisson(2), 3), between(stats.poisson(2), 3, 100)),
        (tr.Truncated(tr.Poisson(2), 1, 4), between(stats.poisson(2), 1, 4)),
        (tr.Censored(tr.Poisson(2), 1, 3), clipped_count(stats.poisson(2), 1, 3)),
        (tr.Censored(tr.Normal(0, 1), None, 1), 1 - integrate.quad(stats.norm.cdf, -40, 1)[0]),
    ],
)
def test_means_agree_with_scipy(distribution, expected):
    np.testing.assert_allclose(numerical_mean(distribution, (2,)), expected, rtol=1e-4)


def test_the_mean_of_a_truncated_response_under_each_draw():
    @tr.model
    def cut(m, x, y):
        m.b = tr.Normal(0, 2)
        m.y = tr.Truncated(tr.Normal(m.b * x, 1), 0, observed=y)

    post = tr.fit(cut, {"x": [-1, 0.5, 1, 2], "y": [0.2, 1, 0.7, 2.5]}, seed=1)
    loc = np.outer(post["b"], [-2, 3])
    found = post.predict({"x": [-2, 3]}, kind="mean")["y"]
    np.testing.assert_allclose(found, stats.truncnorm.mean(-loc, np.inf, loc), rtol=1e-9)


def test_the_probability_of_a_category(tmp_path, capsys):
    rows = {"y": ["low", "mid", "low", "high", "mid", "high"] * 3, "x": np.arange(18.0) % 6}
    post = tr.fit(tr.formula('factor(y, levels=c("low", "mid", "high")) ~ x', family="ordinal"), rows, seed=1)
    expected = special.expit(2 * post["x"] - post["cutpoints[mid|high]"])
    np.testing.assert_allclose(post.predict({"x": 2}, "mean", category="high")["y"][:, 0], expected)
    codes = post.predict({"x": 2})["y"]
    np.testing.assert_array_equal(post.predict({"x": 2}, category="high")["y"], codes == 2)
    with pytest.raises(tr.InputError, match="one of low, mid and high"):
        post.predict(category="top")
    post.save(path := str(tmp_path / "fit.nc"))
    assert main(["predict", path, "--kind", "mean", "--category", "high", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["summary"]["y[2]"]["mean"] == pytest.approx(expected.mean())


def test_measurements_have_no_categories():
    with pytest.raises(tr.InputError, match="categories and counts"):
        tr.fit(tr.formula("y ~ 1"), {"y": [1.0, 2, 4]}, seed=1).predict(category=1)

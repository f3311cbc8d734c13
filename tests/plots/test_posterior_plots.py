"""Pictures of the posterior show the right numbers, at any size."""

import numpy as np
import pytest
from scipy import stats

import tractable as tr

X = np.linspace(0, 1, 30)


@tr.model
def coin(m):
    m.theta = tr.Beta(2, 2)
    m.odds = m.theta / (1 - m.theta)
    m.y = tr.Binomial(20, m.theta, observed=7)


@tr.model
def line(m, x, y):
    m.b = tr.Normal(0, 10)
    m.y = tr.Normal(m.b * x, 1, observed=y)


@tr.model
def groups(m, y):
    m.a = tr.Normal(0, 1, shape=len(y))
    m.y = tr.Normal(m.a, 1, observed=y)


def curves(ax):
    return {line.get_label(): line.get_data() for line in ax.lines}


def test_prior_and_posterior_are_the_known_densities():
    theta, odds = map(curves, tr.fit(coin, draws=20_000, seed=1).plot("prior").axes)
    x, y = theta["posterior"]
    # A kernel estimate from 20,000 draws has a standard error of about 0.07 at the peak of 4.
    assert y == pytest.approx(stats.beta.pdf(x, 9, 15), abs=0.3)
    assert theta["prior"][1] == pytest.approx(stats.beta.pdf(x, 2, 2))
    x, y = odds["prior"]  # simulated
    assert np.trapezoid(y, x) == pytest.approx(stats.betaprime.cdf(x[-1], 2, 2), abs=0.04)


def test_a_density_keeps_its_height_at_a_bound():
    post = tr.fit(tr.bugs("model { s ~ dexp(1) }"), draws=20_000, seed=1)
    x, y = curves(post.plot("density").axes[0])["posterior"]
    assert not y[x < -0.05].any()
    assert y.max() == pytest.approx(1, abs=0.1)


def test_few_groups_are_labelled_and_thousands_are_ranked():
    few = tr.fit(groups, {"y": [4.0, -2.0, 0.0]}, seed=1).plot("intervals").axes[0]
    assert [label.get_text() for label in few.get_yticklabels()] == ["0", "1", "2"]
    assert curves(few)["median"][0] == pytest.approx([2, -1, 0], abs=0.08)  # four standard errors
    y = np.append(np.zeros(2999), 20)
    many = tr.fit(groups, {"y": y}, ess=100, seed=1).plot("intervals").axes[0]
    assert (np.diff(curves(many)["median"][1]) >= 0).all()
    assert "highest: 2999" in [text.get_text() for text in many.texts]
    assert len(many.get_children()) < 30


def test_the_curve_is_the_fitted_line():
    post = tr.fit(line, {"x": X, "y": 3 * X}, seed=1)
    x, y = post.plot("curve").axes[0].lines[0].get_data()
    assert y == pytest.approx(np.median(post["b"]) * x)
    with pytest.raises(tr.InputError, match="'z' is not a predictor"):
        post.plot("curve", "z")


def test_pairs_traces_and_ranks():
    post = tr.fit(groups, {"y": [1.0, 2.0, 3.0]}, method="metropolis", ess=200, seed=1)
    assert [(ax.get_xlabel(), ax.get_ylabel()) for ax in post.plot("pairs").axes] == [
        ("", "a[1]"),
        ("a[0]", "a[2]"),
        ("a[1]", ""),
    ]
    steps, first = post.plot("trace", "a[1]").axes[0].lines[0].get_data()
    assert (first == post["a[1]"][steps]).all()
    bars = [patch.get_data() for patch in post.plot("rank", "a[1]").axes[0].patches]
    assert np.ptp(sum(bar.values - bar.baseline for bar in bars)) < 0.1  # all ranks occur once


def test_a_plot_that_does_not_apply_says_why():
    post = tr.fit(line, {"x": X, "y": X}, seed=1)
    for kind, reason in {"trace": "Markov chains", "pairs": "two elements"}.items():
        with pytest.raises(tr.InputError, match=reason):
            post.plot(kind)
    with pytest.raises(tr.InputError, match="no proper prior"):
        tr.fit(tr.density(lambda x: -x * x, x=tr.real()), seed=1).plot("prior")

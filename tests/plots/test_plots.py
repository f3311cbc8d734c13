"""Pictures show the right numbers, render any label, and leave matplotlib as they found it."""

import subprocess
import sys

import pytest
from problems import BY_NAME
from scipy import stats

import tractable as tr

BETA = stats.beta(8, 14)


@tr.model
def coin(m):
    m.theta = tr.Beta(1, 1)
    m.y = tr.Binomial(20, m.theta, observed=7)


def lines(model, method, kind=None):
    figure = tr.fit(model, method=method, seed=1).plot(kind)
    return {line.get_label().partition(" (")[0]: line.get_data() for line in figure.axes[0].lines}


def test_the_grid_shows_the_density_at_its_points():
    shown = lines(coin, tr.Grid(range=(0, 1), points=41))
    for x, y in (shown["posterior"], shown["grid points"]):
        assert y == pytest.approx(BETA.pdf(x), abs=1e-5)


def test_the_laplace_curve_lies_over_the_posterior():
    shown = lines(coin, "laplace")
    x, y = shown["approximation"]
    assert y == pytest.approx(stats.norm.pdf(x, 0.35, 0.106654), abs=1e-4)
    assert x[shown["posterior"][1].argmax()] == pytest.approx(0.35, abs=x[1] - x[0])


def test_accepted_points_lie_under_the_target_and_the_rest_under_the_envelope():
    shown = lines(coin, tr.Rejection(envelope=tr.Beta(4, 7)))
    (x, y), (far_x, far_y) = shown["accepted"], shown["rejected"]
    peak = BETA.pdf(shown["target"][0]).max()
    assert (y <= BETA.pdf(x) / peak).all()
    assert (far_y > BETA.pdf(far_x) / peak).all()
    assert (shown["envelope"][1] >= shown["target"][1]).all()


@pytest.mark.parametrize("method", ["direct", "importance", "metropolis"])
def test_the_running_estimate_ends_at_the_mean_of_the_draws(method):
    post = tr.fit(coin, method=method, seed=1)
    (ax,) = post.plot().axes
    value, error = post.expect(lambda d: d["theta"])
    band = ax.collections[0].get_paths()[0].vertices
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(value)
    assert band[band[:, 0] == post.draws, 1].max() == pytest.approx(value + 2 * error)


def test_without_a_mean_the_median_runs():
    post = tr.fit(BY_NAME["heavy-tailed"].model, method="grid", seed=1)
    assert post.plot("running").axes[0].get_ylabel() == "median of x"


@pytest.mark.parametrize("labels", [["$x$", r"$\bad{$"], ["$x$", r"$\bad{$", "c"]], ids=len)
@pytest.mark.parametrize("method", ["grid", "variational", "rejection", "direct"])
def test_labels_stay_text(method, labels):
    @tr.model
    def labelled(m, group):
        m.a = tr.Gamma(9, rate=1, per=group)

    post = tr.fit(labelled, {"group": labels}, method=method, seed=1)
    assert post.plot()._repr_png_().startswith(b"\x89PNG")
    assert len(post.plot(names="a[$x$]").axes) == 1


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["gird"], "Did you mean 'grid'"),
        (["envelope"], 'needs a fit with method="rejection"'),
        (["grid", "phi"], "did not work on 'phi'"),
    ],
)
def test_bad_requests(arguments, reason):
    with pytest.raises(tr.InputError, match=reason):
        tr.fit(coin, method="grid", seed=1).plot(*arguments)


def test_matplotlib_is_loaded_late_and_left_alone():
    script = """
import sys, tractable as tr
post = tr.fit(tr.density(lambda x: -x * x, x=tr.real()), method="grid")
assert "matplotlib" not in sys.modules
import matplotlib
before = matplotlib.rcParams.copy()
post.plot()._repr_png_()
assert "matplotlib.pyplot" not in sys.modules
assert dict.__eq__(before, matplotlib.rcParams)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

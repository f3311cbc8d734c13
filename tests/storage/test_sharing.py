"""Files for others: ArviZ can cross-validate and check them, and they can be made without the data."""

import json
import os
import subprocess
import sys

import arviz_stats
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import tractable as tr

RNG = np.random.default_rng(0)
DATA = {"g": np.tile([1, 2, 3, 4, 5], 8), "x": RNG.normal(size=40)}
DATA["y"] = DATA["x"] + RNG.normal(size=5)[DATA["g"] - 1] + RNG.normal(size=40)
GAPS = DATA | {"y": np.where(np.arange(40) % 9 == 3, np.nan, DATA["y"])}
FORMULA = tr.formula("y ~ x + (1 | g)")
BUGS = tr.bugs("""model { b ~ dnorm(0, 0.04); s ~ dunif(0, 5); twice <- 2 * b; first <- y[1] - b
  for (j in 1:5) { a[j] ~ dnorm(0, 1 / s^2) }
  for (i in 1:40) { y[i] ~ dnorm(a[g[i]] + b * x[i], 1); own[i] <- a[g[i]]; error[i] <- y[i] - own[i] } }""")


@tr.model
def lines(m, g, x, y):
    m.b, m.s = tr.Normal(0, 5), tr.HalfNormal(2)
    m.a = tr.Normal(0, m.s, per=g)
    m.twice, m.first, m.own, m.copy = 2 * m.b, y[0] - m.b, m.a[g], x
    m.y = tr.Normal(m.own + m.b * x, 1, observed=y)


@pytest.mark.parametrize(("data", "method"), [(DATA, "auto"), (GAPS, "auto"), (DATA, "hmc")])
def test_arviz_cross_validates_and_checks_a_saved_fit(data, method, tmp_path):
    post = tr.fit(FORMULA, data, method=method, seed=1)
    post.save(tmp_path / "fit.nc", log_likelihood=True, replicates=True)
    tree, seen = xr.load_datatree(tmp_path / "fit.nc"), ~np.isnan(data["y"])
    logs = stats.norm.logpdf(data["y"], post.predict(kind="mean")["y"], post["sigma"][:, None])
    assert_allclose(tree.log_likelihood["y"].values.reshape(post.draws, -1), logs[:, seen])
    assert tree.log_likelihood["y_dim_0"].values.tolist() == np.flatnonzero(seen).tolist()
    assert np.array_equal(tree.posterior_predictive["y"].values.reshape(post.draws, -1), post.predict()["y"])
    one = tree.posterior_predictive["y"].isel(chain=0, draw=0, drop=True)  # as plot_ppc takes it
    assert one.dims == tree.observed_data["y"].dims and one.coords.equals(tree.observed_data["y"].coords)
    ours = tr.loo(post)
    assert abs(arviz_stats.loo(tree).elpd - ours.elpd.value) < ours.mcse
    errors = arviz_stats.metrics(tree, kind="mae", round_to="none") if seen.all() else None
    assert errors is None or errors.mean == pytest.approx(abs(post.predict()["y"].mean(0) - data["y"]).mean())
    assert tr.load(tmp_path / "fit.nc").summary().equals(post.summary())


def test_arviz_plots_the_replicates_beside_the_data(tmp_path):
    """In a process of its own, since importing ArviZ changes matplotlib's settings and writes a cache."""
    post = tr.fit(FORMULA, DATA, seed=1)
    post.save(tmp_path / "fit.nc", log_likelihood=True, replicates=True)
    script = """import arviz, json
fit = arviz.from_netcdf("fit.nc")
lines = arviz.plot_ppc(fit, kind="cumulative", num_pp_samples=5).lines
(seen,) = (line.get_xdata().tolist() for line in lines if line.get_label() == "Observed")
print(json.dumps([len(lines), seen, arviz.loo(fit).elpd_loo]))"""
    settings = os.environ | {"MPLBACKEND": "agg", "XDG_CACHE_HOME": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=settings, capture_output=True)
    assert run.returncode == 0, run.stderr
    (count, seen, elpd), ours = json.loads(run.stdout), tr.loo(post)
    assert count > 5 and seen == sorted(DATA["y"]) and abs(elpd - ours.elpd.value) < ours.mcse


def test_a_censored_value_has_the_probability_of_its_interval():
    model = tr.bugs("""model { rate ~ dgamma(2, 2)
        for (i in 1:3) { over[i] ~ dinterval(t[i], limit[i]); t[i] ~ dexp(rate) } }""")
    post = tr.fit(model, {"t": [1, np.nan, 0.5], "over": [0, 1, 0], "limit": [2, 2, 2]}, seed=1)
    tree, rate = post.to_datatree(log_likelihood=True, replicates=True), post["rate"]
    expected = np.column_stack([np.log(rate) - rate, -2 * rate, np.log(rate) - 0.5 * rate])
    assert_allclose(tree.log_likelihood["t"].values.reshape(-1, 3), expected)


def test_a_vector_is_one_observation():
    @tr.model
    def pairs(m, y):
        m.mu = tr.Normal(0, 5, shape=2)
        m.y = tr.MultivariateNormal(m.mu, cov=np.eye(2), observed=y)

    post = tr.fit(pairs, {"y": (y := RNG.normal(size=(4, 2)))}, seed=1)
    logs = post.to_datatree(log_likelihood=True).log_likelihood["y"].values.reshape(post.draws, 4)
    assert_allclose(logs, stats.norm.logpdf(y, post["mu"][:, None]).sum(2))


@pytest.mark.parametrize("is_loaded_first", [False, True])
@pytest.mark.parametrize("model", [FORMULA, BUGS, lines])
def test_a_fit_saved_without_data_holds_none(model, is_loaded_first, tmp_path):
    report = None if model is FORMULA else ["b", "s", "a", "y", "twice", "first", "own"]
    post = tr.fit(model, GAPS, report=report, seed=1)
    if is_loaded_first:
        post.save(tmp_path / "whole.nc")
        post = tr.load(tmp_path / "whole.nc")
    post.save(tmp_path / "once.nc", data=False)
    tr.load(tmp_path / "once.nc").save(tmp_path / "twice.nc")
    for path in (tmp_path / "once.nc", tmp_path / "twice.nc"):
        tree, loaded = xr.load_datatree(path), tr.load(path)
        assert set(tree.children) <= {"posterior", "auxiliary", "estimates", "sample_stats"}
        assert not any(40 in group.sizes.values() for group in tree.children.values())
        assert not {"first", "own", "copy", "y"} & set(loaded.names)
        assert ("twice" in loaded) == (model is BUGS or (model is lines and not is_loaded_first))
        assert "Crude" not in loaded.explain() and "specification" not in tree.attrs["tractable_manifest"]
        assert loaded.summary().equals(post.summary(loaded.reported))
        for needs_data in (tr.Posterior.predict, tr.loo, tr.check, lambda fit: fit["y"]):
            with pytest.raises(tr.InputError, match="saved without its data"):
                needs_data(loaded)


def test_tables_pictures_and_the_report_need_no_data(tmp_path):
    post = tr.fit(FORMULA, DATA, seed=1)
    post.save(tmp_path / "fit.nc", data=False)
    loaded, kinds = tr.load(tmp_path / "fit.nc"), ["main", "totals", "icc"]
    assert repr(loaded) == repr(post)
    assert_allclose(loaded.summary(kind=kinds, exp=True)["q50"], post.summary(kind=kinds, exp=True)["q50"])
    assert loaded.plot("forest").axes[0].get_yticklabels()[-1].get_text() == "overall"
    loaded.report(tmp_path / "fit.html")
    assert "We fitted the Bayesian regression y ~ x" in (tmp_path / "fit.html").read_text("utf-8")
    with pytest.raises(tr.InputError, match="saved without its data"):
        loaded.summary(kind="r2")
    with pytest.raises(tr.InputError, match="would give away"):
        post.save(tmp_path / "fit.nc", data=False, log_likelihood=True)

"""Gaussian processes, against dense algebra with kernels that come from Bessel functions."""

import numpy as np
import pytest
from scipy import special, stats

import tractable as tr
from tractable import expressions as ex
from tractable import limits
from tractable.frontends.smoothing import hilbert, kernels

ORDERS = {"exp_quad": np.inf, "matern52": 2.5, "matern32": 1.5, "exponential": 0.5}
RNG = np.random.default_rng(1)
X, Z, NOISE = RNG.random(120), RNG.random(120), RNG.standard_normal(120)


def matern(name, a, b, lengths):
    r = np.linalg.norm((np.reshape(a, (len(a), 1, -1)) - np.reshape(b, (len(b), -1))) / lengths, axis=-1)
    if (order := ORDERS[name]) == np.inf:
        return np.exp(-(r**2) / 2)
    r = np.sqrt(2 * order) * r + 1e-12
    return 2 ** (1 - order) / special.gamma(order) * r**order * special.kv(order, r)


def conditional(name, x, y, new, lengths, sigma):
    """The mean and covariance of a process of variance 1 at new points, and the log evidence."""
    total, across = matern(name, x, x, lengths) + sigma**2 * np.eye(len(x)), matern(name, new, x, lengths)
    slopes = np.linalg.solve(total, across.T).T
    evidence = -(y @ np.linalg.solve(total, y) + np.linalg.slogdet(2 * np.pi * total)[1]) / 2
    return slopes @ y, matern(name, new, new, lengths) - slopes @ across.T, evidence


def assert_standard_normal(draws, mean, covariance):
    scores = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    error = 4.5 / np.sqrt(len(draws))
    assert abs(scores.mean(1)).max() < error
    assert abs(np.cov(scores) - np.eye(len(mean))).max() < error * np.sqrt(2)
    assert abs(stats.kurtosis(scores, 1)).max() < error * np.sqrt(24)


@pytest.mark.parametrize("name", ORDERS)
@pytest.mark.parametrize("lengths", [[0.05], [1.5], [0.3, 0.8]], ids=str)
def test_a_basis_lacks_only_what_its_check_counts(name, lengths):
    kernel, count = kernels.KERNELS[name], len(lengths)
    x = np.column_stack([X, Z])[:30, :count]
    basis = hilbert.Basis(*np.outer([0.5, 0.5, 5], np.ones(count)), 20 / np.array(lengths))
    root = basis.columns(x) * basis.scales(kernel, ex.as_node(lengths)).value
    lacking = matern(name, x, x, lengths) - root @ root.T
    assert np.diag(lacking) == pytest.approx(float(kernel.share_above(20, count)), abs=0.01)
    assert abs(lacking).max() < np.diag(lacking).max() + 0.005


@pytest.mark.parametrize(("name", "count"), [("exp_quad", 1), ("matern32", 1), ("exponential", 2)])
def test_an_exact_process_is_conditioned_at_new_points(name, count):
    x, y, lengths = np.column_stack([X, Z])[:20, :count], np.sin(5 * X[:20]), [0.2, 0.6][:count]
    new = np.array([x[0], [0.5, 0.5][:count], [0.52, 0.5][:count], [1.3, 0][:count]])
    term, names = ("gp(x)", [""]) if count == 1 else ("gp(x, z)", [", x", ", z"])
    priors = {f"lscale({term}{part})": length for part, length in zip(names, lengths)}
    model = tr.formula(
        f"y ~ 0 + {term[:-1]}, cov='{name}', iso=FALSE)", priors=priors | {f"sdgp({term})": 1, "sigma": 0.1}
    )
    post = tr.fit(model, {"y": y, **dict(zip("xz", x.T))}, seed=1)
    mean, covariance, evidence = conditional(name, x, y, new, lengths, 0.1)
    assert post.log_evidence.value == pytest.approx(evidence, abs=1e-4)
    assert_standard_normal(post.predict(dict(zip("xz", new.T)), kind="mean")["y"], mean, covariance)
    if count == 1:
        mean, covariance, _ = conditional(name, x, y, [1.1, 1.1001], lengths, 0.1)
        slope, step = post.contrast("x", over={"x": [1.1]}).summary().iloc[0], np.array([-1e4, 1e4])
        assert abs(slope["mean"] - step @ mean) < 4 * slope.mcse
        assert slope.sd == pytest.approx(np.sqrt(step @ covariance @ step), rel=4 / np.sqrt(2 * post.draws))


@pytest.mark.parametrize(
    ("name", "y", "ends_exact"),
    [
        ("exp_quad", np.sin(14 * X[:70]) + 0.3 * NOISE[:70], False),
        ("exp_quad", X[:70] + 0.3 * NOISE[:70], False),
        ("matern52", np.sin(9 * X[:70]) + 0.3 * NOISE[:70], False),
        ("exponential", np.sin(9 * X[:60]) + 0.3 * NOISE[:60], True),
    ],
    ids=["short", "long", "matern", "rough"],
)
def test_a_basis_grows_until_it_gives_the_exact_posterior(name, y, ends_exact):
    priors, x = {"sdgp(gp(x))": 1, "lscale(gp(x))": tr.LogNormal(-1, 0.8), "sigma": 0.3}, X[: len(y)]
    post = tr.fit(tr.formula(f"y ~ 0 + gp(x, k=4, cov='{name}')", priors=priors), {"x": x, "y": y}, seed=1)
    assert "functions of gp(x)" in post.record.abandoned[0] and ends_exact != bool(post.model.truncations)
    scores, new = np.linspace(-3.5, 4.5, 41), [0, 0.4, 1.1]
    lengths = np.exp(0.8 * scores - 1)
    means, covariances, logs = map(
        np.array, zip(*(conditional(name, x, y, new, its, 0.3) for its in lengths))
    )
    weights = special.softmax(logs - scores**2 / 2)
    length, found = post.summary().loc["lscale(gp(x))"], post.predict({"x": new}, kind="mean").summary()
    assert abs(length["mean"] - weights @ lengths) < 4 * np.hypot(length.mcse, length.sd / 1000**0.5)
    assert (abs(found["mean"] - weights @ means) < 4 * found.mcse).all()
    variances = weights @ (np.einsum("kii->ki", covariances) + np.square(means - weights @ means))
    assert found.sd.to_numpy() == pytest.approx(np.sqrt(variances), rel=4 / np.sqrt(2 * found.ess.min()))


def test_a_short_wave_on_a_long_one_is_not_taken_for_noise():
    rng = np.random.default_rng(1)
    x = rng.random(1500)
    data = {"x": x, "y": rng.normal(np.sin(3 * x) + 0.4 * np.sin(60 * x), 0.3)}
    priors = {"sdgp(gp(x))": 0.7, "lscale(gp(x))": tr.LogNormal(-1, 0.5)}
    post = tr.fit(tr.formula("y ~ gp(x, k=20)", priors=priors), data, seed=1)
    assert "residuals have a wave" in post.record.abandoned[0]
    assert abs(post["sigma"].mean() - 0.3) < 4 * post["sigma"].std()


def test_a_process_that_no_basis_can_follow_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "PROCESS_BASIS", limits.Limit(20, "functions"))
    monkeypatch.setattr(limits, "PROCESS_POINTS", limits.Limit(100, "points"))
    model = tr.formula("y ~ gp(x, k=10, cov='exponential')", priors={"sigma": 0.3, "sdgp(gp(x))": 1})
    with pytest.raises(tr.UnreliableError, match="No basis of up to 20 functions suffices"):
        tr.fit(model, {"x": X, "y": np.sin(9 * X) + 0.3 * NOISE}, seed=1)


def test_simulation_takes_a_basis_for_the_prior():
    fixed = {"lscale(gp(x))": 0.005, "sdgp(gp(x))": 1, "sigma": 0.001}
    data = {"x": np.linspace(0, 1, 1000)}
    y = tr.simulate(tr.formula("y ~ 0 + gp(x)"), data, fixed=fixed, draws=500, seed=1)["y"]
    assert y.var() == pytest.approx(1, abs=0.04)  # what a basis may leave out
    assert np.mean(y[:, 5:] * y[:, :-5]) == pytest.approx(np.exp(-0.5), abs=0.04)


def test_processes_serve_every_later_step(tmp_path):
    g = np.repeat(["a", "b"], [100, 20])  # one by a basis, and one exact
    data = {"x": X, "g": g, "y": np.random.default_rng(1).poisson(np.exp(2 + np.sin(6 * X) * (g == "a")))}
    priors = {f"lscale(gp(x):g.{level})": tr.LogNormal(-1.3, 0.2) for level in "ab"}
    model = tr.formula("y ~ g + gp(x, by=g)", family="poisson", priors=priors)
    post = tr.fit(model, data, seed=1)
    assert "lscale(gp(x):g.b)" in repr(post) and "functions of gp(x):g.a" in post.explain()
    means = post.means(["x", "g"], at={"x": [0.3]}).summary()
    assert (abs(means["mean"] - np.exp([2 + np.sin(1.8), 2])) < 4 * means.sd).all()
    post.save(tmp_path / "fit.nc")
    loaded, rows = tr.load(tmp_path / "fit.nc"), {"x": [0.5, 1.1], "g": ["a", "b"]}
    assert loaded.predict(rows, seed=1)["y"] == pytest.approx(post.predict(rows, seed=1)["y"])
    with pytest.raises(tr.InputError, match=r"x is 2, but the basis .* larger c"):
        post.predict({"x": [2], "g": "a"})
    assert 3 < tr.loo(post).effective_parameters < 15
    assert "is a Gaussian process with mean 0" in " ".join(str(tr.explain(model, data)).split())


@pytest.mark.parametrize("name", ORDERS)
def test_python_has_the_same_kernels(name):
    x = np.column_stack([X, Z])[:9]
    expected = matern(name, x, x, [0.2, 0.5])
    assert tr.kernel(name, X[:9], Z[:9], length=[0.2, 0.5]) == pytest.approx(expected, abs=2e-8)
    assert tr.kernel(name, x, length=0.3) == pytest.approx(matern(name, x, x, 0.3), abs=2e-8)


def test_periodic_and_rational_quadratic_kernels():
    circle = np.column_stack([np.cos(2 * np.pi * X / 0.3), np.sin(2 * np.pi * X / 0.3)])
    expected = matern("exp_quad", circle, circle, 0.7)
    assert abs(tr.kernel("periodic", X, length=0.7, period=0.3) - expected).max() < 2e-8
    mixed = stats.gamma(2, scale=0.5).expect(lambda precision: np.exp(-precision / 2 / 0.7**2))
    assert tr.kernel("rational_quadratic", [0, 1], length=0.7, alpha=2)[0, 1] == pytest.approx(mixed)


def test_a_python_model_with_a_kernel_is_the_formula():
    @tr.model
    def model(m, x, y):
        m.length = tr.LogNormal(-1, 0.5)
        m.f = tr.MultivariateNormal(0, cov=tr.kernel("matern32", x, length=m.length))
        m.y = tr.Normal(m.f, 0.3, observed=y)

    priors = {"sdgp(gp(x))": 1, "lscale(gp(x))": tr.LogNormal(-1, 0.5), "sigma": 0.3}
    models = model, tr.formula("y ~ 0 + gp(x, cov='matern32')", priors=priors)
    ours, theirs = (tr.fit(its, {"x": X[:15], "y": np.sin(5 * X[:15])}, seed=1) for its in models)
    assert ours.log_evidence.value == pytest.approx(theirs.log_evidence.value, abs=1e-4)
    a, b = (post.predict({"x": [0.6, 1.2]}, kind="mean").summary() for post in (ours, theirs))
    assert (abs(a["mean"] - b["mean"]) < 4 * np.hypot(a.mcse, b.mcse)).all()


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("gp(x, cov='matern')", "one of 'exp_quad'"),
        ("gp(x, iso=2)", "TRUE or FALSE"),
        ("gp(x, scale=TRUE)", "units of the data"),
        ("gp(x, c=0.5)", "from 1 to 100"),
        ("gp(x, z, k=40)", "1,600 functions.*for each variable"),
        ("gp(x, I(0 * z))", "same value"),
        ("gp(x, cmc=FALSE)", "no argument 'cmc'"),
    ],
)
def test_bad_terms_are_refused(term, message):
    with pytest.raises(tr.InputError, match=message):
        tr.fit(tr.formula(f"y ~ {term}"), {"x": X, "z": Z, "y": NOISE})


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([X], {}, "a name first"),
        (["matern23", X], {}, "Did you mean"),
        (["periodic", X], {}, "needs period="),
        (["exp_quad", X], {"alpha": 1}, "takes no alpha="),
        (["exp_quad", X, Z[:3]], {}, "one length"),
        (["exp_quad", [0, np.nan]], {}, "none missing"),
        (["exp_quad", X], {"length": [1, 2]}, "one number"),
        (["exp_quad", X], {"length": 0}, "positive"),
    ],
)
def test_bad_kernels_are_refused(arguments, options, message):
    with pytest.raises(tr.InputError, match=message):
        tr.kernel(*arguments, **{"length": 1, **options})

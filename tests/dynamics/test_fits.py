"""Models with differential equations, against the same models with their solutions written out."""

import numpy as np
import pytest

import tractable as tr


def assert_same_means(post, exact, names):
    ours, theirs = post.summary().loc[names], exact.summary().loc[names]
    error = np.hypot(ours.mcse, theirs.mcse) + 0.01 * theirs.sd  # what the solver's check allows
    assert (abs(ours["mean"] - theirs["mean"]) < 4 * error).all()


def spring(is_solved, **options):
    def model(m, t, y):
        m.w = tr.Normal(3, 0.01)
        if is_solved:
            place = np.cos(m.w * t)
        else:
            place = tr.ode(lambda t, z: [z[1], -(m.w**2) * z[0]], [1, 0], t, **options)[:, 0]
        m.y = tr.Normal(place, 0.05, observed=y)

    return tr.model(model)


def test_a_loose_tolerance_is_tightened_and_stays_so(tmp_path):
    data = {"t": [5, 10, 20.3], "y": [-0.76, 0.15, -0.35]}
    model = spring(False, tolerance=1e-2)
    post = tr.fit(model, data, seed=1)
    assert_same_means(post, tr.fit(spring(True), data, seed=1), ["w"])
    assert "tolerance of 1e-02 would move the answer" in post.record.abandoned[0]
    post.save(tmp_path / "fit.nc")
    for again in (post, tr.load(tmp_path / "fit.nc", model=model)):
        later = again.predict({"t": [30]}, kind="mean")["y"]
        np.testing.assert_allclose(later[:, 0], np.cos(30 * post["w"]), atol=1e-3)


@pytest.mark.parametrize("last", [0.6, np.nan], ids=["observed", "missing"])
def test_a_solve_that_needs_many_steps_gets_them(last):
    def model(is_solved):
        def wave(m, y):
            m.a = tr.Normal(1, 1)
            times = np.array([1, 2100])
            height = m.a * np.sin(times) if is_solved else tr.ode(lambda t, y: m.a * np.cos(t), 0, times)
            m.y = tr.Normal(height, 0.3, observed=y)

        return tr.model(wave)

    post, exact = (
        tr.fit(model(is_solved), {"y": [0.8, last]}, ess=200, seed=1) for is_solved in (False, True)
    )
    assert_same_means(post, exact, ["a"])
    assert "2,000 steps" in post.record.abandoned[0]


def patients(is_solved):
    def model(m, who, time, amount, level):
        m.share, m.k = tr.Beta(8, 2), tr.LogNormal(-1, 0.3, per=who)
        if is_solved:
            expected = m.share * 3 * np.exp(-m.k[who] * time) * (time > 0)
        else:
            doses = tr.Doses(time, m.share * amount, per=who)
            expected = tr.ode(lambda t, y: -m.k * y, 0, time, per=who, doses=doses)
        m.level = tr.Normal(expected, 0.2, observed=level)

    return tr.model(model)


def test_a_table_of_doses_and_observations():
    data = {
        "who": list("aaabbb"),
        "time": [0, 1, 4, 0, 2, 3],
        "amount": [3, None, None, 3, None, 0],
        "level": [None, 1.7, 0.6, None, 1.0, 0.7],
    }
    post, exact = (tr.fit(patients(is_solved), data, seed=1) for is_solved in (False, True))
    assert_same_means(post, exact, ["share", "k[a]", "k[b]"])
    assert tr.loo(post).elpd == pytest.approx(tr.loo(exact).elpd, abs=0.2)

    new = {"who": list("bcc"), "time": [6, 0, 1], "amount": [None, 2, None]}
    old_patient, _, stranger = post.predict(new, kind="mean", seed=1)["level"].T
    np.testing.assert_allclose(old_patient, post["share"] * 3 * np.exp(-6 * post["k[b]"]), rtol=1e-4)
    assert np.log(-np.log(stranger / 2 / post["share"])).std() == pytest.approx(0.3, abs=0.02)

    undosed = post.means("time", at={"time": [8, 9], "amount": 0, "who": "b"})["9"]
    np.testing.assert_allclose(undosed, post["share"] * 3 * np.exp(-9 * post["k[b]"]), rtol=1e-3)
    with pytest.raises(tr.InputError, match="depends on other rows"):
        post.means("time", at={"time": [8, 9], "amount": 1, "who": "b"})

    assert "level[i] ~ Normal(ode(share, k)[i], 0.2)" in str(tr.explain(patients(False), data))
    prior = tr.simulate(patients(False), {name: data[name] for name in list(data)[:3]}, seed=1)
    noise = prior["level"][:, 1] - 3 * prior["share"] * np.exp(-prior["k[a]"])
    assert noise.std() == pytest.approx(0.2, abs=0.01)


def test_calibration_simulates_from_the_equation_and_not_from_a_loose_solver():
    @tr.model
    def spring(m, y):
        m.z = tr.Normal()
        place = tr.ode(lambda t, x: [x[1], -((6 + 0.02 * m.z) ** 2) * x[0]], [1, 0], [4, 7], tolerance=1e-2)
        m.y = tr.Normal(place[:, 0], 0.05, observed=y)

    assert tr.calibrate(spring, {"y": np.zeros(2)}, simulations=30, seed=1).passed

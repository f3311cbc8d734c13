"""Results can be pickled and copied, and then behave as before."""

import copy
import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

import tractable as tr

rng = np.random.default_rng(0)
DATA = {"g": np.repeat(["a", "b", "c", "d"], 5), "x": rng.normal(size=20), "y": rng.normal(size=20)}
NEW = {"g": ["b", "new"], "x": [0.0, 1.0]}


def line(scales=(1,)):
    @tr.model
    def model(m, x, y):
        m.b, m.sigma = tr.Normal(0, scales[0]), tr.HalfNormal(1)
        m.y = tr.Normal(m.b * x, m.sigma, observed=y)

    return model


MODELS = {
    "formula": tr.formula("y ~ x + (1 | g)", priors={"x": tr.Normal(0, 1 / 3)}),
    "bugs": tr.bugs("model { b ~ dnorm(0, 1); for (i in 1:length(x)) { y[i] ~ dt(b * x[i], 1, 4) } }"),
    "python": line(),
    "density": tr.density(lambda b: -(b**4), b=tr.real()),
}


def unpickled(result):
    return pickle.loads(pickle.dumps(result))


@pytest.fixture(scope="module")
def post():
    return tr.fit(line(), DATA, seed=1)


@pytest.mark.parametrize("duplicate", [unpickled, copy.copy, copy.deepcopy])
@pytest.mark.parametrize("name", MODELS)
def test_a_posterior(name, duplicate, tmp_path):
    fitted = tr.fit(MODELS[name], None if name == "density" else DATA, seed=1)
    fitted.save(tmp_path / "fit.nc")
    for post in (
        fitted,
        tr.load(tmp_path / "fit.nc", MODELS[name] if name in ("python", "density") else None),
    ):
        twin = duplicate(duplicate(post))
        assert twin is not post and (repr(twin), twin.explain()) == (repr(post), post.explain())
        assert all(np.array_equal(twin[name], post[name]) for name in post.names)
        assert twin.log_evidence == post.log_evidence
        if name != "density":
            assert np.array_equal(twin.predict(NEW)["y"], post.predict(NEW)["y"])


@pytest.mark.parametrize("method", sorted(set(tr.methods.METHODS) - {"direct", "nuts"}))
def test_every_method_keeps_its_errors_and_details(method):
    model = tr.bugs("model { b ~ dnorm(0, 1); y ~ dpois(exp(b)) }")
    post = tr.fit(model, {"y": 9}, method=method, ess=100, seed=1)
    twin = unpickled(post)
    pd.testing.assert_frame_equal(twin.summary(), post.summary(), check_exact=True)
    assert twin.expect(lambda d: d["b"] > 2) == post.expect(lambda d: d["b"] > 2)
    np.testing.assert_equal(twin.details, {key: x for key, x in post.details.items() if not callable(x)})


def test_a_copy_is_separate_and_keeps_the_workings(post):
    twin = copy.deepcopy(post)
    twin.reported.remove("b")
    assert "b" in post.reported and twin.plot("grid").axes
    assert unpickled(post).plot().axes


def test_another_process_needs_nothing_else(post):
    script = "import pickle, sys; post = pickle.load(sys.stdin.buffer)\n"
    script += "pickle.dump((post, post.predict({'x': [0.0, 1.0]})), sys.stdout.buffer)"
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(post), stdout=subprocess.PIPE)
    back, prediction = pickle.loads(done.stdout)
    assert repr(back) == repr(post) and np.array_equal(prediction["y"], post.predict(NEW)["y"])


@pytest.mark.parametrize("spoilt", [[1, threading.Lock()], [2]], ids=["unpicklable", "changed"])
def test_the_draws_arrive_without_a_model_that_cannot(spoilt):
    post = tr.fit(line(scales := [1]), DATA, seed=1)
    scales[:] = spoilt
    twin = unpickled(post)
    assert repr(twin) == repr(post)
    with pytest.raises(tr.InputError, match="needs the model itself"):
        twin.predict(NEW)


RESULTS = {
    "prediction": lambda post: post.predict(NEW),
    "check": tr.check,
    "loo": tr.loo,
    "sensitivity": tr.sensitivity,
    "comparison": lambda post: tr.compare({"wide": post, "narrow": tr.fit(line([0.1]), DATA, seed=1)}),
    "crosscheck": lambda _: tr.crosscheck(line(), DATA, methods=["grid", "importance"], seed=1),
    "calibration": lambda _: tr.calibrate(line(), DATA, simulations=20, ess=100, seed=1),
    "simulation": lambda _: tr.simulate(MODELS["formula"], DATA, fixed={"sigma": 2}, seed=1),
    "outline": lambda _: tr.explain(line(), DATA),
    "exploration": lambda _: tr.explore(DATA, "y"),
}


@pytest.mark.parametrize("name", RESULTS)
def test_other_results(name, post):
    result = RESULTS[name](post)
    for twin in (unpickled(result), copy.copy(result), copy.deepcopy(result)):
        assert type(twin) is type(result) and repr(twin) == repr(result)


def test_other_results_still_compute(post):
    sensitivity, simulation = tr.sensitivity(post), tr.simulate(line(), DATA, seed=1)
    np.testing.assert_equal(*(found.scaled(prior=1.5) for found in (sensitivity, unpickled(sensitivity))))
    assert repr(tr.check(unpickled(simulation))) == repr(tr.check(simulation))


def test_a_simulation_is_not_joined_to_a_changed_model():
    simulation = tr.simulate(line(scales := [1]), DATA, seed=1)
    scales[0] = 2
    with pytest.raises(tr.InputError, match="has changed"):
        unpickled(simulation)

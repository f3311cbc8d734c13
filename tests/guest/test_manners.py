"""The user's inputs and settings are as they were, and text is never run."""

import contextlib
import copy
import itertools
import os
import pickle
import random
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import jax
import matplotlib
import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from guest.fits import FITS, fit

import tractable as tr


def settings():
    return {
        "random": pickle.dumps((random.getstate(), np.random.get_state())),
        "warnings": list(warnings.filters),
        "numpy": (np.geterr(), np.get_printoptions()),
        "blas": threadpoolctl.threadpool_info(),
        "threads": threading.active_count(),
        "jax": dict(jax.config.values),
        "environment": dict(os.environ),
        "plots": dict(dict.items(matplotlib.rcParams)),
    }


def use(post, folder):
    post.summary(), post.log_evidence, post.explain(), post.expect(lambda d: d[d.reported[0]])
    if folder:
        post.predict(), post.save(folder / "fit.nc"), post.report(folder / "fit.html")


@pytest.mark.parametrize("name", FITS)
def test_settings_are_left_alone_and_nothing_warns(name, tmp_path):
    folder = tmp_path if name == "gaussian" else None
    use(fit(name), folder)  # libraries make settings of their own when they are first imported
    with (
        np.errstate(all="raise"),
        threadpoolctl.threadpool_limits(2),
        warnings.catch_warnings(action="error"),
    ):
        before = settings()
        use(fit(name), folder)
        with contextlib.suppress(tr.UnreliableError):
            fit(name, max_seconds=1e-3)
        assert settings() == before


def test_overlapping_fits_restore_the_settings():
    def run(delay):
        def slow_to_trace(x):
            time.sleep(0.1 * (not isinstance(x, float | np.ndarray)))
            return -x * x

        time.sleep(delay)
        tr.fit(tr.density(slow_to_trace, x=tr.real()), seed=1)

    run(0)
    with threadpoolctl.threadpool_limits(2):
        before = settings()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(run, [0, 0.05]))
        assert settings() == before


def test_blas_has_one_thread_in_a_fit_from_any_thread():
    seen = set()

    def log_density(x):
        libraries = threadpoolctl.threadpool_info() if not seen else []
        seen.update(library["num_threads"] for library in libraries if library["user_api"] == "blas")
        return -x * x

    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        before = threadpoolctl.threadpool_info()
        pool.submit(tr.fit, tr.density(log_density, x=tr.real()), seed=1).result()
        assert threadpoolctl.threadpool_info() == before
    assert seen <= {1}


def test_a_fit_does_not_wait_for_one_in_another_thread():
    started, released = threading.Event(), threading.Event()
    calls, waits = itertools.count(), []

    def stuck(x):
        if next(calls) == 200:
            started.set()
            waits.append(released.wait(30))
        return -(float(x) ** 2)

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(tr.fit, tr.density(stuck, x=tr.real()), seed=1)
        started.wait(30)
        fit("grid")
        released.set()
        other.result()
    assert waits == [True]


def models(outer):
    @tr.model
    def python(m, x, y, g):
        m.a, m.u = tr.Normal(0, 1), tr.Normal(0, 1, per=g)
        m.fitted = m.a * x + m.a * outer["x"] + m.u[g] + m.u[:][outer["g"]]
        m.y = tr.Normal(m.fitted, 1, observed=y)

    text = (
        "a ~ dnorm(0, 1); for (i in 1:length(y)) { fitted[i] <- a * x[i]; y[i] ~ dnorm(fitted[i] + g[i], 1) }"
    )
    return {
        "python": python,
        "bugs": tr.bugs(f"model {{ {text} }}"),
        "formula": tr.formula("y ~ x + (1 | g)"),
        "density": tr.density(lambda a, x, y: -np.sum((y - a * x) ** 2), a=tr.real()),
    }


@pytest.mark.parametrize("container", [dict, pd.DataFrame])
@pytest.mark.parametrize("rows", [20, 5000])  # large arrays are not interned
@pytest.mark.parametrize("front_end", models({}))
def test_inputs_and_posterior_share_nothing(front_end, rows, container):
    def results(change):
        rng = np.random.default_rng(0)
        arrays = {"x": rng.normal(size=rows), "y": rng.normal(size=rows), "g": np.arange(rows) % 4}
        outer, original = copy.deepcopy(arrays), copy.deepcopy(arrays)
        data = container(arrays, **({} if container is dict else {"copy": False}))
        post = tr.fit(models(outer)[front_end], data, seed=1, ess=100)
        for inputs in (arrays, outer):
            np.testing.assert_equal(inputs, original)
            for array in inputs.values():
                array[:] = change(array)  # it is still writable
        found = {name: post[name] for name in post} | {"evidence": post.log_evidence}
        return found | ({} if front_end in ("python", "density") else dict(post.predict()))

    np.testing.assert_equal(results(lambda x: x[::-1]), results(lambda x: x))


@pytest.mark.parametrize(
    "code",
    ["open('ran', 'w')", "__import__('os').mkdir('ran')", "np.save('ran', 1)", "eval(\"open('ran', 'w')\")"],
)
def test_text_is_never_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for make in [
        lambda: tr.bugs(f"model {{ a ~ dnorm({code}, 1) }}"),
        lambda: tr.bugs(f"data {{ b <- {code} }} model {{ a ~ dnorm(0, 1) }}"),
        *(
            lambda term=term: tr.formula(f"y ~ {term}")
            for term in (code, f"I({code})", f"{{{code}}}", f"`{code}`")
        ),
        *(
            lambda text=text: tr.formula("y ~ 1", priors={"sigma": text})
            for text in (code, f"HalfNormal({code})")
        ),
    ]:
        with pytest.raises(tr.InputError):
            tr.fit(make(), {"y": [1.0, 2.0, 4.0]})
    assert not list(tmp_path.iterdir())

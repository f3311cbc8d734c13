import os
import subprocess
import sys

import numpy as np
import pytest
from references import Quadrature, assert_evidence, assert_moments, gaussian_model
from scipy import stats

import tractable as tr
from tractable.expressions import compilation

PROGRAM = """
import sys
import jax
import numpy as np
import tractable as tr

compilations = []
jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: compilations.append(name))

@tr.model
def model(m, x, y):
    m.s = tr.LogNormal(0, 0.2)
    m.b = tr.MultivariateNormal(np.zeros(2), cov=m.s * np.eye(2) + 1)  # its code calls LAPACK
    m.y = tr.Bernoulli(logit=m.b[0] + m.b[1] * x, observed=y)

rng = np.random.default_rng(int(sys.argv[1]))
post = tr.fit(model, {"x": rng.normal(size=50), "y": rng.random(50) < 0.4}, method="nuts", seed=1)
print(sum("backend_compile" in name for name in compilations), post["b"].sum())
"""


def fit_in_a_new_process(cache, data_seed):
    environment = {**os.environ, "TRACTABLE_CACHE": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, str(data_seed)], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    compilations, checksum = done.stdout.split()
    return int(compilations), checksum


def test_a_second_process_compiles_nothing_and_a_bad_cache_costs_only_time(tmp_path):
    compilations, checksum = fit_in_a_new_process(tmp_path, 1)
    assert compilations > 0
    assert fit_in_a_new_process(tmp_path, 1) == (0, checksum)
    assert fit_in_a_new_process(tmp_path, 2)[0] == 0
    (entry,) = (tmp_path / "compiled").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert fit_in_a_new_process(tmp_path, 1) == (compilations, checksum)
    assert fit_in_a_new_process(entry / "not a folder", 1) == (compilations, checksum)


def test_the_cache_drops_its_oldest_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACTABLE_CACHE", str(tmp_path))
    monkeypatch.setattr(compilation, "MOST_BYTES", 200_000)
    (old := tmp_path / "compiled" / "old").parent.mkdir()
    old.write_bytes(bytes(199_999))
    os.utime(old, (0, 0))
    double = compilation.compiled(lambda: lambda constants, x: [2 * x], "doubling", [np.ones(2)], [])
    assert double(np.ones(2))[0].tolist() == [2, 2]
    assert [path.name for path in old.parent.iterdir()] == ["doubling"]


@pytest.mark.parametrize("method", ["nuts", tr.methods.HMC()], ids=["nuts", "hmc"])
def test_gradient_samplers_on_a_hierarchy(method):
    y, errors = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])

    @tr.model
    def schools(m):
        m.mu, m.tau = tr.Normal(0, 5), tr.HalfNormal(5)
        if method == "nuts":  # centred: its divergences must be repaired
            m.theta = tr.Normal(m.mu, m.tau, shape=8)
        else:
            m.z = tr.Normal(shape=8)
            m.theta = m.mu + m.tau * m.z
        m.y = tr.Normal(m.theta, errors, observed=y)

    post, found = tr.fit(schools, method=method, seed=1), {}

    def log_density(tau):
        evidence, *found["theta"] = gaussian_model(
            y, np.eye(8), 25 + tau[:, None, None] ** 2 * np.eye(8), np.diag(errors**2)
        )
        return evidence + stats.halfnorm.logpdf(tau, scale=5)

    exact = Quadrature(log_density, (0.025, 29.975, 600))
    assert_moments(post, "tau", *exact.moments(exact.nodes[0]))
    assert_moments(post, "theta[0]", *exact.moments(*(part[:, 0] for part in found["theta"])))
    assert_evidence(post, exact.log_evidence)

"""A period among a thousand narrow peaks, and its kin."""

import numpy as np
import pytest
from references import MAX_Z, Quadrature, assert_evidence, assert_moments
from scipy import special, stats

import tractable as tr
from tractable.methods import scanning

SINE = """model {{
  period ~ {prior}; a ~ dnorm(0, 0.25); b ~ dnorm(0, 0.25); {noise}
  for (i in 1:length(y)) {{
    angle[i] <- 6.283185307179586 * t[i] / period
    y[i] ~ dnorm(a * sin(angle[i]) + b * cos(angle[i]), 1 / s^2)
  }}
}}"""


def sine(prior="dunif(1, 1000)", noise="s <- 1"):
    return tr.bugs(SINE.format(prior=prior, noise=noise))


def series(count, period, amplitude):
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 1000, count)
    return {"t": t, "y": rng.normal(amplitude * np.sin(2 * np.pi * t / period + 1))}


def exact(data, low=1, high=1000, scales=(1.0,)):
    """The period's mean and sd, and the log evidence, with both amplitudes integrated by hand."""
    t, y = data.values()
    nodes = np.union1d(1 / np.linspace(1 / high, 1 / low, 60_000), np.linspace(low, high, 5000))
    sines, cosines = (wave(2 * np.pi * t / nodes[:, None]) for wave in (np.sin, np.cos))
    ss, cc, sc = np.vecdot(sines, sines), np.vecdot(cosines, cosines), np.vecdot(sines, cosines)
    sy, cy, v = sines @ y, cosines @ y, np.square(scales)[:, None]
    ss, cc = ss + v / 4, cc + v / 4
    det = ss * cc - sc**2
    residual = y @ y - (cc * sy**2 - 2 * sc * sy * cy + ss * cy**2) / det
    logs = -(len(y) * np.log(2 * np.pi * v) + np.log(16 * det / v**2) + residual / v) / 2
    logs = special.logsumexp(logs, 0) + np.log(np.gradient(nodes) / (high - low) / len(scales))
    weights = special.softmax(logs)
    mean = weights @ nodes
    return mean, np.sqrt(weights @ (nodes - mean) ** 2), special.logsumexp(logs)


@pytest.mark.parametrize("case", [(30, 3.3, 0.9), (40, 2.1, 1.9), (30, 1.3, 2.2)])
def test_a_period_has_all_its_peaks_with_every_seed(case):
    data = series(*case)
    mean, sd, log_evidence = exact(data)
    for seed in range(3):
        post = tr.fit(sine(), data, seed=seed)
        assert post.method.startswith("grid")
        assert_moments(post, "period", mean, sd)
        assert_evidence(post, log_evidence)


def test_a_strong_signal_is_found_though_its_peak_is_a_millionth_of_the_prior():
    data = series(120, 1.37, 2)
    mean, sd, log_evidence = exact(data, 1.369, 1.371)
    for seed in range(3):
        post = tr.fit(sine(), data, seed=seed)
        assert_moments(post, "period", mean, sd)
        assert_evidence(post, log_evidence + np.log(0.002 / 999))


@pytest.mark.parametrize("case", [(40, 2.1, 1.9), (50, 1.3, 2.2)])
def test_a_period_beside_an_unknown_scale(case):
    data = series(*case)
    mean, sd, log_evidence = exact(data, scales=np.linspace(0.525, 2.475, 40))
    post = tr.fit(sine(noise="s ~ dunif(0.5, 2.5)"), data, seed=1)
    assert abs(post["period"].mean() - mean) < MAX_Z * sd / np.sqrt(1000)
    assert_evidence(post, log_evidence)


def test_a_period_beside_a_phase_an_amplitude_and_a_scale():
    model = tr.bugs("""model {
      period ~ dunif(1, 1000); size ~ dunif(0, 5); phase ~ dunif(-3.1416, 3.1416); s ~ dunif(0.5, 2.5)
      for (i in 1:80) { y[i] ~ dt(size * sin(6.283185307179586 * t[i] / period + phase), 1 / s^2, 10) }
    }""")
    for seed in range(3):
        assert np.median(tr.fit(model, series(80, 2.1, 2), seed=seed)["period"]) == pytest.approx(
            2.1, abs=1e-3
        )


def test_two_frequencies():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 300, 80)
    y = rng.normal(2 * np.sin(4.1 * t) + 1.5 * np.cos(7.7 * t))
    model = tr.bugs("""model {
      v ~ dunif(0, 10); w ~ dunif(0, 10)
      for (i in 1:80) { y[i] ~ dnorm(2 * sin(v * t[i]) + 1.5 * cos(w * t[i]), 1) }
    }""")

    def log_density(v, w):
        residuals = y - 2 * np.sin(v[:, None] * t) - 1.5 * np.cos(w[:, None] * t)
        return -np.square(residuals).sum(1) / 2 - 40 * np.log(2 * np.pi) - np.log(100)

    near = Quadrature(log_density, (4.09, 4.11, 101), (7.69, 7.71, 101))
    for seed in range(3):
        post = tr.fit(model, {"t": t, "y": y}, seed=seed)
        assert_moments(post, "w", *near.moments(near.nodes[1]))
        assert_evidence(post, near.log_evidence)


def test_a_named_method_finds_the_peak_in_the_model_as_written():
    data = series(120, 1.37, 2)
    assert_moments(
        tr.fit(sine(), data, method="metropolis", seed=1), "period", *exact(data, 1.369, 1.371)[:2]
    )


def test_a_method_that_reaches_only_the_heaviest_peaks_is_refused_where_the_rest_matter():
    with pytest.raises(tr.UnreliableError, match="period has more modes than the draws can reach"):
        tr.fit(sine(), series(30, 3.3, 0), method="importance", keep="period", seed=1)


def test_a_prior_that_reaches_down_to_a_period_of_zero():
    data = series(120, 1.37, 2)
    assert_moments(tr.fit(sine("dunif(0, 100)"), data, seed=1), "period", *exact(data, 1.369, 1.371)[:2])


def test_a_prior_with_too_many_peaks_to_search_is_refused(monkeypatch):
    monkeypatch.setattr(scanning, "_MOST_NODES", 50_000)
    with pytest.raises(tr.UnreliableError, match=r"more peaks in period .* a narrower prior"):
        tr.fit(sine("dlnorm(0, 0.01)"), series(30, 2.1, 2), seed=1)


def test_ripples_on_a_bare_density_with_tails_that_have_no_variance():
    post = tr.fit(
        tr.density(lambda x: 2 * np.cos(9 * x) * np.exp(-x * x / 50) - np.log1p(x * x), x=tr.real()), seed=1
    )
    x = np.tan(np.linspace(-np.pi / 2, np.pi / 2, 200_001))
    assert_evidence(post, np.log(np.pi * np.exp(2 * np.cos(9 * x) * np.exp(-x * x / 50)).mean()))
    assert post.summary().mcse.isna().all()


@pytest.mark.parametrize("seed", [0, 1])
def test_narrow_peaks_on_a_plateau_are_all_found(seed):
    rng = np.random.default_rng(seed)
    y = rng.uniform(0, 1000, 30)
    y[:3], y[3:5] = rng.normal(y[0], 0.02, 3), rng.normal(y[3], 0.02, 2)
    model = tr.bugs("""model {
      m ~ dunif(0, 1000)
      for (i in 1:30) { z[i] ~ dbern(0.1); y[i] ~ dnorm(ifelse(z[i], m, 500), ifelse(z[i], 2500, 1 / 90000)) }
    }""")

    def log_density(m):
        return sum(np.log(0.1 * stats.norm.pdf(x, m, 0.02) + 0.9 * stats.norm.pdf(x, 500, 300)) for x in y)

    exact = Quadrature(log_density, (0, 1000, 100_001))
    assert_moments(tr.fit(model, {"y": y}, seed=seed), "m", *exact.moments(exact.nodes[0]))

"""Time series against plain loops and a Kalman filter."""

import numpy as np
import pytest
import scipy.linalg
import scipy.stats

import tractable as tr

Y = np.cumsum(np.random.default_rng(3).normal(size=25)) / 2
GAPS = np.where(np.isin(np.arange(25), [0, 7, 8, 9, 24]), np.nan, Y)


def kalman(y, coefficients, scale, noise, start=None, drift=0.0):
    """The log likelihood, and the mean and sd of the last state. Without `start`, a stationary start."""
    order = len(coefficients)
    step = np.vstack([coefficients, np.eye(order)[:-1]])
    shock = np.diag([scale**2] + [0] * (order - 1))
    mean = np.zeros(order)
    cov = scipy.linalg.solve_discrete_lyapunov(step, shock) if start is None else np.eye(1) * start**2
    total = 0.0
    for t, value in enumerate(y):
        if t:
            mean, cov = step @ mean + drift, step @ cov @ step.T + shock
        if not np.isnan(value):
            variance = cov[0, 0] + noise**2
            total -= 0.5 * (np.log(2 * np.pi * variance) + (value - mean[0]) ** 2 / variance)
            mean, cov = (
                mean + cov[0] * (value - mean[0]) / variance,
                cov - np.outer(cov[0], cov[0]) / variance,
            )
    return total, mean[0], np.sqrt(max(cov[0, 0], 0))


SERIES = {
    "walk": (lambda s, **at: tr.RandomWalk(s, drift=0.1, initial=tr.Normal(0, 3), **at), [1.0], 3, 0.1),
    "ar1": (lambda s, **at: tr.AR(0.7, s, **at), [0.7], None, 0),
    "ar3": (lambda s, **at: tr.AR([0.5, -0.3, 0.4], s, **at), [0.5, -0.3, 0.4], None, 0),
}


@pytest.mark.parametrize("y", [Y, GAPS], ids=["whole", "gaps"])
@pytest.mark.parametrize("noise", [0, 0.4], ids=["observed", "latent"])
@pytest.mark.parametrize("kind", SERIES)
def test_a_series_matches_the_kalman_filter(kind, noise, y):
    series, coefficients, start, drift = SERIES[kind]

    def model(m, y):
        m.scale = tr.LogNormal(0, 0.5)
        m.x = series(m.scale, shape=len(y)) if noise else series(m.scale, observed=y)
        if noise:
            m.y = tr.Normal(m.x, noise, observed=y)

    post = tr.fit(tr.model(model), {"y": y}, seed=1)
    logs = np.linspace(-3, 2, 101)
    likelihood, last, _ = np.transpose(
        [kalman(y, coefficients, np.exp(u), noise, start, drift) for u in logs]
    )
    weights = np.exp(likelihood) * scipy.stats.norm.pdf(logs, 0, 0.5) * (logs[1] - logs[0])
    assert post.log_evidence.value == pytest.approx(
        np.log(weights.sum()), abs=4 * post.log_evidence.error + 1e-6
    )
    for element, values in (("scale", np.exp(logs)), ("x[24]", last)):
        found = post.expect(lambda d, element=element: d[element])
        assert found.value == pytest.approx(np.average(values, weights=weights), abs=4 * found.error + 1e-9)


def test_simulated_series_have_their_means_and_covariances():
    @tr.model
    def model(m):
        m.walk = tr.RandomWalk([1, 2, 3, 4], drift=1)
        m.ar = tr.AR([[0.5, 0.3], [-0.6, 0.0]], 2, mean=[[5], [-5]], per=["p", "q"], shape=6)

    draws = tr.simulate(model, draws=4000, seed=1)
    checks = [(draws["walk"], np.arange(1, 5), np.minimum.outer(*[np.cumsum([1, 4, 9, 16])] * 2))]
    for row, (coefficients, mean) in enumerate([([0.5, 0.3], 5), ([-0.6, 0], -5)]):
        step = np.array([coefficients, [1, 0]])
        cov = scipy.linalg.solve_discrete_lyapunov(step, np.diag([4, 0]))
        lagged = [(np.linalg.matrix_power(step, lag) @ cov)[0, 0] for lag in range(6)]
        checks.append((draws["ar"][:, row], mean, scipy.linalg.toeplitz(lagged)))
    for x, mean, cov in checks:
        white = np.linalg.solve(np.linalg.cholesky(cov), (x - mean).T)
        assert abs(white.mean(1)).max() < 4 / np.sqrt(4000)
        assert abs(np.cov(white) - np.eye(len(cov))).max() < 4 * np.sqrt(2 / 4000)


def test_scan_matches_a_loop():
    def step(state, y, shock):
        level, trend = state
        error = np.where(y == y, y - level - trend.sum(), 0)  # NaN where y is missing
        return level + trend.sum() + 0.5 * error, 0.9 * trend + shock

    @tr.model
    def model(m, y):
        m.shocks, m.rate = tr.Normal(shape=(25, 2)), tr.Uniform(0, 1)
        m.level, m.trend = tr.scan(step, (m.rate, np.zeros(2)), y, m.shocks)
        m.powers = tr.scan(lambda x: x * m.rate, 1, length=3)

    draws = tr.simulate(model, {"y": GAPS}, draws=2, seed=1)
    state = draws["rate"][1], np.zeros(2)
    for t in range(25):
        state = step(state, GAPS[t], draws["shocks"][1, t])
        np.testing.assert_allclose([draws["level"][1, t], *draws["trend"][1, t]], np.hstack(state))
    np.testing.assert_allclose(draws["powers"], draws["rate"][:, None] ** [1, 2, 3])


def test_a_fit_through_scan_skips_gaps():
    def forecasts(weight, scan):
        past = GAPS[:-1]
        return scan(lambda x, seen, y: x + seen * weight * (y - x), 0.0, ~np.isnan(past), np.nan_to_num(past))

    def loop(step, level, *sequences):
        return np.array([level := step(level, *items) for items in zip(*sequences)])

    @tr.model
    def smoothing(m):
        m.weight = tr.Uniform(0, 1)
        m.y = tr.Normal(forecasts(m.weight, tr.scan), 0.6, observed=GAPS[1:])

    grid = (np.arange(400) + 0.5) / 400
    likelihood = [np.exp(-0.5 * np.nansum(((GAPS[1:] - forecasts(w, loop)) / 0.6) ** 2)) for w in grid]
    found = tr.fit(smoothing, seed=1).summary().loc["weight"]
    # The reference's midpoint rule is itself only good to about 1e-5.
    assert found["mean"] == pytest.approx(np.average(grid, weights=likelihood), abs=4 * found["mcse"] + 1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tr.RandomWalk(1)", "at least 2 times.*shape="),
        ("tr.RandomWalk(np.ones(4), shape=5)", r"shape \(5,\), but its parameters give shape \(4,\)"),
        ("tr.RandomWalk(-1, shape=5)", "scale of x .* is -1, but must be positive"),
        ("tr.RandomWalk(1, init=0, shape=5)", "no argument 'init'. Did you mean 'initial'"),
        ("tr.RandomWalk(1, initial=0, shape=5)", "needs a distribution"),
        ("tr.AR([0.7, 0.5], 1, shape=5)", r"\[0.7, 0.5\] has no stationary distribution"),
        ("tr.scan(lambda x, a, b: x, 0, Y, Y[1:])", r"one length.*\(25,\), \(24,\)"),
        ("tr.scan(lambda x, y: tr.Normal(x, 1), 0, Y)", "Declare any noise outside"),
        ("tr.scan(lambda x, y: x + Y, 0, Y)", "keep the state's shape"),
        ("tr.scan(lambda x, y: x if y > 0 else 0, 0, Y)", "np.where"),
    ],
)
def test_bad_series_are_refused(text, message):
    def model(m):
        m.x = eval(text)

    with pytest.raises(tr.InputError, match=message):
        tr.fit(tr.model(model))

import numpy as np

from tractable import expressions as ex
from tractable.methods.chains.noise_trend import NoiseTrend


def draws_on_a_ridge(strength, count=80, normals=500):
    """Noise whose centre and log scale follow the second of two hyperparameters, with its gradients."""
    rng = np.random.default_rng(0)
    first, u = rng.normal(size=(count, 2)), rng.normal(size=(count, normals))
    shifts, log_scales = strength * rng.normal(size=(2, normals))
    scales = np.exp(first[:, 1:] * log_scales)
    by_first = -first + np.outer(u / scales @ shifts + (u * u - 1) @ log_scales, [0, 1])
    return np.hstack([first, first[:, 1:] * shifts + scales * u]), np.hstack([by_first, -u / scales])


def test_a_ridge_is_straightened_from_fewer_draws_than_coordinates():
    points, gradients = draws_on_a_ridge(0.06)
    trend = NoiseTrend.fitted(points, gradients, 2)
    assert gradients[:, 1].var() > 4  # where a standard normal's is 1
    assert trend.pulled_back(points, gradients)[:, 1].var() < 1.5
    assert not NoiseTrend.fitted(*draws_on_a_ridge(0.01), 2).axis.any()


def test_the_map_has_its_inverse_and_a_true_jacobian():
    points, gradients = (x[:3] for x in draws_on_a_ridge(0.1, normals=4))
    rng = np.random.default_rng(1)
    trend, u = NoiseTrend(*rng.normal(size=(2, 2)), *rng.normal(0, 0.3, (2, 4))), ex.Symbol("u", (6,))
    (point, log_jacobian), given = trend.forward(u), ex.Symbol("gradient", (6,))
    rows = [ex.gradient(point[k], [u])[0] for k in range(6)]
    (pulled_back,) = ex.gradient(ex.sum_over(point * given) + log_jacobian, [u])
    values = {u: trend.inverse(points), given: gradients}
    found = ex.evaluate([point, log_jacobian, ex.stack(rows), pulled_back], values, 3)
    np.testing.assert_allclose(found[0], points)
    np.testing.assert_allclose(found[1], np.linalg.slogdet(found[2])[1])
    np.testing.assert_allclose(found[3], trend.pulled_back(points, gradients))

import numpy as np

from tractable.methods.chains.bends import Bends


def test_a_skewed_coordinate_is_bent_with_a_true_jacobian_and_a_normal_one_is_not():
    rng = np.random.default_rng(0)
    points = np.column_stack([np.log(rng.exponential(size=2000)), rng.normal(size=2000)])
    bends = Bends.fitted(points, np.column_stack([1 - np.exp(points[:, 0]), -points[:, 1]]), np.arange(2))
    assert bends.axes.tolist() == [0]
    straight, step = bends.straightened(points), np.array([1e-6, 0])
    here, after, before = (bends.bent(straight + side * step) for side in (0, 1, -1))
    np.testing.assert_allclose(here.points, points, atol=1e-12)
    np.testing.assert_allclose(np.exp(here.log_jacobian), (after.points - before.points)[:, 0] / 2e-6, 1e-6)
    slopes = (after.log_jacobian - before.log_jacobian) / 2e-6
    np.testing.assert_allclose(here.pulled_back(0 * points)[:, 0], slopes, atol=1e-7)

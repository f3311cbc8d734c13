import numpy as np

from tractable.methods.chains.skew import SkewMap


def test_a_skewed_coordinate_is_mapped_with_a_true_jacobian_and_a_normal_one_is_not():
    rng = np.random.default_rng(0)
    points = np.column_stack([np.log(rng.exponential(size=2000)), rng.normal(size=2000)])
    skew = SkewMap.fitted(points, np.column_stack([1 - np.exp(points[:, 0]), -points[:, 1]]), np.arange(2))
    assert skew.axes.tolist() == [0]
    u, step = skew.inverse(points)[:, :1], 1e-6
    (x, slopes), after, before = (skew.forward(u + side * step) for side in (0, 1, -1))
    np.testing.assert_allclose(x, points[:, :1], atol=1e-12)
    np.testing.assert_allclose(slopes, (after[0] - before[0]) / (2 * step), 1e-6)
    expected = np.log(after[1] / before[1]) / (2 * step)
    np.testing.assert_allclose(skew.pulled_back(points, 0 * points)[:, :1], expected, atol=1e-7)


def test_slight_skews_are_regressed_from_few_draws():
    """The logs of gamma variables, whose gradients are not quite linear."""
    shape, rng = 15, np.random.default_rng(0)
    points, fresh = np.log(rng.gamma(shape, size=(60, 20))), np.log(rng.gamma(shape, size=(4000, 20)))
    skew = SkewMap().with_slight_skews(points, shape - np.exp(points), 0)
    u, slopes = skew.inverse(fresh), skew.pulled_back(fresh, shape - np.exp(fresh))

    def misfit(x, gradients):
        return np.mean([1 - np.corrcoef(a, b)[0, 1] ** 2 for a, b in zip(x.T, gradients.T)])

    assert misfit(u, slopes) < misfit(fresh, np.exp(fresh)) / 4

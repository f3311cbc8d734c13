"""A test of draws that is valid for distributions with atoms too."""

import numpy as np

FALSE_ALARM = 1e-5


def assert_follows(x, cdf):
    """The Dvoretzky-Kiefer-Wolfowitz bound on the empirical distribution function, at a hundred points."""
    points = np.sort(x)[:: len(x) // 100]
    distance = np.abs((x[:, None] <= points).mean(axis=0) - cdf(points)).max()
    assert distance < np.sqrt(np.log(2 / FALSE_ALARM) / (2 * len(x)))

import numpy as np
from references import assert_evidence, assert_moments
from scipy import stats

import tractable as tr
from tractable.methods.weighting.tempered import TemperedImportance


def test_a_shoulder_as_wide_as_the_prior_gets_its_mass():
    """The data come from the signal or from noise, so the posterior is a narrow normal beside the prior."""
    y, spread, error = np.full(5, 0.5), 3.0, 0.3

    @tr.model
    def model(m, y):
        m.signal = tr.Normal(0, spread, shape=5)
        near = tr.MultivariateNormal(m.signal, cov=error**2 * np.eye(5))
        m.y = tr.Mixture(
            [0.7, 0.3], [near, tr.MultivariateNormal(np.zeros(5), cov=9 * np.eye(5))], observed=y
        )

    post = tr.fit(model, {"y": y}, method=TemperedImportance(), seed=1)
    masses = [0.7, 0.3] * stats.norm.pdf(y[:, None], 0, [np.hypot(spread, error), 3]).prod(0)
    shares, shrinkage = masses / masses.sum(), spread**2 / (spread**2 + error**2)
    mean = shares[0] * shrinkage * y[0]
    square = shares @ [shrinkage * error**2 + (shrinkage * y[0]) ** 2, spread**2]
    assert_moments(post, "signal[2]", mean, np.sqrt(square - mean**2))
    assert_evidence(post, np.log(masses.sum()))

"""GeoBUGS's intrinsic autoregression, against dense normal algebra."""

import numpy as np
import pytest
from distributions.maps import MAP, intrinsic_covariance
from scipy import stats

import tractable as tr

MODEL = tr.bugs("""model {
    b[1:N] ~ car.normal(adj[], weights[], num[], 4)
    a ~ dnorm(0, 1)
    for (i in 1:N) { y[i] ~ dnorm(a + b[i], 1) }
}""")
Y = np.array([0.3, -1.2, 2.0, 0.7, 1.1, -0.4, 0.9])
DATA = {"N": 7, "y": Y, "adj": MAP.nonzero()[1] + 1, "weights": MAP[MAP > 0], "num": (MAP > 0).sum(1)}


def test_parts_sum_to_zero_and_an_island_is_zero():
    covariance = intrinsic_covariance(MAP, scaled=False) / 4
    covariance[3, 3] = 0
    post, marginal = tr.fit(MODEL, DATA, seed=1), 1 + covariance + np.eye(7)
    assert post.log_evidence.value == pytest.approx(stats.multivariate_normal(cov=marginal).logpdf(Y))
    assert post.summary("b")["mean"].to_numpy() == pytest.approx(covariance @ np.linalg.solve(marginal, Y))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num": np.ones(7)}, "num adds up to 7, but adj has 10"),
        ({"adj": DATA["adj"] - 1}, "the neighbour 0, which is not another"),
        ({"weights": np.arange(1, 11)}, "must be symmetric"),
    ],
)
def test_a_faulty_map_is_refused(change, message):
    with pytest.raises(tr.InputError, match=message):
        tr.fit(MODEL, DATA | change)

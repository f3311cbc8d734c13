"""The sparse Cholesky factorisation against dense algebra."""

import numpy as np
import pytest
from properties.search import for_all

from tractable import expressions as ex
from tractable.reductions.elimination import Elimination
from tractable.reductions.gram import Gram

LINKS = {
    "chain": lambda n, rng: [np.arange(n - 1), np.arange(1, n)],
    "band": lambda n, rng: [np.arange(n - 3), np.arange(3, n)],
    "lattice": lambda n, rng: [np.arange(n - 9), np.arange(9, n)],
    "window": lambda n, rng: np.nonzero(np.tri(n, k=-1) - np.tri(n, k=-13)),
    "star": lambda n, rng: [np.arange(n), np.full(n, rng.integers(n))],
    "tree": lambda n, rng: [np.arange(n), np.arange(n) // 3],
    "few": lambda n, rng: rng.integers(n, size=(2, n // 4)),
    "many": lambda n, rng: rng.integers(n, size=(2, 3 * n)),
    "clique": lambda n, rng: np.triu_indices(min(n, 20)),
}


def pattern(pick):
    sizes = [pick(1, 2, 13, 40, 150) for _ in range(pick(1, 2, 3))]
    return sizes, [pick(*LINKS) for _ in range(pick(0, 1, 2, 3))], pick(*range(100))


@for_all(pattern, 40)
def test_elimination_equals_dense_algebra(case):
    against_dense_algebra(*case)


@pytest.mark.parametrize("size", [300, 311, 324, 337])
def test_a_wide_band_goes_in_blocks_however_many_there_are(size):
    order = against_dense_algebra([size], ["window", "star"], seed=size).order
    assert order.band is not None and len(order.border) == 1


def against_dense_algebra(sizes, kinds, seed):
    size, rng = sum(sizes), np.random.default_rng(seed)
    whole = np.zeros((size + 1, size + 1))
    for a, b in (LINKS[kind](size, rng) for kind in kinds):
        whole[a, b] = rng.normal(size=len(a))
    whole[size] = rng.normal(size=size + 1) * (rng.random(size + 1) < 0.7)
    whole += whole.T
    whole += np.diag(np.abs(whole).sum(1) + 0.1)
    rows, columns = np.nonzero(np.tril(whole))
    features, noise = ex.Symbol("features", (3,)), ex.Symbol("noise", (size,))
    which, scales = rng.integers(3, size=len(rows)), rng.uniform(1, 2, 3)
    found = Elimination(
        Gram(size, rows, columns, which, whole[rows, columns] / scales[which], features), sizes, 1e12
    )

    # The draw is affine in the noise, so zero and the unit vectors give its mean and covariance.
    values = {features: np.tile(scales, (size + 1, 1)), noise: np.eye(size + 1, size, -1)}
    logdet, minimum, draws = ex.evaluate([found.logdet, found.minimum, found.solve(noise)], values, size + 1)
    precision, shift, root = whole[:-1, :-1], whole[-1, :-1], draws[1:] - draws[0]
    np.testing.assert_allclose(logdet, np.linalg.slogdet(precision).logabsdet, atol=1e-9)
    np.testing.assert_allclose(draws[0], -np.linalg.solve(precision, shift), atol=1e-9)
    np.testing.assert_allclose(minimum, whole[-1, -1] + shift @ draws[0], atol=1e-9)
    np.testing.assert_allclose(root.T @ root, np.linalg.inv(precision), atol=1e-9)
    return found

"""Covariances of conditional autoregressions, by dense algebra."""

import numpy as np
from scipy.sparse.csgraph import connected_components

MAP = np.zeros((7, 7))
"""A part of four areas, a part of two, and an island."""
MAP[[0, 0, 2, 5, 1], [2, 5, 5, 6, 4]] = [1, 2, 1, 0.5, 1]
MAP += MAP.T


def intrinsic_covariance(weights, scaled=True):
    covariance, (count, owners) = np.eye(len(weights)), connected_components(weights)
    for block in (np.ix_(owners == part, owners == part) for part in range(count)):
        if len(own := weights[block]) > 1:
            inverse = np.linalg.pinv(np.diag(own.sum(1)) - own, 1e-10, hermitian=True)
            covariance[block] = inverse / np.exp(np.log(np.diag(inverse)).mean()) ** scaled
    return covariance


def proper_covariance(weights, alpha):
    return np.linalg.inv(np.diag(weights.sum(1) + ~weights.any(1)) - alpha * weights)

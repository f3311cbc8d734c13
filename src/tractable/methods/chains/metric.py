"""The change of basis under which a target is nearest to a standard normal: a diagonal, and a few directions.

It is fitted to draws and their gradients together, which needs far fewer draws than a covariance does
(Seyboldt, Carlson and Carpenter's Fisher-divergence adaptation).
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tractable.expressions import Array

MOST_DIRECTIONS = 48


class Metric(NamedTuple):
    """`point = centre + scales * (A @ z)`, where A has `eigenvalues` along `directions`, and elsewhere 1."""

    centre: Array
    scales: Array
    directions: Array
    eigenvalues: Array

    @classmethod
    def diagonal(cls, centre: Array, scales: Array) -> Metric:
        return cls(centre, scales, np.zeros((0, len(centre))), np.ones(0))

    @classmethod
    def dense(cls, centre: Array, root: Array) -> Metric:
        scales = np.linalg.norm(root, axis=1)
        directions, eigenvalues, _ = np.linalg.svd(root / scales[:, None])
        return cls(centre, scales, directions.T, eigenvalues)

    def _rescaled(self, z: Any, by: Any) -> Any:
        return z + (z @ self.directions.T * (by - 1)) @ self.directions if len(self.eigenvalues) else z

    def point(self, z: Any) -> Any:
        return self.centre + self.scales * self._rescaled(z, self.eigenvalues)

    def whitened(self, points: Any) -> Any:
        return self._rescaled((points - self.centre) / self.scales, 1 / self.eigenvalues)

    def whitened_gradient(self, gradients: Any) -> Any:
        return self._rescaled(gradients * self.scales, self.eigenvalues)

    def refitted(self, points: Array, gradients: Array, rng: np.random.Generator) -> Metric:
        count, dimension = points.shape
        mean, mean_gradient = points.mean(0), gradients.mean(0)
        x, g = points - mean, gradients - mean_gradient
        scales = np.sqrt(np.sqrt(np.einsum("ij,ij->j", x, x) / np.einsum("ij,ij->j", g, g)))
        scales = np.where(
            np.isfinite(scales) & (scales > 0),
            np.clip(scales, self.scales / 1e3, self.scales * 1e3),
            self.scales,
        )
        x, g = x / scales, g * scales
        # For a standard normal x + g is zero, so its largest components are where the diagonal fails.
        rank = min(MOST_DIRECTIONS, dimension, count // 4)
        if rank < dimension:
            misfit = x + g
            basis = np.linalg.qr(misfit.T @ (misfit @ (misfit.T @ rng.standard_normal((count, rank // 2)))))[
                0
            ]
            spread = x.T @ (x @ (x.T @ (x @ rng.standard_normal((dimension, rank - rank // 2)))))
            basis = np.linalg.qr(np.hstack([basis, spread]))[0].T
        else:
            basis = np.eye(dimension)
        variances, axes = _geometric_mean(x @ basis.T, g @ basis.T)
        kept = np.abs(np.log(variances)) > (0.6 if rank < dimension else 0.2)
        fitted = Metric(mean, scales, (axes.T @ basis)[kept], np.sqrt(variances[kept]))
        # The mean gradient is zero at equilibrium, and otherwise points to the centre.
        return fitted._replace(centre=fitted.point(np.clip(fitted.whitened_gradient(mean_gradient), -1, 1)))


def _geometric_mean(x: Array, g: Array) -> tuple[Array, Array]:
    """Eigenvalues and eigenvectors of the matrix midway between cov(x) and the inverse of cov(g)."""
    by_x, by_g = (a.T @ a / len(a) for a in (x, g))
    ridge = 1e-10 * np.eye(len(by_x)) * max(np.trace(by_x), np.trace(by_g), 1e-300)
    try:
        root = np.linalg.cholesky(by_g + ridge)
        values, vectors = np.linalg.eigh(root.T @ (by_x + ridge) @ root)
        half = np.linalg.solve(root.T, vectors * np.abs(values) ** 0.25)
        variances, axes = np.linalg.eigh(half @ half.T)
    except np.linalg.LinAlgError:
        return np.ones(len(by_x)), np.eye(len(by_x))
    return np.clip(variances, 1e-12, 1e12), axes

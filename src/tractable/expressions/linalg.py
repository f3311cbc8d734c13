"""Matrix operations on the last two axes. A matrix that is singular or not positive definite gives NaN."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import scipy.linalg

from tractable.expressions import algebra, intervals, layout, sums
from tractable.expressions.backends import Backend, Kernel
from tractable.expressions.intervals import Interval
from tractable.expressions.layout import matrix_transpose
from tractable.expressions.node import Array, Node, Operand, as_node

_SMALL_ORDER = 8
_CACHED = 2**17  # elements
_LOOP_OVER_ROWS_UP_TO = 16  # above this order, one LAPACK call a matrix beats vectorising over the batch


class MatMul(Node):
    """Both arguments are stacks of matrices of the same rank, or the second is a fixed matrix."""

    def kernel(self, backend: Backend) -> Kernel:
        right = self.args[1]
        if not backend.is_numpy:
            return backend.xp.matmul  # type: ignore[no-any-return]
        if right.fixed and right.ndim == 2:  # one large product, not one a point
            return lambda a, b: (a.reshape(-1, a.shape[-1]) @ b).reshape(a.shape[:-1] + b.shape[-1:])
        if isinstance(right, layout.Transpose) and self.size <= 16 and right.shape[-2] >= 64:
            return lambda a, b: np.vecdot(a[..., :, None, :], b.swapaxes(-1, -2)[..., None, :, :])
        return np.matmul

    @property
    def owns_value(self) -> bool:
        return not self.fixed

    def rebuild(self, *args: Node) -> Node:
        return matmul(*args)

    def pullback(self, cotangent: Node, position: int) -> Node:
        a, b = self.args
        product = matrix_transpose(a) @ cotangent if position else cotangent @ matrix_transpose(b)
        return sums.sum_to(product, self.args[position].shape)

    def propagate(self, *bounds: Interval) -> Interval:
        inner = self.args[0].shape[-1]
        return intervals.multiply(intervals.multiply(*bounds), Interval(inner, inner))

    @property
    def work(self) -> float:
        return self.size * (0.5 + 0.06 * self.args[0].shape[-1])

    @property
    def reading_time(self) -> float:
        """Nanoseconds for each call, to read a fixed matrix that does not stay in the cache."""
        right = self.args[1]
        return right.size / 4 if right.fixed and right.size > _CACHED else 0.0


class Factorisation(Node):
    @property
    def work(self) -> float:
        order = self.args[0].shape[-1]
        return max(self.size, self.args[0].size) * (4 + 0.03 * order)


class Cholesky(Factorisation):
    """The lower factor of a symmetric matrix."""

    def kernel(self, backend: Backend) -> Kernel:
        return _numpy_cholesky if backend.is_numpy else backend.xp.linalg.cholesky

    def rebuild(self, *args: Node) -> Node:
        return cholesky(args[0])

    def pullback(self, cotangent: Node, position: int) -> Node:
        # Murray (2016), "Differentiation of the Cholesky decomposition".
        order = self.shape[-1]
        inner = (matrix_transpose(self) @ cotangent) * (np.tri(order) - np.eye(order) / 2)
        inverse_factor = triangular_inverse(self)
        whole = matrix_transpose(inverse_factor) @ inner @ inverse_factor
        return 0.5 * (whole + matrix_transpose(whole))


class LogDeterminant(Node):
    """Of a matrix, given its Cholesky factor too. The derivative goes straight to it, at less cost."""

    def kernel(self, backend: Backend) -> Kernel:
        return lambda _, factor: 2 * backend.xp.log(factor.diagonal(0, -2, -1)).sum(-1)

    def rebuild(self, *args: Node) -> Node:
        return logdet(args[0])

    def pullback(self, cotangent: Node, position: int) -> Node | None:
        if position:
            return None
        inverse_factor = triangular_inverse(self.args[1])
        return cotangent[..., None, None] * (matrix_transpose(inverse_factor) @ inverse_factor)


class GeneralLogDeterminant(Factorisation):
    """Of any square matrix; NaN where the determinant is negative."""

    def kernel(self, backend: Backend) -> Kernel:
        def run(x: Any) -> Any:
            sign, size = backend.xp.linalg.slogdet(x)
            return backend.xp.where(sign < 0, backend.xp.nan, size)

        return run

    def rebuild(self, *args: Node) -> Node:
        return general_logdet(args[0])

    def pullback(self, cotangent: Node, position: int) -> Node:
        return cotangent[..., None, None] * matrix_transpose(inverse(self.args[0]))


class InverseForm(Node):
    """`b' A^-1 b` for one matrix, given `L^-1 b` too. The derivative goes straight to A and b."""

    def kernel(self, backend: Backend) -> Kernel:
        return lambda matrix, b, whitened: (whitened * whitened).sum(-1)

    def rebuild(self, *args: Node) -> Node:
        return inverse_form(*args[:2])

    def pullback(self, cotangent: Node, position: int) -> Node | None:
        solved = solve_triangular(cholesky(self.args[0]), self.args[2], transposed=True)
        return (outer(-cotangent * solved, solved), 2 * cotangent * solved, None)[position]


class FromCholesky(Node):
    """`L @ L.T` for a lower triangle with a positive diagonal, which need not be factored again."""

    def kernel(self, backend: Backend) -> Kernel:
        return lambda factor: factor @ factor.swapaxes(-1, -2)

    def pullback(self, cotangent: Node, position: int) -> Node:
        return (cotangent + matrix_transpose(cotangent)) @ self.args[0]

    def propagate(self, *bounds: Interval) -> Interval:
        return intervals.when_finite(intervals.REAL)(*bounds)


class TriangularInverse(Factorisation):
    """Of a lower triangle."""

    def kernel(self, backend: Backend) -> Kernel:
        if backend.is_numpy:
            return _numpy_triangular_inverse
        from jax.scipy.linalg import solve_triangular

        identity = np.eye(self.shape[-1])
        return lambda x: solve_triangular(x, backend.xp.broadcast_to(identity, x.shape), lower=True)

    def pullback(self, cotangent: Node, position: int) -> Node:
        return (matrix_transpose(self) @ cotangent @ matrix_transpose(self)) * -np.tri(self.shape[-1])


class TriangularSolve(Node):
    """Solves `L x = b` for vectors, or `L.T x = b` if `detail` is true. Leading axes match."""

    def kernel(self, backend: Backend) -> Kernel:
        if backend.is_numpy:
            return lambda factor, b: _numpy_triangular_solve(factor, b, self.detail)
        from jax.scipy.linalg import solve_triangular

        def one(factor: Any, b: Any) -> Any:
            return solve_triangular(factor, b, lower=True, trans=int(self.detail))

        return backend.xp.vectorize(one, signature="(n,n),(n)->(n)")  # type: ignore[no-any-return]

    def pullback(self, cotangent: Node, position: int) -> Node:
        factor, b = self.args
        by_b = solve_triangular(factor, cotangent, transposed=not self.detail)
        if position:
            return sums.sum_to(by_b, b.shape)
        outer_product = outer(self, by_b) if self.detail else outer(by_b, self)
        return sums.sum_to(outer_product, factor.shape) * -np.tri(self.shape[-1])

    @property
    def work(self) -> float:
        return self.size * (4.0 + self.shape[-1])


class Inverse(Factorisation):
    def kernel(self, backend: Backend) -> Kernel:
        return _numpy_inverse if backend.is_numpy else backend.xp.linalg.inv

    def rebuild(self, *args: Node) -> Node:
        return inverse(args[0])

    def pullback(self, cotangent: Node, position: int) -> Node:
        return -(matrix_transpose(self) @ cotangent @ matrix_transpose(self))


def _numpy_cholesky(x: Array) -> Array:
    order = x.shape[-1]
    if order > _SMALL_ORDER or x.size < 60 * order**3:
        with contextlib.suppress(np.linalg.LinAlgError):  # one bad matrix must not lose the batch
            return np.linalg.cholesky(x)
    # With the batch innermost, NumPy's loops are long however small the matrices.
    entries = x.reshape(-1, order, order).transpose(1, 2, 0)
    factor = np.zeros(entries.shape)
    for j in range(order):
        column = (
            entries[j:, j] - np.einsum("ikn,kn->in", factor[j:, :j], factor[j, :j]) if j else entries[:, 0]
        )
        factor[j:, j] = column / np.sqrt(column[0])
    return factor.transpose(2, 0, 1).reshape(x.shape)


def _numpy_inverse(x: Array) -> Array:
    try:
        return np.linalg.inv(x)
    except np.linalg.LinAlgError:
        regular = np.isfinite(np.linalg.slogdet(x).logabsdet)[..., None, None]
        return np.where(regular, np.linalg.inv(np.where(regular, x, np.eye(x.shape[-1]))), np.nan)


def _numpy_triangular_inverse(factor: Array) -> Array:
    order = factor.shape[-1]
    result = np.zeros(factor.shape)
    if order > _LOOP_OVER_ROWS_UP_TO:
        for index in np.ndindex(factor.shape[:-2]):
            upper, failed = scipy.linalg.lapack.dtrtri(factor[index].T)
            result[index] = np.nan if failed else upper.T
        return result
    for i in range(order):
        result[..., i, i] = pivot = 1 / factor[..., i, i]
        result[..., i, :i] = -pivot[..., None] * (factor[..., i, None, :i] @ result[..., :i, :i])[..., 0, :]
    return result


def _numpy_triangular_solve(factor: Array, b: Array, transposed: bool) -> Array:
    order = b.shape[-1]
    shape = (*layout.common_shape(factor.shape[:-2], b.shape[:-1]), order)
    if factor.shape[:-1] != shape or b.shape != shape:
        factor, b = np.broadcast_to(factor, (*shape, order)), np.broadcast_to(b, shape)
    if b.size < 2 * order * order:  # few systems for their size
        x = np.empty(shape)
        for index in np.ndindex(shape[:-1]):
            x[index] = scipy.linalg.blas.dtrsv(factor[index].T, b[index], trans=not transposed)
        return x
    entries, x = (factor.T if transposed else factor.swapaxes(-1, -2).T), b.T.astype(float, order="C")
    for i in reversed(range(order)) if transposed else range(order):
        known = slice(i + 1, None) if transposed else slice(i)
        if i != (order - 1 if transposed else 0):
            x[i] -= np.einsum("j...,j...->...", entries[i, known], x[known])
        x[i] /= entries[i, i]
    return x.T


def _with_rank(x: Node, rank: int) -> Node:
    return layout.reshape(x, (1,) * (rank - x.ndim) + x.shape)


def matmul(left: Operand, right: Operand) -> Node:
    """NumPy's `@`."""
    a, b = algebra.numeric(left), algebra.numeric(right)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[max(-2, -b.ndim)]:
        raise ValueError(f"shapes {a.shape} and {b.shape} do not match for a matrix product")
    if a.fixed and b.symbols and a.ndim <= 2 and b.ndim == 1:
        return matmul(b, matrix_transpose(a) if a.ndim == 2 else a)
    if b.ndim == 1:
        product = matmul(a, layout.reshape(b, (b.size, 1)))
        return layout.reshape(product, product.shape[:-1])
    if a.ndim == 1:
        product = matmul(layout.reshape(a, (1, a.size)), b)
        return layout.reshape(product, product.shape[:-2] + product.shape[-1:])
    if a.shape[-1] == 1:
        return a * b
    shape = (*layout.common_shape(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    if not (a.size and b.size):
        return as_node(np.zeros(shape))
    b = b if b.fixed else _with_rank(b, len(shape))
    return MatMul.make((_with_rank(a, len(shape)), b), shape)


def matvec(matrix: Node, vector: Node) -> Node:
    """`matrix @ vector` for stacks of both."""
    if matrix.ndim == 2:
        return vector @ matrix_transpose(matrix)
    return (matrix @ vector[..., None])[..., 0]


def outer(a: Node, b: Node) -> Node:
    return a[..., :, None] * b[..., None, :]


def diagonal(x: Node) -> Node:
    order = np.arange(x.shape[-1])
    return x[..., order, order]


def _square(operand: Operand) -> Node:
    x = as_node(operand)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError(f"a square matrix is needed, not an array of shape {x.shape}")
    return x


def _distinct_matrices(x: Node) -> tuple[Node, Array] | None:
    """For a stack that repeats a few matrices: those, and the places in them of the stack's elements."""
    if not (isinstance(x, layout.Rearrangement) and x.symbols and x.size > x.args[0].size):
        return None
    cells = layout.positions(x.shape[-2:])
    distinct, places = np.unique(x.sources().reshape(-1, cells.size), axis=0, return_inverse=True)
    if len(distinct) == len(places):
        return None
    some = layout.take(x.args[0], distinct.reshape(-1, *cells.shape))
    return some, places.reshape(*x.shape[:-2], 1, 1) * cells.size + cells


def cholesky(operand: Operand) -> Node:
    x = _square(operand)
    if isinstance(x, FromCholesky):
        return x.args[0]
    if few := _distinct_matrices(x):
        return layout.take(cholesky(few[0]), few[1])
    return algebra.sqrt(x) if x.shape[-1] == 1 else Cholesky.make((x,), x.shape)


def from_cholesky(factor: Node) -> Node:
    return FromCholesky.make((factor,), factor.shape)


def triangular_inverse(factor: Node) -> Node:
    return 1 / factor if factor.shape[-1] == 1 else TriangularInverse.make((factor,), factor.shape)


def solve_triangular(factor: Node, b: Node, transposed: bool = False) -> Node:
    """The vectors x for which `factor @ x = b`, or `factor.T @ x = b`, for a lower triangle."""
    if factor.shape[-1] == 1:
        return b / factor[..., 0]
    if factor.fixed:
        inverse_factor = triangular_inverse(factor)
        return matvec(matrix_transpose(inverse_factor) if transposed else inverse_factor, b)
    shape = (*layout.common_shape(factor.shape[:-2], b.shape[:-1]), b.shape[-1])
    args = (_with_rank(factor, len(shape) + 1), _with_rank(b, len(shape)))
    return TriangularSolve.make(args, shape, transposed)


def inverse(operand: Operand) -> Node:
    x = _square(operand)
    if isinstance(x, FromCholesky):
        inverse_factor = triangular_inverse(x.args[0])
        return matrix_transpose(inverse_factor) @ inverse_factor
    if few := _distinct_matrices(x):
        return layout.take(inverse(few[0]), few[1])
    return x.args[0] if isinstance(x, Inverse) else Inverse.make((x,), x.shape)


def logdet(operand: Operand) -> Node:
    """Of a symmetric positive definite matrix."""
    x = _square(operand)
    if isinstance(x, Inverse):
        return -logdet(x.args[0])
    if isinstance(factor := cholesky(x), Cholesky) and x.symbols and x.shape[-1] > _SMALL_ORDER:
        return LogDeterminant.make((x, factor), x.shape[:-2])
    return 2 * sums.sum_over(algebra.log(diagonal(factor)), -1)


def general_logdet(operand: Operand) -> Node:
    """Of a matrix that need not be symmetric."""
    x = _square(operand)
    if isinstance(x, Inverse):
        return -general_logdet(x.args[0])
    return logdet(x) if isinstance(x, FromCholesky) else GeneralLogDeterminant.make((x,), x.shape[:-2])


def inverse_form(matrix: Node, b: Node) -> Node:
    """`b @ inverse(matrix) @ b` for one symmetric positive definite matrix."""
    whitened = solve_triangular(factor := cholesky(matrix), b)
    if isinstance(factor, Cholesky) and matrix.symbols and b.size > _SMALL_ORDER:
        return InverseForm.make((matrix, b, whitened), ())
    return sums.sum_over(algebra.square(whitened))

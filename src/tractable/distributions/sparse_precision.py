"""A fixed sparse precision matrix, and what its factorisation gives (Rue and Held 2005, chapters 2 and 3)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from tractable import runtime
from tractable.distributions.supports import REAL, Each, Support
from tractable.distributions.zero_sums import ZeroSums
from tractable.expressions import Array

_SOLVED_AT_ONCE = 64


class SparsePrecision:
    """Q, where `x' Q x` sums `weights * (x[first] - x[second])**2` and `own * x**2`.

    Q may be singular on each of the `sets` of elements, whose sum is then held at zero.
    """

    def __init__(self, links: scipy.sparse.csr_array, own: Array, sets: Sequence[Array] = ()) -> None:
        """`links` is the symmetric matrix of the weights."""
        self.links, self.own, self.sets, self.size = links, own, sets, len(own)
        upper = scipy.sparse.triu(links, 1).tocoo()
        self.first, self.second, self.weights = upper.row.astype(int), upper.col.astype(int), upper.data
        self.rank = self.size - len(sets)

    @classmethod
    def of(cls, matrix: scipy.sparse.csr_array) -> SparsePrecision:
        """Any symmetric matrix."""
        links = scipy.sparse.csr_array(scipy.sparse.diags_array(matrix.diagonal()) - matrix)
        links.eliminate_zeros()
        return cls(links, matrix.sum(1))

    @property
    def matrix(self) -> scipy.sparse.csc_array:
        return scipy.sparse.csc_array(scipy.sparse.diags_array(self.own + self.links.sum(1)) - self.links)

    @cached_property
    def _factors(self) -> Any:
        """Of Q with one element of each set tied to zero, which changes only the level of that set."""
        ties = np.zeros(self.size)
        ties[[members[0] for members in self.sets]] = 1
        return _factorised(self.matrix + scipy.sparse.diags_array(ties))

    @property
    def is_proper(self) -> bool:
        """Whether Q is positive definite, given the sums."""
        if (factors := self._factors) is None or not np.array_equal(factors.perm_r, factors.perm_c):
            return False
        return bool((factors.U.diagonal()[factors.perm_c] > 1e-11 * np.abs(self.matrix.diagonal())).all())

    @cached_property
    def log_determinant(self) -> float:
        """The sum of the logs of the positive eigenvalues, by the matrix tree theorem; 0 if improper."""
        if not self.is_proper:
            return 0.0
        return float(np.log(self._factors.U.diagonal()).sum() + sum(math.log(len(x)) for x in self.sets))

    @cached_property
    def support(self) -> Support:
        """Sets are in postorder of the elimination tree. Few partial sums then cross a separator."""
        if not self.sets:
            return Each(REAL)
        from scipy.sparse.csgraph import depth_first_order

        factors = _factorised(SparsePrecision(abs(self.links), np.ones(self.size)).matrix)
        below, size = scipy.sparse.tril(factors.L, -1).tocoo(), self.size
        parents = np.full(size, size)
        np.minimum.at(parents, below.col, below.row)
        tree = scipy.sparse.csr_array((np.ones(size), (parents, np.arange(size))), (size + 1, size + 1))
        turns = np.argsort(depth_first_order(tree, size, return_predecessors=False))[factors.perm_c]
        return ZeroSums(size, [members[np.argsort(-turns[members])] for members in self.sets])

    def _centred(self, x: Array) -> Array:
        return self.support.centred(x) if isinstance(self.support, ZeroSums) else x

    @cached_property
    def variances(self) -> Array:
        """The diagonal of the generalised inverse."""
        found = np.empty(self.size)
        for start in range(0, self.size, _SOLVED_AT_ONCE):
            runtime.checkpoint()
            units = np.eye(min(_SOLVED_AT_ONCE, self.size - start), self.size, start)
            found[start : start + len(units)] = self._factors.solve(units.T).diagonal(-start)
        shares = np.zeros(self.size)
        for members in self.sets:
            shares[members] = 1 / len(members)
        with_mean = self._factors.solve(shares)  # each element's covariance with the mean of its set
        for members in self.sets:
            found[members] += with_mean[members].mean() - 2 * with_mean[members]
        return np.maximum(found, 0)

    def coloured(self, noise: Array) -> Array:
        """Draws with this precision, from rows of standard normal noise."""
        factors = self._factors
        root = factors.L @ (np.sqrt(factors.U.diagonal()) * noise).T
        return self._centred(factors.solve(root[factors.perm_c]).T)


def _factorised(matrix: scipy.sparse.sparray) -> Any:
    """SuperLU's `L D L'`, in a fill-reducing order; None if the matrix is singular."""
    from scipy.sparse.linalg import splu

    runtime.checkpoint()
    try:
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return None

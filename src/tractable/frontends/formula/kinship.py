"""`(1 | gr(id, cov=A))`: group effects whose covariance is a known matrix times their variance."""

from __future__ import annotations

import numpy as np
import scipy.linalg
import scipy.sparse

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import limits
from tractable.distributions.sparse_normal import symmetric_matrix
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula import related
from tractable.frontends.formula.declarations import Declarations
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.tree import Tree, spell
from tractable.frontends.python.series import InParts, Part

_ROUNDING = 1e-10  # a partial correlation; without these, the inverse of a pedigree's matrix is sparse


def _key(group: Tree, name: str) -> str:
    return f"gr({spell(group)}, cov={name})"


def learn(frame: Frame, group: Tree, name: str) -> float:
    """Note the precision in the encoding, and return the root of the mean of the known variances."""
    labels, matrix = related.read(frame, name, group)
    limits.RELATED.check(len(labels), name)
    covariance = symmetric_matrix(matrix, name).toarray()
    root, fault = scipy.linalg.lapack.dpotrf(covariance, lower=True)
    if fault or (np.square(root.diagonal()) < _ROUNDING * covariance.diagonal()).any():
        raise InputError(
            f"{name} must be positive definite, as a covariance is. If it is only singular, as with clones "
            "or centred markers, add a little to its diagonal."
        )
    precision = scipy.linalg.cho_solve((root, True), np.eye(len(labels)))
    sizes = np.sqrt(precision.diagonal())
    precision[np.abs(precision) < _ROUNDING * np.outer(sizes, sizes)] = 0
    unit = float(np.sqrt(covariance.diagonal().mean()))
    saved = related.packed(labels, scipy.sparse.csr_array(precision))
    frame.encoding.transforms[_key(group, name)] = saved | {"unit": unit}
    return unit


def grouping(frame: Frame, group: Tree, name: str) -> tuple[list[str], Array]:
    return related.places(frame, group, frame.encoding.transforms[_key(group, name)]["labels"])


def prior(frame: Frame, group: Tree, name: str, sd: Node, count: int, mean: Node | None = None) -> InParts:
    """Of `count` effects. Those that the matrix lacks are unrelated, and have its mean variance."""
    saved = frame.encoding.transforms[_key(group, name)]
    known, new = np.split(ex.positions((count,)), [len(saved["labels"])])
    of_known, of_new = (0 if mean is None else ex.take(mean, places) for places in (known, new))
    joint = dist.SparseNormal(of_known, sd, precision=related.unpacked(saved))
    unrelated = Part(new, lambda _: dist.Normal(of_new, sd * saved["unit"]))
    return InParts([Part(known, lambda _: joint), *[unrelated] * bool(new.size)])


def correlated(
    variables: Declarations,
    frame: Frame,
    group: Tree,
    name: str,
    root: Node,
    names: list[str],
    levels: list[str],
) -> list[Node]:
    """Effects whose covariance is the Kronecker product of `root @ root.T` and the known matrix.

    Each is stated given those before it, so it keeps the sparse precision.
    """
    effects, scores = list[Node](), list[Node]()
    for j, effect in enumerate(names):
        parts = [root[j, k] * score for k, score in enumerate(scores)]
        mean = sum(parts[1:], parts[0]) if parts else None
        given_earlier = prior(frame, group, name, root[j, j], len(levels), mean)
        effects.append(variables.declare(effect, given_earlier, (len(levels),), levels))
        scores.append((effects[j] if mean is None else effects[j] - mean) / root[j, j])
    return effects

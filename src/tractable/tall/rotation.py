"""A normal likelihood with a linear mean, as a few rows with the same cross-products as all of them.

Rows that read the same effects are rotated into one row for each such effect, by modified Gram-Schmidt, and
what is left into one triangle. The result is an ordinary normal site, so the usual reductions apply to it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Array, Node
from tractable.expressions.affine import expand
from tractable.graph import Naming, Site
from tractable.tall.anchor import NeedsAllRowsError

_MOST_ENTRIES = 10**7


class _Layout(NamedTuple):
    """What the columns multiply. It must be the same in every chunk."""

    varying: list[Node]
    """Arrays from which each row picks its own element."""
    shared: list[tuple[Node, int]]
    scale: Node


class _Residuals(NamedTuple):
    """`(values[:, -1] - values[:, :-1] @ elements) / scale` is standard normal."""

    layout: _Layout
    picks: Array
    values: Array
    log_jacobians: Array


def _residuals(site: Site) -> _Residuals | None:
    family, shape = site.distribution, site.value.shape
    if type(family) not in (dist.Normal, dist.LogNormal) or len(shape) != 1:
        return None
    assert isinstance(family, dist.Normal | dist.LogNormal)
    scales = expand(family.scale)
    if len(scales) != 1 or scales[0].width != 1 or any(np.ptp(index) for _, index in scales[0].factors):
        return None
    scale = next(
        (ex.take(source, np.array(index.flat[0])) for source, index in scales[0].factors), ex.as_node(1)
    )
    weights = np.broadcast_to(scales[0].weight[..., 0], shape)
    if not (weights > 0).all():
        return None
    is_log = isinstance(family, dist.LogNormal)
    response = np.log(site.value.value) if is_log else site.value.value
    log_jacobians = -np.log(weights) - is_log * response
    layout, picks, varying, shared = _Layout([], [], scale), [], [], []
    for weight, factors in (term.flattened(shape) for term in expand(family.loc)):
        if not factors:
            response = response - weight.sum(1)
            continue
        ((source, index),) = factors
        for column, elements in zip(weight.T, index.T):
            if np.ptp(elements):
                layout.varying.append(source)
                picks.append(elements)
                varying.append(column)
            else:
                layout.shared.append((source, int(elements[0])))
                shared.append(column)
    values = np.array([*varying, *shared, response]).T / weights[:, None]
    return _Residuals(layout, np.array(picks, np.intp).reshape(-1, *shape).T, values, log_jacobians)


class Rotated:
    def __init__(self, name: str, first: _Residuals) -> None:
        self._name, self._layout, self._count, self._log_jacobian = name, first.layout, 0, 0.0
        self._picks, self._grouped = first.picks[:0], first.values[:0]
        self._triangle = first.values[:0, first.picks.shape[1] :]

    @classmethod
    def of(cls, site: Site, rows: int) -> Rotated | None:
        """None unless the mean is linear in arrays that do not themselves have a value for each row."""
        first = _residuals(site)
        if first is None or any(
            rows in source.shape for source in [*first.layout.varying, *dict(first.layout.shared)]
        ):
            return None
        return cls(site.name, first)

    @property
    def description(self) -> str:
        kept = len(self._grouped) + len(self._triangle)
        return f"Those of {self._name} were rotated into {kept:,} with the same sufficient statistics."

    def add(self, site: Site, skipped: int) -> None:
        new = _residuals(site)
        if new is None or new.layout != self._layout:
            raise NeedsAllRowsError(f"the mean or the scale of {self._name} has other terms in some rows")
        self._count += len(new.values) - skipped
        self._log_jacobian += float(new.log_jacobians[skipped:].sum())
        rest = np.vstack([self._grouped, new.values[skipped:]])
        if width := new.picks.shape[1]:
            self._rotate_within_groups(np.vstack([self._picks, new.picks[skipped:]]), rest)
        self._triangle = np.asarray(np.linalg.qr(np.vstack([self._triangle, rest[:, width:]]), mode="r"))
        if self._grouped.size > _MOST_ENTRIES:
            raise NeedsAllRowsError(f"{self._name} has too many different combinations of groups")

    def _rotate_within_groups(self, picks: Array, values: Array) -> None:
        """Leaves in `values` what the varying columns do not explain."""
        count, width = picks.shape
        groups = np.zeros(count, np.intp)
        for column in picks.T:
            _, firsts, groups = np.unique(groups * (column.max() + 1) + column, True, True)
        rotated = []
        for j in range(width):
            lengths = np.sqrt(np.bincount(groups, np.square(values[:, j])))
            units = values[:, j] / np.where(lengths > 0, lengths, 1)[groups]
            basis = scipy.sparse.csr_array((units, groups, np.arange(count + 1)), (count, len(firsts)))
            rotated.append(basis.T @ values)
            values -= basis @ rotated[-1]
            values[:, j] = 0
        self._picks, self._grouped = np.tile(picks[firsts], (width, 1)), np.vstack(rotated)

    def sites(self) -> list[Site]:
        (varying, shared, scale), width = self._layout, self._picks.shape[1]
        values = np.vstack([self._grouped, np.pad(self._triangle, [(0, 0), (width, 0)])])
        picks = np.pad(self._picks, [(0, len(self._triangle)), (0, 0)])
        elements = [*zip(varying, picks.T), *((source, np.array(place)) for source, place in shared)]
        terms = (ex.take(source, index) * column for (source, index), column in zip(elements, values.T))
        normal = dist.Normal(sum(terms, ex.as_node(0)), scale)
        # The rows that are gone still have their normalising constants.
        gone = (self._count - len(values)) * (ex.log_normal_density(0) - ex.log(scale)) + self._log_jacobian
        return [
            Site(Naming(self._name, (len(values),)), normal, ex.as_node(values[:, -1]), is_condensed=True),
            Site.term(self._name, gone),
        ]

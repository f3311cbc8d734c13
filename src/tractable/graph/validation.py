"""Checks of all that is known before a fit: observed values and fixed parameters."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Requirement, show
from tractable.errors import InputError
from tractable.expressions import Node, algebra
from tractable.expressions.layout import Rearrangement
from tractable.graph.model import LogTerm, Naming, Site


def validate(site: Site) -> None:
    """Raise an InputError that names the first element that breaks a rule."""
    _refuse_missing_predictors(site)
    for requirement in site.distribution.requirements():
        check_requirement(site, requirement, site.distribution.name)
    if isinstance(site.distribution, LogTerm) or not site.value.fixed:
        return
    support = site.distribution.support
    row = _first_failure(support.contains(site.value), site.batch_shape)
    if row is not None:
        members = site.value.value.reshape(math.prod(site.batch_shape), -1)
        value = show(ex.as_node(members[row] if support.rank else members[row, 0]))
        subject = f"The {'row' if support.rank == 1 else 'matrix'} that starts at " * (support.rank > 0)
        limits = site.distribution.map_parameters(lambda node, rank: _member(node, rank, site, row))
        raise InputError(
            f"{subject}{site.element(row * members.shape[1])} is {value}, but under its "
            f"{site.distribution.name} distribution it must be {limits.support.rule}."
        )
    if (
        not site.symbols
        and (row := _first_failure(site.log_density > -math.inf, site.batch_shape)) is not None
    ):
        element = site.element(row * site.value.size // math.prod(site.batch_shape))
        raise InputError(
            f"The observed {element} is impossible under its {site.distribution.name} distribution."
        )


def check_requirement(site: Site, requirement: Requirement, family: str) -> None:
    parameter, value, holds, rule = requirement
    shape = holds.shape if holds.ndim > len(site.batch_shape) else site.batch_shape
    row = _first_failure(holds, shape)
    if row is None:
        return
    owner = site.element(row * site.value.size // math.prod(shape)) if holds.size > 1 else site.name
    source = ""
    if value.ndim <= holds.ndim:
        flat = int(np.broadcast_to(ex.positions(value.shape), shape).flat[row])
        source, value = _origin(value, flat, site.naming.first), ex.take(value, flat)
    elif holds.size > 1 and value.shape[: holds.ndim] == holds.shape:
        value = value[
            np.unravel_index(np.broadcast_to(ex.positions(holds.shape), shape).flat[row], holds.shape)
        ]
    raise InputError(f"The {parameter} of {owner} ({family}) is {show(value)}{source}, but must be {rule}.")


def _member(node: Node, rank: int, site: Site, row: int) -> Node:
    own = node.shape[node.ndim - rank :]
    return ex.broadcast(node, site.batch_shape + own)[np.unravel_index(row, site.batch_shape)]


def _fixed_parts(test: Node) -> Iterator[Node]:
    if test.fixed:
        yield test
    elif test.detail is algebra.logical_and:
        for part in test.args:
            yield from _fixed_parts(part)


def _first_failure(test: Node, shape: ex.Shape) -> int | None:
    failed = [
        int(np.argmin(np.broadcast_to(part.value, shape)))
        for part in _fixed_parts(test)
        if not part.value.all()
    ]
    return min(failed, default=None)


def _origin(node: Node, flat: int, first: int) -> str:
    """Names the element of the data that an element of a fixed node was computed from, if there is just one."""
    while not isinstance(node, ex.Data):
        inputs = [arg for arg in node.args if type(arg) is not ex.Constant]
        if isinstance(node, Rearrangement):
            node, flat = node.args[0], int(node.sources().flat[flat])
        elif isinstance(node, algebra.Elementwise) and len(inputs) == 1 and inputs[0].shape == node.shape:
            node = inputs[0]
        else:
            return ""
    return f", from {Naming(node.name, node.shape, first).element(flat)} = {node.value.flat[flat]:g}"


def _refuse_missing_predictors(site: Site) -> None:
    roots = [site.value, *(node for node, _ in site.distribution.ranked_nodes)]
    suspects = ex.walk(roots, lambda node: node.symbols or np.isnan(node.value).any())
    for node in suspects:
        if isinstance(node, ex.Data):
            raise missing_value_error(
                Naming(node.name, node.shape, site.naming.first), np.isnan(node.value), site.name
            )


def missing_value_error(naming: Naming, missing: ex.Array, user: str) -> InputError:
    places = np.flatnonzero(missing)
    others = f" (and {len(places) - 1} more)" if len(places) > 1 else ""
    return InputError(
        f"{naming.element(places[0])}{others} is missing (NaN), but {user} depends on it. "
        f"Give {naming.name} a distribution of its own, or drop those rows."
    )

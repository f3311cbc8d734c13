"""Checks of all that is known before a fit: observed values and fixed parameters."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from functools import reduce

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution, Requirement, show
from tractable.distributions.observed import IntervalCensored
from tractable.errors import InputError
from tractable.expressions import Node, algebra
from tractable.expressions.layout import Join, Rearrangement, Select
from tractable.expressions.linalg import MatMul
from tractable.graph.model import LogTerm, Naming, Site, distribution_of_rows


def validate(site: Site, imputed: Collection[str] = ()) -> None:
    """Raise an InputError that names the first element that breaks a rule.

    `imputed` names data whose missing values have a distribution, to be used in their place.
    """
    _check_predictors(site, imputed)
    for requirement in site.distribution.requirements():
        check_requirement(site, requirement, site.distribution.name)
    if isinstance(site.distribution, LogTerm):
        if site.value.fixed and not np.isfinite(site.value.value).all():
            raise InputError(f"The factor {site.name} is {show(site.value)}, but must be finite.")
    elif site.value.fixed and site.value.size:
        _check_observations(site)


def _check_observations(site: Site) -> None:
    support, family = site.distribution.support, site.distribution.name
    members = site.value.value.reshape(math.prod(site.batch_shape), -1)

    def describe(row: int) -> str:
        subject = f"The {'row' if support.rank == 1 else 'matrix'} that starts at " * (support.rank > 0)
        value = show(ex.as_node(members[row] if support.rank else members[row, 0]))
        return f"{subject}{site.element(row * members.shape[1])} is {value}"

    allowed = site.distribution.allows(site.value)
    if allowed.symbols:  # on an edge, a shape that is unknown would make the density zero or infinite
        allowed = support.contains(site.value)
    if (row := _first_failure(allowed, site.batch_shape)) is not None:
        rule = distribution_of_rows(site.distribution, site.batch_shape, np.array([row])).support.rule
        raise InputError(f"{describe(row)}, but under its {family} distribution it must be {rule}.")
    if (
        not site.symbols
        and (row := _first_failure(site.log_density > -math.inf, site.batch_shape)) is not None
    ):
        raise InputError(f"{describe(row)}, which is impossible under its {family} distribution.")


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
    """Names the element of the data behind an element of a fixed node, if there is just one."""
    while not isinstance(node, ex.Data):
        inputs = [arg for arg in node.args if type(arg) is not ex.Constant]
        if isinstance(node, Rearrangement):
            flat, node = int(node.sources().flat[flat]), node.args[0]
        elif isinstance(node, algebra.Elementwise) and len(inputs) == 1 and inputs[0].shape == node.shape:
            node = inputs[0]
        else:
            return ""
    return f", from {Naming(node.name, node.shape, first).element(flat)} = {node.value.flat[flat]:g}"


def _check_predictors(site: Site, imputed: Collection[str]) -> None:
    roots, first = [site.value, *(node for node, _ in site.distribution.ranked_nodes)], site.naming.first
    for node in ex.walk(roots, lambda node: node.symbols or np.isnan(node.value).any()):
        if isinstance(node, ex.Data):
            naming = Naming(node.name, node.shape, first)
            raise missing_value_error(naming, np.isnan(node.value), site.name, node.name in imputed)
    # A branch that is not taken may be undefined, so the search stops at a choice.
    for node in ex.walk(
        roots, lambda node: node.symbols and node.detail not in (algebra.where, algebra.guard)
    ):
        for predictor in node.args:
            if not predictor.fixed or np.isfinite(predictor.value).all() or isinstance(node, Join | Select):
                continue
            wrong = (
                ~np.isfinite(predictor.value)
                if _must_be_finite(predictor, node)
                else np.isnan(predictor.value)
            )
            if wrong.any():
                flat = int(np.argmax(wrong))
                element = Naming("element", wrong.shape, first).element(flat)
                raise InputError(
                    f"{site.name} depends on a predictor whose {element} "
                    f"is {predictor.value.flat[flat]:g}{_origin(predictor, flat, first)}, but must be finite."
                )


def _must_be_finite(predictor: Node, user: Node) -> bool:
    """Infinity has a meaning as a bound, or as the log of a zero exposure, but none as a slope's factor."""
    if user.detail is algebra.multiply or isinstance(user, MatMul):
        return isinstance(predictor, ex.Data) or any(arg.symbols and arg.bounds.low < 0 for arg in user.args)
    return isinstance(predictor, ex.Data) and user.detail in (algebra.add, algebra.subtract)


def missing_value_error(naming: Naming, missing: ex.Array, user: str, is_imputed: bool = False) -> InputError:
    places, name = np.flatnonzero(missing), naming.name
    others = f" (and {len(places) - 1} more)" if len(places) > 1 else ""
    advice = f"Give {name} a distribution of its own, or drop those rows."
    if is_imputed:
        advice = f"Use m.{name}, in which the missing values are filled in."
    return InputError(
        f"{naming.element(places[0])}{others} is missing (NaN), but {user} depends on it. {advice}"
    )


def refuse_undefined_observations(name: str, observed: Node) -> None:
    """NaN stands for a missing value, so one that a function made, as in `log(-1)`, must not pass for it."""
    if not np.isnan(observed.value).any():
        return
    if (made := np.isnan(observed.value) & ~_is_missing(observed)).any():
        flat = int(np.argmax(made))
        advice = _origin(observed, flat, 0) or ". Where data are missing, use np.nanmean and np.nanstd"
        raise InputError(
            f"The observed {Naming(name, observed.shape).element(flat)} is not missing, but computes to "
            f"NaN{advice}."
        )


def _is_missing(node: Node) -> ex.Array:
    if isinstance(node, Rearrangement):
        return np.asarray(_is_missing(node.args[0]).flat[node.sources()])
    if isinstance(node, algebra.Elementwise):  # a statistic of a whole column has no gap of its own
        gaps = (_is_missing(arg) for arg in node.args if arg.shape or not node.shape)
        return reduce(np.logical_or, gaps, np.zeros(node.shape, dtype=bool))
    return np.asarray(np.isnan(node.value))


def has_atoms(distribution: Distribution) -> bool:
    """Whether some values carry a probability that a density over the support cannot express."""
    if isinstance(distribution, dist.Censored | IntervalCensored) and distribution.parameters:
        return True
    if (
        isinstance(distribution, dist.ZeroInflated | dist.ZeroOneInflated)
        and not distribution.support.discrete
    ):
        return True
    return any(map(has_atoms, distribution.parts))


def refuse_latent_atoms(sites: Sequence[Site]) -> None:
    """Such a variable can be simulated, but no method can move it to or from an atom."""
    users: dict[ex.Symbol, str] = {}
    for site in reversed(sites):
        user = users.get(site.variable) if site.is_drawable and site.variable is not None else site.name
        if user is not None:
            if site.is_latent and has_atoms(site.distribution):
                raise InputError(
                    f"{site.name} is not observed and {user} depends on it, but its {site.distribution.name} "
                    "distribution has atoms, which cannot be fitted. Declare a plain variable, and compute "
                    "from it: np.clip for censoring, or a product with a Bernoulli variable for zeros."
                )
            users.update(dict.fromkeys(site.parents, user))

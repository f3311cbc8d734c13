"""Which variables are the effects of groups, so that a prediction can be for other groups."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.data import Column, Dataset, load
from tractable.distributions import MultivariateNormal
from tractable.errors import InputError
from tractable.expressions import Array, Node, algebra
from tractable.expressions.linalg import MatMul
from tractable.frontends.formula import FormulaModel
from tractable.frontends.formula.terms import name_of
from tractable.frontends.formula.tree import columns
from tractable.graph import Model, Site, listing
from tractable.results.prediction.means import is_scalar
from tractable.results.prediction.replication import outcomes, sites_of
from tractable.results.prediction.transfer import places_of

GROUPS = ("population", "typical", "fitted")


class GroupEffect(NamedTuple):
    name: str
    columns: list[str]
    """Those of the data that say which group a row is in, as far as that is known."""
    axis: int | None = None
    """The axis that runs over the groups, if not all do."""


def group_effects(model: Model, groups: str, held: Collection[str] = ()) -> list[GroupEffect]:
    """The effects whose fitted values `groups` sets aside. Those that `held` columns label keep them."""
    if groups not in GROUPS:
        raise InputError(f"groups is {groups!r}, but must be 'population', 'typical' or 'fitted'.")
    if groups == "fitted":
        return []
    found = _of_formula(model) if isinstance(model.source, FormulaModel) else _of_graph(model, held)
    return [effect for effect in found if not (effect.columns and set(effect.columns) <= set(held))]


def groups_note(groups: str, effects: Sequence[GroupEffect]) -> list[str]:
    names = listing(list(dict.fromkeys(":".join(effect.columns) or effect.name for effect in effects)))
    note = f"For a typical {names}." if groups == "typical" else f"Over the population of {names}."
    return [note] if effects else []


def effect_sites(model: Model, effects: Sequence[GroupEffect]) -> list[tuple[Site, GroupEffect]]:
    """In the model's order."""
    by_name = {effect.name: effect for effect in effects}
    return [(site, by_name[site.name]) for site in model.sites if site.is_latent and site.name in by_name]


def columns_in(nodes: Iterable[Node]) -> set[str]:
    return {node.name for node in ex.walk(nodes, lambda node: True) if isinstance(node, ex.Data)}


def subscripts(model: Model, names: Iterable[str]) -> list[str]:
    """Text, and whole numbers that the graph does not hold, since they were used up as indices."""
    numbers = columns_in(node for site in model.sites for node, _ in site.distribution.ranked_nodes)
    return [
        name
        for name in names
        if model.data[name].is_text or not (name in numbers or np.nansum(model.data[name].numbers() % 1))
    ]


def _of_formula(model: Model) -> list[GroupEffect]:
    stated = model.source.statement
    terms = {part.group for predictor in (stated.mean, *stated.others.values()) for part in predictor.groups}
    return [
        GroupEffect(site.name, columns(*term))
        for site in model.sites
        if site.is_latent and site.naming.labels is not None
        for term in terms
        if site.name.endswith((f"|{name_of(term)}", f"|{name_of(term)})"))
    ]


def _of_graph(model: Model, held: Collection[str]) -> list[GroupEffect]:
    """An array with a learnt prior, of which each observation, or each such effect, reads one element."""
    observed = outcomes(model)
    readers = [site for name in observed for site in sites_of(model, name)]
    found: dict[str, GroupEffect] = {}
    codes = [model.data[name] for name in subscripts(model, held)]
    for site in reversed(model.sites):
        if site.name in observed or not _is_exchangeable(site, readers):
            continue
        for axis in (None, *range(len(site.batch_shape))):
            if read := _groups_read(site, axis, readers):
                labelling = [name for name in model.data if _labels(model.data[name], site, read)]
                if not _is_settled_by(codes, *read[0]):
                    found[site.name] = GroupEffect(site.name, labelling[:1], axis)
                readers.append(site)
                break
    return list(found.values())[::-1]


def _is_exchangeable(site: Site, readers: Sequence[Site]) -> bool:
    distribution = site.distribution
    is_continuous = is_scalar(distribution) and not distribution.support.discrete
    if not (site.is_drawable and site.stages is None and site.batch_shape):
        return False
    if not (is_continuous or isinstance(distribution, MultivariateNormal)):
        return False
    parameters = [node for reader in readers for node, _ in reader.distribution.ranked_nodes]
    steps = ex.walk(parameters, lambda node: site.variable in node.symbols)
    return bool(site.parents) or any(_is_scaling(step, site) for step in steps)


def _is_scaling(step: Node, site: Site) -> bool:
    """As a non-centred effect is scaled by an unknown sd, or by the root of an unknown covariance."""
    others = [arg for arg in step.args if arg.symbols and site.variable not in arg.symbols]
    is_direct = any(arg.symbols == {site.variable} for arg in step.args)
    is_by_sd = step.detail is algebra.multiply and all(arg.bounds.low >= 0 for arg in others)
    return bool(others) and is_direct and (is_by_sd or isinstance(step, MatMul))


def _groups_read(site: Site, axis: int | None, readers: Sequence[Site]) -> list[tuple[Site, Array]]:
    """For each reader of the variable, the group that each row reads. Empty if a row reads several."""
    batch = site.batch_shape
    numbers = ex.positions(batch) if axis is None else np.indices(batch)[axis]
    numbers = np.broadcast_to(
        numbers.reshape(*batch, *[1] * (site.value.ndim - len(batch))), site.value.shape
    )
    found = []
    for reader in (reader for reader in readers if site.variable in reader.parents):
        first, last = ex.spans(reader.log_density, {site.variable: numbers})
        if (first < last).any():
            return []
        found.append((reader, np.where(first == last, first, -1)))
    return found if any(np.ptp(groups) for _, groups in found) else []


def _is_settled_by(codes: Sequence[Column], reader: Site, groups: Array) -> bool:
    """Whether these columns together say which group a row reads, as they do for `cell[arm, sex]`."""
    shape, is_read = reader.naming.shape, groups.ravel() >= 0
    if not codes or reader.batch_shape != reader.value.shape:
        return False
    places = np.unravel_index(places_of(reader).ravel()[is_read], shape)
    for length, rows in zip(shape, places):
        if keys := [column.levels()[1][rows] for column in codes if column.shape == (length,)]:
            with_groups = np.unique([*keys, groups.ravel()[is_read]], axis=1)
            if with_groups.shape[1] == np.unique(with_groups[:-1], axis=1).shape[1]:
                return True
    return False


def _labels(column: Column, site: Site, read: Sequence[tuple[Site, Array]]) -> bool:
    """Whether the column holds the label or the code of the group that each row reads."""
    reader, groups = read[0]
    if column.shape != reader.naming.shape or reader.batch_shape != reader.value.shape:
        return False
    is_read = groups.ravel() >= 0
    cells = column.plain().ravel()[places_of(reader).ravel()][is_read]
    firsts = places_of(site).reshape(site.batch_shape[0], -1)[:, 0]
    if groups.max() >= len(firsts):  # the groups are combinations of several columns
        return False
    group = np.unravel_index(firsts, site.naming.shape)[0][groups.ravel()[is_read]]
    if site.naming.labels is not None:
        return bool((cells.astype(str) == site.naming.labels.astype(str)[group]).all())
    repeats = np.unique(group).size < group.size  # or a count of the rows would pass for their code
    return repeats and cells.dtype.kind in "iuf" and set(np.unique(cells - group)) in ({0}, {1})


def with_new_labels(model: Model, rows: Dataset, effects: Sequence[GroupEffect], one_each: bool) -> Dataset:
    """Rows that do not name their group get a new one: all the same, or one each."""
    lacking = dict.fromkeys(name for effect in effects for name in effect.columns if name not in rows)
    if isinstance(model.source, FormulaModel):
        lacking = dict.fromkeys(name for name in lacking if name not in model.source.statement.term_columns)
    if not lacking:
        return rows
    count = next(
        (rows[name].shape[0] for name in (*model.data, *rows) if name in rows and rows[name].shape), 1
    )
    numbers, labels = 1 + np.arange(count) * one_each, {}
    for name in lacking:
        old = model.data[name].plain()
        is_text = old.dtype.kind == "U"
        labels[name] = np.char.add("new group ", numbers.astype(str)) if is_text else np.nanmax(old) + numbers
    return Dataset([*rows.values(), *load(labels).values()], notes=rows.notes)

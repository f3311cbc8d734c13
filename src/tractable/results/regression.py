"""A formula's fit as a regression table: its rows by kind, and the quantities that papers add to them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tractable import expressions as ex
from tractable import runtime
from tractable.arguments import as_list
from tractable.errors import InputError, suggestion
from tractable.expressions import Node
from tractable.frontends.formula.families import CATEGORIES, FAMILIES
from tractable.graph import Naming, Quantity, listing
from tractable.graph.regression import GroupEffect, Regression
from tractable.results import tables
from tractable.results.display import Block, counted
from tractable.results.fitted import FittedModel

HEADINGS = {"coefficients": "Coefficients", "spreads": "Spreads and correlations", "family": "Family"}
"""Of the kinds that a printed fit shows."""
_ON_THE_LINK_SCALE = ("coefficients", "effects", "totals")
_LATENT_VARIANCES = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


def regression_of(post: FittedModel, wanted: str) -> Regression:
    if post.model.regression is None:
        raise InputError(f"{wanted} is for the fit of a formula. Choose this model's variables by name.")
    return post.model.regression


def names_of(post: FittedModel, kind: str) -> list[str]:
    """Less those that were fixed at a number."""
    names = regression_of(post, "kind=").kinds.get("response" if kind == "missing" else kind, [])
    return [name for name in names if name in post and post.model.quantity(name).node.symbols]


def main_names(post: FittedModel) -> list[str]:
    return [name for kind in HEADINGS for name in names_of(post, kind)]


def with_quantities(post: FittedModel, quantities: Sequence[Quantity]) -> FittedModel:
    """The same fit, which also knows these functions of its variables."""
    known = post.model.quantities
    added = {its.naming.name: its for its in quantities if known.get(its.naming.name) is not its}
    for name in added.keys() & known.keys():
        raise InputError(f"The model already has a variable that is called '{name}'. Rename its column.")
    extended = FittedModel.of(post)
    extended.model = replace(post.model, quantities={**known, **added})
    return extended


def _element(post: FittedModel, name: str) -> Node:
    variable, place = (name, 0) if name in post else post.locate(name)
    return ex.ravel(post.model.quantity(variable).node)[place]


def total(post: FittedModel, effect: GroupEffect) -> Quantity:
    """Each group's own coefficient: the shared one plus the group's deviation."""
    if not effect.has_total:
        raise InputError(
            f"{effect.name} has no total, since the formula codes its factor in two ways. Write both parts "
            "with an intercept, or both without, as in y ~ 0 + f + (0 + f | g)."
        )
    own = post.model.quantity(effect.name)
    node = own.node if effect.coefficient is None else own.node + _element(post, effect.coefficient)
    return Quantity(replace(own.naming, name=f"total {effect.name}"), node)


def _totals(post: FittedModel) -> list[Quantity]:
    return [total(post, effect) for effect in regression_of(post, "kind=").effects]


def _intraclass_correlations(post: FittedModel) -> list[Quantity]:
    """Each grouping's share of the variance that the coefficients leave (Nakagawa and Schielzeth 2010)."""
    regression = regression_of(post, "kind=")
    if len(regression.kinds["response"]) > 1:
        raise InputError("The icc is for a model with one response.")
    if others := [its.name for its in regression.effects if its.name != f"Intercept|{its.group}"]:
        raise InputError(
            f"The icc needs groups that differ only in their intercepts, not in {listing(others)}."
        )
    if regression.family in ("bernoulli", "binomial", "ordinal"):
        residual = ex.as_node(_LATENT_VARIANCES[regression.link])
    elif regression.family in ("normal", "lognormal") and regression.link == "identity":
        if "sigma" not in regression.kinds["family"]:
            raise InputError("The icc needs one sigma for all rows, which this model does not have.")
        residual = ex.square(_element(post, "sigma"))
    else:
        raise InputError(
            f"The {regression.family} family with the {regression.link} link has no residual variance on "
            "the scale of its group effects, and so no icc."
        )
    variances = {its.group: ex.square(_element(post, f"sd({its.name})")) for its in regression.effects}
    whole = sum(variances.values(), residual)
    return [Quantity(Naming(f"icc({group})"), variance / whole) for group, variance in variances.items()]


def _r_squared(post: FittedModel) -> list[Quantity]:
    """Of Gelman, Goodrich, Gabry and Vehtari (2019), with the residual variance that the model expects."""
    family = (regression := regression_of(post, "kind=")).family
    if len(regression.kinds["response"]) > 1:
        raise InputError("R² is for a model with one response.")
    if FAMILIES[family].values is CATEGORIES:
        raise InputError(f"R² needs a response with a variance, which the {family} family does not give.")
    post.model.require_sites()
    (site,) = (site for site in post.model.sites if site.value.fixed)
    weights = site.distribution.observation(site.value.value).weight
    weights = np.broadcast_to(1.0 if weights is None else weights, site.value.shape)

    def average(node: Node) -> Node:
        return ex.sum_over(node * (weights / weights.sum()))

    if (moments := site.distribution.predictive.moments()) is None:
        raise InputError(f"R² needs a response with a variance, which this {family} model does not give.")
    mean, variance = moments
    explained = average(ex.square(mean - average(mean)))
    residual = average(variance)  # with few degrees of freedom, a t distribution has none that is finite
    return [Quantity(Naming("R²"), ex.where(residual < math.inf, explained / (explained + residual), 0))]


_DERIVED: Mapping[str, Callable[[FittedModel], list[Quantity]]] = {
    "totals": _totals,
    "icc": _intraclass_correlations,
    "r2": _r_squared,
}
KINDS = ("main", *HEADINGS, "baseline", "effects", "missing", *_DERIVED)


def _of_kinds(post: FittedModel, kinds: Sequence[str]) -> Iterator[tuple[str, Quantity]]:
    for kind in kinds:
        if kind not in KINDS:
            hint = suggestion(str(kind), KINDS) or f" The kinds are {', '.join(KINDS)}."
            raise InputError(f"There is no kind '{kind}'.{hint}")
        if kind == "main":
            yield from _of_kinds(post, list(HEADINGS))
        elif kind in _DERIVED:
            yield from ((kind, quantity) for quantity in _DERIVED[kind](post))
        else:
            yield from ((kind, post.model.quantity(name)) for name in names_of(post, kind))


def exponentiated(quantity: Quantity) -> Quantity:
    naming = replace(quantity.naming, name=f"exp({quantity.naming.name})")
    return Quantity(naming, ex.exp(quantity.node), listed=quantity.listed)


@runtime.numerical
def selected(
    post: FittedModel, names: Sequence[str] | str | None, kind: Sequence[str] | str | None, exp: bool
) -> tuple[FittedModel, list[str]]:
    """The variables or elements to summarise, and a fit that knows them all."""
    if names is not None and kind is not None:
        raise InputError("Choose the rows by names or by kind, not by both.")
    if kind is None and (names is not None or post.model.regression is None):
        wanted = post.reported if names is None else as_list(names)
        owners = {name: name if name in post else post.locate(name)[0] for name in wanted}
        raised = {owner: exponentiated(post.model.quantity(owner)) for owner in owners.values()}
        shown = [raised[owner].naming.name + name[len(owner) :] for name, owner in owners.items()]
        return with_quantities(post, list(raised.values())), shown
    kinds = as_list("coefficients" if kind is None else kind)
    quantities = [
        exponentiated(q) if exp and k in _ON_THE_LINK_SCALE else q for k, q in _of_kinds(post, kinds)
    ]
    if not quantities:
        raise InputError(f"This model has no variable of the kind {' or '.join(map(repr, kinds))}.")
    return with_quantities(post, quantities), [quantity.naming.name for quantity in quantities]


def is_printed_as_regression(post: FittedModel) -> bool:
    """Not if the user chose other variables to report."""
    if post.model.regression is None:
        return False
    return bool(main := main_names(post)) and set(main) <= set(post.reported)


def blocks(post: FittedModel, prob: float = 0.95) -> Iterator[Block]:
    """The printed fit, but for its method and its notes."""
    regression = regression_of(post, "A regression table")
    yield regression.formula
    yield f"{regression.family} family, {regression.link} link; {regression.counts}"
    parts = [
        (heading, post.table(names, prob))
        for kind, heading in HEADINGS.items()
        if (names := names_of(post, kind))
    ]
    rows: list[list[str]] = []
    for heading, table in parts:
        blank = [""] * len(table.columns)
        rows += [["", *blank], [heading, *blank]] if rows else [[heading, *table.columns]]
        rows += [
            [f"  {name}", *cells]
            for name, *cells in tables.rows(table, tables.MOST_ROWS, may_crowd=False)[1:]
        ]
    yield rows
    yield from filter(None, (table.note for _, table in parts))
    hidden = {"baseline": "baseline hazard", "effects": "group effect", "missing": "imputed value"}
    sizes = {kind: sum(post.model.quantity(x).places.size for x in names_of(post, kind)) for kind in hidden}
    if counts := [f'{counted(size, hidden[kind])} (kind="{kind}")' for kind, size in sizes.items() if size]:
        yield f"Not shown: {listing(counts)}."

"""The user's priors: read from text without running it, and handed out by name."""

from __future__ import annotations

import inspect
import math
import numbers
import re
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.supports import Reals
from tractable.errors import InputError, suggestion
from tractable.frontends.formula.horseshoe import Horseshoe
from tractable.frontends.formula.parser import parse
from tractable.frontends.formula.tree import BRACKETS, Call, Name, Tree, is_call, spell
from tractable.graph import listing

Prior: TypeAlias = Distribution | float
"""A number fixes the parameter."""
Given: TypeAlias = Prior | Horseshoe

_CLASS = re.compile(r"(.+_)?b|sd|sds|sdgp|lscale|simo|cor")
_MEMBER = re.compile(r"(sd|sds|sdgp|lscale|simo)\(.*\)|(cor)\([^,]*\)")

UNSCALED = (
    "the default priors take the predictor to be near 0 and to vary by about 1. "
    "On another scale, give priors= or fixed=."
)

_DISTRIBUTIONS = {name.lower(): family for name, family in dist.FAMILIES.items()}
_ARITHMETIC = {"+": lambda *parts: sum(parts), "-": lambda x: -x, "*": lambda a, b: a * b, BRACKETS: float}
_ARITHMETIC |= {"/": lambda a, b: a / b, "^": math.pow, "log": math.log, "exp": math.exp, "sqrt": math.sqrt}


def read_prior(name: str, given: object) -> Given:
    what, prior = f"The prior of {name}", given
    if isinstance(given, str):
        trees = parse(given, what)
        try:
            prior = _value(trees[0]) if len(trees) == 1 else None
        except (ValueError, TypeError, ArithmeticError) as error:
            raise InputError(
                f"{what}, {given.strip()}: {str(error).rstrip('.')}.".replace("?.", "?")
            ) from None
    if isinstance(prior, Horseshoe):
        return prior
    if isinstance(prior, numbers.Real) and math.isfinite(prior):
        return float(prior)
    if not isinstance(prior, Distribution) or prior.support.discrete:
        raise InputError(f"{what} is {given!r}, but must be a number or a continuous distribution.")
    if prior.placement:
        raise InputError(f"{what} takes no {next(iter(prior.placement))}=: the formula settles that.")
    return prior


def _value(tree: Tree) -> Any:
    if isinstance(tree, Name):
        if tree.text.lower() != "inf":
            raise InputError(f"'{tree.text}' is not a number. Write a prior as in Normal(0, 1)")
        return math.inf
    if not isinstance(tree, Call):
        return tree
    arguments = [_value(argument) for argument in tree.arguments]
    options = {name: _value(value) for name, value in tree.options}
    if is_call(tree, "c"):
        return arguments
    if tree.function in _ARITHMETIC and all(isinstance(argument, float) for argument in arguments):
        return _ARITHMETIC[tree.function](*arguments, **options)  # type: ignore[operator]
    if tree.function.lower() == "horseshoe":
        if unknown := options.keys() - (known := [*inspect.signature(Horseshoe).parameters]):
            raise InputError(f"there is no option {min(unknown)}. The options are {', '.join(known)}")
        return Horseshoe(*arguments, **options)
    family = _DISTRIBUTIONS.get(tree.function.lower().replace("_", ""))
    if family is None:
        hint = suggestion(tree.function, (family.__name__ for family in _DISTRIBUTIONS.values()))
        raise InputError(f"{spell(tree)} is not a distribution.{hint}")
    if family is dist.LKJ:  # brms's lkj(2) is eta = 2, and ours would be the order
        if len(arguments) == 1 and not options:
            raise InputError(f"write LKJ(eta={spell(arguments[0])})")
        arguments = [int(arguments[0]), *arguments[1:]] if arguments else [2]
    signature = inspect.signature(family)
    try:
        signature.bind(*arguments, **options)
    except TypeError:
        listed = [f"{p.name}{'=' * (p.kind is p.KEYWORD_ONLY)}" for p in signature.parameters.values()]
        raise InputError(f"the arguments of {family.__name__} are {', '.join(listed[:-1])}") from None
    return family(*arguments, **options)


class Priors:
    """Names match whatever their spaces and backticks."""

    def __init__(self, given: Mapping[str, Given], *, are_checked: bool = False) -> None:
        """Those that `are_checked` have served a fit, and a prediction need not use them all."""
        self._are_checked = are_checked
        self._given = {_key(name): (name, prior) for name, prior in given.items()}
        self._offered: dict[str, str] = {}
        self._classes: dict[str, str] = {}

    def get(self, name: str) -> Prior | None:
        """Its own or, for a member of a class such as `sd`, that of its grouping or its class."""
        self._offered[key := _key(name)] = name
        classes = [member[1] or member[2]] if (member := _MEMBER.fullmatch(key)) else []
        if classes == ["sd"] and "|" in key:
            classes.insert(0, f"sd({key.rpartition('|')[2]}")
        shared = self.of_class(*classes)
        if isinstance(prior := self._given[key][1] if key in self._given else shared, Horseshoe):
            raise InputError(f"The horseshoe is for the class of all coefficients, 'b', and not for {name}.")
        return prior

    def of_class(self, *classes: str) -> Given | None:
        """That of the first that has one."""
        keys = [_key(_as_class(name)) for name in classes]
        self._classes.update(zip(keys, classes))
        return next((self._given[key][1] for key in keys if key in self._given), None)

    @property
    def horseshoes(self) -> list[Horseshoe]:
        return [prior for _, prior in self._given.values() if isinstance(prior, Horseshoe)]

    def has_spread_of(self, group: str) -> bool:
        """Whether any sd or correlation of this grouping has a prior."""
        return self.of_class(f"sd({group})", "sd", "cor") is not None or any(
            key.startswith(("sd(", "cor(")) and key.endswith(f"|{_key(group)})") for key in self._given
        )

    def refuse_unused(self) -> None:
        if self._are_checked:
            return
        known, classes = list(self._offered.values()), list(self._classes.values())
        for key in (key for key in self._given if key not in self._offered and key not in self._classes):
            name = re.sub(r"class\((.*)\)", r"\1", self._given[key][0])
            raise InputError(
                f"There is a prior for '{name}', which is not a parameter.{suggestion(name, known)} "
                f"Priors can be given for {listing(known, 30)}"
                + (f", and for the whole of {listing(classes)}." if classes else ".")
            )


def _as_class(name: str) -> str:
    return name if "(" in name else f"class({name})"


def with_classes(given: Mapping[str, Given], own: Collection[str]) -> dict[str, Given]:
    """A name such as `b` is that of a class, unless it is for one of the formula's `own` terms."""

    def is_class(key: str) -> bool:
        return bool(_CLASS.fullmatch(key)) and not any(f"_{key}".endswith(f"_{_key(name)}") for name in own)

    return {_as_class(name) if is_class(_key(name)) else name: prior for name, prior in given.items()}


def _key(name: str) -> str:
    return "".join(name.replace("`", "").split())


def confined(name: str, prior: Prior, upper: float | None, lower: float = 0) -> Prior:
    """The prior of a bounded parameter, cut down to where that can lie."""
    top = math.inf if upper is None else upper
    if isinstance(prior, Distribution):
        if not isinstance(prior.support, Reals):
            raise InputError(f"The prior of {name} is {prior!r}, but must be a distribution of one number.")
        low, high = (float(ex.as_node(edge).value.flat[0]) for edge in prior.support.edges)
        return prior if low >= lower and high <= top else dist.Truncated(prior, lower, upper)
    if not lower < prior < top:
        raise InputError(f"{name} is fixed at {prior:g}, but must lie between {lower:g} and {top:g}.")
    return prior

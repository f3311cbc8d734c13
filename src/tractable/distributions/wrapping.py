"""What the distributions that modify another one share."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator
from typing import Self

from tractable import expressions as ex
from tractable.distributions.base import (
    Distribution,
    Placement,
    Requirement,
)
from tractable.distributions.supports import (
    Reals,
)
from tractable.errors import InputError
from tractable.expressions import Node, Operand


def scalar_support(wrapper: str, base: Distribution) -> Reals:
    """The support of a distribution that `wrapper` needs to be one of single numbers."""
    require_distribution(wrapper, base)
    if not isinstance(base.support, Reals):
        raise InputError(f"{wrapper} needs a distribution of single numbers, which {base.name} is not.")
    return base.support


def require_distribution(wrapper: str, base: object) -> None:
    if not isinstance(base, Distribution):
        raise InputError(f"{wrapper} needs a distribution, such as Normal(0, 1), not {base!r}.")


def require_proper(wrapper: str, base: Distribution) -> None:
    require_distribution(wrapper, base)
    if not base.proper:
        raise InputError(f"{wrapper} needs a proper distribution, which {base!r} is not.")


def log_difference(larger: Node, smaller: Node) -> Node:
    """`log(exp(larger) - exp(smaller))`, and minus infinity where both are."""
    return larger + ex.log1mexp(ex.where(smaller > -math.inf, ex.minimum(smaller - larger, 0), -math.inf))


def log_probability(distribution: Distribution, low: Node | None, high: Node | None) -> Node:
    """`log P(low < X <= high)`, from whichever tail is the smaller there."""
    if low is None:
        return ex.as_node(0) if high is None else distribution.log_tail(high, upper=False)
    beyond = distribution.log_tail(low, upper=True)
    if high is None:
        return beyond
    on_right = log_difference(beyond, distribution.log_tail(high, upper=True))
    on_left = log_difference(
        distribution.log_tail(high, upper=False), distribution.log_tail(low, upper=False)
    )
    return ex.where(beyond < -math.log(2), on_right, on_left)


class Modified(Distribution):
    """A distribution built on `base`. It has the parameters of `base`, and may add its own."""

    def __init__(self, base: Distribution, placement: Placement, **parameters: Operand) -> None:
        self.base, self.proper = base, base.proper
        super().__init__({**base.placement, **placement}, **parameters)

    def requirements(self) -> Iterator[Requirement]:
        yield from self.base.requirements()
        yield from super().requirements()

    def map_parameters(self, change: Callable[[Node, int], Node]) -> Self:
        changed = super().map_parameters(change)
        changed.base = self.base.map_parameters(change)
        return changed

    def with_base(self, base: Distribution) -> Self:
        changed = copy.copy(self)
        changed.base = base
        return changed

    def _arguments(self) -> list[str]:
        return [repr(self.base), *super()._arguments()]

"""Which elements a picture shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tractable.expressions import Array
from tractable.results import Posterior

FEW = 6
"""An array of up to this many elements is shown like as many scalars."""


class Element(NamedTuple):
    name: str
    variable: str
    place: int
    """Flat, in the variable."""

    def draws(self, post: Posterior) -> Array:
        return post[self.variable].reshape(post.draws, -1)[:, self.place].astype(float)


def of_name(post: Posterior, name: str) -> list[Element]:
    """Those of a variable, or the one that is so called."""
    if name in post:
        quantity = post.model.quantity(name)
        return [Element(its, name, place) for its, place in zip(quantity.elements, quantity.places.tolist())]
    return [Element(name, *post.locate(name))]


def elements(post: Posterior, names: Sequence[str] | None) -> list[Element]:
    """Those that are named; by default all that the summary lists, with scalars and short arrays first."""
    groups = [of_name(post, name) for name in names or post.reported]
    groups = groups if names else sorted(groups, key=lambda group: len(group) > FEW)
    return [element for group in groups for element in group]


def leading(post: Posterior, names: Sequence[str] | None) -> list[Element]:
    """As `elements`, but by default without long arrays, if there is anything else."""
    short = [name for name in post.reported if post.model.quantity(name).places.size <= FEW]
    return elements(post, names or short or None)

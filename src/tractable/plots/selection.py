"""Which elements a picture shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tractable.expressions import Array, algebra
from tractable.expressions.node import literal
from tractable.graph import Model
from tractable.results import FittedModel

FEW = 6
"""An array of up to this many elements is shown like as many scalars."""


class Element(NamedTuple):
    name: str
    variable: str
    place: int
    """Flat, in the variable."""

    def draws(self, post: FittedModel) -> Array:
        return post[self.variable].reshape(post.draws, -1)[:, self.place].astype(float)


def of_name(post: FittedModel, name: str) -> list[Element]:
    """Those of a variable, or the one that is so called."""
    if name in post:
        quantity = post.model.quantity(name)
        return [Element(its, name, place) for its, place in zip(quantity.elements, quantity.places.tolist())]
    return [Element(name, *post.locate(name))]


def elements(post: FittedModel, names: Sequence[str] | None) -> list[Element]:
    """Those that are named; by default all that the summary lists, with scalars and short arrays first."""
    groups = [of_name(post, name) for name in names or post.reported]
    groups = groups if names else sorted(groups, key=lambda group: len(group) > FEW)
    return [element for group in groups for element in group]


def precisions(model: Model) -> set[str]:
    """BUGS needs one beside each scale, and a picture of it adds nothing."""
    nodes = {name: algebra.arguments_of(algebra.power, q.node) for name, q in model.quantities.items()}
    return {name for name, args in nodes.items() if args and literal(args[1]) == -2}


def leading(post: FittedModel, names: Sequence[str] | None) -> list[Element]:
    """As `elements`, but by default without long arrays and precisions, if there is anything else."""
    short = [name for name in post.reported if post.model.quantity(name).places.size <= FEW]
    skipped = precisions(post.model)
    return elements(post, names or [name for name in short if name not in skipped] or None)

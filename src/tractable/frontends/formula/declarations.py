"""A formula's variables: their names, their order in a summary, and the list of their priors."""

from __future__ import annotations

import copy
import enum
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.expressions import Array, Node, Shape
from tractable.frontends.formula.priors import Given, Prior, Priors, confined
from tractable.frontends.formula.specification import Effects
from tractable.frontends.formula.terms import Term
from tractable.frontends.formula.tree import Tree
from tractable.frontends.proxies import Proxy
from tractable.frontends.python.builder import Graph
from tractable.frontends.python.series import Series
from tractable.graph import Model, Naming, NormalPrior, Quantity


class Kind(enum.IntEnum):
    """In the order in which a summary lists them."""

    COEFFICIENT = enum.auto()
    FAMILY = enum.auto()
    BASELINE = enum.auto()
    SPREAD = enum.auto()
    EFFECT = enum.auto()
    RESPONSE = enum.auto()


class CentredPrior(Naming):
    """In a graph that is only shown: the prior is for what this would be with the predictors centred."""


class Declarations:
    def __init__(self, priors: Priors, reserved: Iterable[str], simulating: bool, as_written: bool) -> None:
        self.priors, self.graph, self.as_written = priors, Graph(simulating), as_written
        self._taken = set(reserved)
        self._places: dict[str, tuple[Kind, int, int]] = {}
        self.turn = 0
        """Of the response that is being built, among those of the formula. A summary keeps their order."""
        self._notes: dict[str, str] = {}
        self.cautions: list[str] = []
        self.truncations: list[Any] = []
        self.defaults: dict[str, NormalPrior] = {}
        self.baselines: dict[str, set[Tree]] = {}
        """For each name, the factors whose reference levels are part of what it means."""
        self.coefficients: dict[tuple[str, Term], str] = {}
        """The name of each shared term, by its predictor's prefix."""
        self.groups: dict[str, Array] = {}
        """For each grouping, the group of each row."""
        self.linked: dict[tuple[str, Term], list[tuple[str, Effects]]] = {}
        """For each label and grouping, as in (1 | p | g), the terms that have them, with their prefixes."""
        self.joined: set[tuple[str | None, Term]] = set()
        """Those whose effects have been declared."""
        self.effects: dict[str, Node] = {}
        """Each group effect, for its centred column."""
        self.by_row: dict[str, Node] = {}
        """What a term may read besides columns: the parameters of a nonlinear formula, and each `mi(x)`."""

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def name(self, wanted: str, kind: Kind) -> str:
        """Claim a name, and a place in the summary. A predictor that is called `shape` gives `b_shape`."""
        while wanted in self._taken and kind not in (Kind.FAMILY, Kind.BASELINE):
            wanted = f"{'y' if kind is Kind.RESPONSE else 'b'}_{wanted}"
        self._taken.add(wanted)
        return self.place(wanted, kind)

    def place(self, name: str, kind: Kind) -> str:
        """As `name`, for one that was reserved."""
        self._places[name] = kind, self.turn, len(self._places)
        return name

    def declare(
        self,
        name: str,
        value: Prior | Node | Series,
        shape: Shape = (),
        labels: Sequence[str] | None = None,
        known_as: Sequence[str] = (),
        is_centred: bool = False,
        **placement: Any,
    ) -> Node:
        """A variable with this prior, or a name for this value. Summaries list only claimed names."""
        if isinstance(value, Distribution | Series):
            value = copy.copy(value)
            value.placement = {"shape": shape, **placement}  # type: ignore[typeddict-item]
        elif not isinstance(value, Node):
            value = ex.broadcast(value, shape)
        graph, first = self.graph, len(self.graph.sites)
        graph.declare(name, value)
        if labels is not None or known_as or is_centred:
            naming = graph.quantities[name].naming
            if labels is not None:  # `per=` would sort them
                naming = replace(naming, labels=np.array(labels))
            if is_centred and self.as_written:
                naming = CentredPrior(**vars(naming))
            elif known_as:
                naming = Proxy(**vars(naming), known_as=tuple(known_as))
            graph.quantities[name] = replace(graph.quantities[name], naming=naming)
            graph.sites[first:] = [replace(site, naming=naming) for site in graph.sites[first:]]
        return graph.quantities[name].node

    def centred(
        self,
        name: str,
        prior: Prior,
        shape: Shape = (),
        labels: Sequence[str] | None = None,
    ) -> Node:
        """The variable that `name` would be with the predictors centred."""
        if self.as_written:
            return self.declare(name, prior, shape, labels, is_centred=True)
        return self.declare(f"centred {name}", prior, shape, labels, [name])

    def note(self, name: str, prior: Given, remark: str = "", first: str = "") -> None:
        """Where `name` lists several, the note takes the place of the `first`."""
        relation = f"= {prior:g}" if isinstance(prior, float | int) else f"~ {prior!r}"
        self._notes[first or name] = f"{name} {relation}{', ' * bool(remark)}{remark}"

    @property
    def has_defaults(self) -> bool:
        return not all(note.endswith("as given") for note in self._notes.values())

    def real(self, name: str, default: Distribution) -> Node:
        """One number, under the user's prior if there is one."""
        prior = default if (given := self.priors.get(name)) is None else given
        self.note(name, prior, "" if given is None else "as given")
        return self.declare(name, prior)

    def positive(self, name: str, default: Distribution, upper: float | None = None) -> Node:
        """One positive number, under the user's prior if there is one."""
        given = self.priors.get(name)
        prior = default if given is None else confined(name, given, upper)
        self.note(name, prior, "" if given is None else "as given")
        return self.declare(name, prior)

    def spread(self, name: str, default: Distribution) -> Node:
        """As `positive`, listed among the spreads."""
        return self.positive(self.name(name, Kind.SPREAD), default)

    def _place(self, name: str) -> tuple[Kind, int, int]:
        return self._places.get(
            name if name in self._places else name.rpartition("[")[0], (Kind.RESPONSE, 0, 0)
        )

    @property
    def in_order(self) -> dict[str, Quantity]:
        return {name: self.graph.quantities[name] for name in sorted(self.graph.quantities, key=self._place)}

    @property
    def kinds(self) -> dict[str, list[str]]:
        names = ("coefficients", "family", "baseline", "spreads", "effects", "response")
        return {
            name: [x for x in sorted(self._places, key=self._place) if self._places[x][0] is kind]
            for name, kind in zip(names, Kind)
        }

    def model(self, notes: Mapping[str, Sequence[str]]) -> Model:
        self.priors.refuse_unused()
        ordered = {
            name: replace(q, is_auxiliary=name not in self._places) for name, q in self.in_order.items()
        }
        priors = [self._notes[name] for name in sorted(self._notes, key=self._place)]
        notes, defaults = {**notes, "Priors": priors}, {} if self.graph.simulating else self.defaults
        model = replace(self.graph.model(), quantities=ordered, truncations=self.truncations)
        return replace(model, notes=notes, default_priors=defaults)

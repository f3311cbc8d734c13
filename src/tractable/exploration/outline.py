"""`explain`: the model as it was understood, and the plan for it, before any fit."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tractable import runtime
from tractable.fitting.building import build
from tractable.fitting.options import chosen_method, make_goal
from tractable.frontends.proxies import known_names
from tractable.frontends.source import ModelSource
from tractable.graph import listing
from tractable.methods import Method
from tractable.planner.loop import opening_plan
from tractable.planner.problem import Problem
from tractable.report.notation import Notation
from tractable.results import explanation, tables
from tractable.results.headline import kept_names


@dataclass(frozen=True, repr=False)
class Outline:
    """A model in text, LaTeX and a diagram, with what will be done to it."""

    notation: Notation
    integrated: list[str]
    """The variables that are integrated out."""
    sections: Mapping[str, Sequence[str]]

    @property
    def text(self) -> str:
        factors = (factor.text.replace(" ", "\N{NO-BREAK SPACE}") for factor in self.notation.factors)
        joint = textwrap.wrap(
            " ".join([self.notation.joint.text, *factors]),
            108,
            subsequent_indent="    ",
            break_long_words=False,
        )
        form = [*self.notation.text(), *textwrap.wrap(self.notation.legend, 108)]
        blocks = {"Model": form, "Joint density": joint}
        model = ("\n  ".join([title, *lines]).replace("\xa0", " ") for title, lines in blocks.items())
        return "\n\n".join([*model, explanation.as_sections(self.sections)])

    @property
    def latex(self) -> str:
        """The hierarchical form and the factorisation, as two displays of amsmath."""
        return self.notation.latex()

    @cached_property
    def svg(self) -> str:
        """The plate diagram."""
        from tractable.report import diagram

        return diagram.draw(self.notation, self.integrated)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return tables.html_block([f"<pre>{html.escape(self.text)}</pre>", self.svg])


def explain(
    model: ModelSource,
    data: Any = None,
    *,
    method: str | Method = "auto",
    keep: Sequence[str] | str | None = None,
    seed: int | None = 0,
) -> Outline:
    """The model's hierarchical form, factorisation and diagram, and the route that `fit` would try first."""
    with runtime.one_blas_thread(), np.errstate(all="ignore"):
        graph = build(model, data)
        plan = opening_plan(
            Problem.checked(graph, make_goal(1, None), seed, None, chosen_method(method), keep)
        )
        reduced, dimension = plan.model, plan.target.dimension
        notation = Notation(graph)
    left = f"{dimension:,} dimension{'s' * (dimension != 1)}"
    steps = [f"{plan.method.name} on {listing(kept_names(reduced))}: {left}."] * bool(dimension)
    if dimension and method == "auto":
        steps.append("If its checks fail, a stronger method takes over.")
    sections = {
        **graph.notes,
        "Factorisation": list(explanation.factorisation(reduced))[1:],
        "Reductions": list(explanation.reduction_lines(reduced, graph)) or ["None applies."],
        "Not integrated out": list(explanation.obstacle_lines(reduced)) if method == "auto" else [],
        "Method": steps or ["direct: every variable is drawn from a closed form."],
    }
    return Outline(notation, known_names(reduced.integrated_out, graph.sites), sections)

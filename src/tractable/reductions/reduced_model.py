"""A model after a sequence of rewrites: how to extend the sequence, undo it, and check it at some draws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tractable import expressions as ex
from tractable.errors import UnreliableError
from tractable.expressions import Array, Node, Symbol
from tractable.graph import Site, Values, joint_log_density, listing, names, variables
from tractable.reductions.base import Marginalisation, Rewrite, Rule
from tractable.reductions.conjugate import integrate_conjugate
from tractable.reductions.discrete import sum_discrete, sum_discrete_array
from tractable.reductions.gaussian import integrate_gaussian
from tractable.reductions.unobserved import remove_unobserved
from tractable.thresholds import REWRITE_GAP

RULES: list[Rule] = [sum_discrete_array, integrate_gaussian, integrate_conjugate, sum_discrete]
"""In order of preference."""

VERIFIED_POINTS = 4


class WrongReductionError(UnreliableError):
    def __init__(self, message: str, step: Rewrite | None) -> None:
        super().__init__(message)
        self.step = step
        """The step to blame, if any."""


@dataclass(frozen=True, eq=False)
class ReducedModel:
    written: Sequence[Site]
    steps: tuple[Rewrite, ...] = ()

    @property
    def sites(self) -> Sequence[Site]:
        return self.steps[-1].sites if self.steps else self.written

    @cached_property
    def variables(self) -> list[Symbol]:
        return variables(self.sites)

    @property
    def marginalisations(self) -> list[Marginalisation]:
        return [step for step in self.steps if isinstance(step, Marginalisation)]

    @property
    def integrated_out(self) -> list[str]:
        return names(symbol for step in self.marginalisations for symbol in step.removed)

    @property
    def discrete_size(self) -> int:
        """The number of discrete unknowns that are left."""
        return sum(s.value.size for s in self.sites if s.is_latent and s.distribution.support.discrete)

    @property
    def _rewritten(self) -> tuple[Sequence[Site], tuple[Rewrite, ...]]:
        """Without factors that were only set aside, and so stand unchanged on both sides of the identity."""
        if self.steps and self.steps[0].kind == "unobserved":
            return self.steps[0].sites, self.steps[1:]
        return self.written, self.steps

    @property
    def observed_sites(self) -> Sequence[Site]:
        """As written, but for those that were set aside because no observation depends on them."""
        return self._rewritten[0]

    @property
    def rewrites(self) -> tuple[Rewrite, ...]:
        return self._rewritten[1]

    @property
    def is_rewritten(self) -> bool:
        return bool(self.rewrites)

    def then(self, rule: Rule, keep: frozenset[Symbol] = frozenset()) -> ReducedModel:
        return self.followed_by(rule(self.sites, frozenset(self.variables) - keep))

    def followed_by(self, step: Rewrite | None) -> ReducedModel:
        return ReducedModel(self.written, (*self.steps, step)) if step else self

    def reduced(self, rules: Sequence[Rule], keep: frozenset[Symbol] = frozenset()) -> ReducedModel:
        """With the first rule that applies, again and again."""
        for rule in rules:
            if (smaller := self.then(rule, keep)) is not self:
                return smaller.reduced(rules, keep)
        return self

    def draw_back(self, values: Values, count: int, rng: np.random.Generator) -> None:
        for step in reversed(self.steps):
            step.draw_back(values, count, rng)

    def verify(
        self, draws: Values, reduced_density: Array, rows: Array | slice = slice(None), slack: float = 0.0
    ) -> float:
        """Check `joint = reduced * conditionals` at some rows of the draws; returns the largest gap in logs.

        The joint is the model as written, with no rewriting of any kind; the reduced density is what
        the method saw. Deep in a funnel, rounding spoils the joint itself. Such a row proves nothing
        either way, and other rows must then do so. `slack` allows for terms so large that they lose digits.
        """
        sites, steps = self._rewritten
        values, count = {symbol: x[rows] for symbol, x in draws.items()}, len(reduced_density)
        nodes = [joint_log_density(sites), *(step.conditional_density for step in steps)]
        joint, *conditionals = ex.evaluate(nodes, values, count)
        with np.errstate(invalid="ignore"):
            gaps = np.abs(joint - reduced_density - sum(conditionals))
            agrees = (gaps <= REWRITE_GAP + slack + 1e-10 * np.abs(joint)) & np.isfinite(joint)
            if agrees.all():
                return float(gaps.max())
            if agrees.sum() >= VERIFIED_POINTS:
                noise = np.nan_to_num(_rounding_noise(nodes, values, count), nan=np.inf)  # as by overflow
                is_rounding = (noise > REWRITE_GAP / 30) & ~(gaps > REWRITE_GAP + 30 * noise)
                if (agrees | is_rounding).all():
                    return float(gaps[agrees].max())
        removed = listing(names(symbol for step in steps for symbol in step.removed)) or "repeated rows"
        raise WrongReductionError(
            f"the reduction of {removed} failed its check: the log density is off by {gaps.max():.3g}",
            steps[-1] if steps else None,
        )


def _rounding_noise(nodes: Sequence[Node], values: Values, count: int) -> Array:
    """How far the nodes move when continuous values change in their last digits."""
    rng, repeats = np.random.default_rng(0), 16
    perturbed: Values = {}
    for symbol, x in values.items():
        copies = np.repeat(x, repeats, axis=0)
        is_whole = (x == np.floor(x)).all()
        perturbed[symbol] = copies if is_whole else copies * (1 + 1e-15 * rng.standard_normal(copies.shape))
    log_densities = np.array(ex.evaluate(nodes, perturbed, count * repeats)).reshape(
        len(nodes), count, repeats
    )
    return np.asarray(np.ptp(log_densities, axis=2).sum(0))


def prune(sites: Sequence[Site], keep: frozenset[Symbol] = frozenset()) -> ReducedModel:
    return ReducedModel(sites).then(remove_unobserved, keep)

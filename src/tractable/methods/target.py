"""What methods see of a model: a batched log density on unconstrained space."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.distributions import Truncated
from tractable.distributions.supports import Increasing
from tractable.expressions import Array, Node, intervals
from tractable.expressions.curvature import is_concave
from tractable.expressions.layout import Broadcast
from tractable.graph import Coordinates, Site, Values, simulate
from tractable.methods.feasibility import moved_into_support
from tractable.methods.modes import Mode, last_iterate
from tractable.methods.proposals.transported import TransportProposal
from tractable.methods.search import Search, find_modes
from tractable.native import SelfCompiling
from tractable.reductions.base import Reparameterisation, symbols_in_bounds
from tractable.reductions.reparameterisations.symmetry import is_mixture
from tractable.runtime import cached_property
from tractable.thresholds import SMALL

_CLIMBED_UP_TO = 60  # dimensions
_USUAL_USE, _SEARCHING_USE = (4000, 20), (8000, 60)  # points and calls


class Origin(NamedTuple):
    """The target that another is a reparameterisation of. Searches start where they would for that."""

    target: Target
    step: Reparameterisation


@dataclass(frozen=True, eq=False)
class Target:
    """Points are arrays of shape (count, dimension). Nothing changes a target; its properties are lazy."""

    sites: Sequence[Site]
    seed: np.random.SeedSequence
    guess: Callable[[], Values] = dict
    """Gives crude values of some variables, as one point."""
    device: Any = None
    """Of JAX, to evaluate the density on."""
    origin: Origin | None = None
    approximation: TransportProposal | None = None
    """A distribution that is known to be near the target. It takes the place of a search for modes."""
    starts: Array | None = None
    """Where earlier chains have been, if new ones would stick on the way from anywhere else."""
    near: Array | None = None
    """Points that a scatter would miss: the density is zero nearly everywhere, or has many lesser modes."""
    has_only_variances: bool = False
    """Whether its variables are variance components, which seldom have a second mode."""
    has_one_mode: bool = False
    """Whether a search of another kind has shown that only the mode among the `starts` matters."""
    has_rare_modes: bool = False
    """Whether a light mode of some group is known to matter, so that chains must jump often."""

    def knowing(self, **fields: Any) -> Target:
        """A copy with more known of it. It shares what has been built, compiled and searched so far."""
        changed = replace(self, **fields)
        vars(changed).update(vars(self) | vars(changed))
        return changed

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.sites)

    @property
    def dimension(self) -> int:
        return self.coordinates.free.size

    @cached_property
    def _totalled(self) -> tuple[Node, Sequence[tuple[int, int]]]:
        totaller = ex.Totaller()
        return self.total(self.sites, totaller, self.coordinates.jacobian), totaller.collapsed

    @property
    def node(self) -> Node:
        """The log density, with the log Jacobian."""
        return self._totalled[0]

    @property
    def collapsed(self) -> Sequence[tuple[int, int]]:
        """Rows before and after, wherever repeated rows were merged into sufficient statistics."""
        return self._totalled[1]

    def total(
        self, sites: Sequence[Site], totaller: ex.Totaller | None = None, extra: Sequence[Node] = ()
    ) -> Node:
        """The log density of some sites, as a fast function of the coordinates."""
        tests = [test for site in sites for test in _conditions(site)]
        nodes = self.coordinates.express([*tests, *(site.log_density for site in sites)])
        total = (totaller or ex.Totaller()).total([*nodes[len(tests) :], *extra])
        for test in dict.fromkeys(nodes[: len(tests)]):
            if not ex.provable(test):
                total = ex.guard(ex.all_over(test.args[0] if isinstance(test, Broadcast) else test), total)
        return ex.fuse_linear([total])[0]

    @property
    def labels(self) -> list[str]:
        """For each coordinate, the name of what it stands for."""
        is_whole_vector = self.origin is not None and len(self.coordinates.sites) == 1
        if self.origin and is_whole_vector and self.origin.target.dimension == self.dimension:
            return self.origin.target.labels
        return self.coordinates.labels

    @cached_property
    def program(self) -> ex.Program:
        return self._program([self.node])

    def _program(self, outputs: Sequence[Node]) -> ex.Program:
        if self.device is None:
            return SelfCompiling([self.coordinates.free], outputs)
        from tractable.expressions.devices import DeviceProgram

        return DeviceProgram(self.coordinates.free, outputs, self.device)

    @cached_property
    def has_gradient(self) -> bool:
        """Whether the gradient comes from formulas. That of a black box takes differences."""
        return all(getattr(node, "has_slopes", True) for node in self.program.nodes)

    @cached_property
    def gradient_program(self) -> ex.Program:
        """Its outputs are the log density and the gradient."""
        return self._program([self.node, *ex.gradient(self.node, [self.coordinates.free])])

    def expect_independent_draws(self) -> None:
        """The density is then compiled at once, if it pays. Unless it is log-concave, it is searched too."""
        self.program.expect(
            *(_USUAL_USE if self.dimension > _CLIMBED_UP_TO or self.is_log_concave else _SEARCHING_USE)
        )

    def raw_log_density(self, points: Array) -> Array:
        """NaN where it cannot be computed. A method must show that such points do not matter."""
        return self.program.batched(len(points), points)[0]

    def log_density(self, points: Array) -> Array:
        """With the log Jacobian; minus infinity where it cannot be computed."""
        return finite_or_zero_density(self.raw_log_density(points))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        value, gradient = self.gradient_program.batched(len(points), points)
        return finite_or_zero_density(value), gradient

    def constrain(self, points: Array) -> Array:
        """Every element of every variable on its own scale, side by side."""
        return np.hstack([x.reshape(len(points), -1) for x in self.coordinates.constrain(points).values()])

    def unconstrain(self, elements: Array) -> Array:
        """The inverse of `constrain`; not finite outside the support."""
        variables = list(self.coordinates.values)
        parts = np.split(elements, np.cumsum([variable.size for variable in variables])[:-1], axis=1)
        return self.points_of(
            {v: part.reshape(-1, *v.shape) for v, part in zip(variables, parts)}, len(elements)
        )

    def points_of(self, values: Values, count: int) -> Array:
        return ex.evaluate([self.coordinates.inverse], values, count)[0]

    def log_jacobian(self, points: Array) -> Array:
        """Subtract it from `log_density` for the density on the variables' own scale."""
        return self._jacobian_program.batched(len(points), points)[0]

    @cached_property
    def _jacobian_program(self) -> ex.Program:
        return ex.program_for([self.coordinates.free], [ex.plain_total(self.coordinates.jacobian)])

    def log_prior(self, points: Array) -> Array:
        """With the log Jacobian."""
        return finite_or_zero_density(self._prior_program.batched(len(points), points)[0])

    @cached_property
    def _prior_program(self) -> ex.Program:
        node = self.total(list(self.coordinates.sites.values()), extra=self.coordinates.jacobian)
        return ex.Program([self.coordinates.free], [node])

    @cached_property
    def is_log_concave(self) -> bool:
        """Proved from the expression, so that there is only one mode. False means only "not proved"."""
        return is_concave(self.node)

    @property
    def is_mixture(self) -> bool:
        """Whether it sums over components that have not been put in order."""
        is_ordered = any(
            isinstance(site.distribution.support, Increasing) or symbols_in_bounds(site)
            for site in self.sites
        )
        return not is_ordered and is_mixture(self.sites)

    def scattered(self, count: int, rng: np.random.Generator) -> Array:
        """Points to search from. Half are close to `near`, if that is known."""
        points = self._scattered(count, rng)
        if self.near is not None and len(self.near):
            near = self.near[rng.integers(len(self.near), size=count // 2)]
            points[: count // 2] = near + rng.standard_normal(near.shape) * 10 ** rng.uniform(
                -8, 0, (len(near), 1)
            )
        return points

    @cached_property
    def feasible_points(self) -> Array:
        """Some points of positive density, found by force; perhaps none."""
        rng = np.random.default_rng(self.seed)
        points = self._scattered(
            int(np.clip(1e8 / (self.program.work + 1), 64, 20_000)) if self.dimension < 100 else 64, rng
        )
        found = points[np.isfinite(self.log_density(points))]
        return (
            found[:64]
            if len(found) >= 8
            else np.vstack([found, moved_into_support(self, rng.permutation(points)[:64], rng)])
        )

    def best_point(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The best point that a search reaches, mode or not, and a root of the covariance there."""
        is_small = self.dimension <= _CLIMBED_UP_TO and not self.coordinates.is_discrete.any()
        if is_small and self.modes:
            return self.modes[0].point, self.modes[0].root
        points = self.scattered(32, rng)
        best = points[np.argmax(self.log_density(points))]
        return last_iterate(self, best) if is_small else (best, np.ones((self.dimension, 1)))

    def _scattered(self, count: int, rng: np.random.Generator) -> Array:
        """The crude guess, the origin, the prior, and every order of magnitude."""
        if self.origin is not None:
            parent, step = self.origin
            values = step.carried_over(parent.coordinates.constrain(parent.scattered(count, rng)))
            return np.nan_to_num(self.points_of(values, count), posinf=0, neginf=-5)
        spread = np.exp(
            rng.uniform(-1, 1, (count, 1)) + (rng.random((count, 1)) < 0.3) * rng.uniform(0, 9, (count, 1))
        )
        points = rng.standard_normal((count, self.dimension)) * spread
        points[:2] = 0
        points = self.coordinates.placed(points)
        values = self.coordinates.constrain(points)
        half = slice(count // 2, None)
        from_prior = {variable: x[half] for variable, x in values.items()}
        drawn = [_untruncated(site) for site in self.sites if site.is_drawable and site.stages is None]
        simulate(drawn, from_prior, len(points[half]), rng)
        guess = self.guess()
        for variable, x in values.items():
            x[half] = from_prior[variable]
            if variable in guess:
                x[0] = np.where(np.isfinite(guess[variable][0]), guess[variable][0], x[0])
        found = self.points_of(values, count)
        # A vague prior on a positive variable underflows: such a draw says nothing about where to look.
        lost = ~np.isfinite(found) | ((np.abs(found) > 100) & self.is_transformed)
        return np.where(lost, np.where(self.is_transformed, np.clip(points, -30, 30), points), found)

    @cached_property
    def is_transformed(self) -> Array:
        is_real = [variable.bounds == intervals.REAL and site.distribution.support.rank != 2
                   for variable, site in self.coordinates.sites.items()]  # fmt: skip
        return ~np.repeat(is_real, self.coordinates.sizes)

    @property
    def is_searched(self) -> bool:
        """Whether all its modes are looked for, whatever the method."""
        is_continuous = not self.coordinates.is_discrete.any()
        return 0 < self.dimension <= SMALL and is_continuous and self.approximation is None

    @cached_property
    def search(self) -> Search:
        if self.coordinates.is_discrete.any():
            return Search([])
        return find_modes(self, np.random.default_rng(self.seed))

    @cached_property
    def modes(self) -> list[Mode]:
        """The local maxima that hold any mass, the heaviest first. `search` says whether they are all."""
        return self.search.modes

    @property
    def has_countless_modes(self) -> bool:
        return not self.search.is_complete


def _untruncated(site: Site) -> Site:
    """Much cheaper to draw from, and as good a hint of where to look."""
    family = site.distribution
    return replace(site, distribution=family.base) if isinstance(family, Truncated) else site


def finite_or_zero_density(log_density: Array) -> Array:
    return np.where(log_density < np.inf, log_density, -np.inf)


def _conditions(site: Site) -> list[Node]:
    """A latent variable is in its support by construction."""
    if site.is_latent:
        return [requirement.holds for requirement in site.distribution.requirements()]
    return site.conditions

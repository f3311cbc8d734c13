"""Fits a Gaussian approximation of a likelihood, in the manner of INLA (Rue, Martino and Chopin 2009).

It matches the likelihood's slope and curvature *on average* over the current posterior of
each predictor, not at its mode (Opper and Archambeau 2009). That keeps it close on sparse binary data,
where the mode is far from typical.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Symbol
from tractable.graph import Site
from tractable.methods import MethodFailedError, Target
from tractable.methods.modes import Mode, climb
from tractable.reductions.gaussian import GaussianSystem, variance_components
from tractable.reductions.reparameterisations.transport import LatentGaussian, PseudoData
from tractable.thresholds import MOST_HYPERPARAMETERS

_ENOUGH_ROUNDS, _MOST_ROUNDS = 10, 30
_SETTLED = 0.25  # posterior sds
_NODES = np.array([-1.0, 0.0, 1.0]) * math.sqrt(3)
_WEIGHTS = np.array([1, 4, 1]) / 6


class GaussianApproximation(NamedTuple):
    system: GaussianSystem
    """Of the latents, given the pseudo-data."""
    hyperparameters: Target
    """The approximate posterior of the other variables."""
    modes: Sequence[Mode]
    """Its modes; none if it has too many dimensions to climb in."""
    has_nuisance: bool
    """Whether the likelihood has parameters of its own, whose effect on the latents it misses."""


class GaussianApproximator:
    def __init__(
        self, model: LatentGaussian, target_of: Callable[[Sequence[Site]], Target], rng: np.random.Generator
    ) -> None:
        self.model, self.target_of, self.rng = model, target_of, rng
        self.predictors = Symbol("predictors", model.predictors.shape)
        sites = model.at_predictors(self.predictors)
        total = ex.Totaller().total(site.log_density for site in sites)
        # The elements of a vector parameter are probed in turn: moving all logits together changes nothing.
        self.turns = np.zeros(self.predictors.size, dtype=int)
        for node, rank in (pair for site in sites for pair in site.distribution.ranked_nodes):
            if rank == 1 and self.predictors in node.symbols:
                low, high = ex.spans(node, {self.predictors: ex.positions(self.predictors.shape)})
                if (low >= high).all():
                    self.turns[low[low == high]] = np.nonzero(low == high)[-1]
        (self.slope,) = ex.gradient(total, [self.predictors])
        self.has_nuisance = len(total.symbols) > 1
        self.walls = [test for site in sites for test in site.conditions if self.predictors in test.symbols]
        pairs = int(np.clip(2e6 // self.predictors.size, 3, 16))
        # The same antithetic noise serves every round, so that rounds differ only as the approximation does.
        noise = rng.standard_normal(
            (pairs, sum(site.value.size for site in model.sites if site.variable is not None))
        )
        self.noise = np.vstack([noise, -noise])
        (self.fused,) = ex.fuse_linear([model.predictors])

    def fit(self) -> GaussianApproximation:
        model, size = self.model, self.predictors.size
        others = model.hyperparameters
        are_variances = variance_components(model.sites).issuperset(others.values)
        mode = Mode(np.zeros(others.free.size), 0.0, np.empty(0))
        values = others.constrain(mode.point[None])
        means, sds, reach = self._row_by_row(values), np.full(size, 0.3), 2.0
        pace, last_move, modes = 1.0, np.zeros(size), list[Mode]()
        for round_ in range(_MOST_ROUNDS):
            pseudo_data, is_held = self._matched(means, sds, values, reach)
            sites, system = model.approximate(pseudo_data)
            target = self.target_of(sites).knowing(has_only_variances=are_variances)
            if 0 < target.dimension <= MOST_HYPERPARAMETERS:
                modes = climb(target, mode.point[None], mode.root[None]) if round_ else []
                if not (modes := modes or target.modes):
                    raise MethodFailedError("the Gaussian approximation has no mode")
                mode = modes[0]
            values = target.coordinates.constrain(mode.point[None])
            before, (means, sds) = means, self._moments(target, system, mode)
            if not np.isfinite(means + sds).all():
                raise MethodFailedError("the Gaussian approximation cannot be computed")
            move = (means - before) / sds
            if round_ and not is_held and (np.sqrt(np.mean(move**2)) < _SETTLED or round_ >= _ENOUGH_ROUNDS):
                break
            reach *= 2 if np.abs(means - before).max() > reach / 3 else 16
            if round_ > 1 and move @ last_move < -0.5 * last_move @ last_move:  # it overshoots
                pace /= 2
            means, last_move = before + pace * (means - before), move
            means = before + self._within_walls(before, means - before, values)
        return GaussianApproximation(system, target, modes, self.has_nuisance)

    def _within_walls(self, means: Array, step: Array, values: dict[Symbol, Array]) -> Array:
        """The step, shortened until the likelihood is defined at its end, as a rate must stay positive."""
        for _ in range(20):
            tests = ex.evaluate(self.walls, {**values, self.predictors: (means + step)[None]}, 1)
            if all(test.all() for test in tests):
                return step
            step = step / 2
        raise MethodFailedError("the likelihood is not defined where the approximation lies")

    def _slopes(self, predictors: Array, values: dict[Symbol, Array]) -> Array:
        repeated = {symbol: np.repeat(x, len(predictors), axis=0) for symbol, x in values.items()}
        slopes: Array = np.nan_to_num(
            ex.evaluate([self.slope], {**repeated, self.predictors: predictors}, len(predictors))[0]
        )
        return slopes

    def _averages(self, means: Array, sds: Array, values: dict[Symbol, Array]) -> tuple[Array, Array]:
        """The mean slope and curvature, by Gauss-Hermite quadrature and Stein's identity."""
        for side in _NODES[[0, 2]] if self.walls else ():
            sds = self._within_walls(means, side * sds, values) / side
        slopes = sum(
            moved * self._slopes(means + _NODES[:, None] * (moved * sds), values)
            for moved in self.turns == np.arange(self.turns.max(initial=0) + 1)[:, None]
        )
        return _WEIGHTS @ slopes, np.maximum(-(_WEIGHTS * _NODES) @ slopes / sds, 0)

    def _row_by_row(self, values: dict[Symbol, Array]) -> Array:
        """Where each row alone would put its predictor, as a GLM starts from its responses."""
        zeros = {latent: np.zeros((1, *latent.shape)) for latent in self.model.latents}
        means = start = ex.evaluate([self.fused], values | zeros, 1)[0][0]
        for _ in range(5):
            slopes, curvatures = self._averages(means, np.full(len(means), 0.1), values)
            means = means + np.clip((slopes - 0.25 * (means - start)) / (curvatures + 0.25), -1.5, 1.5)
        return np.asarray(means)

    def _matched(
        self, means: Array, sds: Array, values: dict[Symbol, Array], reach: float
    ) -> tuple[PseudoData, bool]:
        """No pseudo-observation lies further than `reach` from its mean; also says if that binds much."""
        slopes, curvatures = self._averages(means, sds, values)
        natural = np.maximum(
            curvatures, 1e-3 * np.square(slopes) / (1 + np.abs(slopes)) + 1e-8 / np.square(sds)
        )
        precisions = np.maximum(natural, np.abs(slopes) / reach)
        is_held = float(np.mean(np.square((precisions - natural) * np.square(sds)))) > 1e-3
        return PseudoData(means + slopes / precisions, precisions, means), is_held

    def _moments(self, target: Target, system: GaussianSystem, mode: Mode) -> tuple[Array, Array]:
        count = len(self.noise)
        values = target.coordinates.constrain(np.tile(mode.point, (count, 1)))
        values[system.noise] = self.noise[:, : system.noise.size]
        # One point for the other variables, so that the factorisation is done once.
        inputs = ex.in_order(values)
        program = ex.Program(inputs, list(system.values.values()))
        latents = program(*(values[s] if s is system.noise else values[s][:1] for s in inputs))
        (draws,) = ex.evaluate([self.fused], values | dict(zip(system.values, latents)), count)
        return draws.mean(0), np.maximum(draws.std(0), 1e-8 * (1 + np.abs(draws[0])))

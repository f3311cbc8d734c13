"""Hamiltonian dynamics in the coordinates that the metric whitens, as statements that both samplers use.

The integrator turns the standard normal part of the whitened target exactly, and kicks only for the
remainder (Shahbaba et al. 2014; Casas, Sanz-Serna and Shaw 2022). The nearer the target is to a Gaussian,
the fewer gradients a draw takes, whatever the dimension.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Node, Operand, Symbol, special
from tractable.expressions.procedures import Assign, For, Runner, Shared, Statement, Subroutine
from tractable.methods.chains.metric import Metric
from tractable.methods.chains.noise_trend import NoiseTrend
from tractable.methods.chains.skew import SkewMap
from tractable.methods.target import Target

DIVERGENT_ENERGY = 1000.0
_BLOCK = 8  # directions of the metric that are applied together, so that one code serves any number of them


class Place(NamedTuple):
    """A point and what is known there: in whitened coordinates, and then in the target's."""

    position: Symbol
    force: Symbol
    whitened_log_density: Symbol
    point: Symbol
    log_density: Symbol
    gradient: Symbol

    def another(self) -> Place:
        return Place(*(Symbol(symbol.name, symbol.shape) for symbol in self))


def replaced(
    old: Sequence[Symbol], new: Sequence[Operand], test: Node | None = None
) -> dict[Symbol, Operand]:
    """For an assignment: the new values, in the chains for which the test holds."""
    return {a: b if test is None else ex.where(test, b, a) for a, b in zip(old, new, strict=True)}


class Dynamics:
    """`evaluate` fills in the place `here` from its position. `leap` moves it and the momentum a step."""

    def __init__(self, target: Target, trend: NoiseTrend | None = None) -> None:
        vector = (target.dimension,)
        self.here = here = Place(
            Symbol("position", vector),
            Symbol("force", vector),
            Symbol("whitened log density"),
            target.coordinates.free,
            Symbol("log density"),
            Symbol("gradient", vector),
        )
        self.momentum = momentum = Symbol("momentum", vector)
        self._turn = half, cosine, sine = Symbol("half step"), Symbol("cosine"), Symbol("sine")
        first_noise = trend.centre.size if trend else target.dimension
        is_skewed = target.is_transformed | (np.arange(target.dimension) >= first_noise)
        self._axes = axes = np.flatnonzero(is_skewed)
        self._centre, self._scales = Shared("centre", vector), Shared("scales", vector)
        self._skew = [Shared(name, axes.shape) for name in SkewMap._fields[1:]]
        self._blocks, self._excesses = Shared("blocks"), Shared("excesses", (_BLOCK,))
        self._directions = Shared("directions", (_BLOCK, *vector))

        moving, unskewed = Symbol("moving", vector), Symbol("unskewed", vector)
        along = moving @ ex.matrix_transpose(self._directions) * self._excesses
        block = Assign({moving: moving + along @ self._directions})
        rescale = Subroutine([For(self._blocks, [block], [self._directions, self._excesses])])
        skewed, slopes = SkewMap(axes, *self._skew).forward(unskewed[axes])  # type: ignore[arg-type]
        others = np.flatnonzero(~is_skewed)
        point = ex.take(ex.join([skewed, unskewed[others]]), np.argsort(np.concatenate([axes, others])))
        log_jacobian = ex.sum_over(ex.log(slopes))
        self._trend = [Shared(name, x.shape) for name, x in zip(NoiseTrend._fields, trend or ())]
        if trend:
            point, log_volume = NoiseTrend(*self._trend).forward(point)  # type: ignore[arg-type]
            log_jacobian += log_volume
        (pulled_back,) = ex.gradient(ex.sum_over(point * here.gradient) + log_jacobian, [unskewed])
        program = target.gradient_program
        self.evaluate = Subroutine(
            [
                Assign({moving: here.position}),
                rescale,
                Assign({unskewed: self._centre + self._scales * moving}),
                Assign({here.point: point}),
                Assign(dict(zip((here.log_density, here.gradient), program.outputs)), program),
                Assign(
                    {
                        moving: self._scales * pulled_back,
                        here.whitened_log_density: here.log_density + log_jacobian,
                    }
                ),
                rescale,
                Assign({here.force: moving + here.position}),
            ]
        )
        kicked = momentum + half * here.force
        self.leap: list[Statement] = [
            Assign(
                {
                    here.position: cosine * here.position + sine * kicked,
                    momentum: cosine * kicked - sine * here.position,
                }
            ),
            self.evaluate,
            Assign({momentum: kicked}),
        ]
        self.log_joint = here.whitened_log_density - 0.5 * ex.sum_over(ex.square(momentum))
        """Minus the energy."""

    def with_step(self, size: Node) -> dict[Symbol, Operand]:
        return replaced(self._turn, (size / 2, special.cos(size), special.sin(size)))

    def gain_over(self, log_joint: Node) -> Node:
        """Minus infinity where the density cannot be computed."""
        gain = self.log_joint - log_joint
        return ex.where(gain < math.inf, gain, -math.inf)

    def set_metric(
        self, runner: Runner, metric: Metric, skew: SkewMap, trend: NoiseTrend | None = None
    ) -> None:
        for symbol, values in zip(self._trend, trend or ()):
            runner[symbol] = values
        spare = -len(metric.eigenvalues) % _BLOCK
        runner[self._centre], runner[self._scales] = metric.centre, metric.scales
        runner[self._blocks] = blocks = (len(metric.eigenvalues) + spare) // _BLOCK
        runner[self._excesses] = np.append(metric.eigenvalues - 1, np.zeros(spare)).reshape(blocks, _BLOCK)
        runner[self._directions] = np.pad(metric.directions, [(0, spare), (0, 0)]).reshape(
            blocks, *self._directions.shape
        )
        for symbol, identity, values in zip(self._skew, (0.0, 1.0, 0.0), skew[1:]):
            runner[symbol] = _placed(values, self._axes.searchsorted(skew.axes), identity, symbol.size)


def _placed(values: ex.Array, places: ex.Array, elsewhere: float, size: int) -> ex.Array:
    whole = np.full(size, elsewhere)
    whole[places] = values
    return whole

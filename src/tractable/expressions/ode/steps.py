"""One step of each method: the new state, and an estimate of its error.

Both are from Hairer and Wanner, Solving Ordinary Differential Equations: volume I, section II.5 for the
explicit pair of Dormand and Prince, and volume II, section IV.7 for the Rosenbrock method RODAS.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable.expressions import linalg
from tractable.expressions.node import Node, as_node
from tractable.expressions.ode.system import System, jacobian

_TIMES = (1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1)
_WEIGHTS = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
_ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)

_GAMMA = 0.25
_STIFF_TIMES = (0, 0.386, 0.21, 0.63, 1, 1)
_DRIFTS = (0.25, -0.1043, 0.1035, -0.0362, 0, 0)
_FIFTH = (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895)
_STIFF_WEIGHTS = (
    (),
    (1.544,),
    (0.9466785280815826, 0.2557011698983284),
    (3.314825187068521, 2.896124015972201, 0.9986419139977817),
    _FIFTH,
    (*_FIFTH, 1),
)
_CORRECTIONS = (
    (),
    (-5.6688,),
    (-2.430093356833875, -0.2063599157091915),
    (-0.1073529058151375, -9.594562251023355, -20.47028614809616),
    (7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616),
    (8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054),
)


def _combined(weights: Sequence[float], stages: Sequence[Node]) -> Node:
    return sum((weight * stage for weight, stage in zip(weights, stages) if weight), as_node(0))


def explicit(system: System, length: Node) -> tuple[Node, Node]:
    """Of order 5, with an error of order 4."""
    stages, state = [system.rates], as_node(system.state)
    for share, weights in zip(_TIMES, _WEIGHTS):
        state = system.state + length * _combined(weights, stages)
        stages.append(system.at(system.rates, system.time + share * length, state))
    return state, length * _combined(_ERROR, stages)


def stiff(system: System, length: Node) -> tuple[Node, Node]:
    """Of order 4, with an error of order 3. It is L-stable, and needs no Newton iterations."""
    inverse = linalg.inverse(np.eye(system.state.size) / (_GAMMA * length) - system.jacobian)
    drift = length * jacobian(system.rates, [system.time])[:, 0]
    stages: list[Node] = []
    for share, weights, corrections, weight in zip(_STIFF_TIMES, _STIFF_WEIGHTS, _CORRECTIONS, _DRIFTS):
        state = system.state + _combined(weights, stages)
        rates = system.at(system.rates, system.time + share * length, state)
        rates += _combined(corrections, stages) / length + _combined([weight], [drift])
        stages.append(linalg.matvec(inverse, rates))
    return state + stages[-1], stages[-1]

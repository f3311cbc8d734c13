"""The No-U-Turn sampler of Hoffman and Gelman (2014), from BlackJAX.

One block of transitions is compiled, with the data, the metric and the step size as arguments. It then
serves warm-up and sampling, every chain, and the same model with other data.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable import runtime
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.expressions.compilation import compiled, fingerprint
from tractable.methods.base import Answer, Goal, Method
from tractable.methods.chains.hamiltonian import DIVERGENT_ENERGY, Sampler, Steps
from tractable.methods.chains.metric import MOST_DIRECTIONS, Metric
from tractable.methods.target import Target

COMPILE_COST = 3e9
"""Counted nanoseconds to import JAX and compile."""
_BLOCK = 32
_BLOCK_WORK = 4e6  # counted nanoseconds for a step of each transition in a block, which cannot be interrupted


@dataclass(frozen=True)
class NUTS(Method):
    """Four chains of NUTS, from a Laplace or low-rank metric, with a short warm-up."""

    name = "nuts"

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        sampler = _Compiled(target, goal, rng)
        return sampler.run(sampler.warmed_up(None, target.guide and Metric.diagonal(*target.guide.moments)))


class _Compiled(Sampler):
    name, chains, batch = "NUTS", 4, 4

    def __init__(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        super().__init__(target, goal, rng)
        goal.progress("Compiling", 0)
        free, node = target.coordinates.free, target.portable_node
        program = ex.Program([free], [node, *ex.gradient(node, [free])])
        self.evaluation_cost = program.work + 20 * target.dimension + 2000
        self.metric = Metric.diagonal(np.zeros(target.dimension), np.ones(target.dimension))
        self.is_opaque = program.is_opaque
        example = self._arguments(np.zeros(target.dimension), 0, 1)
        key = None if self.is_opaque else fingerprint(program, __file__)
        self.faults: list[InputError] = []
        make = functools.partial(_block, program, self.is_opaque, self.faults)
        self.block = compiled(make, key, example, program.constants)

    def _arguments(self, point: Array, seed: int, count: int) -> tuple[Any, ...]:
        """The metric is padded to a fixed rank, so that its shape never calls for another compilation."""
        centre, scales, directions, stretches = self.metric
        spare = min(MOST_DIRECTIONS, len(centre)) - len(stretches)
        padded = (
            centre,
            scales,
            np.pad(directions, ((0, spare), (0, 0))),
            np.append(stretches, np.ones(spare)),
        )
        return np.uint32(seed), np.int32(count), np.float64(self.step), point, padded

    def transitions(self, points: Array, count: int) -> Steps:
        length = int(np.clip(_BLOCK_WORK / self.evaluation_cost, 1, _BLOCK))
        seeds = self.rng.integers(2**32, size=(self.chains, -(-count // length)))

        def run(chain: int) -> list[Array]:
            point, parts = points[chain], []
            for start, seed in zip(range(0, count, length), seeds[chain]):
                runtime.checkpoint()
                size = min(length, count - start)
                parts.append([field[:size] for field in self.block(*self._arguments(point, seed, size))])
                if self.faults:
                    raise self.faults[0]
                point = parts[-1][0][-1]
            return [np.concatenate(field) for field in zip(*parts)]

        chains = range(self.chains)
        results = list(map(run, chains)) if self.is_opaque else runtime.in_parallel(run, chains)
        return Steps(*map(np.stack, zip(*results)))


def _block(program: ex.Program, is_opaque: bool, faults: list[InputError]) -> Callable[..., Any]:
    import jax
    import jax.numpy as jnp
    from blackjax.mcmc import hmc, nuts

    traced = None if is_opaque else ex.Program(program.inputs, program.outputs, ex.jax_backend())
    kernel = nuts.build_kernel(divergence_threshold=DIVERGENT_ENERGY)

    def on_host(words: Any) -> list[Array]:
        # XLA may call back from a thread of its own, where JAX rounds to float32. So doubles travel as bits.
        point = np.array(words).view(np.float64).reshape(1, -1)
        try:
            outputs = program.batched(1, point)
        except InputError as fault:  # JAX would wrap it in an error of its own
            faults.append(fault)
            outputs = [np.full((1, *output.shape), np.nan) for output in program.outputs]
        return [output[0, ..., None].view(np.uint32) for output in outputs]

    def block(constants: Any, seed: Any, count: Any, step: Any, start: Any, metric_parts: Any) -> Any:
        metric = Metric(*metric_parts)

        def value_and_gradient(z: Any) -> tuple[Any, Any]:
            point = metric.point(z)
            if traced is None:
                shapes = [np.empty((*output.shape, 2), np.uint32) for output in program.outputs]
                words = jax.pure_callback(on_host, shapes, jax.lax.bitcast_convert_type(point, jnp.uint32))
                height, gradient = (jax.lax.bitcast_convert_type(part, jnp.float64) for part in words)
            else:
                height, gradient = traced(point, constants=constants)
            return jnp.where(height < jnp.inf, height, -jnp.inf), metric.whitened_gradient(gradient)

        # JAX only compiles: the gradient is the graph's own, the same one that NumPy runs.
        log_density = jax.custom_vjp(lambda z: value_and_gradient(z)[0])
        log_density.defvjp(value_and_gradient, lambda gradient, cotangent: (cotangent * gradient,))

        def transition(index: Any, carried: Any) -> Any:
            state, records = carried
            key = jax.random.fold_in(jax.random.key(seed), index)
            state, info = kernel(key, state, log_density, step, jnp.ones(start.shape))
            record = (*state, info.acceptance_rate, info.is_divergent, info.num_integration_steps)
            return state, [field.at[index].set(value) for field, value in zip(records, record)]

        z = metric.whitened(start)
        records = [jnp.zeros((_BLOCK, *own)) for own in (z.shape, (), z.shape, (), (), ())]
        _, (z, heights, gradients, *rest) = jax.lax.fori_loop(
            0, count, transition, (hmc.HMCState(z, *value_and_gradient(z)), records)
        )
        inverse = metric._replace(scales=np.ones(1), stretches=1 / metric.stretches)
        return metric.point(z), heights, inverse.whitened_gradient(gradients) / metric.scales, *rest

    return block

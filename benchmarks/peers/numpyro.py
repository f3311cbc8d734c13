"""NumPyro's NUTS in double precision, with one chain on each of two host devices.

`MCMC.run` can neither stop early nor tell set-up from sampling, and a second call compiles again.
So the same kernel runs here in blocks, and one compiled block serves warm-up and sampling.
The responses are its arguments, so a refit compiles nothing.
"""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import NUTS

import memory
from corpus import Case
from models import Language, model_of
from peers import CHAINS, FEWEST_DRAWS, WARM_UP, Peer, Progress, by_element, is_judged, read_data, read_inputs

# Without this, JAX runs each step of a small loop through its scheduler.
os.environ["XLA_FLAGS"] = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1048576"
numpyro.set_platform("cpu")
numpyro.set_host_device_count(CHAINS)
numpyro.enable_x64()

BLOCK = 250  # iterations; the chains wait for each other at the end of a block
BACKGROUND = ThreadPoolExecutor(1)  # a block cannot be interrupted, but the wait for it can

FAMILIES = {
    "bernoulli_logit": dist.BernoulliLogits,
    "beta": dist.Beta,
    "binomial": lambda n, p: dist.BinomialProbs(p, n),
    "binomial_logit": lambda n, logit: dist.BinomialLogits(logit, n),
    "cauchy": dist.Cauchy,
    "flat": lambda: dist.ImproperUniform(dist.constraints.real, (), ()),
    "gamma": dist.Gamma,
    "half_cauchy": dist.HalfCauchy,
    "half_flat": lambda: dist.ImproperUniform(dist.constraints.positive, (), ()),
    "half_normal": dist.HalfNormal,
    "half_student_t": lambda df, scale: dist.FoldedDistribution(dist.StudentT(df, 0, scale)),
    "negative_binomial": dist.NegativeBinomial2,
    "normal": dist.Normal,
    "normal_above": lambda mean, scale, low: dist.TruncatedNormal(mean, scale, low=low),
    "poisson": dist.Poisson,
    "student_t": dist.StudentT,
    "uniform": dist.Uniform,
}


class JaxLanguage(Language):
    xp = jnp

    def sample(self, name, family, *parameters, shape=()):
        parameters = (float(x) if isinstance(x, int | np.integer) else x for x in parameters)
        shape = (shape,) if isinstance(shape, int) else shape
        return numpyro.sample(name, FAMILIES[family](*parameters).expand(shape))

    def observe(self, value, family, *parameters):
        numpyro.sample("observed", FAMILIES[family](*parameters), obs=value)

    def factor(self, log_density):
        numpyro.factor("factor", log_density.sum())

    def report(self, name, value):
        return numpyro.deterministic(name, value)

    def scan(self, step, first, inputs, *parameters):
        def advance(state, item):
            state = step(item, state, *parameters)
            return state, state

        return jnp.concatenate([jnp.asarray(first)[None], jax.lax.scan(advance, first, inputs)[1]])


def chain_keys(seed: int) -> np.ndarray:
    """Made by NumPy, since JAX would compile a program to split a key."""
    return np.random.default_rng(seed).integers(2**32, size=(CHAINS, 2), dtype=np.uint32)


class Engine(Peer):
    @staticmethod
    def applies(case: Case) -> bool:
        return model_of(case) is not None

    def compile(self) -> None:
        model, fixed = model_of(self.case), vars(read_data(self.case.data))
        kernel = NUTS(
            lambda inputs: model.build(JaxLanguage(), SimpleNamespace(**fixed | inputs)),
            dense_mass=model.dense,
            target_accept_prob=model.target_accept,
        )

        def initial_state(key, inputs):
            # Weakly typed leaves would not match the state that a block returns.
            state = kernel.init(key, WARM_UP, None, (inputs,), {})
            return jax.tree.map(lambda x: jnp.asarray(x, dtype=jnp.result_type(x)), state)

        def block(state, inputs):
            def step(state, _):
                state = kernel.sample(state, (inputs,), {})
                values = kernel.postprocess_fn((inputs,), {})(state.z)
                return state, {name: x for name, x in values.items() if is_judged(name)}

            return jax.lax.scan(step, state, length=BLOCK)

        inputs, keys = read_inputs(self.case, self.case.data), chain_keys(0)
        self.start = jax.pmap(initial_state, in_axes=(0, None)).lower(keys, inputs).compile()
        self.block = jax.pmap(block, in_axes=(0, None)).lower(self.start(keys, inputs), inputs).compile()

    def advance(self, state, inputs: dict, count: int) -> tuple[object, list[dict]]:
        """The state after `count` blocks, and their draws."""

        def run(state):
            blocks = []
            for _ in range(count):
                state, draws = self.block(state, inputs)
                blocks.append(draws)
            return jax.block_until_ready((state, blocks))

        return BACKGROUND.submit(run, state).result()

    def fit(self, data: Path, variant: str, seed: int) -> Iterator[Progress]:
        start = time.perf_counter()
        inputs = read_inputs(self.case, data)
        state, _ = self.advance(self.start(chain_keys(seed), inputs), inputs, WARM_UP // BLOCK)
        setup = time.perf_counter() - start

        blocks, sampling = [], 0.0
        while True:
            start = time.perf_counter()
            state, more = self.advance(state, inputs, len(blocks) or FEWEST_DRAWS // BLOCK)
            sampling += time.perf_counter() - start
            blocks += more
            values = {name: np.concatenate([b[name] for b in blocks], axis=1) for name in blocks[0]}
            yield Progress(setup, sampling, by_element(values), memory.own_peak())

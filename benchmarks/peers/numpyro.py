"""NumPyro's NUTS in double precision, with one chain on each of two host devices.

`MCMC.run` can neither stop early nor tell set-up from sampling, and a second call compiles again.
So the same kernel runs here in blocks, and one compiled block serves warm-up and sampling.
"""

import time
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import NUTS

from corpus import Case
from models import MODELS, Language
from peers import CHAINS, SEED, WARM_UP, Progress, listed_elements, read_data

numpyro.set_platform("cpu")
numpyro.set_host_device_count(CHAINS)
numpyro.enable_x64()

BLOCK = 250  # iterations; the chains wait for each other at the end of a block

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


class NumPyro(Language):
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


def applies(case: Case) -> bool:
    return case.name in MODELS


def run(case: Case, deadline: float) -> Iterator[Progress]:
    start = time.perf_counter()
    model, data = MODELS[case.name], read_data(case)
    variables = [name for name in case.variables if name not in model.integrated_out]
    kernel = NUTS(
        lambda: model.build(NumPyro(), data), dense_mass=model.dense, target_accept_prob=model.target_accept
    )

    def step(state, _):
        state = kernel.sample(state, (), {})
        values = kernel.postprocess_fn((), {})(state.z)
        return state, {name: values[name] for name in variables}

    def initial_state(key):
        # Weakly typed leaves would make the second block compile again.
        state = kernel.init(key, WARM_UP, None, (), {})
        return jax.tree.map(lambda x: jnp.asarray(x, dtype=jnp.result_type(x)), state)

    block = jax.pmap(lambda state: jax.lax.scan(step, state, length=BLOCK))
    state = jax.pmap(initial_state)(jax.random.split(jax.random.PRNGKey(SEED), CHAINS))
    for _ in range(WARM_UP // BLOCK):
        state, _ = jax.block_until_ready(block(state))
    setup = time.perf_counter() - start

    blocks, sampling = [], 0.0
    while True:
        start = time.perf_counter()
        state, draws = jax.block_until_ready(block(state))
        sampling += time.perf_counter() - start
        blocks.append(listed_elements(case, draws))
        yield Progress(setup, sampling, {name: np.hstack([b[name] for b in blocks]) for name in blocks[0]})

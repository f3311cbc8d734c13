"""PyMC models, compiled by Numba and sampled by nutpie with its own warm-up, a chain on each core."""

import time
from collections.abc import Iterator

import numba  # noqa: F401  (nutpie imports it lazily, and imports are not timed)
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt

from corpus import Case
from models import MODELS, Language
from peers import CHAINS, SEED, Progress, listed_elements, read_data

DRAWS = 1500
FEWEST_DRAWS = 20

FAMILIES = {
    "bernoulli_logit": (pm.Bernoulli, "logit_p"),
    "beta": (pm.Beta, "alpha", "beta"),
    "binomial": (pm.Binomial, "n", "p"),
    "binomial_logit": (pm.Binomial, "n", "logit_p"),
    "cauchy": (pm.Cauchy, "alpha", "beta"),
    "flat": (pm.Flat,),
    "gamma": (pm.Gamma, "alpha", "beta"),
    "half_cauchy": (pm.HalfCauchy, "beta"),
    "half_flat": (pm.HalfFlat,),
    "half_normal": (pm.HalfNormal, "sigma"),
    "half_student_t": (pm.HalfStudentT, "nu", "sigma"),
    "negative_binomial": (pm.NegativeBinomial, "mu", "alpha"),
    "normal": (pm.Normal, "mu", "sigma"),
    "normal_above": (pm.TruncatedNormal, "mu", "sigma", "lower"),
    "poisson": (pm.Poisson, "mu"),
    "student_t": (pm.StudentT, "nu", "mu", "sigma"),
    "uniform": (pm.Uniform, "lower", "upper"),
}


def declare(name, family, parameters, **options):
    distribution, *keywords = FAMILIES[family]
    return distribution(name, **dict(zip(keywords, parameters, strict=True)), **options)


class PyMC(Language):
    xp = pt

    def sample(self, name, family, *parameters, shape=()):
        return declare(name, family, parameters, shape=shape)

    def observe(self, value, family, *parameters):
        declare("observed", family, parameters, observed=value)

    def factor(self, log_density):
        pm.Potential("factor", log_density.sum())

    def report(self, name, value):
        return pm.Deterministic(name, value)

    def scan(self, step, first, inputs, *parameters):
        first = pt.as_tensor(first)
        states = pytensor.scan(step, [inputs], [first], list(parameters), return_updates=False)
        return pt.concatenate([first[None], states])


def applies(case: Case) -> bool:
    return case.name in MODELS


def sampling_share(trace, draws: int) -> float:
    """The part of the sampler's time that went to the first `draws` draws, by gradient counts."""
    steps = trace.sample_stats["n_steps"].values
    return steps[:, :draws].sum() / (steps.sum() + trace.warmup_sample_stats["n_steps"].values.sum())


def run(case: Case, deadline: float) -> Iterator[Progress]:
    start = time.perf_counter()
    model = MODELS[case.name]
    variables = [name for name in case.variables if name not in model.integrated_out]
    with pm.Model(check_bounds=False) as graph:
        model.build(PyMC(), read_data(case))
    compiled = nutpie.compile_pymc_model(graph, var_names=variables)
    compilation = time.perf_counter() - start

    sampler = nutpie.sample(
        compiled,
        draws=DRAWS,
        chains=CHAINS,
        cores=CHAINS,
        seed=SEED,
        target_accept=model.target_accept,
        low_rank_modified_mass_matrix=model.low_rank,
        progress_bar=False,
        blocking=False,
    )
    try:
        trace = sampler.wait(timeout=max(0.01, deadline - time.perf_counter()))
    except TimeoutError:
        trace = sampler.abort()
    running = time.perf_counter() - start - compilation

    # A chain that was stopped behind the other is padded with NaN.
    draws = int(np.isfinite(trace.sample_stats["logp"].values).sum(axis=1).min())
    if draws >= FEWEST_DRAWS:
        share = sampling_share(trace, draws)
        values = listed_elements(case, {name: trace.posterior[name].values[:, :draws] for name in variables})
        yield Progress(compilation + running * (1 - share), running * share, values)

"""Many small Poisson regressions with unequal numbers of rows, against a loop in NumPyro.

    python benchmarks/many.py [--groups 1000]

Each run is a fresh process with empty caches, held to one core or two (so this needs Linux). The clock starts
after the engine's import, and covers starting workers and compiling. NumPyro gets padded and masked rows,
and its cheapest way to about 1,000 effective draws: one chain, a dense metric and a short warm-up. It is
timed on a subset on one core, scaled up, and credited with a perfect use of the second core.
Every answer is held against Gauss-Hermite quadrature, which shares no code with either engine.
"""

import argparse
import json
import os
import sys
import time

import numpy as np

from corpus import TARGET_ESS
from engines import executable, run_cold

FEWEST_ROWS, MOST_ROWS = 10, 100
PRIOR_SD = np.array([2.0, 1.0])
MOST_ERROR = 5  # standard errors; by chance one of 2,000 means passes it in about one run of 1,000


def simulate(count):
    rng = np.random.default_rng(1)
    for _ in range(count):
        x = rng.normal(size=rng.integers(FEWEST_ROWS, MOST_ROWS + 1))
        yield x, rng.poisson(np.exp(rng.normal(1, 0.7) + rng.normal(0, 0.4) * x))


def quadrature(x, y):
    """The posterior means and standard deviations of the intercept and the slope."""
    design, mode = np.column_stack([np.ones_like(x), x]), np.array([np.log(y.mean() + 0.5), 0])
    for _ in range(25):
        rate = np.exp(design @ mode)
        precision = design.T * rate @ design + np.diag(PRIOR_SD**-2)
        mode += np.linalg.solve(precision, design.T @ (y - rate) - mode / PRIOR_SD**2)
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    z = np.stack(np.meshgrid(nodes, nodes), -1).reshape(-1, 2)
    points = mode + z @ np.linalg.cholesky(np.linalg.inv(precision)).T
    linear = points @ design.T
    logs = linear @ y - np.exp(linear).sum(1) + (z**2 - (points / PRIOR_SD) ** 2).sum(1) / 2
    mass = np.outer(weights, weights).ravel() * np.exp(logs - logs.max())
    mean = np.average(points, 0, mass)
    return mean, np.sqrt(np.average((points - mean) ** 2, 0, mass))


def with_tractable(groups, options):
    import pandas as pd
    import tractable as tr

    @tr.model
    def sales(m, x, y):
        m.a = tr.Normal(0, PRIOR_SD[0])
        m.b = tr.Normal(0, PRIOR_SD[1])
        m.y = tr.Poisson(np.exp(m.a + m.b * x), observed=y)

    data = pd.concat(pd.DataFrame({"shop": shop, "x": x, "y": y}) for shop, (x, y) in enumerate(groups))
    start = time.perf_counter()
    frame = tr.fit_many(sales, data, by="shop", ess=TARGET_ESS, progress=False)
    seconds = time.perf_counter() - start
    assert frame.error.isna().all(), frame.error.dropna()
    return {"seconds": seconds, "note": f"on {options.cores} of two cores"} | {
        name: frame[name].tolist() for name in ("mean", "sd", "ess")
    }


def with_numpyro(groups, options):
    """`MCMC.run` compiles again at every call, so here its kernel is compiled once, warm-up and all."""
    import jax
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist
    from numpyro.diagnostics import effective_sample_size
    from numpyro.infer.hmc import hmc
    from numpyro.infer.util import potential_energy

    numpyro.enable_x64()

    def model(x, y, mask):
        beta = numpyro.sample("beta", dist.Normal(0, PRIOR_SD))
        numpyro.sample("y", dist.Poisson(jnp.exp(beta[0] + beta[1] * x)).mask(mask), obs=y)

    @jax.jit
    def sample(seed, *rows):
        start, step = hmc(lambda values: potential_energy(model, rows, {}, values), algo="NUTS")
        state = start({"beta": jnp.zeros(2)}, options.warm_up, dense_mass=True, rng_key=jax.random.key(seed))

        def advance(state, _):
            state = step(state)
            return state, state.z["beta"]

        return jax.lax.scan(advance, state, length=options.warm_up + options.draws)[1][options.warm_up :]

    draws, clock = [], [time.perf_counter()]
    for index, (x, y) in enumerate(groups[: options.subset]):
        rows = (np.pad(values, (0, MOST_ROWS - len(x))) for values in (x, y, np.ones(len(x), bool)))
        draws.append(np.asarray(sample(index, *rows)))
        clock.append(time.perf_counter())
    first, each = clock[1] - clock[0], np.diff(clock[1:]).mean()
    sizes = [effective_sample_size(chain[None]) for chain in draws]
    found = {"mean": np.mean(draws, 1), "sd": np.std(draws, 1), "ess": sizes}
    return {name: np.ravel(values).tolist() for name, values in found.items()} | {
        "seconds": first + each * (len(groups) - 1) / 2,
        "note": f"scaled to two cores from {len(draws)} groups: {first:.1f} s, then {1e3 * each:.1f} ms each",
    }


def measure(engine, cores, exact):
    python = executable("PEERS_PYTHON", ".venv-peers/bin/python", sys.executable)
    command = [python if engine == "NumPyro" else sys.executable, __file__, *sys.argv[1:]]
    done = run_cold([*command, "--engine", engine, "--cores", cores], 600)
    if done.returncode:
        sys.exit(done.stderr)
    run = json.loads(done.stdout)
    mean, sd = (values[: len(run["mean"])] for values in exact)
    errors = np.abs(run["mean"] - mean) / sd, np.abs(run["sd"] / sd - 1)
    least = np.reshape(run["ess"], (-1, 2)).min(1)
    wrong = (np.maximum(*errors) * np.sqrt(TARGET_ESS) > MOST_ERROR).reshape(-1, 2).any(1).sum()
    print(f"{engine}: {run['seconds']:.2f} s, {run['note']}")
    print(f"  {wrong} of {len(least):,} wrong; the worst mean or sd is {np.max(errors):.1e} sd off")
    print(f"  median ESS {np.median(least):,.0f}; {np.sum(least < TARGET_ESS)} below {TARGET_ESS:,}")
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--groups", type=int, default=1000)
    parser.add_argument("--subset", type=int, default=400, help="the groups on which NumPyro is timed")
    parser.add_argument("--warm-up", type=int, default=200, help="NumPyro's")
    parser.add_argument("--draws", type=int, default=2000, help="NumPyro's")
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    parser.add_argument("--cores", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    groups = list(simulate(options.groups))
    if options.engine:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
        engine = with_numpyro if options.engine == "NumPyro" else with_tractable
        print(json.dumps(engine(groups, options)))
        return
    # Without this, JAX 0.10 runs small loops several times slower.
    os.environ["XLA_FLAGS"] = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1048576"
    exact = [np.ravel(values) for values in zip(*(quadrature(x, y) for x, y in groups))]
    one, two = measure("Tractable", 1, exact), measure("Tractable", 2, exact)
    peer = measure("NumPyro", 1, exact)
    print(f"Two cores are {one['seconds'] / two['seconds']:.2f} times as fast as one.")
    print(f"Their answers are {'the same' if one['mean'] == two['mean'] else 'DIFFERENT'}.")
    print(f"On two cores, Tractable is {peer['seconds'] / two['seconds']:.1f} times as fast as NumPyro.")


if __name__ == "__main__":
    main()

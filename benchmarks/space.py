"""BYM2 under Poisson data, on square lattices of areas.

    python benchmarks/space.py [AREAS ...]

The aims are 1 s on 100 areas and 30 s on 3,000. Each map is new to the process, so its scaling is timed too.
"""

import argparse
import math
import time

import numpy as np
import scipy.sparse
import tractable as tr

MODEL = tr.formula("y ~ x + offset(log(expected)) + car(W, gr=area, type='bym2')", family="poisson")


def lattice(areas, seed):
    """The smooth part is a sum of cosines, which are the eigenvectors of a lattice."""
    side, rng = math.ceil(math.sqrt(areas)), np.random.default_rng(seed)
    path = scipy.sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    angles = np.pi * np.arange(side) / side
    waves, values = np.cos(np.outer(np.arange(side) + 0.5, angles)), 2 - 2 * np.cos(angles)
    waves /= np.linalg.norm(waves, axis=0)
    precisions = np.add.outer(values, values)
    precisions[0, 0] = np.inf
    smooth = (waves @ (rng.normal(size=(side, side)) / np.sqrt(precisions)) @ waves.T).ravel()
    x, own, expected = *rng.normal(size=(2, side**2)), rng.uniform(5, 40, side**2)
    y = rng.poisson(expected * np.exp(0.3 * x + 0.4 * smooth / smooth.std() + 0.3 * own))
    return {
        "y": y,
        "x": x,
        "expected": expected,
        "area": np.arange(side**2),
        "W": scipy.sparse.kronsum(path, path),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("areas", nargs="*", type=int, default=[100, 3000])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for areas in options.areas:
        data = lattice(areas, options.seed)
        start, cpu = time.perf_counter(), time.process_time()
        post = tr.fit(MODEL, data, seed=options.seed)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        print(f"{len(data['y']):6,} areas {seconds:7.2f} s {cpu:7.2f} s of CPU  {post.method}", flush=True)

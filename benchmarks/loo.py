"""Leave-one-out cross-validation against ArviZ's, on the same draws.

    python benchmarks/loo.py CORPUS [CASE ...]

Ours is timed from the posterior, so it includes computing the pointwise log likelihood. ArviZ is handed
that ready-made. It leaves failed weights as they are, which `refits=0` comes closest to.
"""

import argparse
import time
import warnings
from pathlib import Path

import arviz_base
import arviz_stats
import numpy as np
import tractable as tr
from tractable.checking.observations import observations
from tractable.checking.sample import Sample

from corpus import select


def fastest(work, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def measure(case, repeats):
    post = tr.fit(tr.bugs(case.model), case.data, seed=1)
    sample = Sample.of(post)
    logs = [sample.evaluate(p.log_likelihood(np.arange(len(p.rows)))) for p in observations(post.model)]
    tree = arviz_base.from_dict(
        {
            "posterior": {name: post[name][None] for name in post.model.parameters},
            "log_likelihood": {"y": np.hstack(logs)[None]},
        }
    )
    with warnings.catch_warnings(action="ignore"):
        theirs, reference = fastest(lambda: arviz_stats.loo(tree, pointwise=True, reff=1.0), repeats)
    print(f"{case.name}: {theirs.n_data_points:,} observations, {post.draws:,} draws")
    failed = int((theirs.pareto_k > theirs.good_k).sum())
    print(f"  {'ArviZ':<20} {reference:6.2f} s          elpd {theirs.elpd:.1f}, {failed} unreliable")
    for label, options in (("tr.loo(refits=0)", {"refits": 0}), ("tr.loo()", {})):
        ours, seconds = fastest(lambda options=options: loo_so_far(post, options), repeats)
        outcome = f"elpd {ours.elpd.value:.1f}, {len(ours.unreliable)} unreliable"
        print(f"  {label:<20} {seconds:6.2f} s  {reference / seconds:5.1f}x  {outcome}")


def loo_so_far(post, options):
    try:
        return tr.loo(post, **options)
    except tr.UnreliableError as error:
        return error.partial


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("cases", nargs="*", default=["radon"])
    parser.add_argument("--repeats", type=int, default=3, help="the fastest of these counts")
    options = parser.parse_args()
    for case in select(options.corpus, options.cases):
        measure(case, options.repeats)


if __name__ == "__main__":
    main()

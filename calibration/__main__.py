"""Calibrate the routes one by one, print a table, and exit with 1 if any fails."""

import argparse
import hashlib
import pickle
import sys
from pathlib import Path

import numpy as np

import tractable
from calibration.measuring import CASES, FAULTS, measure

HEADER = (
    "| Route | Data sets | On route | Refused | Largest bias | Scale | Smallest p (limit) "
    "| Means covered | Evidence covered | Worst miss | Seconds |"
)


def source_digest():
    """A kept result serves only for the code that made it."""
    folders = Path(tractable.__file__).parent, Path(__file__).parent
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


def kept_or_measured(path, digest, *arguments):
    if path.exists():
        with path.open("rb") as kept:
            if kept.readline().strip() == digest.encode():
                return pickle.load(kept)
    found = measure(*arguments)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(f"{digest}\n".encode() + pickle.dumps(found))
    return found


def row(route, found):
    ranks = found.calibration
    bias, scale, p = (np.array([its[key] for its in ranks.rows.values()]) for key in ("bias", "scale", "p"))
    means = np.mean([found.covered(name) for name in found.misses if name != "evidence"])
    cells = [
        f"`{route}`",
        f"{ranks.simulations:,}",
        f"{found.on_route / ranks.simulations:.1%}",
        f"{len(ranks.refusals)}",
        f"{np.abs(bias).max():.2f}",
        f"{scale.min():.2f} to {scale.max():.2f}",
        f"{p.min():.1g} ({ranks.limit:.0e})",
        f"{means:.1%}",
        f"{found.covered('evidence').mean():.1%}",
        f"{np.abs(list(found.misses.values())).max():.1f}",
        f"{found.seconds:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m calibration", description=__doc__)
    parser.add_argument("routes", nargs="*", metavar="ROUTE", help=f"all by default: {', '.join(CASES)}")
    parser.add_argument("--plant", choices=FAULTS, help="spoil every answer, to see the calibration fail")
    parser.add_argument("--results", type=Path, default=Path(".calibration"), help="where results are kept")
    options, digest, complaints = parser.parse_args(arguments), source_digest(), []
    if unknown := set(options.routes) - set(CASES):
        parser.error(f"there is no route {', '.join(sorted(unknown))}")
    print(HEADER, "|---" * (HEADER.count("|") - 1) + "|", sep="\n")
    for route in options.routes or CASES:
        path = options.results / f"{route}.{options.plant or 'sound'}"
        found = kept_or_measured(path, digest, route, None, options.plant)
        print(row(route, found), flush=True)
        complaints += [f"FAILED {route}: {complaint}" for complaint in found.complaints()]
    print("", *complaints or ["Every route passed."], sep="\n")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())

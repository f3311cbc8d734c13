"""Time Tractable and its peers to 1,000 effective draws on the cases of a corpus.

    python benchmarks/race.py CORPUS --out results.json
    python benchmarks/race.py CORPUS glm radon --peers jags,lme4
    python benchmarks/race.py --table results.json

Progress goes to stderr and the Markdown table to stdout. README.md gives the method.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import table
from corpus import Case, select
from engines import time_peer, time_tractable
from timing import Timing

PEERS = ("jags", "numpyro", "nutpie", "lme4")


def peer_list(text: str) -> list[str]:
    peers = [] if text == "none" else text.split(",")
    if unknown := set(peers) - set(PEERS):
        raise argparse.ArgumentTypeError(f"{', '.join(sorted(unknown))}: choose from {', '.join(PEERS)}")
    return peers


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("corpus", nargs="?", type=Path, help="a folder with a folder for each case")
    add("names", nargs="*", help="groups or cases (default: small glm lmm glmm general)")
    add("--peers", type=peer_list, default=PEERS, help=f"some of {','.join(PEERS)} (default: all), or none")
    add("--repeats", type=int, default=3, metavar="N", help="runs of Tractable (default: 3); 0 leaves it out")
    add("--limit", type=float, default=20, metavar="SECONDS", help="for one run of a peer (default: 20)")
    add("--out", type=Path, metavar="FILE", help="append each result to this JSON file as it comes")
    add("--table", type=Path, metavar="FILE", help="print the table of saved results, and run nothing")
    return parser


def race(case: Case, options: argparse.Namespace) -> Iterator[tuple[str, Timing]]:
    if options.repeats > 0:
        yield "tractable", time_tractable(case, options.repeats)
    for peer in options.peers:
        if timing := time_peer(peer, case, options.limit):
            yield peer, timing


def main() -> None:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    if not (options.table or options.corpus):
        parser.error("give a corpus folder, or --table")
    try:
        records = table.load(options.table) if options.table else []
        cases = [] if options.table else select(options.corpus, options.names)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    for case in cases:
        for engine, timing in race(case, options):
            details = " ".join([table.cell(timing), *timing.wrong])
            print(f"{case.name:22} {engine:10} {details:10} {timing.note}", file=sys.stderr, flush=True)
            records.append(table.record(case, engine, timing))
            if options.out:
                table.append(options.out, records[-1])
    print(table.markdown(records))


if __name__ == "__main__":
    main()

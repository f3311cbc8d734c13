"""The steps in which the rows of pieces that read each other can be worked out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.bugs.arrays import Lookup, Piece
from tractable.frontends.bugs.ordering import Link, Reads, groups
from tractable.graph import listing

Steps = dict[Piece, Array]
"""The step of each row, from zero. Within a step, the pieces go in the order of the keys."""

ROW_BY_ROW_UP_TO = 20_000  # it finds the fewest steps, but takes a microsecond a row


def schedule(pieces: Sequence[Piece], reads: Reads, lookup: Lookup) -> Steps:
    """Raises on a true cycle."""
    members = set(pieces)
    inner = [(piece, link) for piece in pieces for link in reads[piece] if link.source in members]
    if sum(piece.rows.size for piece in pieces) > ROW_BY_ROW_UP_TO:
        for clock in _clocks(pieces):
            if steps := _by_clock(clock, inner):
                return steps
    return _row_by_row(pieces, inner, lookup)


def _clocks(pieces: Sequence[Piece]) -> Iterator[Steps]:
    """Guesses at what counts time: the innermost counter, the outermost, or the sum of all; up or down."""
    for chosen in (slice(-1, None), slice(1), slice(None)):
        clock = {
            piece: np.broadcast_to(sum(list(piece.rows.counters.values())[chosen]), piece.rows.shape).ravel()
            for piece in pieces
        }
        yield clock
        yield {piece: -times for piece, times in clock.items()}


def _by_clock(clock: Steps, inner: list[tuple[Piece, Link]]) -> Steps | None:
    """The clock, with each piece delayed until it reads nothing later (Bellman and Ford), if that can be."""
    lags = [
        (piece, link.source, int((clock[piece][link.rows] - clock[link.source][link.source_rows]).min()))
        for piece, link in inner
    ]
    delay = dict.fromkeys(clock, 0)
    for _ in clock:
        for piece, source, lag in lags:
            delay[piece] = max(delay[piece], delay[source] - lag)
    same_step: dict[Piece, list[Piece]] = {piece: [] for piece in clock}
    for piece, source, lag in lags:
        if (slack := lag + delay[piece] - delay[source]) < 0:
            return None
        same_step[piece] += [source] * (slack == 0)
    order = list(groups(same_step))
    if any(cyclic for _, cyclic in order):
        return None
    start = min(int(times.min()) + delay[piece] for piece, times in clock.items())
    return {piece: clock[piece] + (delay[piece] - start) for (piece,), _ in order}


def _row_by_row(pieces: Sequence[Piece], inner: list[tuple[Piece, Link]], lookup: Lookup) -> Steps:
    """The earliest step for each row (Kahn)."""
    owners = [piece for piece in pieces for _ in range(piece.rows.size)]
    starts = dict(zip(pieces, np.cumsum([0, *(piece.rows.size for piece in pieces)]).tolist()))
    readers: list[list[int]] = [[] for _ in owners]
    waiting = [0] * len(owners)
    for piece, (source, source_rows, rows) in inner:
        for read, reader in zip((source_rows + starts[source]).tolist(), (rows + starts[piece]).tolist()):
            readers[read].append(reader)
            waiting[reader] += 1
    ready = [row for row, count in enumerate(waiting) if not count]
    for row in ready:
        for reader in readers[row]:
            waiting[reader] -= 1
            if not waiting[reader]:
                ready.append(reader)
    if len(ready) < len(owners):
        stuck = {row: readers[row] for row, count in enumerate(waiting) if count}
        cycle = next(group for group, cyclic in groups(stuck) if cyclic)
        raise _cycle_error([(owners[row], row - starts[owners[row]]) for row in cycle], lookup)
    order = {piece: number for number, piece in enumerate(dict.fromkeys(owners[row] for row in ready))}
    steps = [0] * len(owners)
    for row in ready:
        for reader in readers[row]:
            steps[reader] = max(steps[reader], steps[row] + (order[owners[row]] >= order[owners[reader]]))
    return {piece: np.array(steps[starts[piece] : starts[piece] + piece.rows.size]) for piece in order}


def _cycle_error(rows: list[tuple[Piece, int]], lookup: Lookup) -> InputError:
    elements = [
        lookup(piece.relation.target).naming.element(piece.places.reshape(piece.rows.size, -1)[row, 0])
        for piece, row in rows
    ]
    verb = "depends on itself" if len(rows) == 1 else "depend on each other"
    hint = " Statistics of the data belong in a data block." * any(piece.observed for piece, _ in rows)
    return rows[0][0].relation.target.at.error(f"the model has a cycle: {listing(elements)} {verb}.{hint}")

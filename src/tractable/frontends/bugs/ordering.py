"""The order in which arrays, pieces and single iterations can be worked out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from tractable.expressions import Array
from tractable.frontends.bugs.arrays import NOBODY, NamedArray, Piece
from tractable.frontends.bugs.scope import SHAPE_FUNCTIONS, Scope
from tractable.frontends.bugs.syntax import Call, Name, mentions, parts
from tractable.graph import listing

Item = TypeVar("Item", bound=Hashable)


def groups(needs: Mapping[Item, Iterable[Item]]) -> Iterator[tuple[list[Item], bool]]:
    """Sets of items that need each other, each after all that it needs, and whether it is a cycle (Tarjan)."""
    rank = {item: position for position, item in enumerate(needs)}
    lowest: dict[Item, int] = {}
    path: list[Item] = []

    def enter(item: Item) -> tuple[Item, int, Iterator[Item]]:
        lowest[item] = len(path)
        path.append(item)
        return item, lowest[item], (needed for needed in needs[item] if needed in needs)

    for root in needs:
        visiting = [] if root in lowest else [enter(root)]
        while visiting:
            item, depth, pending = visiting[-1]
            if (needed := next((needed for needed in pending if needed not in lowest), None)) is not None:
                visiting.append(enter(needed))
                continue
            visiting.pop()
            lowest[item] = min([depth, *(lowest[needed] for needed in needs[item] if needed in needs)])
            if lowest[item] == depth:
                group, path[depth:] = path[depth:], []
                lowest.update(dict.fromkeys(group, len(needs)))
                yield sorted(group, key=rank.__getitem__), len(group) > 1 or item in needs[item]


class Link(NamedTuple):
    """Each of `rows`, in the piece that has this link, reads the matching row of `source`."""

    source: Piece
    source_rows: Array
    rows: Array


def links(piece: Piece, names: Collection[str], lookup: Callable[[Name], NamedArray]) -> list[Link]:
    """What the piece reads among the arrays called `names`."""
    relation, scope, found = piece.relation, Scope(lookup, piece.rows), []
    calls = [
        part for part in parts(relation.right) if isinstance(part, Call) and part.name in SHAPE_FUNCTIONS
    ]
    measured = [argument for call in calls for argument in call.arguments]
    for reference in mentions(relation.right, *relation.limits):
        if reference.name not in names or reference.name in piece.rows.counters or reference in measured:
            continue
        array, (flat, rank, _) = lookup(reference), scope.locate(reference, unknown=names)
        flat = np.broadcast_to(flat, piece.rows.shape + flat.shape[-1 - rank :]).reshape(piece.rows.size, -1)
        owners = array.owner[flat]
        for number in np.unique(owners[owners != NOBODY]):
            source, mine = array.pieces[number], owners == number
            per_row = source.places.size // source.rows.size
            found.append(Link(source, array.offset[flat[mine]] // per_row, np.nonzero(mine)[0]))
    return found


def schedule(
    pieces: Sequence[Piece], reads: Mapping[Piece, list[Link]], lookup: Callable[[Name], NamedArray]
) -> dict[Piece, Array]:
    """The earliest step for each row. Within a step, pieces go in order. Raises on a true cycle."""
    starts = dict(zip(pieces, np.cumsum([0, *(piece.rows.size for piece in pieces)]).tolist()))
    total = sum(piece.rows.size for piece in pieces)
    readers: list[list[tuple[int, bool]]] = [[] for _ in range(total)]
    waiting = [0] * total
    for piece in pieces:
        for source, source_rows, rows in reads[piece]:
            if source in starts:
                later = starts[source] >= starts[piece]
                for read, reader in zip(
                    (source_rows + starts[source]).tolist(), (rows + starts[piece]).tolist()
                ):
                    readers[read].append((reader, later))
                    waiting[reader] += 1
    steps = [0] * total
    ready = [row for row in range(total) if not waiting[row]]
    for row in ready:
        for reader, later in readers[row]:
            steps[reader] = max(steps[reader], steps[row] + later)
            waiting[reader] -= 1
            if not waiting[reader]:
                ready.append(reader)
    if len(ready) < total:
        stuck = {row: [reader for reader, _ in readers[row]] for row in range(total) if waiting[row]}
        cycle = next(group for group, cyclic in groups(stuck) if cyclic)
        owners = [next(piece for piece in reversed(pieces) if starts[piece] <= row) for row in cycle]
        elements = [
            lookup(piece.relation.target).naming.element(
                piece.places.reshape(piece.rows.size, -1)[row - starts[piece], 0]
            )
            for piece, row in zip(owners, cycle)
        ]
        verb = "depends on itself" if len(cycle) == 1 else "depend on each other"
        raise owners[0].relation.target.at.error(f"the model has a cycle: {listing(elements)} {verb}.")
    return {piece: np.array(steps[start : start + piece.rows.size]) for piece, start in starts.items()}

"""Which elements each relation defines: loops become rows, and left-hand sides become positions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from tractable.expressions import Array, Shape
from tractable.frontends.bugs.arrays import NamedArray, Piece
from tractable.frontends.bugs.scope import Scope, check_size, flatten, reported_at
from tractable.frontends.bugs.syntax import Call, Name, Relation, parts
from tractable.frontends.bugs.values import Rows, Value

Lookup = Callable[[Name], NamedArray]


def lay_out(
    relations: list[Relation],
    data: Array | None,
    declared: Shape | None,
    lookup: Lookup,
    own_shape: Callable[[Relation, Scope], Shape],
    simulating: bool = False,
) -> NamedArray:
    """The array that the relations define. `own_shape` tells the shape of a right-hand side."""
    target = relations[0].target
    shape = declared if data is None else data.shape
    if declared is not None and declared != shape:
        raise target.at.error(
            f"{target.name} is declared with shape {declared}, but its data have shape {shape}."
        )
    if shape == () and target.indices:
        shape = (1,) * len(target.indices)
    spans: list[tuple[Relation, Rows, list[Value]]] = []
    for relation in relations:
        for rows in _rows_of_equal_shape(relation, lookup):
            scope, reference = Scope(lookup, rows), relation.target
            if shape is None and (reference.indices is None or None in reference.indices):
                reference = _spelt_out(reference, own_shape(relation, scope))
            subscripts = scope.subscripts(reference, shape)
            for subscript in subscripts:
                scope.whole(subscript, 0.0, reference.at, "a subscript on the left")
            spans.append((relation, rows, subscripts))
    shape = _extent(spans, target) if shape is None else shape
    if simulating and data is not None:  # what has a distribution is drawn, whether or not it is given
        data = data.flatten()
        for relation, _, subscripts in spans:
            if relation.stochastic:
                data[flatten(subscripts, shape, relation.target)[0]] = np.nan
    array = NamedArray(target.name, shape, None if data is None else data.reshape(shape))
    pieces = []
    for relation, rows, subscripts in spans:
        flat, rank, _ = flatten(subscripts, shape, relation.target)
        places = np.broadcast_to(flat[..., 0], rows.shape + flat.shape[flat.ndim - 1 - rank : -1])
        pieces += _by_observation(Piece(relation, rows, places), array) if places.size else []
    array.define(pieces)
    return array


def _spelt_out(reference: Name, own: Shape) -> Name:
    """With the ranges that an empty subscript stands for, taken from the right-hand side."""
    indices = reference.indices or (None,) * len(own)
    sliced = [index for index in indices if index is None or (isinstance(index, Call) and index.name == ":")]
    if len(sliced) != len(own):
        raise reference.at.error(f"the size of {reference.name} is not known. Give it ranges, such as 1:N.")
    lengths = iter(length for index, length in zip(sliced, own) if index is None)
    spelt = tuple(
        Call(":", (1.0, float(next(lengths))), reference.at) if index is None else index for index in indices
    )
    return reference._replace(indices=spelt)


def _extent(spans: list[tuple[Relation, Rows, list[Value]]], target: Name) -> Shape:
    if len({len(subscripts) for _, _, subscripts in spans}) > 1:
        raise target.at.error(f"{target.name} is defined with different numbers of subscripts.")
    ends = [[int(axis.node.value.max(initial=-1)) + 1 for axis in subscripts] for _, _, subscripts in spans]
    shape = tuple(map(max, zip(*ends))) if ends else (0,) * len(target.indices or (0,))
    check_size(math.prod(shape), target.at, target.name)
    return shape


def _iterations(relation: Relation, lookup: Lookup) -> Rows:
    rows = Rows((), {})
    for counter in relation.loops:
        scope, loop = Scope(lookup, rows), f"the loop over {counter.name}"
        if isinstance(counter.values, Call) and counter.values.name == ":":
            starts, lengths = scope.span(counter.values)
            check_size(float(lengths.mean()) * rows.size, counter.at, loop)
            if lengths.min() == lengths.max():
                rows = rows.nest(counter.name, starts[..., None] + np.arange(lengths.max()))
            else:
                rows = rows.nest_ragged(counter.name, starts, lengths)
        else:
            with reported_at(counter.at, loop):
                values = Value(scope.value(counter.values).with_rank(1), 1)
            rows = rows.nest(counter.name, scope.whole(values, counter.values, counter.at, "a loop counter"))
        if not rows.size:
            break
    return rows


def _rows_of_equal_shape(relation: Relation, lookup: Lookup) -> Iterator[Rows]:
    """A range whose length varies, as in `sum(x[1:i])`, splits a relation into one part for each length."""
    rows = _iterations(relation, lookup)
    ranges = [
        part for part in parts(relation.target, relation.right) if isinstance(part, Call) and part.name == ":"
    ]
    pending = [(rows, len(ranges))] if rows.size else []
    while pending:
        rows, left = pending.pop()
        if not left:
            yield rows
            continue
        lengths = np.broadcast_to(Scope(lookup, rows).span(ranges[left - 1])[1], rows.shape)
        if lengths.min() == lengths.max():
            pending.append((rows, left - 1))
        else:
            pending += [(rows.pick(np.flatnonzero(lengths == n)), left - 1) for n in np.unique(lengths)[::-1]]


def _by_observation(piece: Piece, array: NamedArray) -> list[Piece]:
    given = array.given[piece.places].reshape(piece.rows.size, -1)
    if given.any() and not piece.relation.stochastic:
        element = array.naming.element(piece.places.flat[np.argmax(given)])
        raise piece.relation.target.at.error(
            f"{element} is in the data, so the model cannot also compute it."
        )
    pattern = given.any(-1).astype(int) + given.all(-1)  # none, some or all of a row
    pieces = []
    for kind in np.flatnonzero(np.bincount(pattern)):
        pieces.append(piece.pick(np.flatnonzero(pattern == kind)))
        pieces[-1].observed = kind == 2
    return pieces

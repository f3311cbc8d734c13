"""Find the rows that only add up or average other rows, by their numbers, in any language and place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tractable.data.agreement import Evidence, Floats
from tractable.data.cells import Positions
from tractable.data.column import Column

SURE, _DOUBTFUL, _PLAUSIBLE = 6.0, 4.5, 1.5
"""Degrees of surprise, as `agreement` counts it."""
_HEAD, _EDGE = 1000, 8  # the rows of a long table that are searched first
_MOST_COLUMNS, _MOST_GROUP_TESTS, _MOST_OUTSIZED = 20, 2000, 50
_SPREADS: dict[str, Callable[..., Any]] = {
    r"sd|std|st\w*\.? ?dev\w*\.?": lambda x: np.nanstd(x, ddof=1),
    r"sem?|st\w*\.? ?err\w*\.?": lambda x: np.nanstd(x, ddof=1) / np.count_nonzero(~np.isnan(x)) ** 0.5,
    "var(?:iance)?": lambda x: np.nanvar(x, ddof=1),
}
_OTHER_STATISTICS: dict[str, Callable[..., Any]] = {
    **_SPREADS,
    "median": np.nanmedian,
    "min(?:imum)?": np.nanmin,
    "max(?:imum)?": np.nanmax,
    "n|count": lambda x: np.count_nonzero(~np.isnan(x)),
}
_STATISTIC = re.compile("|".join(f"({name}):?" for name in _OTHER_STATISTICS), re.IGNORECASE)


class Summary(NamedTuple):
    row: int
    surprise: float


def find_summaries(columns: Sequence[Column]) -> list[Summary]:
    """The rows that are sums or averages of others, surely or doubtfully, in their order."""
    length, columns = columns[0].shape[0] if columns else 0, columns[:_MOST_COLUMNS]
    with np.errstate(all="ignore"):
        if length < 3 or (length > 2 * _HEAD and not _may_have_any(columns, length)):
            return []
        return _search(Evidence(columns))


def _may_have_any(columns: Sequence[Column], length: int) -> bool:
    """A quick look at a long table, most of whose columns may never need converting."""
    rows = np.r_[:_HEAD, length - _EDGE : length]
    parts = {Column(c.name, c.cells.take(rows), c.decimal): c for c in columns}
    table = Evidence(list(parts))
    if not table.measures:
        return False
    if table.oddity[np.r_[0, -_EDGE:0]].max() > 2.5 or _search(table):
        return True
    # A sum of many rows stands far out, wherever it is.
    sizes = np.nan_to_num(np.abs(parts[table.measures[-1]].loose_numbers()), posinf=0)
    return bool(sizes.max() > 0.02 * sizes.sum())


def _search(table: Evidence) -> list[Summary]:
    found: dict[int, float] = {}
    searches = (_below_runs, _above_runs, _of_groups, _within_groups, _of_any_run, _of_all, _out_of_date)
    for search in searches if table.measures else ():
        sure = [row for row, surprise in found.items() if surprise >= SURE]
        if len(rows := np.delete(np.arange(len(table.values)), sure)) > 2:
            for row, surprise in search(table, rows):
                found[row] = max(float(surprise), found.get(row, 0))
    return [Summary(row, surprise) for row, surprise in sorted(found.items()) if surprise >= _DOUBTFUL]


def _of_all(table: Evidence, rows: Positions) -> Iterator[Summary]:
    """Rows anywhere that summarise all the others, and blocks of such rows at either end."""
    moments = table.moments[rows]
    # The centre of a designed experiment is the mean of the rest, and so is an imputed row.
    surprises = table.surprise(rows, moments.sum(0) - moments, means=False) - table.is_ordinary[rows]
    surprises -= 0.5 * np.log10(len(rows))
    yield from (Summary(int(rows[i]), surprises[i]) for i in np.flatnonzero(surprises >= _DOUBTFUL))
    yield from _last_block(table, rows)
    yield from _last_block(table, rows[::-1])


def _last_block(table: Evidence, rows: Positions) -> Iterator[Summary]:
    moments = table.moments[rows].sum(0)
    most = 1 if table.is_ordinary[rows[-1]] else _EDGE
    for size in range(min(most, len(rows) - 2), 0, -1):
        members, block = rows[:-size], rows[-size:]
        others = np.array([_is_other_statistic(table, row, members) for row in block])
        rest = np.repeat([moments - table.moments[block].sum(0)], size, axis=0)
        surprises = table.surprise(block, rest, means=~table.is_ordinary[block]) - table.is_ordinary[block]
        # A last row of data is seldom the one that looks odd, let alone called Total.
        is_named = table.is_named[block] & ~table.is_named[members].any()
        surprises += np.where(is_named, 5.5, np.minimum(table.oddity[block], 1.5))
        if surprises[0] >= _PLAUSIBLE:
            others[1:] |= np.array([_is_spread(table, row, members) for row in block[1:]], bool)
        if (others | (surprises >= _PLAUSIBLE)).all():
            joint = surprises[~others].sum() + 2 * others.sum()
            if others.all():  # someone called Max may well have the largest number
                joint = _DOUBTFUL * (table.filled[block].sum() > 1)
            yield from (Summary(int(row), joint) for row in block)
            return


def _is_other_statistic(table: Evidence, row: int, members: Positions) -> bool:
    """Whether its label names one, such as the median, and a number of it agrees."""
    for texts, codes in table.labels:
        if named := _STATISTIC.fullmatch(texts[codes[row]]):
            statistic = list(_OTHER_STATISTICS.values())[(named.lastindex or 1) - 1]
            if _agreeing(table, row, members, statistic) > 0.6 * table.filled[row].sum():
                return True
    return False


def _is_spread(table: Evidence, row: int, members: Positions) -> bool:
    """Whether it has the digits of a statistic, and all its numbers agree with one, whatever its label."""
    if table.filled[row].sum() < 2 or not np.nansum(table.values[row] % 1):
        return False
    return any(_agreeing(table, row, members, x) == table.filled[row].sum() for x in _SPREADS.values())


def _agreeing(table: Evidence, row: int, members: Positions, statistic: Callable[..., Any]) -> int:
    places = np.flatnonzero(table.filled[members].sum(0) > 1)
    expected = np.array([statistic(table.values[members, place]) for place in places])
    return int(np.count_nonzero(np.abs(table.values[row, places] - expected) <= table.unit[places]))


def _out_of_date(table: Evidence, rows: Positions) -> Iterator[Summary]:
    """A lone row called Total that is about the size of a sum: some of its terms were changed or withheld."""
    if np.count_nonzero(is_named := table.is_named[rows]) == 1:
        (row,), rest = rows[is_named], np.abs(np.nan_to_num(table.values[rows[~is_named]]))
        if len(rest) > 2 and (np.abs(table.values[row]) > np.fmax(1.5 * rest.max(0), rest.sum(0) / 2)).any():
            yield Summary(int(row), _DOUBTFUL)


def _of_any_run(table: Evidence, rows: Positions) -> Iterator[Summary]:
    """Outsized rows that add up a run beside them, or the next run where subtotals are listed together."""
    moments, start, found = table.moments[rows], 0, []
    amounts, running = moments[:, 1], _running(moments)
    sizes = np.nan_to_num(np.abs(amounts) / np.abs(amounts).mean(0)).sum(1)
    largest = np.sort(np.argsort(-sizes)[:_MOST_OUTSIZED])
    for place in largest[sizes[largest] > 2 * np.median(sizes)]:
        above, below = np.arange(place), np.arange(place + 2, len(rows) + 1)
        starts = np.r_[above, np.full(len(below), place + 1), np.full(len(above[start:]), start)]
        ends = np.r_[np.full(place, place), below, above[start:]]
        column = np.argmax(np.abs(amounts[place]) / table.unit)  # the one with most digits sifts the runs
        sums = running[ends, 1, column] - running[starts, 1, column]
        near = np.flatnonzero((np.abs(sums / amounts[place, column] - 1) < 0.003) & (ends - starts > 2))
        if near.size:
            runs = running[ends[near]] - running[starts[near]]
            surprises = table.surprise(np.full(near.size, rows[place]), runs, means=False, is_strict=True)
            if (surprise := surprises.max() - np.log10(len(sums) * len(rows)) / 2) >= _DOUBTFUL:
                found.append(Summary(int(rows[place]), surprise))
                start = ends[near[surprises.argmax()]]
    yield from (Summary(row, surprise + 1.5 * (len(found) > 1)) for row, surprise in found)


def _running(moments: Floats) -> Floats:
    """The moments of the rows before each, and last of all rows."""
    return np.cumsum(np.concatenate([0 * moments[:1], moments]), 0)


def _above_runs(table: Evidence, rows: Positions) -> Iterator[Summary]:
    return _below_runs(table, rows[::-1])


def _below_runs(table: Evidence, rows: Positions) -> Iterator[Summary]:
    """Subtotals that each follow their rows. Where they cover the whole table, they vouch for one another."""
    running = _running(table.moments[rows])
    # A grand total may stand on top, which is then far larger than the row below it.
    is_top_large = (np.abs(table.values[rows[0]]) > 2 * np.abs(table.values[rows[1]])).any()
    for first in (0, 1)[: 1 + is_top_large]:
        if len(found := list(_chain(table, rows, first, running))) < 2:
            continue
        places, surprises = map(np.array, zip(*found))
        below = rows[np.flatnonzero(rows == places[-1])[0] + 1 :]
        is_whole = not (table.filled[below].any(1) & ~table.is_odd[below]).any() and len(below) < _EDGE
        joint = (surprises - _PLAUSIBLE).sum() + 2 * table.is_odd[places].all()
        if is_whole and surprises.mean() > _PLAUSIBLE + 1:
            yield from (Summary(row, joint) for row, _ in found)
            return
        yield from (Summary(row, own - 3) for row, own in found)


def _chain(table: Evidence, rows: Positions, start: int, running: Floats) -> Iterator[Summary]:
    before = np.zeros((len(rows) + 1, *running.shape[1:]))  # the moments of the data before each run
    runs = 0
    while start < len(rows):
        row = int(rows[start])
        if runs:  # a second statistic of the last run, or a total of several runs
            firsts = np.r_[0, max(1, runs - _HEAD) : runs]
            surprises = table.surprise(
                np.full(len(firsts), row), before[runs] - before[firsts], means=table.is_odd[row]
            )
            best = surprises.max() - np.log10(len(firsts))
            if best >= (_PLAUSIBLE + 1 if table.is_odd[row] else _DOUBTFUL):
                yield Summary(row, best)
                start += 1
                continue
        if (link := _next_link(table, rows, start, running)) is None:
            return
        end, surprise = link
        yield Summary(int(rows[end]), surprise)
        before[runs + 1] = before[runs] + running[end] - running[start]
        start, runs = end + 1, runs + 1


def _next_link(table: Evidence, rows: Positions, start: int, running: Floats) -> tuple[int, float] | None:
    """The place of the first row that may summarise those from `start` up to it, and its surprise."""
    first = start + 1
    if (
        first < len(rows)
        and table.oddity[rows[first]] > table.oddity[rows[start]]
        and table.repeats(rows[first], rows[start])
    ):
        return first, _PLAUSIBLE + 1  # the subtotal of a single row
    while first < len(rows):
        ends = np.arange(first, min(start + 16 * (first - start + 4), len(rows)))
        surprises = table.surprise(rows[ends], running[ends] - running[start]) - np.log10(ends - start)
        if (hits := np.flatnonzero(surprises >= _PLAUSIBLE)).size:
            return int(ends[hits[0]]), surprises[hits[0]]
        first = int(ends[-1]) + 1
    return None


def _of_groups(table: Evidence, rows: Positions) -> Iterator[Summary]:
    """Rows of odd looks that summarise the rows of one label, wherever those are."""
    odd, usual = rows[table.is_odd[rows]], rows[~table.is_odd[rows]]
    for texts, codes in table.labels:
        levels = np.flatnonzero(np.bincount(codes[usual], minlength=len(texts)) > 1)
        if not 0 < (tests := len(levels) * len(odd)) <= _MOST_GROUP_TESTS:
            continue
        pairs = np.repeat(odd, len(levels)), _by_label(table, usual, codes)[np.tile(levels, len(odd))]
        best = table.surprise(*pairs, means=False).reshape(len(odd), -1).max(1)
        yield from map(Summary, odd.tolist(), best - np.log10(tests) + table.is_named[odd])
        # Averages prove less, so every group must have its own.
        surprises = table.surprise(*pairs).reshape(len(odd), -1) - np.log10(len(odd))
        yield from _one_in_each(odd[surprises.argmax(0)], surprises.max(0))


def _within_groups(table: Evidence, rows: Positions) -> Iterator[Summary]:
    """Rows that add up all others with their own label, wherever those are."""
    for _, codes in table.labels:
        members = rows[np.bincount(codes[rows])[codes[rows]] > 3]
        if members.size:
            rest = _by_label(table, rows, codes)[codes[members]] - table.moments[members]
            surprises = table.surprise(members, rest, means=False, is_strict=True)
            yield from map(Summary, members.tolist(), surprises - np.log10(len(members)))
            order = np.argsort(-surprises)
            _, firsts, sizes = np.unique(codes[members][order], return_index=True, return_counts=True)
            found = _one_in_each(members[order[firsts]], surprises[order[firsts]] - np.log10(sizes))
            # One column may add up in every group by design, as doses of 1, 2, 3 and 6 times a weight do.
            most = np.inf if table.is_witness.sum() > 1 else _DOUBTFUL
            yield from (Summary(row, min(surprise, most)) for row, surprise in found)


def _by_label(table: Evidence, rows: Positions, codes: Positions) -> Floats:
    moments = np.zeros((codes.max() + 1, *table.moments.shape[1:]))
    np.add.at(moments, codes[rows], table.moments[rows])
    return moments


def _one_in_each(rows: Positions, surprises: Floats) -> Iterator[Summary]:
    """The likeliest summaries of several groups vouch for one another."""
    if len(set(rows)) == len(rows) > 1 and surprises.min() >= _PLAUSIBLE:
        yield from (Summary(int(row), (surprises - _PLAUSIBLE).sum()) for row in rows)

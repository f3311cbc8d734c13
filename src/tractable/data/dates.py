"""Dates and times as numbers: days since the start of 1970, as in R."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

UNIT, SPAN_UNIT = "days since 1970-01-01", "days"
ORDERS = ("dmy", "mdy")
TYPES = (dt.date, np.datetime64)
SPANS = (dt.timedelta, np.timedelta64)

_EPOCH, _DAY = dt.datetime(1970, 1, 1, tzinfo=dt.UTC), dt.timedelta(days=1)
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: i for i, name in enumerate(_NAMES.split(), 1) for n in (3, 4, 9)}
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_FORMS = [
    re.compile(form + _TIME, re.ASCII)
    for form in (
        r"(?P<year>[12]\d{3})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/])(?P<next>\d\d?)(?P=mark)(?P<year>[12]\d{3})",
        r"(?P<first>\d\d?)/(?P<next>\d\d?)/(?P<year>\d\d)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>[12]\d{3})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        _WEEKDAY + r"(?P<day>\d\d?)(?:st|nd|rd|th)?[- ]?(?P<month>[a-z]{3,9})[-., ]*(?P<year>\d\d|\d{4})",
        _WEEKDAY + r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]


def days(values: NDArray[Any]) -> NDArray[np.float64]:
    """Of NumPy's dates or spans of time, with NaN for a missing one."""
    spans = values - np.datetime64(0, "D") if values.dtype.kind == "M" else values
    return np.asarray(spans / np.timedelta64(1, "D"), dtype=np.float64)


def read(value: Any, order: str | None) -> float | None:
    """The days of a date, a span or the text of a date; None if it is none of them."""
    if isinstance(value, str):
        parts = _parts(value)
        value = parts and _assembled(parts, order)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(days(np.array(value)))
    if isinstance(value, dt.date):
        moment = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
        value = (moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)) - _EPOCH
    return value / _DAY if isinstance(value, dt.timedelta) else None


def spell(value: dt.date | np.datetime64) -> str:
    """As a label: the same for a date and for its midnight."""
    return re.sub(r"( 00:00(:00)?)?(\.0+)?$", "", str(value).replace("T", " "))


def is_date(text: str) -> bool:
    return any(read(text, order) is not None for order in ORDERS)


def settle(texts: Iterable[str], given: str | None) -> tuple[str | None, str]:
    """Whether the day or the month comes first, and what leaves these dates in doubt, if anything does."""
    found = [parts for text in texts if not text[:4].isdigit() and (parts := _parts(text))]
    if any(len(parts["year"]) == 2 and 40 <= int(parts["year"]) < 69 for parts in found):
        return given, "its years have two digits, and may be in either century. Write them with four."
    pairs = [(int(parts["first"]), int(parts["next"])) for parts in found if "first" in parts]
    if not given and _may_lead_with_years(found):
        return None, (
            "its years have two digits, and may come first or last. Write them as 2024-01-31, or read the "
            "data with tractable.data.load(data, dates='dmy') if the day comes first (--dates)."
        )
    if given or all(first == second for first, second in pairs):
        return given or ORDERS[0], ""
    proven = [order for place, order in enumerate(ORDERS) if any(pair[place] > 12 for pair in pairs)]
    if len(proven) == 1:
        return proven[0], ""
    if proven:
        return None, "some of its dates have the day first, and some the month. Write them as 2024-01-31."
    return None, (
        "the day or the month may come first, and no date in the column settles it. Write them as "
        "2024-01-31, or read the data with tractable.data.load(data, dates='dmy') or dates='mdy' (--dates)."
    )


def _may_lead_with_years(found: list[dict[str, str]]) -> bool:
    """As in 24/01/31 and 24/02/01: what stands first varies far less than what stands last."""
    dates = {
        (int(x.get("first") or x["day"]), int(x.get("next") or x["month"]), int(x["year"]))
        for x in found
        if len(x["year"]) == 2 and x.get("month", "0").isdigit()
    }
    if not dates or not all(month <= 12 and 1 <= last <= 31 for _, month, last in dates):
        return False
    first, _, last = np.ptp(list(dates), axis=0)
    return bool(last > 2 * first + 5)


def _parts(text: str) -> dict[str, str] | None:
    text = " ".join(text.lower().split())
    return next((match.groupdict("") for form in _FORMS if (match := form.fullmatch(text))), None)


def _assembled(parts: dict[str, str], order: str | None) -> dt.datetime | None:
    if "first" in parts:
        is_month_first = order == "mdy" if order else int(parts["next"]) > 12
        day, month = (parts["next"], parts["first"]) if is_month_first else (parts["first"], parts["next"])
    else:
        day, month = parts["day"], parts["month"]
    year, hour, minute = (int(parts[name] or 0) for name in ("year", "hour", "minute"))
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    ahead = (60 * int(parts["hours"] or 0) + int(parts["minutes"] or 0)) * (-1 if parts["sign"] == "-" else 1)
    try:
        start = dt.datetime(year, _MONTHS.get(month) or int(month), int(day), hour, minute)
        return start + dt.timedelta(minutes=-ahead, seconds=float(parts["second"].replace(",", ".") or 0))
    except (ValueError, OverflowError):
        return None

"""Numbers that are written with a unit, a currency or a percent sign."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tractable.data import spelling

_CURRENCY = (
    r"[A-Z]{0,2}[$¢£¥\u20a0-\u20c0]|kr\.?|Rs\.?|zł|Kč"
    r"|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|KRW|HKD|SGD"
)
_KNOWN = re.compile(
    rf"{_CURRENCY}|[%‰％\"″′]|° ?[CF]?|[kMGT]B|(?:[kM]?(?:Hz|Pa|Wh)|[kMm][WVJ])|mmHg|bn|[km]"
    r"|(?i:[kmµμun]?g|[kcmµμn]?m[23²³]?|[mdcµμ]?l|[mµμ]?mol|m?s|sec|min|hr?|yr|lb|oz|ft|in|mi|ha|mph|kph"
    r"|k?cal|ppm|bpm|second|minute|hour|day|week|month|year)"
)
_NUMBER = r"[-+−]?[.,]?\d(?:[\d.,'’ \xa0\u202f]*\d)?(?:[eE][-+]?\d+)?"
_WORD = r"[^\W\d_]+\.?"
_MORE = r"/\w+|\^-?\d| [^\W\d_]\w*\.?"  # as in kg/m^2 and sq ft
_BEFORE = re.compile(
    rf"(?P<sign>[-+−]?)(?P<unit>{_CURRENCY}|%)(?P<space>\s*)(?P<number>{_NUMBER})"
    r"(?P<rest> ?(?i:[kmb]|bn|thousand|[mb]illion)|/\w+)?"
)
_AFTER = re.compile(
    rf"(?P<sign>)(?P<number>{_NUMBER})(?P<space>\s*)"
    rf"(?P<unit>(?:{_CURRENCY}|[%‰％\"″′]|° ?[CF]?|[kcm]?m[23]|{_WORD})(?:{_MORE})*)"
)


class Amount(NamedTuple):
    number: str
    unit: str
    is_spaced: bool


def split(text: str) -> Amount | None:
    """The parts of text such as 6.1 kg, -$1,200 or 12%. Accountants put a loss in brackets."""
    text = text.strip()
    is_loss = text.startswith("(") and text.endswith(")")
    text = text[1:-1] if is_loss else text
    match = (_BEFORE.fullmatch(text) or _AFTER.fullmatch(text)) if len(text) < 60 else None
    if match is None or spelling.is_word(number := "-" * is_loss + match["sign"] + match["number"]):
        return None
    if is_loss and not is_currency(match["unit"]):
        return None
    rest = (match.groupdict().get("rest") or "").strip()
    unit = match["unit"] + " " * rest[:1].isalpha() + rest
    return Amount(number, unit, bool(match["space"]))


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def is_known(unit: str) -> bool:
    first = unit.partition("/")[0]
    return is_currency(first.partition(" ")[0]) or _KNOWN.fullmatch(_singular(first)) is not None


def same(unit: str, other: str) -> bool:
    """As day and days are. Case tells mg from Mg, but not kg from KG, nor mg/dl from mg/dL."""
    unit, other = (re.sub("[µμ]", "u", re.sub(r"L\b", "l", _singular(x))) for x in (unit, other))
    return unit == other or (unit.lower() == other.lower() and not unit.lower().startswith("m"))


def commonest(words: Sequence[str]) -> str:
    """The unit of most of these words, or "" if they are names, as 1st, 2B and 1990s are."""
    amounts = [amount for word in words if (amount := split(word))]
    if 2 * len(amounts) <= len(words) or all(word.endswith("0s") for word in words):
        return ""
    unit = Counter(amount.unit for amount in amounts).most_common(1)[0][0]
    if 2 * sum(is_known(amount.unit) for amount in amounts) > len(words):
        return unit
    # Names seldom have decimals, so these are measurements even if their units differ, which is an error.
    fractions = {x.number for x in amounts if x.is_spaced and not x.number.isdigit()}
    if len(fractions) > max(0.5 * len(words), 2 * len({x.unit for x in amounts}) - 1):
        return unit
    sharing = [amount for amount in amounts if same(amount.unit, unit)]
    is_measure = all(x.is_spaced for x in sharing) or not all(x.number.isdigit() for x in sharing)
    return unit if is_measure and len(sharing) > max(1, 0.9 * len(words)) else ""


def _singular(unit: str) -> str:
    unit = unit.removesuffix(".")
    return unit.removesuffix("s") if len(unit) > 2 and "/" not in unit else unit

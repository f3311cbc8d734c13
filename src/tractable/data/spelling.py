"""How people spell numbers and missing values."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

# Missing wherever they stand.
BLANKS = frozenset({"", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "\\N"})
# Missing among numbers, in any case, but possible names among words: Namibia, no treatment, Rh negative.
_GAPS = ("na", "n.a.", "none", "missing", "#na", "#null!", ".", "..", "?", "-", "--", "–", "—")
LIKELY_BLANKS = frozenset({"NA", "n.a.", "#NA", "#NULL!", ".", "..", "?"})
"""Those of them that seldom name a category."""
# Beside these, NA is Namibia or North America: the countries of ISO 3166, then other codes of places.
_PLACES = (
    "AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT "
    "BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH "
    "ER ES ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT "
    "HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS "
    "LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV MW MX MY MZ NA NC NE NF NG NI "
    "NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY QA RE RO RS RU RW SA SB SC SD SE SG "
    "SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG "
    "UM US UY UZ VA VC VE VG VI VN VU WF WS XK YE YT ZA ZM ZW "
    "AN EL EU OC UK XK AMER ANZ APAC APJ ASIA EMEA LAC LATAM MEA MENA ROW"
)
_CONSTANTS = {
    **dict.fromkeys([*map(str.lower, BLANKS), *_GAPS], math.nan),
    **{sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")},
    "true": 1.0,
    "false": 0.0,
}
MISSING_PATTERN = f"(?i)^({'|'.join(map(re.escape, [*sorted(BLANKS), *_GAPS]))})$"
OTHER_MARK = {".": ",", ",": "."}
# The typographic minus and the full-width forms. NFKC would go too far, and read 10² as 102.
_TO_ASCII = {ord("−"): "-", **{code + 0xFEE0: chr(code) for code in range(33, 127)}}
_HUNDREDS, _WHOLE = r"^\s*[-+]?[1-9]\d\d\s*$", r"^\s*[-+]?[1-9]\d*\s*$"


class DecimalMark(NamedTuple):
    """The mark that a file seems to use, and whether that is sure enough to make the other one thousands."""

    mark: str = "."
    is_sure: bool = False

    def may_group(self, occurs: Callable[[str], bool]) -> bool:
        """Whether the mark may stand between thousands after all, in a column where these patterns occur.

        A comma always may. A point is doubted beside whole hundreds, as in 979 and 2.011, and where
        it is padded with zeros but a whole number is not, as in 95 and 1.200.
        """
        if self.is_sure or not occurs(rf"\d[{self.mark}]\d"):
            return False
        return self.mark == "," or occurs(_HUNDREDS) or (occurs(r"\.\d\d0\s*$") and occurs(_WHOLE))


POINT = DecimalMark()


def is_gap(text: str) -> bool:
    """Whether it would be missing among numbers."""
    return text.lower() in _GAPS


def likely_blanks(labels: Collection[str]) -> frozenset[str]:
    """The labels, such as R's NA, that more likely mark a gap. Among places such as DE, NA is one too."""
    found = LIKELY_BLANKS.intersection(labels)
    return found - {"NA"} if "NA" in found and are_places(labels) else found


def are_places(labels: Collection[str]) -> bool:
    """Whether most labels, and nearly all of those in capitals, are codes of countries or regions."""
    others = set(labels) - LIKELY_BLANKS - BLANKS
    count = len(others.intersection(_PLACES.split()))
    return count > max(0.5 * len(others), 0.9 * sum(map(str.isupper, others)))


def folded(label: str) -> str:
    """The same for labels that differ only in case, width or a final full stop."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


@cache
def _number_pattern(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}([{OTHER_MARK[mark]}'’ \xa0\u202f])(?:\d{{2,3}}\1)*\d{{3}}"
    return re.compile(rf"[+-]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?")


def read_number(text: str, mark: str = ".") -> float | None:
    """The number that `text` spells with this decimal mark: NaN if missing, None if it is a word."""
    text = (text if text.isascii() else text.translate(_TO_ASCII)).strip().lower()
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    match = _number_pattern(mark).fullmatch(text)
    if match is None:
        return None
    if match[1]:
        text = text.replace(match[1], "")
    return float(text.replace(",", "."))


def is_word(text: str) -> bool:
    """Whether `text` is neither a missing value nor a number, under either decimal mark."""
    return read_number(text, ".") is None and read_number(text, ",") is None


def is_number(text: str) -> bool:
    """Whether `text` is a number in digits, under either decimal mark."""
    return any(map(str.isdigit, text)) and not is_word(text)


def proves(text: str, mark: str) -> bool:
    """Whether `text` is a number under this decimal mark alone, as 0,5 and 1.234,5 are, and 1,234 is not."""
    return read_number(text, mark) is not None and read_number(text, OTHER_MARK[mark]) is None


def column_mark(texts: list[str], usual: DecimalMark, *, is_money: bool = False) -> str | None:
    """The decimal mark of one column, by its own cells or else by its file; None if it is in doubt."""
    other = OTHER_MARK[usual.mark]
    if not any(other in text and is_number(text) for text in texts):
        if usual.is_sure or any(proves(text, usual.mark) for text in texts if usual.mark in text):
            return usual.mark
        is_marked = any(usual.mark in text and is_number(text) for text in texts)
        may_group = usual.may_group(lambda pattern: any(map(re.compile(pattern).search, texts)))
        return None if is_marked and (may_group or is_money) else usual.mark
    votes = {mark: sum(proves(text, mark) for text in texts) for mark in (usual.mark, other)}
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    return usual.mark if usual.is_sure else None

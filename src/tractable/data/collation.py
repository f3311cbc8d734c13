"""The order of text in R under an English locale, which is Unicode's default order. No locale is consulted.

Letters decide first, then accents, then case, with lower case first.
"""

from __future__ import annotations

import unicodedata
from functools import cache

_SIGNS = "\t\n\r _-–—,;:!¡?¿.·'‘’\"“”«»()[]{}§¶@*/\\&#%‰`^°©®+±÷×<=>|~−≤≥¤¢$£¥€"
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335"
# Letters that Unicode does not decompose, but sorts as another with an accent.
_VARIANTS = str.maketrans(
    {"ø": "o\u0338", "ł": "l\u0335", "đ": "d\u0335", "ħ": "h\u0335", "ð": "d\u036f", "ς": "σ"}
    | {"æ": "a\u036fe", "œ": "o\u036fe", "ß": "s\u036fs"}
)
_OWN_LETTERS = {"ı": "i", "ŋ": "n", "й": "и", "і": "и", "є": "е"}  # each follows the one that is given
_FIRST_SYMBOL, _FIRST_DIGIT, _FIRST_LETTER = 2**8, 2**21, 2**22

Weights = tuple[int, ...]


def sort_key(text: str) -> tuple[list[int], list[int], list[int], str]:
    """Sorts "no" before "Yes", and "é" before "f"."""
    letters: list[int] = []
    accents: list[int] = []
    cases: list[int] = []
    for letter, accent, case in map(_weights, text):
        letters += letter
        accents += accent
        cases += case
    return letters, accents, cases, text


@cache
def _weights(character: str) -> tuple[Weights, Weights, Weights]:
    lower = character.lower()
    case = (int(lower != character),)
    if lower in _OWN_LETTERS:
        return (_rank(_OWN_LETTERS[lower]) + 1,), (0,), case
    parts = unicodedata.normalize("NFKD", lower).translate(_VARIANTS)
    letters = tuple(_rank(part) for part in parts if not unicodedata.combining(part))
    accents = tuple(
        _ACCENTS.find(part) + 1 or ord(part) * bool(unicodedata.combining(part)) for part in parts
    )
    return letters, accents, case


def _rank(character: str) -> int:
    if character in _SIGNS:
        return _SIGNS.index(character)
    if character.isdecimal():
        return _FIRST_DIGIT + int(character)
    is_letter = unicodedata.category(character)[0] in "LM"
    return _FIRST_LETTER + 2 * ord(character) if is_letter else _FIRST_SYMBOL + ord(character)

"""The order of text in R under an English locale, which is Unicode's default order. No locale is consulted.

Letters decide first, then accents, then case, with lower case first.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Collection

_SIGNS = "\t\n\r _-–—,;:!¡?¿.·'‘’\"“”«»()[]{}§¶@*/\\&#%‰`^°©®+±÷×<=>|~−≤≥¤¢$£¥€"
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335"
# Letters that Unicode does not decompose, but sorts as another with an accent.
_VARIANTS = str.maketrans(
    {"ø": "o\u0338", "ł": "l\u0335", "đ": "d\u0335", "ħ": "h\u0335", "ð": "d\u036f", "ς": "σ"}
    | {"æ": "a\u036fe", "œ": "o\u036fe", "ß": "s\u036fs"}
)
_OWN_LETTERS = {"ı": "i", "ŋ": "n", "й": "и", "і": "и", "є": "е"}  # each follows the one that is given


def sort(texts: Collection[str]) -> list[str]:
    """With "no" before "Yes", and "é" before "f"."""
    by_letters = {text.translate(_LETTERS): text for text in texts}
    if len(by_letters) == len(texts):
        return [by_letters[key] for key in sorted(by_letters)]
    return sorted(texts, key=lambda text: (text.translate(_LETTERS), _accents(text), text.swapcase(), text))


class _Letters(dict[int, str]):
    """For `str.translate`: for each character, text that sorts by code point as its letters should."""

    def __missing__(self, code: int) -> str:
        lower = chr(code).lower()
        if lower in _OWN_LETTERS:
            self[code] = _weight(_OWN_LETTERS[lower])[:-1] + "1"
        else:
            self[code] = "".join(_weight(part) for part in _parts(lower) if not unicodedata.combining(part))
        return self[code]


_LETTERS = _Letters()


def _parts(text: str) -> str:
    return unicodedata.normalize("NFKD", text.lower()).translate(_VARIANTS)


def _weight(character: str) -> str:
    """Signs, other symbols, digits and then letters."""
    if character in _SIGNS:
        return f"0{chr(_SIGNS.index(character))}"
    if character.isdecimal():
        return f"2{int(character)}"
    return f"3{character}0" if unicodedata.category(character)[0] in "LM" else f"1{character}"


def _accents(text: str) -> list[int]:
    return [
        (_ACCENTS.find(part) + 1 or ord(part)) * bool(unicodedata.combining(part)) for part in _parts(text)
    ]

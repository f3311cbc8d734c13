"""Mathematics in three scripts at once. Users' text enters only through `word`, which escapes it."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from tractable.results.markup import latex_text
from tractable.results.tables import printable

RELATION, SUM, PRODUCT, POWER, ATOM = range(5)

_GREEK = {
    name: unicodedata.lookup(f"greek {case} letter {name.lower().replace('lambda', 'lamda')}")
    for case, names in {
        "small": "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi "
        "chi psi omega",
        "capital": "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
    }.items()
    for name in names.split()
}
_GREEK_NAMES = {letter: name for name, letter in _GREEK.items()}


class Math(NamedTuple):
    text: str
    latex: str
    html: str
    binding: int = ATOM
    """How tightly it holds together, which decides where brackets are needed."""

    def of(self, *parts: Math) -> Math:
        """Taking this as a template, with the parts in place of `#0`, `#1` and so on."""

        def fill(template: str, *texts: str) -> str:
            return re.sub(r"#(\d+)", lambda match: texts[int(match[1])], template)

        text, latex, markup = map(fill, self[:3], *(part[:3] for part in parts))
        return Math(text, latex, markup, self.binding)

    def within(self, binding: int) -> Math:
        return self if self.binding >= binding else BRACKETS.of(self)


def sign(text: str, latex: str | None = None, markup: str | None = None, binding: int = ATOM) -> Math:
    """Our own symbols and templates."""
    return Math(text, latex or text, markup or html.escape(text), binding)


BRACKETS = sign("(#0)")
ROOT = sign("sqrt(#0)", r"\sqrt{#0}", '√<span class="root">#0</span>')
TRANSPOSED = sign("#0'", r"{#0}^\top", "#0<sup>T</sup>")
COMMA = sign(", ")
DOTS = sign("...", r"\dots", "…")
WHOLE_AXIS = sign(":", r"\cdot", "·")


def word(text: str) -> Math:
    shown = printable(text).replace("\n", " ")
    return Math(shown, rf"\text{{{latex_text(shown)}}}", html.escape(shown))


def _letter(text: str) -> Math:
    if (greek := _GREEK_NAMES.get(text, text)) in _GREEK:
        return Math(text, "{\\" + greek + "}", f"<i>{_GREEK[greek]}</i>")
    return Math(text, text, f"<i>{text}</i>") if re.fullmatch("[A-Za-z]", text) else word(text)


def name(text: str, subscripts: Iterable[Math] = ()) -> Math:
    """`sigma_y` is set as a sigma with y below it; a longer name stays as it was typed."""
    indices = list(subscripts)
    parts = re.fullmatch(r"([^\W\d_]+)(?:_(\w+)|(\d+))", text)
    if parts and (len(parts[1]) == 1 or parts[1] in _GREEK):
        head, below = _letter(parts[1]), [_letter(parts[2] or parts[3]), *indices]
    else:
        head, below = _letter(text), indices
    plain = subscripted(word(text), indices).text
    return subscripted(head, below)._replace(text=plain)


def subscripted(base: Math, subscripts: list[Math]) -> Math:
    if not subscripts:
        return base
    return sign("#0[#1]", "{#0}_{#1}", "#0<sub>#1</sub>").of(base.within(ATOM), joined(subscripts, sign(",")))


def number(value: float) -> Math:
    text = f"{value + 0.0:.4g}" if value % 1 or abs(value) >= 1e7 else f"{value + 0.0:.0f}"
    latex = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text).replace("inf", r"\infty")
    binding = PRODUCT if value < 0 or "e" in text else ATOM
    return Math(text, latex, text.replace("-", "−").replace("inf", "∞"), binding)


def joined(parts: Iterable[Math], separator: Math = COMMA) -> Math:
    scripts = list(zip(*(part[:3] for part in parts))) or [(), (), ()]
    text, latex, markup = (between.join(script) for between, script in zip(separator[:3], scripts))
    return Math(text, latex, markup, RELATION)


def call(function: str, arguments: Iterable[Math]) -> Math:
    return sign("#0(#1)").of(word(function), joined(arguments))

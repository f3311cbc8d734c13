"""The rows of a formula's data, and the value of a tree on them."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from tractable.data import Column, Dataset, spelling
from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.frontends.formula import factors, intervals
from tractable.frontends.formula.bases import TRANSFORMS
from tractable.frontends.formula.factors import Factor, composed
from tractable.frontends.formula.specification import Encoding, Variable
from tractable.frontends.formula.tree import BRACKETS, WORD, Call, Name, Tree, columns, is_call, spell
from tractable.frontends.formula.vocabulary import (
    CONSTANTS,
    ELEMENTWISE,
    FACTORS,
    LOGICALS,
    OPERATORS,
    unknown_function,
)
from tractable.graph import listing

if TYPE_CHECKING:
    from tractable.data.tall import TallTable

_Value = TypeVar("_Value")


class Frame:
    """`inputs` are the columns that no row may lack. What `encoding` lacks is learnt from these rows."""

    table: TallTable | None = None
    """All the training rows, where these are only a few that have every level."""

    def __init__(
        self,
        data: Dataset,
        inputs: Sequence[str],
        optional: Sequence[str],
        drop_missing: bool,
        encoding: Encoding,
        groups: Collection[str] = (),
        is_training: bool = True,
    ) -> None:
        self.encoding, self.is_training, self.notes = encoding, is_training, list[str]()
        self.data, self._factors = data, dict[Tree, Factor]()
        self._unread: Array | bool = False
        """The rows in which ifelse() does not take the side that is being computed."""
        require_columns(data, inputs)
        names = {composed(name): name for name in data}
        present = [name for name in (*inputs, *optional) if composed(name) in names]
        self.columns = {name: data[names[composed(name)]] for name in present}
        self.size = _common_length(list(self.columns.values()) or list(data.values()))
        blanks = {name: self._read_blanks(name, name in groups) for name in present}
        gaps = {name: gap for name in inputs if (gap := _gaps(self.columns[name], name in groups)).any()}
        if gaps and not drop_missing:
            places = (f"'{name}' is missing in {self.rows(gap)}" for name, gap in gaps.items())
            advice = ", or leave out such rows with drop_missing=True (--drop-missing)" * self.is_training
            spelt = sorted({blank for name in gaps for blank in blanks.get(name, ())})
            label = "".join(f" If '{blank}' is a category, rename it." for blank in spelt[:1])
            raise InputError(f"{'; '.join(places)}. Fill in the values{advice}.{label}")
        if gaps:
            kept = np.flatnonzero(~np.any(list(gaps.values()), axis=0))
            count = f"{self.size - kept.size:,} of {self.size:,} rows"
            self.notes.append(f"Left out for a missing {listing(list(gaps))}: {count}.")
            self.columns = {name: column.take_rows(kept) for name, column in self.columns.items()}
            self.size = kept.size
        if not self.size:
            raise InputError(f"The data have no {'complete ' * bool(gaps)}rows.")

    def _read_blanks(self, name: str, is_group: bool) -> list[str]:
        """R writes a missing word as NA, which must not become a category."""
        column = self.columns[name]
        blanks = _recall(self.encoding.blanks, name, lambda: self._likely_blanks(column, is_group))
        # New rows may hold no word but a level such as "none", and would then pass for missing numbers.
        if blanks or any(map(spelling.is_gap, self.encoding.levels.get(name, ()))):
            self.columns[name] = column.with_blanks(blanks)
        return blanks

    def _likely_blanks(self, column: Column, is_group: bool) -> list[str]:
        has_none = is_group and spelling.LIKELY_BLANKS.isdisjoint(column.levels()[0])  # as in _gaps
        return [] if has_none else sorted(column.likely_blanks())

    def everywhere(self, names: Sequence[str]) -> Frame:
        """A frame that has these columns for all training rows."""
        if self.table is None or not names:
            return self
        return Frame(self.table.whole(list(dict.fromkeys(names))), (), names, False, self.encoding)

    def chunks(self, names: Sequence[str]) -> Iterable[Frame]:
        """Frames that together have these columns for all training rows."""
        if self.table is None or not names:
            return [self]
        return (Frame(rows.dataset(), names, (), False, self.encoding) for rows in self.table.chunks(names))

    def rows(self, chosen: Array, most: int = 6) -> str:
        """The rows as their source counts them."""
        places, describe = np.flatnonzero(chosen), next(iter(self.columns.values())).describe_row
        more = [f"{places.size - most:,} more"] * (places.size > most)
        return listing([*(describe(int(place)) for place in places[:most]), *more])

    def require(self, tree: Tree, values: Array, holds: Array, rule: str) -> None:
        if not holds.all():
            value = values[np.argmin(holds)]
            raise InputError(f"'{spell(tree)}' is {value:g} in {self.rows(~holds, 1)}, but {rule}")

    def is_factor(self, tree: Tree) -> bool:
        if is_call(tree, "ifelse"):
            sides = [side for name, side in factors.arguments(tree).items() if name != "test"]
            return any(isinstance(side, str) or self.is_factor(side) for side in sides)
        if not isinstance(tree, Name):
            return is_call(tree, *FACTORS, "cut")
        column = self._column(tree)
        return _recall(self.encoding.is_factor, tree.text, lambda: bool(column.declared or column.is_text))

    def kind(self, tree: Tree) -> Literal["number", "basis", "factor", "logical"]:
        if self.is_factor(tree):
            return "factor"
        return "logical" if self._is_logical(tree) else "number" if self._width(tree) is None else "basis"

    def _is_logical(self, tree: Tree) -> bool:
        if is_call(tree, BRACKETS, "I") and tree.arguments:
            return self._is_logical(tree.arguments[0])
        return holds_truths(self._column(tree)) if isinstance(tree, Name) else is_call(tree, *LOGICALS)

    def labels(self, variable: Variable) -> list[str]:
        """Of its levels, or of its columns."""
        if variable.has_levels:
            return ["FALSE", "TRUE"] if variable.kind == "logical" else self.factor(variable.tree).levels
        return [str(column + 1) for column in range(self._width(variable.tree) or 1)]

    def codes(self, variable: Variable) -> Array:
        """Each row's place among the `labels` of a factor or a logical."""
        if variable.kind == "factor":
            return self.factor(variable.tree).codes
        values = self.numbers(variable.tree)
        self.require(variable.tree, values, (values == 0) | (values == 1), "it must be TRUE or FALSE.")
        return values

    def sum(self, trees: Sequence[Tree]) -> Array:
        return sum(map(self.numbers, trees), np.broadcast_to(0.0, self.size))

    def product(self, trees: Sequence[Tree]) -> Array:
        return np.asarray(math.prod(map(self.numbers, trees), start=np.ones(self.size)))

    def factor(self, tree: Tree, *, extensible: bool = False) -> Factor:
        """With the levels of the training rows. If `extensible`, new ones follow them."""
        if (found := self._factors.get(tree)) is None:
            found = self._factors[tree] = self.categories(tree)
            self._note_lookalikes(tree, found.levels)
        known = self.encoding.levels.setdefault(spell(tree), found.levels)
        return self.recoded(tree, found, list(dict.fromkeys(known + found.levels)) if extensible else known)

    def numbers(self, tree: Tree) -> Array:
        """One finite number a row, or NaN where a column that it reads is missing."""
        values = self.basis(tree)
        if values.ndim > 1:
            raise InputError(f"{spell(tree)} has several columns, but one number a row is needed here.")
        return values

    def basis(self, tree: Tree) -> Array:
        """As `numbers`, but a spline or a polynomial has an axis for its columns before that of the rows."""
        with np.errstate(all="ignore"):
            values = self._evaluate(tree)
        values = np.broadcast_to(values, (*values.shape[:-1], self.size))
        if values.ndim == 1 and not (finite := np.isfinite(values) | self._unread).all():
            for name in columns(tree):
                finite |= self.columns[name].missing()
            self.require(tree, values, finite, "it must be a finite number.")
        return values

    def _width(self, tree: Tree) -> int | None:
        """The number of columns of a spline or a polynomial, without computing them."""
        if not is_call(tree, *TRANSFORMS) or (width := TRANSFORMS[tree.function].width) is None:
            return None
        _check_arguments(tree, TRANSFORMS[tree.function].learn)
        return int(self._with_options(tree, width))

    def _column(self, name: Name) -> Column:
        if name.text not in self.columns:
            raise InputError(f"The formula needs '{name.text}', which is not in the data.")
        return self.columns[name.text]

    def _evaluate(self, tree: Tree) -> Array:
        if isinstance(tree, Name):
            return self._column(tree).numbers()
        if isinstance(tree, str):
            raise InputError(f"{tree!r} is text, where a number is needed. A name goes between backticks.")
        if not isinstance(tree, Call):
            return np.array([tree], dtype=float)
        function, arguments = tree.function, tree.arguments
        if function in TRANSFORMS:
            return self._transformed(tree)
        if function == WORD and arguments[0] in CONSTANTS:
            return np.array([CONSTANTS[str(arguments[0])]])
        if function == "%in%":
            return self._is_among(*arguments)
        if function in ("==", "!=") and isinstance(arguments[1], str):
            return abs(self._is_among(*arguments) - float(function == "!="))
        if self.is_factor(tree) or function == "offset":
            raise InputError(f"{spell(tree)} is a term, and cannot be used as a number.")
        if function == "ifelse":
            return self._chosen(**factors.arguments(tree))
        if function in OPERATORS:
            if tree.options or not arguments:
                raise InputError(f"{spell(tree)}: {function}() takes numbers and columns, without options.")
            operands = [self.numbers(argument) for argument in arguments]
            return np.where(np.isnan(sum(operands)), np.nan, OPERATORS[function](*operands))
        if function not in ELEMENTWISE:
            if not function[0].isidentifier():
                raise InputError(f"{spell(tree)} is a term, and cannot be used as a number.")
            raise unknown_function(function)
        if len(arguments) != 1 or tree.options:
            raise InputError(f"{spell(tree)}: {function}() takes one argument.")
        if function.startswith("as.") and self.is_factor(arguments[0]):  # R gives its codes, not its labels
            raise InputError(f"{spell(tree)}: it is a factor. Give the numbers that you mean as a column.")
        return np.asarray(ELEMENTWISE[function](self.numbers(arguments[0])))

    def _is_among(self, tree: Tree, listed: Tree) -> Array:
        """1 or 0, and NaN where it is missing."""
        items = listed.arguments if is_call(listed, "c") else [listed]
        if not any(isinstance(item, str) for item in items):
            values = self.numbers(tree.arguments[0] if is_call(tree, *FACTORS) else tree)
            return np.where(np.isnan(values), np.nan, np.isin(values, self.constant(listed)))
        (levels, codes, _), wanted = self.factor(tree, extensible=True), factors.labels(listed)
        for label in (label for label in wanted if label not in levels):
            raise InputError(f"{spell(tree)} has no level '{label}'.{suggestion(label, levels)}")
        return np.where(codes < 0, np.nan, np.isin(codes, list(map(levels.index, wanted))))

    def _chosen(self, test: Tree, yes: Tree, no: Tree) -> Array:
        """Each side need be finite only in the rows that take it."""
        truths, unread, sides = self.numbers(test), self._unread, []
        try:
            for side, is_other in ((yes, truths == 0), (no, truths != 0)):
                self._unread = unread | is_other
                sides.append(self.numbers(side))
        finally:
            self._unread = unread
        return np.where(np.isnan(truths), np.nan, np.where(truths, *sides))

    def _transformed(self, call: Call) -> Array:
        transform = TRANSFORMS[call.function]
        _check_arguments(call, transform.learn)
        x = self.numbers(call.arguments[0])

        def learn() -> Any:
            x = self.everywhere(columns(call)).numbers(call.arguments[0])
            learnt = self._with_options(call, functools.partial(transform.learn, x[~np.isnan(x)]))
            return {name: np.asarray(value).tolist() for name, value in learnt.items()}

        return transform.apply(x, **_recall(self.encoding.transforms, spell(call), learn))

    def _with_options(self, call: Call, function: Callable[..., Any]) -> Any:
        try:
            options = {name: self.constant(value) for name, value in call.options}
            return function(*map(self.constant, call.arguments[1:]), **options)
        except InputError as error:
            raise InputError(f"{spell(call)}: {error}") from None

    def constant(self, tree: Tree) -> Any:
        """A number or, from `c()`, `seq()` or `a:b`, several."""
        if columns(tree):
            raise InputError(f"{spell(tree)} must be a number, not a column.")
        if is_call(tree, "c"):
            return np.hstack([[], *map(self.constant, tree.arguments)])
        if is_call(tree, "seq", ":"):
            return intervals.sequence(tree, self.constant)
        return float(spell(tree) if spell(tree) in ("Inf", "-Inf") else self.numbers(tree)[0])

    def categories(self, tree: Tree) -> Factor:
        if isinstance(tree, Name):
            column = self._column(tree)
            return Factor(*column.levels(), bool(column.declared and column.declared.is_ordered))
        if isinstance(tree, Call) and self.is_factor(tree):
            return factors.made_by(self, tree)
        values = self.numbers(tree)
        distinct = np.unique(values[~np.isnan(values)])
        codes = np.where(np.isnan(values), -1, np.searchsorted(distinct, values))
        return Factor([spell(value) for value in distinct.tolist()], codes)

    def _note_lookalikes(self, tree: Tree, levels: list[str]) -> None:
        """They may be slips of the hand, or as different as the alleles A and a."""
        if isinstance(tree, Name) and "NA" in levels and not self.columns[tree.text].declared:
            self.notes.append(f"{spell(tree)} has 'NA', which counts as a label, not as missing.")
        seen: dict[str, str] = {}
        for level in levels:
            twin = seen.setdefault(spelling.folded(level), level)
            if twin != level:
                self.notes.append(
                    f"{spell(tree)} has both '{twin}' and '{level}', which count as two levels."
                )
                return

    def recoded(self, tree: Tree, found: Factor, levels: list[str]) -> Factor:
        if found.levels == levels:
            return found
        places = {level: place for place, level in enumerate(levels)}
        codes = np.array([*(places.get(level, -1) for level in found.levels), -1])[found.codes]
        if (unknown := (codes < 0) & (found.codes >= 0)).any():
            level = found.levels[found.codes[unknown.argmax()]]
            raise InputError(
                f"{spell(tree)} is '{level}' in {self.rows(unknown, 1)}, not one of {listing(levels)}."
                + suggestion(level, levels)
            )
        return found._replace(levels=levels, codes=codes)


def require_columns(data: Dataset, names: Sequence[str]) -> None:
    known = set(map(composed, data))
    for name in (name for name in names if composed(name) not in known):
        hint = suggestion(name, data) or f" They have {listing(list(data)) or 'no columns'}."
        raise InputError(f"The formula needs '{name}', which is not in the data.{hint}")


def _gaps(column: Column, is_group: bool) -> Array:
    """A group's labels need never be read as numbers, which in a large file takes time."""
    return column.levels()[1] < 0 if is_group else column.missing()


def _common_length(used: list[Column]) -> int:
    for column in used:
        if len(column.shape) != 1 or column.shape != used[0].shape:
            other = f", and '{used[0].name}' has shape {used[0].shape}" * (column is not used[0])
            raise InputError(
                f"A formula needs one value a row, but '{column.name}' has shape {column.shape}{other}."
            )
    return used[0].shape[0] if used else 0


def _check_arguments(call: Call, function: Callable[..., Any]) -> None:
    signature = inspect.signature(function)
    try:
        signature.bind(call.arguments[0], *call.arguments[1:], **dict(call.options))
    except (TypeError, IndexError):
        options = listing([f"{name}=" for name in list(signature.parameters)[1:]])
        raise InputError(
            f"{spell(call)}: {call.function}() takes a column{' and the options ' * bool(options)}{options}."
        ) from None


def _recall(table: dict[str, _Value], key: str, learn: Callable[[], _Value]) -> _Value:
    if key not in table:
        table[key] = learn()
    return table[key]


def holds_truths(column: Column) -> bool:
    """As opposed to the numbers 0 and 1."""
    if column.is_text or column.numbers()[0] not in (0, 1):
        return False
    first = column.take_rows(np.zeros(1, np.intp)).cells.distinct()[0][0]
    return str(first).strip().lower() in ("true", "false")

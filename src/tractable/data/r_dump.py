"""R's `dump` and `dput` files, and WinBUGS's `list(...)`.

Both write a matrix as `structure(values, .Dim = ...)`, but R fills it by column and WinBUGS by row. The order
is taken from the caller, from a comment, or from syntax that only R uses. Otherwise it is an error.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tractable import limits
from tractable.data.cells import Cells
from tractable.data.column import Column, Declared
from tractable.data.dataset import Dataset
from tractable.data.memory import from_mapping
from tractable.data.r_syntax import Call, Parser
from tractable.errors import InputError

Array = NDArray[np.object_]


def read_r_dump(text: str, source: str, order: str | None) -> Dataset:
    """The variables in a file of assignments, or the members of its lists or its data frame."""
    declared = re.search(r"(?im)^\s*#\s*order\s*[:=]\s*(row|column)\b", text)
    parser = Parser(text, source)
    evaluator = _Evaluator(parser, order or (declared[1].lower() if declared else None))
    variables: dict[str, Any] = {}
    statements = parser.statements()
    if not statements:
        raise InputError(f"{source} is empty.")
    for name, node in statements:
        evaluator.is_assigned = name is not None
        value = evaluator.evaluate(node)
        if name is None and not isinstance(value, dict):
            raise InputError(
                f"{source} has a value without a name. Write `y <- c(1, 2)` or `list(y = c(1, 2))`."
            )
        members = value if isinstance(value, dict) else {str(name): value}
        if repeated := members.keys() & variables.keys():
            raise InputError(f"{source} defines '{min(repeated)}' more than once.")
        variables.update(members)
    lists = {
        name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in variables.items()
    }
    return from_mapping(lists, is_table=evaluator.saw_frame and len(statements) == 1)


class _Evaluator:
    """Gives each call its value: an array of Python objects, or a dict for a list with names."""

    def __init__(self, parser: Parser, order: str | None) -> None:
        self._parser, self._order = parser, order
        self._member: str | None = None  # the name within a list that is being evaluated
        self.is_assigned = False
        self.saw_frame = False

    def evaluate(self, node: Any) -> Any:
        if not isinstance(node, Call):
            return node
        if node.function == "list":
            return self._list(node)
        if node.function != "structure" and node.function not in _FUNCTIONS:
            self._parser.refuse(
                node.offset, f"{node.function}() is not supported in data. Write out its values."
            )
        unnamed = [
            self.evaluate(value) for name, value in node.arguments if name is None or node.function == "c"
        ]
        named = {
            name: self.evaluate(value) for name, value in node.arguments if name and node.function != "c"
        }
        try:
            if node.function == "structure":
                return self._structure(node, unnamed[0] if unnamed else named[".Data"], named)
            return _FUNCTIONS[node.function](*unnamed, **named)
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            self._parser.refuse(node.offset, f"the arguments of {node.function}() do not fit: {error}.")

    def _list(self, node: Call) -> Any:
        outer, values = self._member, []
        for name, value in node.arguments:
            self._member = name or outer
            values.append(self.evaluate(value))
        self._member = outer
        names = [name for name, _ in node.arguments if name]
        if len(set(names)) < len(names):
            self._parser.refuse(
                node.offset, f"the list defines '{max(names, key=names.count)}' more than once."
            )
        if names and len(names) < len(values):
            self._parser.refuse(node.offset, "every member of the list needs a name.")
        return dict(zip(names, values)) if names else values

    def _structure(self, node: Call, data: Any, attributes: dict[str, Any]) -> Any:
        classes = _c(attributes.get("class", [])).tolist()
        if isinstance(data, dict):
            self.saw_frame |= "data.frame" in classes
            return data
        values = _c(data)
        if (levels := attributes.get("levels", attributes.get(".Label"))) is not None:
            by_code = dict(enumerate(_c(levels), start=1))
            labels = [None if code is None else by_code[code] for code in values]
            levels = tuple(by_code.values())
            return Column("", Cells(labels), declared=Declared(levels, "ordered" in classes, levels))
        if (dimensions := attributes.get("dim", attributes.get(".Dim"))) is None:
            return values
        by_row, by_column = _shaped(values, dimensions, "C"), _shaped(values, dimensions, "F")
        # `.Data =` within a list is how WinBUGS's examples are written, and they get pasted into R scripts.
        is_r_dump = self.is_assigned and not (self._member and ".Data" in attributes)
        is_r = is_r_dump or "dim" in attributes or self._parser.has_r_integers
        if self._order is None and not is_r and not np.array_equal(by_row, by_column):
            self._parser.refuse(
                node.offset,
                f"'{self._member}' may be filled by row, as WinBUGS and OpenBUGS do, or by column, as R and "
                "JAGS do. Say which: put the line `# order: row` or `# order: column` at the top of the "
                "file, or read it with tractable.data.load(path, order='row') or order='column'.",
            )
        return by_row if self._order == "row" else by_column


def _c(*parts: Any) -> Array:
    flat: list[Any] = []
    for part in parts:
        if isinstance(part, np.ndarray | list):
            flat.extend(np.asarray(part, dtype=object).ravel(order="F"))
        else:
            flat.append(part)
    return np.array(flat, dtype=object)


def _shaped(values: Array, dimensions: Any, order: Any) -> Array:
    shape = [int(size) for size in _c(dimensions)]
    if np.prod(shape) != values.size:
        raise ValueError(f"{values.size} values cannot fill dimensions {' x '.join(map(str, shape))}")
    return values.reshape(shape, order=order)


def _matrix(data: Any, nrow: Any = None, ncol: Any = None, byrow: Any = False, dimnames: Any = None) -> Array:
    values = _c(data)
    nrow = nrow or values.size / (ncol or 1)
    return _shaped(values, [nrow, ncol or values.size / nrow], "C" if byrow else "F")


def _array(data: Any, dim: Any, dimnames: Any = None) -> Array:
    return _shaped(_c(data), dim, "F")


def _range(first: float, last: float) -> Array:
    limits.IMPLIED.check(abs(last - first), f"The range {first:g}:{last:g}")
    return _c(first + np.sign(last - first) * np.arange(int(abs(last - first)) + 1))


def _rep(x: Any, times: Any = 1, each: Any = 1) -> Array:
    limits.IMPLIED.check(np.size(x) * max(abs(times), 1) * abs(each), "rep()")
    return np.tile(np.repeat(_c(x), int(each)), int(times))


def _truncated(x: Any) -> Array:
    return _c([None if value is None else int(value) for value in _c(x)])


def _zeros(length: Any = 0) -> Array:
    return _rep(0, length)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "c": _c,
    ":": _range,
    "matrix": _matrix,
    "array": _array,
    "rep": _rep,
    "as.integer": _truncated,
    **dict.fromkeys(["integer", "numeric", "double", "logical"], _zeros),
}

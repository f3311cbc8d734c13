"""LLVM's intermediate language, written as text through Python's operators.

A number is a vector of eight doubles, whose *lanes* belong to eight different points. So no vectoriser is
needed, and indices and loops are the same plain integers for all of them.
"""

from __future__ import annotations

import contextlib
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

LANES = 8
"""On every CPU, so that draws depend on neither the width of its registers nor its number of cores."""
FLOATS, WORDS, MASK = (f"<{LANES} x {element}>" for element in ("double", "i64", "i1"))
DOUBLE, INT, FLAG, POINTER, VOID = "double", "i64", "i1", "ptr", "void"

_COMPARISONS = {"lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge", "eq": "oeq", "ne": "une"}


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def apply(self: Value, operand: Any) -> Value:
        a, b = self, self.code.typed(operand, self.type)
        if reflected:
            a, b = b, a
        prefix = "f" if self.type == FLOATS else ""
        return self.code.pure(self.type, f"{prefix}{instruction} {a}, {b.name}")

    return apply


def _comparison(relation: str) -> Callable[[Value, Any], Value]:
    def apply(self: Value, operand: Any) -> Value:
        other = self.code.typed(operand, self.type).name
        if self.type == FLOATS:
            return self.code.pure(MASK, f"fcmp {_COMPARISONS[relation]} {self}, {other}")
        predicate = relation if relation in ("eq", "ne") else f"s{relation}"
        return self.code.pure(FLAG if self.type == INT else MASK, f"icmp {predicate} {self}, {other}")

    return apply


class Value:
    """A register or a literal. Operators write instructions, and have NumPy's meaning."""

    __slots__ = ("code", "name", "negated", "type")
    __array_ufunc__ = None

    def __init__(self, code: Code, kind: str, name: str) -> None:
        self.code, self.type, self.name = code, kind, name
        self.negated: Value | None = None

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", True)
    __mul__, __rmul__ = _arithmetic("mul"), _arithmetic("mul", True)
    __truediv__, __rtruediv__ = _arithmetic("div"), _arithmetic("div", True)
    __and__, __or__, __xor__ = _arithmetic("and"), _arithmetic("or"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("lshr")
    __floordiv__ = _arithmetic("sdiv")
    __lt__, __le__ = _comparison("lt"), _comparison("le")
    __gt__, __ge__ = _comparison("gt"), _comparison("ge")
    __eq__, __ne__ = _comparison("eq"), _comparison("ne")  # type: ignore[assignment]

    def __neg__(self) -> Value:
        if self.negated is not None:
            return self.negated
        result = self.code.pure(FLOATS, f"fneg {self}")
        result.negated = self
        return result

    def __abs__(self) -> Value:
        return self.code.intrinsic("fabs", self if self.negated is None else self.negated)

    def __invert__(self) -> Value:
        return self ^ True

    def __bool__(self) -> bool:
        raise TypeError("a value of native code is not known until it runs")

    def choose(self, if_true: Any, if_false: Any, kind: str = FLOATS) -> Value:
        a, b = self.code.typed(if_true, kind), self.code.typed(if_false, kind)
        return self.code.pure(kind, f"select {self}, {a}, {b}")

    def astype(self, _: type) -> Value:
        """As numbers. Whole ones are doubles too."""
        return self.choose(1.0, 0.0) if self.type == MASK else self

    def reinterpreted(self, kind: str) -> Value:
        return self.code.pure(kind, f"bitcast {self} to {kind}")

    def any(self) -> Value:
        """Of a mask: one flag for all lanes."""
        return self.code.pure(FLAG, f"icmp ne {self.reinterpreted(f'i{LANES}')}, 0")

    def lane(self, index: Value | int) -> Value:
        element = DOUBLE if self.type == FLOATS else INT
        return self.code.pure(element, f"extractelement {self}, {self.code.typed(index, INT)}")

    def with_lane(self, index: Value | int, number: Value) -> Value:
        return self.code.pure(FLOATS, f"insertelement {self}, {number}, {self.code.typed(index, INT)}")


Index = Value | int


class Pointer(NamedTuple):
    """An array of vectors, or of plain numbers that all lanes share. Indexing loads and stores."""

    base: Value
    element: str = FLOATS
    offset: int = 0

    def __add__(self, index: Index) -> Pointer:  # type: ignore[override]
        if isinstance(index, int):
            return Pointer(self.base, self.element, self.offset + index)
        moved = self.base.code.pure(POINTER, f"getelementptr {self.element}, {self.base}, {index}")
        return Pointer(moved, self.element, self.offset)

    @property
    def address(self) -> Value:
        if not self.offset:
            return self.base
        return self.base.code.pure(POINTER, f"getelementptr {self.element}, {self.base}, i64 {self.offset}")

    def holding(self, element: str) -> Pointer:
        return Pointer(self.address, element)

    def load(self, index: Index = 0) -> Value:
        return self.base.code.effect(self.element, f"load {self.element}, {(self + index).address}, align 4")

    def vector(self, index: Index = 0) -> Value:
        """The element in every lane, if they share it."""
        value, code = self.load(index), self.base.code
        if self.element == FLOATS:
            return value
        first = Value(code, FLOATS, "poison").with_lane(0, value)
        return code.pure(FLOATS, f"shufflevector {first}, {FLOATS} poison, <{LANES} x i32> zeroinitializer")

    def store(self, index: Index, value: Any) -> None:
        code = self.base.code
        code.write(f"store {code.typed(value, self.element)}, {(self + index).address}, align 4")


class Code:
    """One function, as it is being written."""

    def __init__(self, name: str, result: str, parameters: Sequence[str]) -> None:
        self.name, self.result = name, result
        self.routines: dict[Routine, None] = {}
        """The shared ones that it calls."""
        self.parts: list[Code] = []
        """Functions that only it calls."""
        self.parameters = [Value(self, kind, f"%p{place}") for place, kind in enumerate(parameters)]
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self.block, self._names = "entry", 0
        self._known: dict[str, Value] = {}

    @property
    def text(self) -> str:
        head = (
            f"define {self.result} @{self.name}({', '.join(map(str, self.parameters))}) nounwind {{\nentry:"
        )
        return "\n".join([head, *self.lines, "}"])

    def write(self, line: str) -> None:
        self.lines.append(line)

    def new_name(self) -> str:
        self._names += 1
        return f"n{self._names}"

    def effect(self, kind: str, instruction: str) -> Value:
        name = f"%{self.new_name()}"
        self.lines.append(instruction if kind == VOID else f"{name} = {instruction}")
        return Value(self, kind, name)

    def pure(self, kind: str, instruction: str) -> Value:
        """An instruction that was written before is not written again."""
        value = self._known.get(instruction)
        if value is None:
            value = self._known[instruction] = self.effect(kind, instruction)
        return value

    def typed(self, value: Any, kind: str) -> Value:
        if isinstance(value, Value):
            return value
        if isinstance(value, Pointer):
            return value.address
        if kind in (FLOATS, DOUBLE):
            text = f"0x{struct.pack('>d', math.nan if value != value else value).hex()}"
            return Value(self, kind, f"splat (double {text})" if kind == FLOATS else text)
        if kind == POINTER:
            return Value(self, kind, f"inttoptr (i64 {value} to ptr)")
        element = {WORDS: INT, MASK: FLAG}.get(kind)
        return Value(self, kind, f"splat ({element} {int(value)})" if element else str(int(value)))

    def named_call(self, result: str, name: str, *arguments: Value) -> Value:
        self.declarations.add(f"declare {result} @{name}({', '.join(x.type for x in arguments)})")
        return self.call(result, name, *arguments)

    def intrinsic(self, name: str, *arguments: Any) -> Value:
        vectors = [self.typed(x, FLOATS) for x in arguments]
        return self.named_call(FLOATS, f"llvm.{name}.v{LANES}f64", *vectors)

    def call(self, result: str, callee: int | str, *arguments: Value) -> Value:
        """By address or by name. A function is taken to have no effects unless it is given a pointer."""
        name = f"@{callee}" if isinstance(callee, str) else self.typed(callee, POINTER).name
        write = self.effect if any(x.type == POINTER for x in arguments) else self.pure
        return write(result, f"call {result} {name}({', '.join(map(str, arguments))})")

    def jump(self, label: str) -> None:
        self.write(f"br label %{label}")

    def branch(self, flag: Value, if_true: str, if_false: str) -> None:
        self.write(f"br {flag}, label %{if_true}, label %{if_false}")

    def enter(self, label: str) -> None:
        """Begin a block. It can be reached from anywhere, so it takes no earlier value for granted."""
        self.write(f"{label}:")
        self.block, self._known = label, {}

    def forget(self) -> None:
        self._known = {}

    def repeat(
        self, state: Sequence[Value], step: Callable[..., tuple[Value, Sequence[Value]]]
    ) -> list[Value]:
        """Runs `step(*state)`, which gives a flag and the next state, once and then while the flag holds."""
        before, known, body, after = self.block, self._known, self.new_name(), self.new_name()
        self.jump(body)
        self.enter(body)
        self._known, start = dict(known), len(self.lines)
        carried = [self.effect(x.type, "") for x in state]
        goes_on, results = step(*carried)
        for place, (name, first, last) in enumerate(zip(carried, state, results), start):
            self.lines[place] = (
                f"{name.name} = phi {name.type} [{first.name}, %{before}], [{last.name}, %{self.block}]"
            )
        self.branch(goes_on, body, after)
        self.enter(after)
        self._known = known
        return list(results)

    def when(
        self, flag: Value, body: Callable[[], Sequence[Value]], otherwise: Sequence[Value]
    ) -> list[Value]:
        before, known, inside, after = self.block, self._known, self.new_name(), self.new_name()
        self.branch(flag, inside, after)
        self.enter(inside)
        self._known = dict(known)
        results, last = body(), self.block
        self.jump(after)
        self.enter(after)
        self._known = known
        return [
            self.effect(x.type, f"phi {x.type} [{x.name}, %{last}], [{other.name}, %{before}]")
            for x, other in zip(results, otherwise)
        ]

    def loop(
        self, start: Index, stop: Index, body: Callable[..., Any], *state: Any, step: int = 1
    ) -> list[Value]:
        """`state = body(i, *state)` for i in `range(start, stop, step)`."""
        first, values = self.typed(start, INT), [self.typed(x, FLOATS) for x in state]

        def advance(index: Value, *carried: Value) -> tuple[Value, Sequence[Value]]:
            results = body(index, *carried) or ()
            return index + step < stop, [index + step, *results]

        def run() -> list[Value]:
            return self.repeat([first, *values], advance)[1:]

        if isinstance(start, int) and isinstance(stop, int):
            return run() if start < stop else values
        return self.when(first < stop, run, values)

    def interleaved(
        self, count: int, body: Callable[..., Sequence[Value]], state: Sequence[Value]
    ) -> list[Value]:
        """`state = body(k, *state)` for k below `count`, with their lines in turns. It must not branch."""
        lines, known, copies = self.lines, self._known, []
        for k in range(count):
            self.lines, self._known = [], dict(known)
            state = body(k, *state)
            copies.append(self.lines)
        self.lines, self._known = lines, known
        lines += [line for turn in zip(*copies, strict=True) for line in turn]
        return list(state)

    @contextlib.contextmanager
    def indivisible(self) -> Iterator[None]:
        """For an update of memory or of a running total, which the next turn must see whole."""
        start = len(self.lines)
        yield
        self.lines[start:] = ["\n".join(self.lines[start:])]

    def by_lane(self, function: Callable[..., Value], *vectors: Value) -> Value:
        """A function of plain numbers, applied to each lane in turn."""

        def one(lane: Value, result: Value) -> list[Value]:
            return [result.with_lane(lane, function(*(x.lane(lane) for x in vectors)))]

        return self.loop(0, LANES, one, 0.0)[0]


def least(a: Value, b: Index) -> Value:
    return (a < b).choose(a, b, INT)


class Routine:
    """A function that all programs share. It is compiled on its first use, and calling it writes a call."""

    def __init__(self, body: Callable[..., Any], parameters: Sequence[str], result: str) -> None:
        self.body, self.parameters, self.result = body, parameters, result
        self.name = f"routine{id(self)}"

    def code(self) -> Code:
        code = Code(self.name, self.result, self.parameters)
        value = self.body(*code.parameters)
        code.write("ret void" if self.result == VOID else f"ret {value}")
        return code

    def __call__(self, *arguments: Any) -> Value:
        code = code_of(*arguments)
        typed = [code.typed(x, kind) for x, kind in zip(arguments, self.parameters, strict=True)]
        code.routines[self] = None
        return code.call(self.result, self.name, *typed)


def routine(*parameters: str, result: str = FLOATS) -> Callable[[Callable[..., Any]], Routine]:
    return lambda body: Routine(body, parameters, result)


def code_of(*arguments: Any) -> Code:
    values = (x.base if isinstance(x, Pointer) else x for x in arguments)
    return next(x.code for x in values if isinstance(x, Value))

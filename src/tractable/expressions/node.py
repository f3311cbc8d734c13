"""The immutable, array-valued node from which every expression is made.

Nodes are interned: building the same operation on the same arguments gives the same object, so common
subexpressions are shared and `is` compares structure. A node that depends on no `Symbol` is *fixed*
and knows its `value`.

At run time a value has shape `(*batch, *node.shape)`, for any number of batch axes. Kernels therefore
count axes from the right.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tractable import limits, runtime
from tractable.expressions import intervals
from tractable.expressions.backends import NUMPY, Backend, Kernel
from tractable.expressions.intervals import Interval

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Operand: TypeAlias = "Node | Wrapper | ArrayLike | Sequence[Any]"
_Node = TypeVar("_Node", bound="Node")

_LARGEST_INTERNED_CONSTANT, _LARGEST_KEPT_CONSTANT = 4096, 256
_interned: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
_interning = runtime.lock()
_serials = itertools.count()


class Node:
    """An operation on arrays. A subclass gives its kernel, its derivative and how to rebuild it."""

    __array_ufunc__: ClassVar[None] = None  # makes `array * node` call our reflected operators

    args: tuple[Node, ...] = ()
    detail: Any = None
    shape: Shape
    ndim: int
    size: int
    symbols: frozenset[Symbol] = frozenset()
    fixed = True
    value: Array
    depth = 0
    """The longest chain of operations from a symbol to it."""
    is_condition = False
    """Whether values are booleans, and so must be cast before arithmetic."""
    is_general = False
    """Whether it reads no column of data and holds nothing large, so that it may be kept between fits."""
    opaque: ClassVar[bool] = False
    """Whether it runs only under NumPy."""
    _bounds: Interval | None = None

    @classmethod
    def make(cls, args: tuple[Node, ...], shape: Shape, detail: Hashable = None) -> Node:
        key: Any = (cls, args, shape, detail)
        node: Node | None = _interned.get(key)
        if node is not None:
            return node
        node = cls.__new__(cls)
        node.args, node.detail = args, detail
        node._take_shape(shape)
        limits.ELEMENTS.check(node.size, "An array")
        symbols, depth, is_general = args[0].symbols, 0, cls.may_be_kept()
        for arg in args:
            if arg.symbols is not symbols and not arg.symbols <= symbols:
                symbols = symbols | arg.symbols
            depth, is_general = max(depth, arg.depth), is_general and arg.is_general
        node.is_condition = node.gives_conditions()
        if symbols:
            node.symbols, node.fixed, node.depth, node.is_general = symbols, False, depth + 1, is_general
            node._bounds = node.propagate(*[arg.bounds for arg in args])
            return _intern(key, node)
        node.value = _computed(node)
        for arg in args:
            if type(arg) is not Constant:
                return _intern(key, node)
        return Constant.of(node.value)

    def _take_shape(self, shape: Shape) -> None:
        self.shape, self.ndim, self.size = shape, len(shape), math.prod(shape)

    @classmethod
    def may_be_kept(cls) -> bool:
        """False for a node that holds on to more than its arguments."""
        return not cls.opaque

    def gives_conditions(self) -> bool:
        return False

    def kernel(self, backend: Backend) -> Kernel:
        """A function from the values of `args` to this node's value."""
        raise NotImplementedError

    @property
    def owns_value(self) -> bool:
        """Whether, under NumPy, the kernel always makes a new array of floats."""
        return False

    def overwriting(self, spent: Sequence[bool], kernel: Kernel) -> Kernel:
        """NumPy's kernel, but writing into an argument that is `spent`, which keeps it in the cache."""
        return kernel

    def rebuild(self, *args: Node) -> Node:
        """This operation on other arguments of the same shapes, simplified afresh."""
        return self.make(args, self.shape, self.detail)

    def pullback(self, cotangent: Node, position: int) -> Node | None:
        """The derivative of `sum(cotangent * self)` by one argument; None where it is zero."""
        return None

    def propagate(self, *bounds: Interval) -> Interval:
        return intervals.ANYTHING

    @property
    def bounds(self) -> Interval:
        if self._bounds is None:
            if self.size > 1:
                low, high = float(self.value.min()), float(self.value.max())
            else:
                low = high = float(self.value.item()) if self.size else 1.0
            self._bounds = intervals.ANYTHING if math.isnan(low) else Interval(low, high)
        return self._bounds

    @property
    def footprint(self) -> int:
        """The largest array that the kernel makes for one point."""
        return self.size

    @property
    def work(self) -> float:
        """Rough nanoseconds for one point. Counted, never timed, so that plans are reproducible."""
        return 0.5 * self.size

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.shape}>"

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value")

    def __add__(self, other: Operand) -> Node:
        return _algebra.add(self, other)

    def __radd__(self, other: Operand) -> Node:
        return _algebra.add(other, self)

    def __sub__(self, other: Operand) -> Node:
        return _algebra.subtract(self, other)

    def __rsub__(self, other: Operand) -> Node:
        return _algebra.subtract(other, self)

    def __mul__(self, other: Operand) -> Node:
        return _algebra.multiply(self, other)

    def __rmul__(self, other: Operand) -> Node:
        return _algebra.multiply(other, self)

    def __truediv__(self, other: Operand) -> Node:
        return _algebra.divide(self, other)

    def __rtruediv__(self, other: Operand) -> Node:
        return _algebra.divide(other, self)

    def __pow__(self, other: Operand) -> Node:
        return _algebra.power(self, other)

    def __neg__(self) -> Node:
        return _algebra.negative(self)

    def __lt__(self, other: Operand) -> Node:
        return _algebra.less(self, other)

    def __le__(self, other: Operand) -> Node:
        return _algebra.less_equal(self, other)

    def __gt__(self, other: Operand) -> Node:
        return _algebra.less(other, self)

    def __ge__(self, other: Operand) -> Node:
        return _algebra.less_equal(other, self)

    def __and__(self, other: Operand) -> Node:
        return _algebra.logical_and(self, other)

    def __or__(self, other: Operand) -> Node:
        return _algebra.logical_or(self, other)

    def __invert__(self) -> Node:
        return _algebra.logical_not(self)

    def __matmul__(self, other: Operand) -> Node:
        return _linalg.matmul(self, other)

    def __rmatmul__(self, other: Operand) -> Node:
        return _linalg.matmul(other, self)

    def __getitem__(self, key: Any) -> Node:
        return _layout.take(self, _layout.positions(self.shape)[key])


@np.errstate(all="ignore")
def _computed(node: Node) -> Array:
    runtime.before_pass(node.size)
    return np.asarray(node.kernel(NUMPY)(*[arg.value for arg in node.args]))


def _intern(key: Hashable, node: _Node) -> _Node:
    with _interning:  # rewrites compare nodes by `is`, so two threads must not each keep their own
        first: _Node = _interned.setdefault(key, node)
    return first


class _Numbering(threading.local):
    places: Iterator[int] | None = None


_numbering = _Numbering()


@contextlib.contextmanager
def shared_symbols() -> Iterator[None]:
    """Within it, a symbol is the same object as its like from the same place in an earlier such block.

    So fits of one model to many data sets analyse their priors and coordinates only once.
    """
    before, _numbering.places = _numbering.places, itertools.count(-(2**60))
    try:
        yield
    finally:
        _numbering.places = before


class Symbol(Node):
    """An unknown: a random variable, a coordinate of a sampler or the state of a loop."""

    fixed, is_general = False, True
    name: str
    serial: int

    def __new__(cls, name: str, shape: Shape = (), bounds: Interval = intervals.REAL) -> Self:
        if _numbering.places is None:
            return cls._numbered(name, shape, bounds, next(_serials))
        kind: Any = cls
        symbol: Self = _shared_symbol(kind, name, shape, bounds, next(_numbering.places))
        return symbol

    @classmethod
    def _numbered(cls, name: str, shape: Shape, bounds: Interval, serial: int) -> Self:
        symbol = object.__new__(cls)
        symbol.name, symbol._bounds, symbol.serial, symbol.symbols = name, bounds, serial, frozenset([symbol])
        symbol._take_shape(shape)
        return symbol

    def __repr__(self) -> str:
        return f"<Symbol {self.name} {self.shape}>"


@functools.lru_cache(maxsize=1024)
def _shared_symbol(kind: Any, *description: Any) -> Any:
    return kind._numbered(*description)


class Constant(Node):
    """A literal, an index array or a statistic that a rewrite has computed."""

    def __init__(self, value: Array) -> None:
        self.value, self.shape, self.ndim, self.size = value, value.shape, value.ndim, value.size
        self.is_condition = value.dtype.char == "?"

    @classmethod
    def of(cls, value: Array) -> Self:
        if value.size > _LARGEST_INTERNED_CONSTANT:
            return cls(value)
        key = (value.dtype.char, value.shape, value.tobytes())
        node: Self | None = _interned.get(key)
        if node is None:
            node = cls(value.copy())
            node.is_general = value.size <= _LARGEST_KEPT_CONSTANT
            return _intern(key, node)
        return node


@functools.lru_cache(maxsize=512)
def _number(value: float, is_negative: bool) -> Node:
    """The flag tells -0.0 from 0.0, which are equal as keys."""
    return Constant.of(np.array(value, dtype=np.float64))


class Data(Constant):
    """A named input. What is computed from it remembers where it came from."""

    def __init__(self, name: str, value: Array) -> None:
        super().__init__(value)
        self.name = name


class Wrapper:
    """A node dressed for users by a front end."""

    node: Node


def as_node(operand: Operand) -> Node:
    if isinstance(operand, Node):
        return operand
    if isinstance(operand, Wrapper):
        return operand.node
    if isinstance(operand, (float, int)):
        return _number(operand, math.copysign(1, operand) < 0)
    if isinstance(operand, np.ndarray) and operand.dtype == object:  # as from np.array([m.a, m.b])
        operand = operand.tolist()
        if not isinstance(operand, list):
            return as_node(operand)
    if isinstance(operand, list | tuple) and _holds_nodes(operand):
        return _layout.stack(operand)
    return Constant.of(np.array(operand, dtype=np.float64))  # a copy, since the user may change theirs


def _holds_nodes(items: Iterable[Any]) -> bool:
    return any(
        _holds_nodes(item) if isinstance(item, list | tuple) else isinstance(item, Node | Wrapper)
        for item in items
    )


def literal(node: Node) -> float | None:
    """The number that a scalar literal stands for; None for anything else, data included."""
    return float(node.value) if type(node) is Constant and not node.shape else None


def in_order(symbols: Iterable[Symbol]) -> list[Symbol]:
    """Symbols in the order of their creation: a set's own order would make runs differ."""
    return sorted(symbols, key=lambda symbol: symbol.serial)


def walk(outputs: Iterable[Node], enter: Callable[[Node], object]) -> list[Node]:
    """Every node that `enter` accepts under `outputs`, each after its arguments."""
    order: list[Node] = []
    seen: set[Node] = set()
    path: list[Node] = []
    pending = [iter(outputs)]
    while pending:
        for node in pending[-1]:
            if node not in seen and enter(node):
                seen.add(node)
                path.append(node)
                pending.append(iter(node.args))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def substitute(outputs: Iterable[Node], replacements: dict[Any, Node]) -> list[Node]:
    """`outputs` with some nodes replaced by others of the same shape, and simplified again."""
    outputs = list(outputs)
    affected = frozenset().union(*(node.symbols for node in replacements))
    new: dict[Node, Node] = dict(replacements)
    for node in walk(outputs, lambda node: node not in new and not affected.isdisjoint(node.symbols)):
        args = tuple([new.get(arg, arg) for arg in node.args])
        new[node] = node if args == node.args else node.rebuild(*args)
    return [new.get(node, node) for node in outputs]


# The operators above need these modules, which need Node.
from tractable.expressions import algebra as _algebra  # noqa: E402
from tractable.expressions import layout as _layout  # noqa: E402
from tractable.expressions import linalg as _linalg  # noqa: E402

"""What a Python model computes with: values with the operators, methods and indexing of NumPy's arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tractable import expressions as ex
from tractable.data import Column, load, spelling
from tractable.distributions.base import Distribution
from tractable.errors import InputError
from tractable.expressions import Array, Node, Shape, layout
from tractable.frontends.python import indexing
from tractable.frontends.python.advice import refuse_call
from tractable.frontends.python.dispatch import apply, on_data
from tractable.frontends.python.labels import Labels
from tractable.frontends.python.numpy_calls import CALLS, UFUNC_METHODS
from tractable.frontends.python.value import UNNAMED, Value, values_in


def _method(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: call(name, self, *args, **kwargs)


def _operators(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _method(name), lambda self, other: call(name, other, self)


class SlogdetResult(NamedTuple):
    sign: Expression
    logabsdet: Expression


class Expression(Value):
    """Data, a random variable, or a function of them."""

    __pandas_priority__ = 5000  # makes `series * expression` call our reflected operators

    @property
    def T(self) -> Any:
        return call("transpose", self)

    def __len__(self) -> int:
        if not self.shape:
            raise InputError(f"{self.name} is a single number, so it has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __hash__(self) -> int:
        return hash(float(self)) if self.is_known and not self.shape else id(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "node":
            raise AttributeError(name)
        if name in CALLS:
            return lambda *args, **kwargs: call(name, self, *args, **kwargs)
        if not self.is_known:
            refuse_call(f".{name}", self.node)
        if not hasattr(np.ndarray, name):
            raise InputError(f"{self.name} acts as a NumPy array, which has no '{name}'.")
        return getattr(np.array(self, float) if name == "copy" else np.asarray(self), name)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise InputError(f"{self.name} cannot be changed in place. Use np.where or np.concatenate.")

    def __format__(self, style: str) -> str:
        return format(float(self), style) if style else str(self)

    def __repr__(self) -> str:
        return f"<{self.name}, shape {self.shape}>"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__
        in_place = [*map(id, kwargs.get("out", ()))] == [id(inputs[0])] and len(inputs) == 2  # `array += x`
        if method == "__call__" and name in CALLS and len(kwargs) == in_place:
            return call(name, *inputs)
        if method == "outer" and not kwargs:
            left, right = map(ex.as_node, inputs)
            return ufunc(Expression(ex.reshape(left, left.shape + (1,) * right.ndim)), Expression(right))
        if (name, method) in UFUNC_METHODS:
            return call(UFUNC_METHODS[name, method], *inputs, **{"axis": 0, **kwargs})
        name = name if method == "__call__" else f"{name}.{method}"
        return on_data(getattr(ufunc, method), name, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = function.__name__
        if name in ("shape", "ndim", "size", "zeros_like", "ones_like"):
            return function(np.broadcast_to(0.0, args[0].shape), *args[1:], **kwargs)
        if name == "take":
            return _take(*args, **kwargs)
        if name in CALLS:
            try:
                result = call(name, *args, **kwargs)
                return SlogdetResult(*result) if name == "slogdet" else result
            except InputError:  # on data alone, NumPy serves the options that we lack
                if not all(x.is_known for x in values_in([*args, *kwargs.values()])):
                    raise
        return on_data(function, name, args, kwargs)

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("remainder")
    __pow__, __rpow__ = _operators("power")
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("logical_and")
    __or__, __ror__ = _operators("logical_or")
    __neg__, __pos__, __abs__, __invert__ = map(_method, ("negative", "positive", "absolute", "logical_not"))
    __lt__, __le__, __gt__, __ge__ = map(_method, ("less", "less_equal", "greater", "greater_equal"))
    __eq__, __ne__, __round__, flatten = map(_method, ("equal", "not_equal", "round", "ravel"))

    @property
    def values(self) -> Expression:
        """For those who write as if an argument were a pandas column."""
        return self

    def to_numpy(self) -> Expression:
        return self

    def reshape(self, *shape: Any) -> Any:
        return call("reshape", self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return call("transpose", self, *([axes] if len(axes) > 1 else axes))

    def astype(self, dtype: Any) -> Any:
        kind = np.dtype(dtype).kind
        if kind not in "biuf" or (kind != "f" and self.is_known and not np.isnan(self.node.value).any()):
            return np.asarray(self).astype(dtype)
        is_whole = kind == "f" or self.node.is_condition
        return self != 0 if kind == "b" else self + 0 if is_whole else call("trunc", self)

    def sel(self, label: Any) -> Expression:
        """The row with this label."""
        if self.row_labels is None:
            raise InputError(f"{self.name} has no labels. Declare it with per=.")
        return Expression(self.node[self.row_labels.places(column_of(label).labels(), self.name)])

    def per(self, column: Any) -> Expression:
        """A value for each label of `column`, from values that repeat with the labels along the rows."""
        labels = Labels.of(column_of(column)).along(-self.ndim)
        return Expression(labels.one_row_each(self.node, self.name), labels, self.name)

    def __getitem__(self, key: Any) -> Any:
        try:
            keys = self._positions(list(key) if isinstance(key, tuple) else [key])
            node = indexing.index(self.node, keys)
        except (IndexError, TypeError) as error:
            raise InputError(f"{self.name}, of shape {self.shape}, cannot be indexed so: {error}.") from None
        return Expression(node, self._labels_after(keys), self.name if isinstance(key, slice) else UNNAMED)

    def _positions(self, keys: list[Any]) -> list[Any]:
        """Each key as NumPy takes it, or as a node if it is random."""
        masked = [
            key.node.value if isinstance(key, Expression) and key.is_mask else key
            for key in map(_whole, keys)
        ]
        return [self._position(*pair) for pair in zip(masked, indexing.axes_of(masked, self.ndim))]

    @property
    def is_mask(self) -> bool:
        return self.is_known and self.node.is_condition

    def _position(self, key: Any, axis: int) -> Any:
        if key is None or key is ... or isinstance(key, slice):
            return key
        if isinstance(key, Expression) and not key.is_known:
            if key.node.is_condition and key.shape:
                key.known("A mask", "Use np.where.")
            indexing.check_random(key.node, self.name, self.shape[axis])
            return ex.numeric(key)
        if self.labels is not None and self.labels.axis == axis - self.ndim and _is_label(key):
            return self.labels.places(column_of(key).labels(), self.name)
        if isinstance(key, int | np.integer):
            return key
        if isinstance(key, DataExpression) and key.is_boolean and key.shape == self.shape[axis : axis + 1]:
            return key.node.value.astype(bool)
        source = key.name if isinstance(key, Expression) and key.name != UNNAMED else "the index"
        return indexing.checked(np.asarray(key), source, self.name, self.shape[axis])

    def _labels_after(self, keys: list[Any]) -> Labels | None:
        """They stay where their axis is sliced, unless an index array could move that axis."""
        if self.labels is None or any(np.ndim(key) or isinstance(key, Node) for key in keys):
            return None
        axis = self.ndim + self.labels.axis
        own = [
            k for k, a in zip(keys, indexing.axes_of(keys, self.ndim)) if a == axis and k not in (None, ...)
        ]
        if own and not isinstance(own[0], slice):
            return None
        labels = self.labels.part(own[0]) if own and own[0] != slice(None) else self.labels
        # Only the labelled axis of this probe has a stride, which shows where the axis goes.
        rows = np.arange(self.shape[axis]).reshape(-1, *[1] * (-self.labels.axis - 1))
        moving = np.flatnonzero(np.broadcast_to(rows, self.shape)[tuple(keys)].strides[::-1])
        return labels.along(-1 - int(moving[0])) if moving.size else None


Distribution.as_expression = Expression


class DataExpression(Expression):
    """An argument of the model. It is read as numbers or as labels only when it is used as such."""

    def __init__(self, column: Column) -> None:
        self.column, self.labels, self.name = column, None, column.name

    @cached_property
    def node(self) -> Node:  # type: ignore[override]
        return ex.Data(self.name, self.column.numbers())

    @property
    def shape(self) -> Shape:
        return self.column.shape

    @property
    def is_known(self) -> bool:
        return True

    @property
    def is_mask(self) -> bool:
        return False  # booleans may also pick between two positions, so `_position` decides

    @property
    def is_boolean(self) -> bool:
        is_binary = not self.column.is_text and np.isin(self.node.value, (0, 1)).all()
        return bool(is_binary) and self.column.labels().dtype.kind == "U"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.column.is_text:
            return np.array(self.column.labels(), dtype)
        return super().__array__(dtype or (bool if self.is_boolean else None))

    def __getitem__(self, key: Any) -> Any:
        if not self.column.is_text:
            return super().__getitem__(key)
        places = Expression(ex.as_node(ex.positions(self.shape)), name=self.name)[key].known(
            "An index of text"
        )
        words = self.column.labels().flat[places.astype(int)]
        return DataExpression(load({self.name: words})[self.name]) if places.ndim else str(words)


def column_of(values: Any) -> Column:
    if isinstance(values, DataExpression):
        return values.column
    name = values.name if isinstance(values, Expression) and values.name != UNNAMED else "group"
    return load({name: values.known("A label") if isinstance(values, Expression) else values})[name]


def _whole(key: Any) -> Any:
    """A list or a pandas column as one index array."""
    if isinstance(key, list) and values_in(key):
        return Expression(ex.as_node(key))
    return key if isinstance(key, Expression | np.ndarray) or not np.ndim(key) else np.asarray(key)


def _is_label(key: Any) -> bool:
    """Words, arrays and elements of the data are labels; Python's integers and masks are positions."""
    if isinstance(key, DataExpression):
        return True
    if isinstance(key, Expression):
        return bool(key.shape) or isinstance(key.node, layout.Rearrangement)
    return isinstance(key, str) or (np.ndim(key) > 0 and key.dtype != bool)


def _take(array: Any, indices: Any, axis: int | None = None) -> Any:
    x = array if isinstance(array, Expression) else Expression(ex.as_node(array), name="the array")
    x = x.ravel() if axis is None and x.ndim != 1 else x
    return x[(*[slice(None)] * ((axis or 0) % x.ndim), indices)]


def _is_text(x: Any) -> bool:
    return isinstance(x, str | np.str_) or (isinstance(x, DataExpression) and x.column.is_text)


def call(name: str, *args: Any, **kwargs: Any) -> Expression:
    if name in ("add", "equal", "not_equal") and any(map(_is_text, args)):
        names_blank = any(isinstance(x, str) and x in spelling.LIKELY_BLANKS for x in args)
        read = Column.labels if names_blank else Column.categories
        left, right = (np.array(x) if isinstance(x, str) else read(column_of(x)).astype(str) for x in args)
        if name == "add":  # labels for nested groups
            return DataExpression(column_of(np.strings.add(left, right)))
        return Expression(ex.Constant(np.asarray((left == right) == (name == "equal"))))
    return Expression(*apply(name, args, kwargs))


def softmax(x: Any, axis: int = -1) -> Any:
    """Probabilities in proportion to `exp(x)`. SciPy's version cannot take a random variable."""
    return plain_for_plain(call("softmax", x, axis), x)


def logsumexp(x: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """`log(sum(exp(x)))` without overflow. SciPy's version cannot take a random variable."""
    return plain_for_plain(call("logsumexp", x, axis, keepdims=keepdims), x)


def expm(matrix: Any) -> Any:
    """The exponential of a matrix, or of each of a stack. SciPy's version cannot take a random variable."""
    return plain_for_plain(call("expm", matrix), matrix)


def plain_for_plain(result: Expression, argument: Any) -> Any:
    return result if values_in([argument]) or not result.is_known else np.array(result.node.value)[()]

"""What a Python model computes with: a node that behaves like a NumPy array, and may carry labels."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.data import Column, load
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, Shape
from tractable.frontends.python.numpy_calls import FUNCTIONS, UFUNCS
from tractable.graph import Naming, listing, names


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Expression, *others: Any) -> Any:
        return _call_ufunc(name, (*others, self) if reflected else (self, *others))

    return method


def _method(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: _call(name, FUNCTIONS[name], (self, *args), kwargs)


class Expression(ex.Wrapper):
    """Data, a random variable, or a function of them. `labels` name the rows of its first axis."""

    def __init__(self, node: Node, labels: Array | None = None, name: str = "an expression") -> None:
        self.node, self.labels, self.name = node, labels, name

    @property
    def shape(self) -> Shape:
        return self.node.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.node.size

    @property
    def T(self) -> Expression:
        return Expression(ex.transpose(self.node, range(self.ndim)[::-1]))

    def known(self, use: str) -> Array:
        """The numbers, for a use that random variables cannot serve."""
        if self.node.symbols:
            raise InputError(
                f"{use} needs a known value, but this depends on {listing(names(self.node.symbols))}."
            )
        return self.node.value

    def __len__(self) -> int:
        if not self.shape:
            raise InputError(f"{self.name} is a single number, so it has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Expression]:
        return (self[row] for row in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.known("A Python `if`, `and`, `or` or `not` (use np.where, & and | instead)"))

    def __float__(self) -> float:
        return float(self.known("A Python number (use NumPy's functions, not those of math)"))

    def __int__(self) -> int:
        return int(float(self))

    def __index__(self) -> int:
        value = self.known("A size or a position")
        if value.size != 1 or value % 1:
            raise InputError(f"{self.name} is used as a size or a position, but it is not one whole number.")
        return int(value.item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.known("A NumPy array (use np.stack to put variables together)"), dtype=dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "node":
            raise AttributeError(name)
        known = self.known(f"The method .{name}")
        return getattr(known, name) if hasattr(known, name) else getattr(np.asarray(self), name)

    def __repr__(self) -> str:
        return f"<{self.name}, shape {self.shape}>"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs and ufunc.__name__ in UFUNCS:
            return _call_ufunc(ufunc.__name__, inputs)
        if method == "outer" and not kwargs:
            left, right = map(ex.as_node, inputs)
            return ufunc(Expression(ex.reshape(left, left.shape + (1,) * right.ndim)), Expression(right))
        return getattr(ufunc, method)(*_unwrapped(inputs, ufunc.__name__), **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = function.__name__
        if name in ("shape", "ndim", "size"):
            return getattr(args[0], name)
        if name in FUNCTIONS and not (name == "where" and len(args) == 1):
            return _call(name, FUNCTIONS[name], args, kwargs)
        return function(*_unwrapped(args, name), **{key: _unwrapped(x, name) for key, x in kwargs.items()})

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __and__, __rand__ = _operator("logical_and"), _operator("logical_and", True)
    __or__, __ror__ = _operator("logical_or"), _operator("logical_or", True)
    __neg__, __pos__ = _operator("negative"), _operator("positive")
    __abs__, __invert__ = _operator("absolute"), _operator("logical_not")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    sum, mean, std, var, prod = map(_method, ("sum", "mean", "std", "var", "prod"))
    min, max, cumsum, dot, ravel = map(_method, ("min", "max", "cumsum", "dot", "ravel"))

    def reshape(self, *shape: Any) -> Any:
        return _call("reshape", FUNCTIONS["reshape"], (self, shape[0] if len(shape) == 1 else shape), {})

    def sel(self, label: Any) -> Expression:
        """The row with this label."""
        if self.labels is None:
            raise InputError(f"{self.name} has no labels. Declare it with per=.")
        return Expression(self.node[self._rows_labelled(label)])

    def __getitem__(self, key: Any) -> Expression:
        keys = list(key) if isinstance(key, tuple) else [key]
        by_label = self.labels is not None and bool(keys) and _is_labels(keys[0])
        if by_label:
            keys[0] = self._rows_labelled(keys[0])
        random = [i for i, part in enumerate(keys) if isinstance(part, Expression) and part.node.symbols]
        try:
            if random:
                return Expression(self._at_random(keys, random[0]))
            keys = self._checked(keys)
            node = self.node[tuple(keys)]
        except (IndexError, TypeError) as error:
            raise InputError(f"{self.name}, of shape {self.shape}, cannot be indexed so: {error}.") from None
        keeps_rows = self.labels is not None and bool(keys) and isinstance(keys[0], slice)
        return Expression(node, self.labels[keys[0]] if self.labels is not None and keeps_rows else None)

    def _at_random(self, keys: list[Any], axis: int) -> Node:
        """Fixed index arrays pair up with the random one, as in NumPy; later axes are kept whole."""
        index = keys[axis].node
        if any(isinstance(part, slice) or part is ... or part is None for part in keys[:axis]):
            raise InputError(f"A random index into {self.name} cannot follow a slice. Transpose it first.")
        options = []
        for option in range(self.shape[axis]):
            options.append(self[(*keys[:axis], option, *keys[axis + 1 :])].node)
        kept = self.ndim - sum(not isinstance(part, slice) for part in keys)
        return ex.select(ex.stack(options, -1), ex.reshape(index, index.shape + (1,) * kept))

    def _checked(self, keys: list[Any]) -> list[Any]:
        """Index arrays as integers. NumPy would wrap a negative one round, which here hides a wrong code."""
        checked, axis = [], 0
        for place, key in enumerate(keys):
            if key is ...:
                axis = self.ndim - sum(later is not None for later in keys[place + 1 :]) - 1
            elif isinstance(key, Expression) or np.ndim(key):
                source = (
                    key
                    if isinstance(key, Expression)
                    else Expression(ex.Constant(np.asarray(key)), name="index")
                )
                key = source.node.value
                if key.dtype != bool and axis < self.ndim:
                    wrong = ~((key >= 0) & (key < self.shape[axis]) & (key % 1 == 0))
                    if wrong.any():
                        first = int(np.argmax(wrong))
                        raise InputError(
                            f"{Naming(source.name, key.shape).element(first)} is {key.flat[first]:g}, but a position "
                            f"in {self.name} must be a whole number from 0 to {self.shape[axis] - 1}. "
                            "To index by label, declare the variable with per=."
                        )
                    key = key.astype(np.intp)
            checked.append(key)
            axis += key is not None
        return checked

    def _rows_labelled(self, key: Any) -> Array:
        assert self.labels is not None
        wanted = labels_of(key)
        if wanted.dtype.kind != self.labels.dtype.kind:
            order = np.argsort(self.labels.astype(str))
            known, wanted = self.labels.astype(str)[order], wanted.astype(str)
        else:
            order, known = np.arange(len(self.labels)), self.labels
        place = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
        if (absent := known[place] != wanted).any():
            label = str(wanted.flat[np.argmax(absent)])
            raise InputError(f"{self.name} has no label '{label}'.{suggestion(label, map(str, known))}")
        return np.asarray(order[place])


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

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.column.labels() if self.column.is_text else super().__array__(dtype)

    def __getitem__(self, key: Any) -> Expression:
        if not self.column.is_text:
            return super().__getitem__(key)
        keys = self._checked(list(key) if isinstance(key, tuple) else [key])
        return DataExpression(load({self.name: self.column.labels()[tuple(keys)]})[self.name])


def labels_of(values: Any) -> Array:
    if isinstance(values, DataExpression):
        return values.column.labels()
    return load({"the labels": np.asarray(values) if isinstance(values, Expression) else values})[
        "the labels"
    ].labels()


def _is_labels(key: Any) -> bool:
    """On a labelled array a word or an array looks up labels; a number, a slice or a mask is a position."""
    if isinstance(key, DataExpression):
        return key.column.is_text or bool(key.shape)
    if isinstance(key, Expression):
        return key.node.fixed and bool(key.shape) and not key.node.is_condition
    return isinstance(key, str) or (np.ndim(key) > 0 and np.asarray(key).dtype != bool)


def _unwrapped(value: Any, function: str) -> Any:
    """A call that we do not know can still run on data alone."""
    if isinstance(value, list | tuple):
        return type(value)(_unwrapped(item, function) for item in value)
    if not isinstance(value, Expression):
        return value
    if not isinstance(value, DataExpression) and value.node.symbols:
        hint = suggestion(function, [*UFUNCS, *FUNCTIONS])
        raise InputError(
            f"{function} cannot be applied to a random variable ({listing(names(value.node.symbols))}).{hint}"
        )
    return np.asarray(value)


def _call(name: str, function: Callable[..., Node], args: Any, kwargs: Any) -> Expression:
    try:
        result = function(*args, **kwargs)
    except InputError:
        raise
    except (ValueError, TypeError, IndexError) as error:
        shapes = listing([f"{arg.name} {arg.shape}" for arg in args if isinstance(arg, Expression)])
        raise InputError(f"Cannot apply {name} to {shapes or 'these arguments'}: {error}") from None
    return Expression(
        result, shared_labels(args, result.shape) if name in (*UFUNCS, "where", "clip") else None
    )


def _call_ufunc(name: str, inputs: Any) -> Any:
    if name in ("equal", "not_equal") and any(isinstance(x, str) for x in inputs):
        compare = operator.eq if name == "equal" else operator.ne
        return Expression(ex.Constant(np.asarray(compare(*(labels_of(x).astype(str) for x in inputs)))))
    result = _call(name, UFUNCS[name], inputs, {})
    if name == "matmul":
        result.labels = getattr(inputs[0], "labels", None) if np.ndim(inputs[0]) == result.ndim > 1 else None
    return result


def shared_labels(operands: Any, shape: Shape) -> Array | None:
    labelled = [
        x for x in operands if isinstance(x, Expression) and x.labels is not None and x.ndim == len(shape)
    ]
    labelled = [x for x in labelled if x.shape[:1] == shape[:1]]
    for other in labelled[1:]:
        if not np.array_equal(other.labels, labelled[0].labels):  # type: ignore[arg-type]
            raise InputError(
                f"{labelled[0].name} and {other.name} have different labels, so their rows do not pair up."
            )
    return labelled[0].labels if labelled else None

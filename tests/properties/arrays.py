"""Random array expressions, as text that both NumPy and the Python front end can run."""

import math

import numpy as np
import scipy.special

import tractable as tr
from tractable import expressions as ex
from tractable.expressions import intervals
from tractable.frontends.python.expression import Expression

SYMBOLS = {
    "a": ex.Symbol("a"),
    "u": ex.Symbol("u", (1,)),
    "v": ex.Symbol("v", (3,)),
    "w": ex.Symbol("w", (30,)),
    "M": ex.Symbol("M", (2, 3)),
    "s": ex.Symbol("s", (), intervals.POSITIVE),
    "t": ex.Symbol("t", (3,), intervals.POSITIVE),
    "z": ex.Symbol("z", (30,), intervals.Interval(0, 2)),
}
CONTINUOUS = [name for name in SYMBOLS if name != "z"]
SHAPES = [(), (1,), (3,), (2, 3), (30,), (120,), (3, 1), (2, 1, 3), (3, 3), (40, 3)]
LINEAR = ["({} + {})", "({} - {})"]
BINARY = [
    *LINEAR,
    "({} * {})",
    "({} / (1 + np.exp({})))",
    "np.logaddexp({}, {})",
    "np.maximum({}, {} + 0.37)",
]
UNARY = [
    *(
        "(-{})",
        "(1 - {})",
        "({}**2)",
        "np.exp(0.1 * {})",
        "expit({})",
        "np.log(expit({}))",
        "np.abs({} + 0.37)",
    ),
    *("np.log1p(np.exp(0.1 * {}))", "np.log(1 - expit(np.tanh({})))", "log_ndtr({})", "np.sqrt(1 + ({})**2)"),
]


def fixed(shape, kind):
    """Numbers of some kind that rewrites treat specially."""
    rng = np.random.default_rng([*shape, len(kind)])
    x = rng.normal(size=shape)
    kinds = {"any": x, "positive": 0.5 + abs(x), "tied": np.sign(x), "gappy": x * (rng.random(shape) < 0.5)}
    return np.asarray({**kinds, "ones": 1 + 0 * x, "zeros": 0 * x}[kind])


def index(shape, size):
    return np.random.default_rng([*shape, size]).integers(size, size=shape)


def expression(pick, shape=None, depth=3, bent=True):
    """Unless `bent`, it is affine in all the symbols together."""
    shape = pick(*SHAPES) if shape is None else shape

    def of(shape):
        return expression(pick, shape, depth - pick(1, 1, 2), bent)

    def numbers(shape):
        return f"fixed({shape}, {pick('any', 'positive', 'tied', 'gappy', 'ones', 'zeros')!r})"

    def narrower():
        return pick(shape, (), shape[1:], tuple(pick(length, 1) for length in shape))

    def leaf():
        name = pick(*CONTINUOUS)
        if SYMBOLS[name].shape == shape:
            return name
        if SYMBOLS[name].shape == () and pick(True, False):
            return f"np.broadcast_to({name}, {shape})"
        return f"np.ravel({name})[index({shape}, {SYMBOLS[name].size})]"

    def binary():
        return pick(*(BINARY if bent else LINEAR)).format(*[of(shape), of(narrower())][:: pick(1, -1)])

    def with_numbers():
        spelling = pick("({} * {})", "({1} * {0})", "({} + {})", "({1} - {0})", "({} / (3 + {}))")
        return spelling.format(
            *pick(lambda: (of(shape), numbers(narrower())), lambda: (of(narrower()), numbers(shape)))()
        )

    def choice():
        test = pick(numbers, of if bent else numbers)(narrower())
        return f"np.where({test} > 0.37, {of(shape)}, {pick(of, numbers)(narrower())})"

    def reduction():
        axis = pick(*range(len(shape) + 1))
        function = pick("np.sum", "np.mean", *("logsumexp", "np.max", "np.prod") * bent)
        return f"{function}({of((*shape[:axis], pick(1, 2, 5), *shape[axis:]))}, axis={axis})"

    def product():
        inner, vector = pick(1, 2, 5), pick(True, False) or not shape
        right = (inner,) if vector else (*pick((), shape[:-2]), inner, shape[-1])
        left = (*shape, inner) if vector else (*shape[:-1], inner)
        first, second = pick((numbers, of), (of, numbers), *[(of, of)] * bent)
        return f"({first(left)} @ {second(right)})"

    def pieces():
        axis = pick(*range(len(shape)))
        cut = pick(0, 1, shape[axis] // 2)
        head, tail = ((*shape[:axis], length, *shape[axis + 1 :]) for length in (cut, shape[axis] - cut))
        if not 0 < cut < shape[axis]:
            return f"np.flip({of(shape)}, {axis})"
        return f"np.concatenate([{pick(of, numbers)(head)}, {of(tail)}], axis={axis})"

    rules = [leaf, binary, with_numbers, choice, reduction, product]
    rules += [lambda: f"{of((5,))}[index({shape}, 5)]", lambda: f"{of((2, *shape))}[1]"]
    if bent:
        rules += [lambda: pick(*UNARY).format(of(shape))] * 2
        rules += [lambda: f"{of((3,))}[z[index({shape}, 30)]]"]
    if shape:
        rules += [
            pieces,
            lambda: f"{of(shape[::-1])}.T",
            lambda: f"np.cumsum({of(shape)}, axis={pick(0, -1)})",
        ]
        rules += [lambda: f"{of((shape[0] + 1, *shape[1:]))}[{pick('1:', ':-1', ':0:-1')}]"]
        rules += [lambda: f"{of((math.prod(shape),))}.reshape({shape})"]
    return pick(*rules)() if depth > 0 else leaf()


def _run(text, names, logsumexp):
    return eval(
        text,
        {**vars(scipy.special), "np": np, "fixed": fixed, "index": index, "logsumexp": logsumexp, **names},
    )


def as_node(text):
    return ex.numeric(
        _run(text, {name: Expression(s, name=name) for name, s in SYMBOLS.items()}, tr.logsumexp)
    )


def by_numpy(text, point):
    return np.asarray(_run(text, {s.name: x for s, x in point.items()}, scipy.special.logsumexp), dtype=float)


def random_point(seed=0):
    rng = np.random.default_rng(seed)
    point = {symbol: np.asarray(0.7 * rng.normal(size=symbol.shape)) for symbol in SYMBOLS.values()}
    point |= {SYMBOLS[name]: np.exp(point[SYMBOLS[name]]) for name in "st"}
    return point | {SYMBOLS["z"]: rng.integers(3, size=30)}


def value(node, point):
    return ex.evaluate([node], {symbol: np.asarray(x, dtype=float)[None] for symbol, x in point.items()}, 1)[
        0
    ][0]

"""A guess at the value of an expression, and how to carry it one step towards the variables."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import scipy.special

from tractable import expressions as ex
from tractable.expressions import Array, Node, Shape, algebra
from tractable.expressions.affine import expand
from tractable.expressions.layout import Rearrangement

_MOST_PRODUCTS = 2e7  # rows times columns squared: a few milliseconds
_EDGE = 0.12  # where outcomes of 0 and 1 are put: logits of -2 and 2 give Newton's first step


class Guess(NamedTuple):
    value: Array
    """NaN where unknown."""
    noise: Array
    """The sampling variance of each element; zero where it is not known."""
    subject: str
    """What the value is in terms of the data, such as "y / n"."""
    how: str = ""
    """Empty as long as the data have only been transformed."""

    @property
    def phrase(self) -> str:
        return self.how or f"plugging in {self.subject}"

    @classmethod
    def plain(cls, value: Array | float, shape: Shape, how: str) -> Guess:
        return cls(np.full(shape, value), np.zeros(shape), "", how)


def pooled(guess: Guess, groups: Array, shape: Shape) -> Guess:
    """The mean of the elements that stand for each flat position of an array."""
    known, size = np.isfinite(guess.value), math.prod(shape)
    groups = groups[known]
    counts = np.bincount(groups, minlength=size)
    value = np.bincount(groups, guess.value[known], size) / counts
    noise = np.bincount(groups, guess.noise[known], size) / counts**2
    how = guess.how
    if not how and counts.max() > 1:
        how = f"the plain mean of {guess.subject}{' in each group' * (size > 1)}"
    return Guess(value.reshape(shape), noise.reshape(shape), guess.subject, how)


def inverted(node: Node, guess: Guess) -> tuple[Node, Guess] | None:
    """The one random argument of an elementwise function, and the guess that it implies."""
    random = [position for position, arg in enumerate(node.args) if arg.symbols]
    if not isinstance(node, algebra.Elementwise) or len(random) != 1:
        return None
    function, y, is_first = node.detail, guess.value, random == [0]
    other = node.args[-1 if is_first else 0]
    c, name = (other.value, _name(other)) if other.fixed else (y, "")
    slope: Array | float = 1.0  # of the inverse
    if function is algebra.add:
        x, text = y - c, f"{{}} - {name}"
    elif function is algebra.subtract:
        x, text = (y + c, f"{{}} + {name}") if is_first else (c - y, f"{name} - {{}}")
    elif function is algebra.negative or function is algebra.complement:
        x, text = (-y, "-{}") if function is algebra.negative else (1 - y, "1 - {}")
    elif function is algebra.multiply:
        x, slope, text = y / c, 1 / c, f"{{}} / {name}"
    elif function is algebra.divide:
        x, slope, text = (y * c, c, f"{{}} * {name}") if is_first else (c / y, c / y**2, f"{name} / {{}}")
    elif function is algebra.power and is_first:
        x = y ** (1 / c)
        slope, text = x / (c * y), f"{{}}^(1/{name})"
    elif function is algebra.log:
        x = np.exp(y)
        slope, text = x, "exp({})"
    elif function is algebra.exp:
        y = np.maximum(y, _half_least(y, 1.0))
        x, slope, text = np.log(y), 1 / y, "log({})"
    elif function is algebra.expit or function is algebra.ndtr:
        edge = min(_half_least(np.minimum(y, 1 - y), 1.0), _EDGE) if ((y == 0) | (y == 1)).any() else 0
        y = np.clip(y, edge, 1 - edge)
        if function is algebra.expit:
            x, slope, text = np.log(y / (1 - y)), 1 / (y * (1 - y)), "logit({})"
        else:
            x = scipy.special.ndtri(y)
            slope, text = math.sqrt(2 * math.pi) * np.exp(x**2 / 2), "probit({})"
    else:
        return None
    is_compound = " " in guess.subject and "({})" not in text
    subject = text.replace("{}", f"({guess.subject})" if is_compound else guess.subject)
    return node.args[random[0]], Guess(np.asarray(x), np.asarray(guess.noise * slope**2), subject, guess.how)


def _half_least(values: Array, default: float) -> float:
    """What stands in for a zero, which has no logarithm."""
    positive = values[values > 0]
    return float(positive.min() if positive.size else default) / 2


def _name(node: Node) -> str:
    while isinstance(node, Rearrangement):
        node = node.args[0]
    if isinstance(node, ex.Data):
        return node.name
    return f"{node.value.item():.4g}" if node.size == 1 else "known values"


class Regression(NamedTuple):
    coefficients: list[tuple[Node, Guess]]
    fitted: Array
    rank: int


def least_squares(node: Node, guess: Guess) -> Regression | None:
    """For an affine expression. Where the data leave coefficients free, scalars take the common level."""
    if node.size * sum(symbol.size for symbol in node.symbols) ** 2 > _MOST_PRODUCTS:
        return None
    terms = [term.flattened(node.shape) for term in expand(node)]
    sources = list(dict.fromkeys(source for term in terms for source, _ in term.factors))
    edges = np.cumsum([0, *(source.size for source in sources)])
    starts, width, rows = dict(zip(sources, edges)), int(edges[-1]), np.arange(node.size)[:, None]
    if width > node.size or not np.isfinite(guess.value).any() or node.size * width**2 > _MOST_PRODUCTS:
        return None
    design, offset = np.zeros((node.size, width)), np.zeros(node.size)
    for weight, factors in terms:
        if not factors:
            offset += weight.sum(1)
        else:
            ((source, index),) = factors
            np.add.at(design.ravel(), (rows * width + starts[source] + index).ravel(), weight.ravel())
    response = guess.value.ravel() - offset
    known = np.isfinite(response)
    used = design if known.all() else design[known]
    gram = used.T @ used
    lengths = np.sqrt(np.diag(gram))
    units = np.where(lengths > 0, lengths, 1)
    spectrum, axes = np.linalg.eigh(gram / units / units[:, None])
    kept = spectrum > 1e-11 * spectrum[-1]
    root = axes[:, kept] / np.sqrt(spectrum[kept]) / units[:, None]
    solution = root @ (root.T @ (response[known] @ used))
    if not kept.all():
        free = axes[:, ~kept] / units[:, None]
        effects = np.repeat([source.size > 1 for source in sources], np.diff(edges))
        solution -= free @ np.linalg.lstsq(free[effects], solution[effects], rcond=1e-8)[0]
    value = np.where(lengths > 0, solution, np.nan)
    noise = np.square(root).sum(1) * guess.noise.ravel()[known].mean()
    how = f"least squares on {guess.subject}" if guess.subject else guess.how
    coefficients = [
        (source, Guess(np.asarray(value[columns]), np.asarray(noise[columns]), "", how))
        for source, start in starts.items()
        for columns in [start + ex.positions(source.shape)]
    ]
    return Regression(coefficients, (design @ solution + offset).reshape(node.shape), int(kept.sum()))

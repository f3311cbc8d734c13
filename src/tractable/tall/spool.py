"""Any other likelihood, as one node that makes a pass over the chunks for a whole batch of points.

Building a chunk's expression costs far more than reading it back, so its arrays wait in a temporary file.
"""

from __future__ import annotations

import contextlib
import math
import tempfile
import threading
import weakref
from collections.abc import Callable

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Backend, Node, Symbol
from tractable.expressions.backends import Kernel
from tractable.expressions.curvature import is_concave
from tractable.graph import Model, Site, distribution_of_rows, rows_of, variables
from tractable.tall.anchor import NeedsAllRowsError
from tractable.thresholds import MOST_FOR_NEWTON

_IN_MEMORY = 16 * 2**20  # bytes; merged rows often take no more


class Spooled:
    def __init__(self, site: Site, model: Model) -> None:
        self._name, self._symbols = site.name, ex.in_order(site.symbols)
        if any(s.is_latent and s.distribution.support.discrete for s in model.sites):
            raise NeedsAllRowsError("the model has discrete unknowns")
        if sum(symbol.size for symbol in variables(model.sites)) > MOST_FOR_NEWTON:
            raise NeedsAllRowsError(
                f"there are over {MOST_FOR_NEWTON} unknowns, and {site.name} is not linear and normal"
            )
        self._file, self._lock = tempfile.SpooledTemporaryFile(_IN_MEMORY), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._chunks: list[Callable[[], Node]] = []
        self.work, self.is_concave = 0.0, True
        self.description = f"The likelihood of {site.name} takes a pass over them for each batch of points."

    def add(self, site: Site, skipped: int) -> None:
        if not site.symbols <= set(self._symbols):
            raise NeedsAllRowsError(f"{self._name} depends on other variables in some rows")
        shape, rank = site.batch_shape, site.distribution.support.rank
        rows = np.arange(skipped * math.prod(shape[1:]), math.prod(shape))
        own = Site(
            site.naming,
            distribution_of_rows(site.distribution, shape, rows),
            rows_of(site.value, rank, shape, rows),
        )
        total = ex.Totaller().total([own.log_density])
        for test in own.conditions:
            total = total if ex.provable(test) else ex.guard(ex.all_over(test), total)
        (total,) = ex.fuse_linear([total])
        self.work += ex.Program(self._symbols, [total]).work
        self.is_concave &= is_concave(total)
        self._chunks.append(self._stored(total))

    def _stored(self, total: Node) -> Callable[[], Node]:
        """A function that makes the expression again, and holds none of its arrays."""
        nodes = ex.walk([total], lambda node: node.symbols and not isinstance(node, Symbol))
        fixed = list(
            dict.fromkeys(n for n in (total, *(arg for node in nodes for arg in node.args)) if n.fixed)
        )
        numbers = {node: number for number, node in enumerate([*self._symbols, *fixed, *nodes])}
        steps = [(type(node), [numbers[arg] for arg in node.args], node.shape, node.detail) for node in nodes]
        file, lock, symbols, count, result = self._file, self._lock, self._symbols, len(fixed), numbers[total]
        start = file.tell()
        try:
            for node in fixed:
                np.save(file, node.value)
            file.flush()
        except OSError as error:
            with contextlib.suppress(OSError):  # it tries to write again
                file.close()
            raise NeedsAllRowsError(f"the temporary folder, TMPDIR, cannot hold them ({error})") from None

        def restored() -> Node:
            with lock:
                file.seek(start)
                made: list[Node] = [*symbols, *(ex.Constant.of(np.load(file)) for _ in range(count))]
            for kind, args, shape, detail in steps:
                made.append(kind.make(tuple(made[arg] for arg in args), shape, detail))
            return made[result]

        return restored

    def sites(self) -> list[Site]:
        return [Site.term(self._name, Pass.make((ex.join(self._symbols),), (), self))]

    def summed(self, points: Array, outputs: Callable[[Node, list[Symbol]], Node]) -> Array:
        """A function of each chunk's log likelihood, added up."""
        flat, edges = points.reshape(-1, points.shape[-1]), np.cumsum([s.size for s in self._symbols])
        values = [x.reshape(len(x), *s.shape) for s, x in zip(self._symbols, np.split(flat, edges, axis=1))]
        programs = (ex.Program(self._symbols, [outputs(chunk(), self._symbols)]) for chunk in self._chunks)
        total = np.asarray(sum(program.batched(len(flat), *values)[0] for program in programs))
        return total.reshape(points.shape[:-1] + total.shape[1:])


class _OverChunks(Node):
    detail: Spooled
    opaque = True

    @property
    def overhead(self) -> float:
        """Reading the chunks back costs about as much as this many points."""
        return 30 * self.detail.work


class Pass(_OverChunks):
    """The log likelihood, given all its variables in one vector."""

    def kernel(self, backend: Backend) -> Kernel:
        return lambda points: self.detail.summed(points, lambda total, _: total)

    def pullback(self, cotangent: Node, position: int) -> Node:
        return cotangent * _Slopes.make(self.args, self.args[0].shape, self.detail)

    @property
    def work(self) -> float:
        return self.detail.work

    @property
    def is_concave(self) -> bool:
        return self.detail.is_concave


class _Slopes(_OverChunks):
    def kernel(self, backend: Backend) -> Kernel:
        def run(points: Array) -> Array:
            return self.detail.summed(points, lambda total, symbols: ex.join(ex.gradient(total, symbols)))

        return run

    @property
    def work(self) -> float:
        return 2 * self.detail.work

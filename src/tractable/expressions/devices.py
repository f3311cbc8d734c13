"""The evaluator on a GPU: a program that JAX compiles for a few batch sizes, in double precision."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tractable import runtime
from tractable.errors import InputError
from tractable.expressions.backends import jax_backend
from tractable.expressions.evaluate import Program
from tractable.expressions.node import Node, Symbol

_BATCH_SIZES = (16, 128, 1024)  # each costs a compilation, so other sizes are padded
_MOST_ELEMENTS = 2**27  # in one array of a batch: a gigabyte


def find_device(device: object) -> Any:
    """The JAX device that "gpu" stands for, or the one given."""
    try:
        with runtime.uninterrupted():
            import jax
    except ImportError:
        raise InputError(
            f"device is {device!r}, which needs JAX. Install Tractable with its extra 'gpu', "
            "and JAX's support for your GPU, as in: pip install 'jax[cuda13]'."
        ) from None
    if isinstance(device, jax.Device):
        return device
    if device != "gpu":
        raise InputError(f"device is {device!r}, but must be 'cpu', 'gpu' or one of jax.devices().")
    try:
        return jax.devices("gpu")[0]
    except RuntimeError:
        raise InputError(
            "device is 'gpu', but JAX finds no GPU. If there is one, install JAX's support for it, "
            "as in: pip install 'jax[cuda13]'."
        ) from None


class DeviceProgram(Program):
    """A program of one input with one batch axis. The data go to the device once, and stay there."""

    is_on_host = False

    def __init__(self, points: Symbol, outputs: Sequence[Node], device: Any) -> None:
        import jax

        super().__init__([points], outputs)
        if self.is_opaque:
            raise InputError(
                "The model calls plain Python or reads its rows in chunks, which a GPU cannot do."
            )
        traced = Program([points], outputs, jax_backend())
        self._device, self._data = device, None
        self._compiled = jax.jit(lambda data, batch: traced(batch, constants=data))
        most = max(_MOST_ELEMENTS // self.footprint, 1)
        self._sizes = sorted({min(size, most) for size in _BATCH_SIZES})

    def __call__(self, *values: Any, constants: Sequence[Any] | None = None) -> list[Any]:
        import jax

        runtime.checkpoint()
        count = len(points := values[0])
        if not 0 < count <= self._sizes[-1]:
            return self.batched(count, points)
        size = next(size for size in self._sizes if size >= count)
        padded = np.pad(np.asarray(points, dtype=float), [(0, size - count), (0, 0)], mode="edge")
        with jax.enable_x64(True), jax.numpy_rank_promotion("allow"), jax.default_device(self._device):
            if self._data is None:
                self._data = jax.device_put(self.constants, self._device)
            results = jax.device_get(self._compiled(self._data, padded))
        return [np.broadcast_to(x, (size, *node.shape))[:count] for x, node in zip(results, self.outputs)]

    def in_chunks(self, run: Callable[[slice], None], count: int, calls: int = 1) -> None:
        for start in range(0, count, self._sizes[-1]):
            run(slice(start, start + self._sizes[-1]))

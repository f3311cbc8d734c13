"""Compiled JAX code, kept in memory and in the user's cache folder. A damaged cache costs only time."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import pickle
import platform
import tempfile
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from tractable import runtime
from tractable.expressions import algebra
from tractable.expressions.evaluate import Program
from tractable.expressions.loops import Loop
from tractable.expressions.node import Array, Node, literal

MOST_BYTES = 256 * 2**20
_MOST_IN_MEMORY = 32
_in_memory: dict[str, Any] = {}


def _structure(program: Program) -> Iterator[object]:
    numbers: dict[Node, int] = {symbol: number for number, symbol in enumerate(program.inputs)}
    for node in program.nodes:
        yield type(node).__name__, node.shape, [numbers.setdefault(arg, len(numbers)) for arg in node.args]
        numbers[node] = len(numbers)
        if isinstance(node, Loop):  # a body's constants are compiled in
            yield (
                node.detail[2],
                list(_structure(node.body)),
                [np.asarray(c).tobytes() for c in node.body.constants],
            )
        else:
            yield (
                getattr(node.detail, "name", node.detail),
                node.detail is algebra.power and literal(node.args[1]),
            )
    yield [numbers.setdefault(output, len(numbers)) for output in program.outputs]
    yield [(constant.shape, constant.dtype.char) for constant in program.constants]
    yield [symbol.shape for symbol in program.inputs]


@functools.cache
def _environment() -> object:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    versions = [metadata.version(package) for package in ("jax", "jaxlib", "blackjax", "tractable")]
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    return (
        [path.read_bytes() for path in sources],
        versions,
        platform.machine(),
        features,
        os.environ.get("XLA_FLAGS"),
    )


def fingerprint(program: Program, source: str) -> str:
    """The same for programs that differ only in their data. `source` is the file that wraps the program."""
    description = list(_structure(program)), Path(source).read_bytes(), _environment()
    return hashlib.sha256(repr(description).encode()).hexdigest()


def compiled(
    make: Callable[[], Callable[..., Any]],
    key: str | None,
    example: Sequence[Any],
    constants: Sequence[Array],
) -> Callable[..., list[Array]]:
    """`make()(constants, *arguments)` in double precision on the CPU, for arguments like `example`."""
    with runtime.uninterrupted():
        import jax

    device = jax.devices("cpu")[0]
    with jax.enable_x64(True), jax.default_device(device):
        data = jax.device_put(list(constants), device)
        executable = (_in_memory.get(key) or _load(key, device)) if key else None
        if executable is None:
            executable = jax.jit(make()).lower(data, *example).compile()
            if key:
                _store(key, executable)
    if key:
        _in_memory[key] = executable
        for old in list(_in_memory)[:-_MOST_IN_MEMORY]:
            _in_memory.pop(old, None)

    def run(*arguments: Any) -> list[Array]:
        with jax.enable_x64(True):  # it is set for each thread
            return [np.asarray(output) for output in executable(data, *arguments)]

    return run


def _folder() -> Path:
    return runtime.cache_folder() / "compiled"


def _load(key: str, device: Any) -> Any:
    import jax
    from jax.experimental import serialize_executable

    with contextlib.suppress(Exception):
        content = (_folder() / key).read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            # JAX links LAPACK only when it lowers a factorisation. Stored code would crash without it.
            jax.jit(jax.numpy.linalg.cholesky).lower(np.eye(2))
            code, inputs, outputs = pickle.loads(content[32:])
            executable = serialize_executable.deserialize_and_load(code, inputs, outputs, "cpu", [device])
            with contextlib.suppress(OSError):
                os.utime(_folder() / key)
            return executable
    return None


def _store(key: str, executable: Any) -> None:
    from jax.experimental import serialize_executable

    with contextlib.suppress(OSError, ValueError, RuntimeError):
        content = pickle.dumps(serialize_executable.serialize(executable))
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=_folder(), delete=False) as file:
            file.write(hashlib.sha256(content).digest() + content)
        os.replace(file.name, _folder() / key)
        total = 0
        for path in sorted(_folder().iterdir(), key=lambda path: -path.stat().st_mtime):
            if (total := total + path.stat().st_size) > MOST_BYTES:
                path.unlink()

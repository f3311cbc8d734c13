"""The MODEL argument: a BUGS file, or `file.py:function`."""

from __future__ import annotations

import contextlib
import runpy
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tractable.data import Dataset
from tractable.errors import InputError, suggestion
from tractable.frontends import python
from tractable.frontends.bugs import bugs
from tractable.frontends.source import ModelSource
from tractable.graph import Model


def read_model(argument: str) -> ModelSource:
    path, _, name = argument.rpartition(":")
    if not path.endswith(".py"):
        path, name = argument, ""
    return _from_python(Path(path), name) if path.endswith(".py") else bugs(Path(path))


def _from_python(path: Path, name: str) -> ModelSource:
    if not path.is_file():
        raise InputError(f"There is no file '{path}'.")
    sys.path.insert(0, str(path.resolve().parent))  # as when Python runs the file
    with _as_bad_input(path):
        found = runpy.run_path(str(path), run_name=path.stem)
    models = [
        key for key, value in found.items() if isinstance(value, ModelSource) and not isinstance(value, type)
    ]
    if not name and len(models) != 1:
        raise InputError(f"Name the model, as in {path}:{models[0] if models else 'function'}.")
    name = name or models[0]
    if name not in models and not callable(found.get(name)):
        raise InputError(f"{path} has no model '{name}'.{suggestion(name, found)}")
    return _UserModel(found[name] if name in models else python.model(found[name]), path)


@dataclass(frozen=True)
class _UserModel:
    source: ModelSource
    path: Path

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        with _as_bad_input(self.path):
            return self.source.build(data, simulating=simulating)


@contextlib.contextmanager
def _as_bad_input(path: Path) -> Iterator[None]:
    """A mistake in the user's file is bad input, and what the file prints must not spoil the JSON."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except InputError:
        raise
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        line = lines[-1] if lines else getattr(error, "lineno", "?")
        raise InputError(f"{path}, line {line}: {type(error).__name__}: {error}") from None

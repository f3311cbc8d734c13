"""The MODEL argument: a BUGS file, `file.py:function` or a formula."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import runpy
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tractable.data import Dataset
from tractable.data.sources import SUFFIXES
from tractable.errors import InputError, suggestion
from tractable.frontends import python
from tractable.frontends.bugs import BugsModel, bugs
from tractable.frontends.formula import FormulaModel, formula
from tractable.frontends.formula.families import FAMILIES
from tractable.frontends.source import ModelSource
from tractable.graph import Model


def add_formula_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("when MODEL is a formula")
    group.add_argument("--family", help=f"{', '.join(FAMILIES)} (default normal)")
    group.add_argument("--link", help="in place of the family's usual link")
    group.add_argument(
        "--prior", action="append", metavar="NAME=PRIOR", help='as in "x=Normal(0, 1)"; may be repeated'
    )
    group.add_argument("--drop-missing", action="store_true", help="leave out rows that lack a predictor")


def is_formula(argument: str) -> bool:
    is_file = any(map(os.path.isfile, (argument, argument.rpartition(":")[0])))
    return "~" in argument and not argument.startswith("~/") and not is_file


def is_saved(argument: str) -> bool:
    return argument.lower().endswith(".nc")


def read_model(options: argparse.Namespace) -> ModelSource:
    argument = options.model
    path, _, name = argument.rpartition(":")
    if not path.endswith(".py"):
        path, name = argument, ""
    if is_formula(argument):
        settings = {"link": options.link, "priors": _priors(options.prior or [])}
        return formula(
            argument, family=options.family or "normal", drop_missing=options.drop_missing, **settings
        )
    if options.family or options.link or options.prior or options.drop_missing:
        raise InputError(
            f"--family, --link, --prior and --drop-missing are for a formula, which '{path}' is not."
        )
    if is_saved(path):
        raise InputError(
            f"'{path}' is a saved fit, which only predict, check and compare take. Give a model."
        )
    if path.lower().endswith(SUFFIXES):
        raise InputError(f"'{path}' is a data file. The model comes first, and then the data.")
    return _from_python(Path(path), name) if path.endswith(".py") else bugs(Path(path))


def _priors(arguments: list[str]) -> dict[str, str]:
    priors: dict[str, str] = {}
    for argument in arguments:
        # Both sides may hold = between brackets, as in "ns(x, df=3)=Normal(0, scale=2)".
        signs = (sign.start() for sign in re.finditer("[=~]", argument))
        place = next((i for i in signs if argument.count("(", 0, i) == argument.count(")", 0, i)), 0)
        name = argument[:place].strip()
        if not name or name in priors:
            raise InputError(
                f"--prior is '{argument}', but must be like 'x=Normal(0, 1)', once for each name."
            )
        priors[name] = argument[place + 1 :]
    return priors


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
    source = found[name] if name in models else python.model(found[name])
    return source if isinstance(source, BugsModel | FormulaModel) else _UserModel(source, path)


@dataclass(frozen=True)
class _UserModel:
    source: ModelSource
    path: Path

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        with _as_bad_input(self.path):
            return self.source.build(data, simulating=simulating)


@contextlib.contextmanager
def _as_bad_input(path: Path) -> Iterator[None]:
    """A mistake in the user's file is bad input."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        line = lines[-1] if lines else getattr(error, "lineno", "?")
        raise InputError(f"{path}, line {line}: {type(error).__name__}: {error}") from None

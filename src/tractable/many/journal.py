"""The folder in which results are kept as they finish. Every file is written whole or not at all."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tractable.errors import InputError
from tractable.many.groups import Label
from tractable.many.identity import agree
from tractable.many.job import Outcome
from tractable.results import destination
from tractable.results.storage.netcdf import FORMAT

_MANIFEST, _PARTS = "job.json", "parts"


class Journal:
    """A part bears its job's name, so that not even two jobs that start at once can mix their results."""

    def __init__(self, folder: str | os.PathLike[str], identity: dict[str, Any], version: int) -> None:
        self.folder = _path(folder)
        self.finished: dict[Label, Outcome] = {}
        try:
            if not self._resume(identity):
                self._name = os.urandom(6).hex()
                self.folder.mkdir(parents=True, exist_ok=True)
                _write(self.folder / _MANIFEST, {"format": version, "name": self._name, "identity": identity})
            (self.folder / _PARTS).mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep results in the folder '{folder}': {error.strerror}.") from None

    def add(self, outcomes: Sequence[Outcome]) -> None:
        if final := [vars(outcome) for outcome in outcomes if outcome.is_final]:
            _write(self.folder / _PARTS / f"{self._name}-{os.urandom(6).hex()}.json", final)

    def _resume(self, identity: dict[str, Any]) -> bool:
        if not any(self.folder.glob("[!.]*")):
            return False
        try:
            manifest = json.loads((self.folder / _MANIFEST).read_bytes())
            self._name, before = str(manifest["name"]), dict(manifest["identity"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise InputError(f"'{self.folder}' holds other files. Name a new or empty folder.") from None
        kept = {outcome.label: outcome for outcome in _read(self.folder, self._name)}
        if all(outcome.error for outcome in kept.values()):  # a mistake may since have been mended
            return False
        if difference := next((key for key in identity if not agree(identity[key], before.get(key))), None):
            raise InputError(
                f"'{self.folder}' holds results for {difference}. Name a new folder, or delete that one."
            )
        self.finished = kept
        return True


def version_of(folder: str | os.PathLike[str]) -> int:
    """The format of the answers that the folder holds; the current one if it holds none."""
    path = _path(folder)
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # `Journal` says why
        manifest = json.loads((path / _MANIFEST).read_bytes())
        version = int(manifest.get("format", 1))
        if version < FORMAT and not all(outcome.error for outcome in _read(path, manifest["name"])):
            return version
    return FORMAT


def _path(folder: str | os.PathLike[str]) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"out is {folder!r}, but must be the path of a folder.")
    return Path(folder).expanduser()


def _read(folder: Path, job: str) -> list[Outcome]:
    outcomes = []
    for path in (folder / _PARTS).glob("*.json"):
        if path.name.startswith(job):
            with contextlib.suppress(ValueError, KeyError, TypeError):  # damaged, so it is done again
                records = json.loads(path.read_bytes())
                outcomes += [Outcome(**record | {"label": tuple(record["label"])}) for record in records]
    return outcomes


def _write(path: Path, content: object) -> None:
    destination.write(path, json.dumps(content).encode())

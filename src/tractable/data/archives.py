"""Compressed files, and zip archives that hold one data file."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any

from tractable import limits
from tractable.errors import InputError

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PIECE = 2**24


def unpack(content: bytes, name: str, data_suffixes: Collection[str]) -> tuple[bytes, str]:
    """The content and the name of the file inside."""
    path = PurePosixPath(name)
    try:
        if path.suffix.lower() in _OPENERS:
            return _read(_OPENERS[path.suffix.lower()](io.BytesIO(content)), name), path.stem
        archive = zipfile.ZipFile(io.BytesIO(content))
        member = _only_member(archive, name, data_suffixes)
        return _read(archive.open(member), name), member
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot unpack '{name}': {error}.") from None


def _only_member(archive: zipfile.ZipFile, name: str, data_suffixes: Collection[str]) -> str:
    files = [PurePosixPath(entry.filename) for entry in archive.infolist() if not entry.is_dir()]
    files = [file for file in files if not any(part.startswith((".", "__MACOSX")) for part in file.parts)]
    files = [file for file in files if file.suffix.lower() in data_suffixes] or files
    if len(files) != 1:
        held = f"several files, such as '{files[0]}' and '{files[1]}'. Unpack one" if files else "no file"
        raise InputError(f"'{name}' holds {held}.")
    return str(files[0])


def _read(stream: Any, name: str) -> bytes:
    content = io.BytesIO()
    with stream:
        while content.write(stream.read(_PIECE)):
            limits.UNPACKED.check(content.tell(), f"'{name}'", "Unpack it first, or save it as Parquet.")
    return content.getvalue()

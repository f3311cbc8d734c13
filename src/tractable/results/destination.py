"""Files that are written whole or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from tractable.errors import InputError


@contextlib.contextmanager
def _draft(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """An empty file beside the destination, and the destination, with links followed."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The path to write to is {path!r}, but must be text or a Path.")
    try:
        final = Path(os.path.realpath(os.path.expanduser(path)))
        if not final.parent.is_dir():
            raise InputError(f"Cannot write '{path}': there is no folder '{final.parent}'.")
        if str(path).endswith(os.sep) or (final.exists() and not final.is_file()):
            raise InputError(f"Cannot write '{path}': it is a folder or a device. Name a file.")
        if final.exists() and not os.access(final, os.W_OK):
            raise InputError(f"Cannot write '{path}': the file is read-only.")
        draft = final.with_name(f".tractable-{os.urandom(6).hex()}.part")
        draft.touch(exist_ok=False)
        try:
            yield draft, final
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write '{path}': {error.strerror or error}.") from None


def check_writable(path: str | os.PathLike[str], *inputs: str | None) -> None:
    """For use before long work, whose `inputs` must not be overwritten."""
    with _draft(path) as (_, final):
        if final in (Path(os.path.realpath(os.path.expanduser(name))) for name in inputs if name):
            raise InputError(f"Cannot write '{path}': it is also an input. Choose another name.")


@contextlib.contextmanager
def atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if the block ends well."""
    with _draft(path) as (draft, final):
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)

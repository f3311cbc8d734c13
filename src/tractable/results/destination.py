"""Files that are written whole or not at all, and replace only their own kind."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import shutil
import signal
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tractable.errors import InputError

_HEAD = 1024  # bytes
_FATAL = [getattr(signal, name, None) for name in ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGXCPU")]


class Kind(NamedTuple):
    """What is written, and how to know an earlier one by its bytes."""

    noun: str
    suffix: str
    start: bytes
    """A pattern. It tells the file from a document that another program has put it in."""
    mark: bytes = b""

    def is_in(self, file: Path) -> bool:
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return bool(re.match(self.start, content[:_HEAD])) and content.find(self.mark) >= 0


FIT = Kind("saved fit", ".nc", rb"\x89HDF", b"tractable_format")
REPORT = Kind("report", ".html", rb"(?i)\s*<!doctype html", b'<footer class="note">Tractable')
DIAGRAM = Kind(
    "diagram", ".svg", rb'<svg [^>]*>\s*<g id="graph0"[^>]*>\s*<title>model</title>', b'fill="#5d6b79"'
)
PREDICTIONS = Kind("table of predictions", ".csv", rb'(\xef\xbb\xbf)?"?element"?[,;]', b"mcse")
EFFECTS = Kind("table of means or contrasts", ".csv", rb'(\xef\xbb\xbf)?"?effect"?[,;]', b"mcse")
PLOTS = {
    suffix: Kind("plot by Tractable", suffix, start, mark)
    for suffix, start, mark in [
        (".png", rb"(?s)\x89PNG.{33}tEXtSoftware\0Tractable", b""),
        (".svg", rb"(?s)<\?xml[^>]*>\s*<!DOCTYPE svg[^>]*>\s*<svg .*<dc:title>Tractable</dc:title>", b""),
        (".pdf", rb"%PDF-[\d.]+\n%\xac\xdc \xab\xba", b"/Creator (Tractable)"),
    ]
}
_OTHER_SUFFIX = re.compile(
    r"(?i)\.([ct]sv|(nd)?jsonl?|xls[xmb]?|ods|parquet|pq|r|rdump|rds|rdata|feather|dta|sav|gz|zip"
    r"|png|jpe?g|svg|pdf)"
)


def _require_kind(path: str | os.PathLike[str], final: Path, kind: Kind) -> None:
    if final.exists() and final.stat().st_size and not kind.is_in(final):
        raise InputError(
            f"Cannot write '{path}': that would destroy a file that is not an earlier {kind.noun}. "
            "Choose another name, or delete the file."
        )
    if (suffix := Path(path).suffix).lower() != kind.suffix and _OTHER_SUFFIX.fullmatch(suffix):
        raise InputError(
            f"Cannot write '{path}': a {kind.noun} is not a {suffix} file. End the name in {kind.suffix}."
        )


@contextlib.contextmanager
def _removed_afterwards(file: Path) -> Iterator[None]:
    """Even if a signal ends the process, which skips `finally`. A program's own handlers are left alone."""

    def end(number: int, _: object) -> None:
        file.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with contextlib.ExitStack() as stack:
        for number in _FATAL if threading.current_thread() is threading.main_thread() else ():
            if number and signal.getsignal(number) is signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.SIG_DFL)
                signal.signal(number, end)
        stack.callback(file.unlink, missing_ok=True)
        yield


@contextlib.contextmanager
def _draft(
    path: str | os.PathLike[str], kind: Kind | None, inputs: Sequence[str | None] = ()
) -> Iterator[tuple[Path, Path]]:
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
        if final in (Path(os.path.realpath(os.path.expanduser(name))) for name in inputs if name):
            raise InputError(f"Cannot write '{path}': it is also an input. Choose another name.")
        if kind:
            _require_kind(path, final, kind)
        draft = final.with_name(f".tractable-{os.urandom(6).hex()}.part")
        with _removed_afterwards(draft):
            draft.touch(exist_ok=False)
            yield draft, final
    except OSError as error:
        raise InputError(f"Cannot write '{path}': {error.strerror or error}.") from None


def check_writable(path: str | os.PathLike[str], *inputs: str | None, kind: Kind | None = None) -> None:
    """For use before long work, whose `inputs` must not be overwritten."""
    with _draft(path, kind, inputs) as (draft, _):
        draft.write_bytes(b"\n")  # a full disk still takes an empty file


def write(path: str | os.PathLike[str], content: bytes | memoryview, kind: Kind | None = None) -> None:
    """Without a `kind` it replaces any file, which suits only a folder of our own."""
    with _draft(path, kind) as (draft, final):
        with draft.open("wb") as file:
            if final.exists():  # first, or a private file's data would be open to others for a while
                shutil.copymode(final, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)

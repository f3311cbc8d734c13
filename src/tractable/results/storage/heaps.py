"""An HDF5 file whose text is checked before the library trusts it.

Text lies in global heaps, which have no checksum. HDF5 steps through one by the sizes that it finds there, so
a zeroed size holds it in a loop that no Ctrl-C can end, and a wild length makes it fill gigabytes of memory.
The layout is that of the HDF5 File Format Specification, under "Global Heap".
"""

from __future__ import annotations

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

_SIGNATURE = b"GCOL\x01\0\0\0"
_HEADER = struct.Struct("<H6xQ")  # an object's number and size; a heap has its own size in the same place
_REFERENCE = np.dtype([("length", "<u4"), ("heap", "<u8"), ("number", "<u4")])


class _CheckedStream(io.BufferedReader):
    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), super().readinto(buffer)
        if bytes(buffer[: len(_SIGNATURE)]) == _SIGNATURE:
            self._check_heap(start)
            self.seek(start + count)
        return count

    def _check_heap(self, start: int) -> None:
        end, place = start + self._header(start)[1], start + _HEADER.size
        while place + _HEADER.size <= end:
            number, size = self._header(place)
            # Object 0 is the free space, whose size counts its header. Others are padded to 8 bytes.
            step = _HEADER.size + size + -size % 8 if number else size
            if not _HEADER.size <= step <= end - place:
                raise OSError(f"the heap at byte {start} is damaged")
            place += step

    def _header(self, place: int) -> tuple[int, ...]:
        self.seek(place)
        return _HEADER.unpack(self.read(_HEADER.size))

    def check_lengths(self, name: str, item: Any) -> None:
        metadata = hasattr(item, "shape") and item.dtype.metadata  # there h5py notes a variable length
        if metadata and "vlen" in metadata and (start := item.id.get_offset()) is not None:
            self.seek(start)
            references = np.frombuffer(self.read(item.id.get_storage_size()), _REFERENCE)
            if references["length"].max() > self.seek(0, io.SEEK_END):
                raise OSError(f"a text in {name} is longer than the file")


@contextlib.contextmanager
def opened(stream: Any) -> Iterator[Any]:
    """An h5py file, for reading. It closes the binary stream."""
    import h5py

    with _CheckedStream(stream) as checked, h5py.File(checked, "r") as file:
        file.visititems(checked.check_lengths)
        yield file

"""A fit's file: arrays in groups, a manifest in JSON, a format version and a checksum.

Files are read without xarray, whose import takes several times as long as the rest of loading a fit.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.results.storage import heaps

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 2
_VERSION, _MANIFEST, _CHECKSUM = "tractable_format", "tractable_manifest", "tractable_checksum"


class Variable(NamedTuple):
    dims: tuple[str, ...]
    values: Array


class Contents(NamedTuple):
    manifest: dict[str, Any]
    groups: Mapping[str, Any]
    """To be written, each is an xarray Dataset. As read, it is a dict of `Variable`, coordinates included."""
    version: int = FORMAT


def as_tree(contents: Contents) -> xr.DataTree:
    import xarray as xr

    groups = {name: group for name, group in contents.groups.items() if group.variables}
    arrays = {name: list(map(str, group.variables)) for name, group in groups.items()}
    text = json.dumps(contents.manifest | {"arrays": arrays}, allow_nan=False)
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {_VERSION: FORMAT, _MANIFEST: text, _CHECKSUM: _checksum(text, groups)}
    return tree


def _checksum(manifest: str, groups: Mapping[str, Any]) -> str:
    """Of the arrays that the manifest lists, so that other programs may add their own."""
    digest = hashlib.sha256(manifest.encode())
    for group, names in json.loads(manifest)["arrays"].items():
        for values in (groups[group][name].values for name in names):
            if values.dtype.kind in "UOT":
                digest.update(json.dumps(values.tolist()).encode())
            else:
                digest.update(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
    return digest.hexdigest()


def encoded(tree: xr.DataTree) -> memoryview:
    """HDF5 is kept away from the disk, since it crashes the process when a write fails."""
    try:
        return tree.to_netcdf(engine="h5netcdf")
    except ValueError as error:  # such as a label with a NUL in it
        raise InputError(f"NetCDF cannot hold a name or a label of this fit: {error}.") from None


def read(path: str | os.PathLike[str]) -> Contents:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The path of a saved fit must be text or a Path, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    try:
        stream = io.FileIO(file)  # an open file, so that no name is taken for an address
    except OSError as error:
        hint = suggestion(file.name, (entry.name for entry in file.parent.glob("*.nc")))
        raise InputError(f"Cannot read the saved fit '{path}': {error.strerror}.{hint}") from None
    return decoded(stream, path)


def decoded(stream: Any, path: str | os.PathLike[str]) -> Contents:
    """It closes the binary stream. `path` is for messages."""
    import h5netcdf

    damaged = f"'{path}' is damaged, or is not a fit that Tractable saved"
    try:
        with (
            heaps.opened(stream) as file,
            h5netcdf.File(file, "r", phony_dims="sort", decode_vlen_strings=True) as tree,
        ):
            _check_version(version := tree.attrs.get(_VERSION), path)
            text = tree.attrs[_MANIFEST]
            manifest = json.loads(text)
            groups = {
                group: {name: _variable(tree.groups[group].variables[name]) for name in names}
                for group, names in manifest["arrays"].items()
            }
            is_intact = _checksum(text, groups) == tree.attrs[_CHECKSUM]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # HDF5 and the layers over it report damage in many ways
        raise InputError(f"{damaged}: it cannot be read as one.") from error
    if not is_intact:
        raise InputError(
            f"'{path}' is damaged, or was edited after it was saved: its checksum does not match."
        )
    return Contents(manifest, groups, int(version))


def _variable(stored: Any) -> Variable:
    values = np.asarray(stored[...])
    if values.dtype.kind in "OTU":
        values = np.array(values.tolist(), dtype=str).reshape(values.shape)
    elif stored.attrs.get("dtype") == "bool":  # NetCDF has no such type, so xarray notes it
        values = values.astype(bool)
    return Variable(stored.dimensions, values)


def _check_version(version: Any, path: str | os.PathLike[str]) -> None:
    if version is None:
        raise InputError(f"'{path}' is a NetCDF file, but not a fit that Tractable saved. ArviZ may open it.")
    if version > FORMAT:
        raise InputError(
            f"'{path}' has format version {version}, but this release reads up to {FORMAT}. Upgrade it."
        )

"""The columns of data that a saved fit holds."""

from __future__ import annotations

from typing import Any

from tractable.data import Column, Dataset
from tractable.data.cells import Cells
from tractable.data.column import Declared
from tractable.data.inputs import restored
from tractable.results.storage.netcdf import Contents


def saved_data(contents: Contents) -> Dataset:
    def column(entry: dict[str, Any]) -> Column:
        categories, cells = entry["categories"], Cells(contents.groups["constant_data"][entry["key"]].values)
        declared = categories and Declared(
            categories["levels"], categories["ordered"], tuple(categories.get("numbered", ()))
        )
        return restored(Column(entry["name"], cells, declared=declared), entry.get("notation"))

    return Dataset(
        map(column, contents.manifest["data"]["columns"]), is_table=contents.manifest["data"]["table"]
    )

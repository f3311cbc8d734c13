"""What every front end gives to `fit`."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

from tractable.data import Dataset
from tractable.graph import Model


@runtime_checkable
class ModelSource(Protocol):
    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        """The graph for these data. When simulating, observations give only shapes, and may be absent."""

"""Files and frames to named arrays."""

from tractable.data.column import Column
from tractable.data.dataset import Dataset
from tractable.data.sources import load

__all__ = ["Column", "Dataset", "load"]

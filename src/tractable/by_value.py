"""Pickling of users' own functions, which another process may be unable to import."""

from __future__ import annotations

import pickle
from typing import Any


class ByValue:
    """It unpickles as its content, which may hold lambdas, and functions from a script or a notebook."""

    def __init__(self, content: object) -> None:
        import cloudpickle

        self.pickled: bytes = cloudpickle.dumps(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.pickled,)

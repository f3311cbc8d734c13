"""The engines that Tractable is compared with, one module each.

A module has `applies(case)`, and a generator `run(case, deadline)` that yields a `Progress`
whenever it has more draws. The deadline is a reading of `time.perf_counter`.
"""

import json
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from corpus import Case, element

CHAINS = 2
WARM_UP = 500
SEED = 1


@dataclass(frozen=True)
class Progress:
    setup: float  # seconds of reading, compilation, adaptation and warm-up
    sampling: float  # seconds spent on the draws in `values`
    values: dict[str, np.ndarray]  # by element, of shape (chains, draws); or a point estimate


def read_data(case: Case) -> SimpleNamespace:
    """The data, with lists as arrays and NaN for a missing value."""

    def array(value):
        values = np.array(value)
        return values.astype(float) if values.dtype == object else values

    data = json.loads(case.data.read_text())
    return SimpleNamespace(**{name: array(x) if isinstance(x, list) else x for name, x in data.items()})


def listed_elements(case: Case, draws: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From draws by variable, of shape (chains, draws, ...), the elements that the case lists."""
    elements = {name: element(name) for name in case.quantities}
    return {
        name: np.asarray(draws[variable])[(..., *index)]
        for name, (variable, index) in elements.items()
        if variable in draws
    }

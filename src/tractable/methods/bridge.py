"""Bridge sampling."""

from __future__ import annotations

import numpy as np

from tractable.methods.base import Answer, Estimate
from tractable.methods.target import Target


def bridge(target: Target, answer: Answer, rng: np.random.Generator) -> Estimate:
    raise NotImplementedError

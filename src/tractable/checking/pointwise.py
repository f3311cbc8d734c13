"""The log likelihood of every observation under every draw, for other programs' cross-validation."""

from __future__ import annotations

import numpy as np

from tractable import limits, runtime
from tractable.checking.left_out import cross_validated
from tractable.checking.sample import Sample
from tractable.expressions import Array
from tractable.graph import Naming
from tractable.results import FittedModel


@runtime.numerical
def log_likelihoods(post: FittedModel) -> list[tuple[Naming, Array]]:
    """Each observed variable in its own shape or, if it has gaps or vectors, as a list of observations."""
    sample, parts = Sample.of(post), cross_validated(post.model, ())
    limits.STORED.check(len(sample) * sum(len(part.rows) for part in parts), "The pointwise log likelihood")
    found = []
    for name in dict.fromkeys(part.variable.name for part in parts):
        own = [part for part in parts if part.variable.name == name]
        naming, places = own[0].variable.naming, np.concatenate([part.places[:, 0] for part in own])
        logs = np.hstack([sample.evaluate(part.log_likelihood(np.arange(len(part.rows)))) for part in own])
        if len(places) < np.prod(naming.shape):
            naming = Naming(name, places.shape, naming.first, _labels(naming, np.sort(places)))
        found.append((naming, logs[:, np.argsort(places)]))
    return found


def _labels(naming: Naming, places: Array) -> Array:
    """In one dimension they are the variable's own coordinates."""
    if len(naming.shape) > 1:
        return np.array(naming.elements(places))
    return places + naming.first if naming.labels is None else naming.labels[places]

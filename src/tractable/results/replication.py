"""Observations drawn afresh, or their expected values, under each draw of a model's variables."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.graph import LogTerm, Model, Site, Values, draw

KINDS = ("observation", "mean")
_CHUNK_ELEMENTS = 2**20


def outcomes(model: Model) -> list[str]:
    """The variables that are observed, wholly or in part."""
    observed = (s for s in model.sites if not s.is_latent and not isinstance(s.distribution, LogTerm))
    return list(dict.fromkeys(site.name for site in observed if site.name in model.quantities))


def expected(site: Site) -> ex.Node:
    if (moments := site.distribution.moments()) is None:
        raise InputError(
            f"The {site.distribution.name} distribution of {site.name} has no mean in closed form. "
            'Average draws of kind="observation" instead.'
        )
    return ex.broadcast(moments[0], site.value.shape)


def replicate(
    model: Model, names: Sequence[str], values: Values, count: int, kind: str, rng: np.random.Generator
) -> dict[str, Array]:
    """Each element given its parents. A parent that is itself observed keeps its observed value."""
    if kind not in KINDS:
        raise InputError(f"kind is {kind!r}, but must be 'observation' or 'mean'.")
    results = {}
    for name in names:
        node = model.quantity(name).node
        result = np.empty((count, node.size))
        step = max(_CHUNK_ELEMENTS // max(node.size, 1), 1)
        for start in range(0, count, step):
            rows = result[start : start + step]
            part, size = {symbol: x[start : start + step] for symbol, x in values.items()}, len(rows)
            rows[:] = ex.evaluate([node], part, size)[0].reshape(size, -1)
            for site in (site for site in model.sites if site.name == name):
                places = slice(None) if site.places is None else site.places.ravel()
                if kind == "mean":
                    rows[:, places] = ex.evaluate([expected(site)], part, size)[0].reshape(size, -1)
                elif not site.is_latent:
                    rows[:, places] = draw(site.distribution, site.batch_shape, part, size, rng).reshape(
                        size, -1
                    )
        results[name] = result.reshape(count, *node.shape)
    return results

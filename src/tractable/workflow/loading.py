"""`load`: a saved fit."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import numpy as np

from tractable.errors import InputError
from tractable.frontends.source import ModelSource
from tractable.graph import Model
from tractable.methods import Estimate
from tractable.planner import fit
from tractable.results import Posterior

if TYPE_CHECKING:
    from tractable.results.storage.netcdf import Contents


def load(path: str | os.PathLike[str], model: ModelSource | None = None) -> Posterior:
    """The posterior that `post.save(path)` wrote. Nothing in the file is run as code.

    To predict or check with a Python model, give it again as `model`.
    """
    from tractable.results.storage import netcdf

    if not isinstance(model, ModelSource | None):
        raise InputError(f"model is a {type(model).__name__}, but must be a model as it was given to tr.fit.")
    contents = netcdf.read(path)
    try:
        return posterior_from(contents, model)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"'{path}' is damaged: its manifest does not describe its arrays.") from error


def posterior_from(contents: Contents, model: ModelSource | None) -> Posterior:
    from tractable.results.storage import migrations, reading

    with np.errstate(all="ignore"):
        return reading.Reader(migrations.migrated(contents)).posterior(model, _evidence)


def _evidence(model: Model, seed: int | None) -> Estimate:
    """A method's workings are not saved, so this takes another fit."""
    model.require_sites()
    evidence = fit(model.source, model.data, seed=seed).log_evidence
    assert evidence is not None
    return evidence

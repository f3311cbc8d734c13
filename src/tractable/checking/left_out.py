"""What cross-validation leaves out: one observation, or one row of a formula with several responses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tractable import expressions as ex
from tractable.checking.observations import Observations, observations
from tractable.errors import InputError
from tractable.frontends.formula.joint import JointModel
from tractable.graph import LogTerm, Model, Naming, Site


@dataclass(frozen=True, eq=False)
class JointRows(Observations):
    """Its site is a term for each row: the sum of the log likelihoods of the responses that it has."""

    members: Sequence[Observations] = ()

    @classmethod
    def of(cls, members: Sequence[Observations]) -> JointRows:
        rows, owners = np.unique(np.concatenate([its.places[:, 0] for its in members]), return_inverse=True)
        terms = ex.join([ex.broadcast(its.site.guarded_log_density, its.site.batch_shape) for its in members])
        naming = Naming("row", members[0].variable.naming.shape)
        return cls(
            Site(naming, LogTerm(), ex.scatter_add(terms, owners, rows.shape), places=rows), members=members
        )

    def within(self, model: Model) -> Model:
        own = {its.site for its in self.members}
        return replace(model, sites=(*(site for site in model.sites if site not in own), self.site))

    def dropped_from(self, model: Model, which: int) -> Model:
        for member in self.members:
            for place in np.flatnonzero(member.places[:, 0] == self.places[which, 0]):
                model = member.dropped_from(model, int(place))
        return model


def cross_validated(model: Model, names: Sequence[str]) -> list[Observations]:
    parts = observations(model, names)
    if not parts:
        raise InputError("Nothing is observed, so there is nothing to leave out. Fit the model to data.")
    for part in parts:
        if part.is_term and not part.site.value.ndim:
            raise InputError(
                f"{part.site.name} is one number, so no observation can be left out of it. "
                "Use observed=, or a tr.Factor with a term for each observation."
            )
        if part.site.variable is not None:
            raise InputError(
                f"The row of {part.labels()[0]} is partly missing, and such a row cannot be left out. "
                "Drop incomplete rows, or name other observed variables."
            )
    if not isinstance(model.source, JointModel):
        return parts
    if names and model.source.rescor:
        raise InputError(
            "Responses with correlated residuals are left out together, a row at a time. Give no names."
        )
    return parts if len({part.variable.name for part in parts}) == 1 else [JointRows.of(parts)]

"""Variables that no observation depends on: missing responses, predictions, censored values.

Their densities integrate to one, so they leave the model and are simulated after the fit. In a Bayesian
network they are called barren nodes (Shachter 1986).
"""

from __future__ import annotations

from collections.abc import Sequence

from tractable.expressions import Symbol
from tractable.graph import Site, variables
from tractable.reductions.base import Marginalisation


def remove_unobserved(sites: Sequence[Site], removable: frozenset[Symbol]) -> Marginalisation | None:
    """Their densities integrate to one, so they leave no trace and are simulated afterwards."""
    owners = {site.variable: site for site in sites}
    pending = [site for site in sites if not (site.is_drawable and site.variable in removable)]
    needed = set(pending)
    while pending:
        parents = {owners[parent] for parent in pending.pop().parents} - needed
        needed |= parents
        pending += parents
    free = [site for site in sites if site not in needed]
    if not free:
        return None
    return Marginalisation(
        kind="unobserved",
        sites=[site for site in sites if site in needed],
        removed=variables(free),
        reason="no observation depends on it, so it is simulated from its own distribution",
        conditionals=free,
        marginals=[site for site in free if not site.parents],
    )

"""Log-normal effects, put in terms of their logarithms, so that what serves Gaussian effects serves them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Symbol
from tractable.graph import Site
from tractable.reductions.base import Reparameterisation


def on_log_scale(sites: Sequence[Site], removable: frozenset[Symbol]) -> Reparameterisation | None:
    logs: dict[Symbol, Symbol] = {}
    gaussian = []
    for site in sites:
        family, variable = site.distribution, site.variable
        if isinstance(family, dist.LogNormal) and site.is_latent and site.parents and variable in removable:
            log = logs[variable] = Symbol(variable.name, variable.shape)
            site = replace(site, distribution=family.logarithm, value=log, variable=log)
        gaussian.append(site)
    if not logs:
        return None
    values = {variable: ex.exp(log) for variable, log in logs.items()}
    return Reparameterisation(
        kind="logarithm",
        sites=[site.substituted(values) for site in gaussian],
        removed=list(values),
        reason="its logarithm is Gaussian",
        outputs=values,
        log_jacobian=ex.plain_total(logs.values()),
        invert=lambda: {log: ex.log(variable) for variable, log in logs.items()},
    )

"""Conjugate priors: a variable whose conditional distribution is in the family of its prior.

Its integral is then a ratio of that family's normalising constants (Raiffa and Schlaifer 1961), so it can
leave the model and be drawn back exactly.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.expressions import Node, Symbol, algebra
from tractable.expressions.affine import expand
from tractable.graph import LogTerm, Site, listing
from tractable.reductions.base import Marginalisation, bounds_depend_on, merged, touching
from tractable.reductions.statistics import NotConjugateError, Statistics


class Update(NamedTuple):
    posterior: Distribution
    log_marginal: list[Node]
    """Of the children, with the variable integrated out."""
    typical: ex.Operand
    """A valid value of the variable, at which to test the children's conditions."""


def _statistics(variable: Symbol, children: Sequence[Site]) -> Statistics:
    statistics = Statistics(variable)
    for child in children:
        statistics.add(child.log_density)
    return statistics


def _beta(prior: dist.Beta, variable: Symbol, children: Sequence[Site]) -> Update:
    statistics = _statistics(variable, children)
    successes, failures = statistics.take("log", "log1m")
    gains = [ex.log_rising(prior.a, successes), ex.log_rising(prior.b, failures)]
    gains.append(-ex.log_rising(prior.a + prior.b, successes + failures))
    marginal = [ex.broadcast(gain, variable.shape) for gain in gains]
    return Update(dist.Beta(prior.a + successes, prior.b + failures), statistics.rest + marginal, 0.5)


def _gamma(prior: dist.Gamma | dist.InverseGamma, variable: Symbol, children: Sequence[Site]) -> Update:
    """An inverse gamma variable is a gamma one to the power -1."""
    sign, rate = (1.0, prior.rate) if isinstance(prior, dist.Gamma) else (-1.0, prior.scale)
    statistics = _statistics(variable, children)
    by_log, by_power = statistics.take("log", sign)
    count, exposure = sign * by_log, -by_power
    gain = (
        ex.log_rising(prior.alpha, count)
        - prior.alpha * ex.log1p(exposure / rate)
        - count * ex.log(rate + exposure)
    )
    alpha, rate = prior.alpha + count, rate + exposure
    posterior = dist.Gamma(alpha, rate=rate) if sign > 0 else dist.InverseGamma(alpha, rate)
    return Update(posterior, [*statistics.rest, ex.broadcast(gain, variable.shape)], 1.0)


def _dirichlet(prior: dist.Dirichlet, variable: Symbol, children: Sequence[Site]) -> Update:
    size = variable.shape[-1]
    statistics, coefficients = Statistics(variable), []
    for child in children:
        family = child.distribution
        if not isinstance(family, dist.Categorical | dist.Multinomial) or family.p.shape[-1] != size:
            raise NotConjugateError
        if isinstance(family, dist.Categorical):
            chances, counts = ex.select(family.p, child.value - family.first), ex.as_node(1)
        else:
            chances, counts = family.p, child.value
            uniform = child.substituted({variable: ex.broadcast(1 / size, variable.shape)})
            coefficients.append(uniform.log_density + ex.sum_over(counts, -1) * math.log(size))
        low, high = ex.spans(family.p, {variable: ex.positions(variable.shape) % size})
        if not ((low == high) & (low == np.arange(size))).all():  # a part of a row would be renormalised
            raise NotConjugateError
        statistics.add(chances, counts, "log")
    (counts,) = statistics.take("log")
    if statistics.rest:
        raise NotConjugateError
    alpha = ex.broadcast(prior.alpha, variable.shape)
    gains = [ex.log_rising(alpha, counts), -ex.log_rising(ex.sum_over(alpha, -1), ex.sum_over(counts, -1))]
    return Update(dist.Dirichlet(alpha + counts), coefficients + gains, 1 / size)


def _wishart(prior: dist.Wishart | dist.InverseWishart, variable: Symbol, children: Sequence[Site]) -> Update:
    order, is_precision = variable.shape[-1], isinstance(prior, dist.Wishart)
    square, count, scatter = ex.positions((order, order)), np.zeros(variable.shape[:-2]), ex.as_node(0)
    for child in children:
        family = child.distribution
        matrix = vars(family).get("precision" if is_precision else "cov")
        if (
            not isinstance(family, dist.MultivariateNormal)
            or matrix is None
            or variable in family.loc.symbols
        ):
            raise NotConjugateError
        terms = expand(matrix)
        if len(terms) != 1 or terms[0].width != 1 or [source for source, _ in terms[0].factors] != [variable]:
            raise NotConjugateError
        index = np.broadcast_to(terms[0].factors[0][1][..., 0], child.batch_shape + matrix.shape[-2:])
        if (terms[0].weight != 1).any() or matrix.shape[-1] != order or (index % square.size != square).any():
            raise NotConjugateError
        residual = child.value - family.loc
        scatter += ex.scatter_add(ex.outer(residual, residual), index, variable.shape)
        count += np.bincount(index[..., 0, 0].ravel() // square.size, minlength=count.size).reshape(
            count.shape
        )
    df = prior.df + count
    if isinstance(prior, dist.Wishart):
        before, posterior = prior.rate, dist.Wishart(df, rate=prior.rate + scatter)
    else:
        before, posterior = prior.scale, dist.InverseWishart(df, prior.scale + scatter)  # type: ignore[assignment]
    gains = [
        ex.log_rising((prior.df[..., None] - np.arange(order)) / 2, count[..., None] / 2),
        (prior.df * ex.logdet(before) - df * ex.logdet(before + scatter) - count * order * math.log(math.pi))
        / 2,
    ]
    return Update(posterior, gains, np.eye(order))


_UPDATES: dict[type[Distribution], Callable[[Any, Symbol, Sequence[Site]], Update]] = {
    dist.Beta: _beta,
    dist.Gamma: _gamma,
    dist.InverseGamma: _gamma,
    dist.Dirichlet: _dirichlet,
    dist.Wishart: _wishart,
    dist.InverseWishart: _wishart,
}


def _in_conjugate_form(prior: Distribution) -> Distribution:
    if isinstance(prior, dist.Exponential):
        return dist.Gamma(1, rate=prior.rate)
    if isinstance(prior, dist.ChiSquared):
        return dist.Gamma(prior.df / 2, rate=0.5)
    if isinstance(prior, dist.Uniform) and (prior.lower.bounds, prior.upper.bounds) == ((0, 0), (1, 1)):
        return dist.Beta(1, 1)
    return prior


def has_conjugate_family(prior: Distribution) -> bool:
    return type(_in_conjugate_form(prior)) in _UPDATES


def _holds_for_all(test: Node, variable: Symbol) -> bool:
    """Whether a child's condition is the same for every value of the variable: a test of sign, at most."""
    if variable not in test.symbols or ex.provable(test):
        return True
    if test.detail in (algebra.less, algebra.less_equal):
        return any(arg.fixed and not arg.value.any() for arg in test.args)
    return all(_holds_for_all(arg, variable) for arg in test.args if arg.is_condition)


def conjugate_update(site: Site, sites: Sequence[Site]) -> Marginalisation | None:
    """The reduction that removes this site's variable, if its prior is conjugate to all its children."""
    prior, variable = _in_conjugate_form(site.distribution), site.variable
    if type(prior) not in _UPDATES or variable is None or not site.is_latent or variable in site.parents:
        return None
    children = [child for child in touching(sites, [variable]) if child is not site]
    tests = [test for child in children for test in child.conditions]
    if any(bounds_depend_on(child, frozenset([variable])) for child in children):
        return None
    if not prior.support.rank and not all(_holds_for_all(test, variable) for test in tests):
        return None
    try:
        posterior, log_marginal, typical = _UPDATES[type(prior)](prior, variable, children)
    except NotConjugateError:
        return None
    valid = ex.substitute(tests, {variable: ex.broadcast(typical, variable.shape)})
    valid += [requirement.holds for family in (prior, posterior) for requirement in family.requirements()]
    for requirement in () if prior.support.rank else posterior.requirements():
        # Where a count exceeds its trials, the marginal has a pole, which no guard could outweigh.
        if not ex.provable(holds := requirement.holds):
            log_marginal = [ex.where(holds, x, 0) if x.shape == variable.shape else x for x in log_marginal]
    conditional = replace(site, distribution=posterior, stages=None)
    kinds = dict.fromkeys(c.distribution.name for c in children if not isinstance(c.distribution, LogTerm))
    return Marginalisation(
        kind="conjugate",
        sites=merged(sites, [variable], log_marginal, valid),
        removed=[variable],
        reason=f"its {prior.name} prior is conjugate to the {listing(list(kinds)) or 'rest of the model'}",
        conditionals=[conditional],
        marginals=[] if conditional.parents else [conditional],
    )


def conjugate_updates(sites: Sequence[Site], removable: frozenset[Symbol]) -> Iterator[Marginalisation]:
    """Largest variable first."""
    for site in sorted(
        (site for site in sites if site.variable in removable), key=lambda site: -site.value.size
    ):
        if reduction := conjugate_update(site, sites):
            yield reduction


def integrate_conjugate(sites: Sequence[Site], removable: frozenset[Symbol]) -> Marginalisation | None:
    return next(conjugate_updates(sites, removable), None)

"""Each distribution's parameters from its values, and variables from those parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.expressions import Array, Node, algebra
from tractable.expressions.affine import is_linear_step
from tractable.expressions.layout import Rearrangement
from tractable.graph import Site
from tractable.planner.crude.guesses import Guess, inverted, least_squares, pooled


class Fit(NamedTuple):
    """What an expression comes to once its variables are estimated, and how many numbers were fitted."""

    value: Array
    rank: int


class Matcher:
    """Give it the sites from the last to the first."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self.known: dict[Node, Guess] = {}
        self._latest: dict[Node, Guess] = {}
        self._standard = {site.value for site in sites if _is_standard_normal(site)}
        self._layers = self._standard | {site.value for site in sites if site.is_latent and site.parents}

    def match(self, site: Site) -> None:
        if not site.parents or site.stages is not None or (x := self._values_of(site)) is None:
            return
        self._latest = {}
        self._parameters(site.distribution, x)
        for node, guess in self._latest.items():
            if earlier := self.known.get(node):  # it was nearer to the data, so only its gaps are filled
                gaps = ~np.isfinite(earlier.value)
                value, noise = (np.where(gaps, new, old) for new, old in zip(guess[:2], earlier[:2]))
                guess = earlier._replace(value=value, noise=noise)
            self.known[node] = guess

    def _parameters(self, family: Distribution, x: Guess) -> None:
        if isinstance(family, dist.Normal):
            self._normal(family.loc, family.scale, x)
        elif isinstance(family, dist.LogNormal):
            logs = Guess(np.log(x.value), x.noise / x.value**2, f"log({x.subject})")
            self._normal(family.loc, family.scale, logs)
        elif isinstance(family, dist.Beta) and family.a.symbols and family.b.symbols:
            self._beta(family, x)
        elif isinstance(family, dist.Gamma) and family.alpha.symbols and family.rate.symbols:
            self._gamma(family, x)
        elif isinstance(family, dist.Poisson):
            self.solve(family.rate, x._replace(noise=np.maximum(x.value, 0.5)))
        elif isinstance(family, dist.Binomial) and family.n.fixed:
            share = (x.value + 0.5) / (family.n.value + 1)
            self.solve(family.n * family.p, x._replace(noise=family.n.value * share * (1 - share)))
        elif moments := family.moments():
            self.solve(moments[0], x)

    def _values_of(self, site: Site) -> Guess | None:
        if site.value.fixed:
            return Guess(site.value.value, np.zeros(site.value.shape), site.name)
        guess = self.known.get(site.value)
        return guess._replace(subject=f"the crude {site.name}", how="") if guess and guess.how else guess

    def solve(self, node: Node, guess: Guess) -> Fit | None:
        """Estimate what the node is made of, given values that it broadcasts to. None if that fails."""
        if node.fixed:
            return Fit(node.value, 0)
        if node.shape != guess.value.shape:
            guess = pooled(guess, np.broadcast_to(ex.positions(node.shape), guess.value.shape), node.shape)
        self._latest[node] = guess
        if isinstance(node, ex.Symbol):
            return Fit(guess.value, int(np.isfinite(guess.value).sum()))
        if isinstance(node, Rearrangement):
            source, groups = node.args[0], node.sources()
            fit = self.solve(source, pooled(guess, groups, source.shape))
            return fit and Fit(np.ravel(fit.value)[groups], fit.rank)
        if layer := self._non_centred(node):
            self._normal(*layer, guess._replace(subject=guess.subject or "the crude effects", how=""))
            return Fit(guess.value, node.size)
        # Least squares weighs the rows of `x * beta` as they deserve; the mean of `y / x` would not.
        is_slope = node.detail is algebra.multiply and node.args[1].size < node.size
        if not is_slope and (step := inverted(node, guess)):
            if (fit := self.solve(*step)) is None:
                return None
            return Fit(node.kernel(ex.NUMPY)(*_arguments(node, fit.value)), fit.rank)
        if is_linear_step(node) and (regression := least_squares(node, guess)):
            for source, coefficients in regression.coefficients:
                self.solve(source, coefficients)
            return Fit(regression.fitted, regression.rank)
        return None

    def _non_centred(self, node: Node) -> tuple[Node, Node] | None:
        """The loc and scale, if the node is `loc + scale * z` or `scale * z` for a standard normal z."""
        splits = [node.args, node.args[::-1]] if node.detail is algebra.add else [(ex.as_node(0), node)]
        for loc, deviation in splits:
            factors = algebra.arguments_of(algebra.multiply, deviation)
            for scale, z in (factors, factors[::-1]) if factors else ():
                if z in self._standard and scale.symbols and z.shape == node.shape:
                    return loc, scale
        return None

    def _normal(self, loc: Node, scale: Node, x: Guess) -> None:
        if scale.fixed:
            self.solve(loc, x._replace(noise=x.noise + scale.value**2))
            return
        known = np.isfinite(x.value)
        if (fit := self.solve(loc, x)) is None or known.sum() <= fit.rank:
            return
        total = np.square(x.value - fit.value)[known].sum() / (known.sum() - fit.rank)
        noise = x.noise[known].mean()
        if not self._layers.isdisjoint(loc.symbols):  # the layer above needs the noise, which is now known
            self.solve(loc, x._replace(noise=np.full(known.shape, total)))
        how = f"the residual variance of {x.subject}"
        if noise:
            how = f"the variance of {x.subject} less its mean sampling variance, max(0, s² - mean σ²)"
        if sum(symbol.size for symbol in scale.symbols) == 1:
            self._assign(scale, math.sqrt(max(total - noise, 0)), how)

    def _beta(self, family: dist.Beta, x: Guess) -> None:
        mean, variance, how = _moments(x)
        size = mean * (1 - mean) / variance - 1
        if family.a.size == family.b.size == 1 and 0 < size < math.inf:
            self._assign(family.a, mean * size, how)
            self._assign(family.b, (1 - mean) * size, how)
            first, second = (algebra.arguments_of(algebra.multiply, node) for node in (family.a, family.b))
            for shared, rest in (first, first[::-1]) if first else ():
                if shared in second:  # a = mean * size and b = (1 - mean) * size
                    self._assign(shared, size, how)
                    self._assign(rest, mean, how)

    def _gamma(self, family: dist.Gamma, x: Guess) -> None:
        mean, variance, how = _moments(x)
        if family.alpha.size == family.rate.size == 1 and variance > 0:
            self._assign(family.alpha, mean**2 / variance, how)
            self._assign(family.rate, mean / variance, how)
        if (ratio := algebra.arguments_of(algebra.divide, family.rate)) and ratio[0] is family.alpha:
            self.solve(ratio[1], x)  # rate = alpha / mean

    def _assign(self, node: Node, value: float, how: str) -> None:
        self.solve(node, Guess.plain(value, node.shape, how))


def _arguments(node: Node, random: Array) -> list[Array]:
    return [arg.value if arg.fixed else np.asarray(random) for arg in node.args]


def _moments(x: Guess) -> tuple[float, float, str]:
    values = x.value[np.isfinite(x.value)]
    mean = values.sum() / np.float64(values.size)
    variance = np.square(values - mean).sum() / np.float64(values.size - 1)
    return mean, variance, f"moment matching, on the mean and variance of {x.subject}"


def _is_standard_normal(site: Site) -> bool:
    family = site.distribution
    return (
        site.is_latent
        and site.value.size > 1
        and isinstance(family, dist.Normal)
        and not site.parents
        and family.loc.bounds == (0, 0)
        and family.scale.bounds == (1, 1)
    )

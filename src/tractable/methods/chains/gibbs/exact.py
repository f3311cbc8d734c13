"""Draws from exact conditionals. A reduction that can integrate a variable out can also draw it back."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.matrices import WishartFamily
from tractable.expressions import Node, Shape, Symbol
from tractable.expressions.procedures import Assign, Draw, Statement, counted_cost
from tractable.graph import Site
from tractable.methods.chains.gibbs.state import Formula, State, Unknowns, Update, agrees
from tractable.reductions import Marginalisation
from tractable.reductions.conjugate import conjugate_update
from tractable.reductions.discrete import sum_discrete
from tractable.reductions.gaussian import gaussian_latents, integrate_gaussian

_VERIFIED_DRAWS = 6
_AFFORDABLE = 2e5  # counted nanoseconds for a chain; a dearer draw must cost about what the density does


class ExactDraw(Update):
    def __init__(self, unknowns: Unknowns, reduction: Marginalisation, kind: str) -> None:
        self.unknowns, self.reduction, self.kind = unknowns, reduction, kind
        (site,) = reduction.conditionals
        assert site.variable is not None
        self.drawn, self.held = site.variable, [unknowns.held[variable] for variable in reduction.removed]
        family = site.distribution.map_parameters(lambda node, _: unknowns.express([node])[0])
        draws: list[Statement] = []
        if isinstance(
            family, dist.Normal | dist.Uniform
        ):  # standard noise, of which the outputs are functions
            draws.append(Draw(self.drawn, "normal" if isinstance(family, dist.Normal) else "uniform"))
            holdings = ex.substitute(
                [unknowns.holding[x] for x in reduction.removed], dict(reduction.outputs)
            )
            results = unknowns.express(holdings)
        elif isinstance(family, WishartFamily):
            matrix = _wishart(family, self.drawn.shape, draws)
            results = ex.substitute([unknowns.holding[self.drawn]], {self.drawn: matrix})
        else:
            results = [ex.ravel(_coordinates(family, self.drawn.shape, draws))]
        sound = {
            held: ex.where(ex.absolute(new) < math.inf, new, held) for held, new in zip(self.held, results)
        }
        self.statements = [*draws, Assign(sound)]
        self.cost = counted_cost(self.statements)

    def is_right(self, state: State, rng: np.random.Generator) -> bool:
        """The joint density over the conditional one must be the same for every draw."""
        trial = {held: np.tile(x, (_VERIFIED_DRAWS, 1)) for held, x in state.items()}
        after = self.tried(trial, rng)
        trial |= {
            symbol: after[symbol] for symbol in (*self.held, self.drawn) if symbol not in self.unknowns.held
        }
        (conditional,) = Formula(self.unknowns.express([self.reduction.conditional_density]))(trial)
        joint, conditional = np.broadcast_arrays(self.unknowns.reference(trial)[0], conditional)
        return joint.ndim > 0 and agrees(*(x.reshape(_VERIFIED_DRAWS, -1) for x in (joint, conditional)))


def _log_gamma(alpha: Node, shape: Shape, draws: list[Statement]) -> Node:
    """Logs of standard gamma variates, from those of a shape larger by 1, which never round to zero."""
    kept, variates, chances = (Symbol(name, shape) for name in ("alpha", "gamma variates", "chances"))
    draws += [
        Assign({kept: alpha, variates: ex.where(alpha > 0, alpha + 1, 1)}),
        Draw(variates, "gamma"),
        Draw(chances, "uniform"),
    ]
    return ex.log(variates) + ex.where(kept > 0, ex.log(chances) / kept, math.nan)


def _coordinates(family: Distribution, shape: Shape, draws: list[Statement]) -> Node:
    """A draw on the unconstrained scale, since a value rounds to its bound if a shape is small."""
    if isinstance(family, dist.Gamma):
        return _log_gamma(family.alpha, shape, draws) - ex.log(family.rate)
    if isinstance(family, dist.InverseGamma):
        return ex.log(family.scale) - _log_gamma(family.alpha, shape, draws)
    if isinstance(family, dist.Beta):
        logs = _log_gamma(
            ex.stack([ex.broadcast(x, shape) for x in (family.a, family.b)]), (2, *shape), draws
        )
        return logs[0] - logs[1]
    assert isinstance(family, dist.Dirichlet)
    logs = _log_gamma(family.alpha, shape, draws)
    return logs[..., :-1] - logs[..., -1:]


def _wishart(family: WishartFamily, shape: Shape, draws: list[Statement]) -> Node:
    order, normals = family.order, Symbol("normal variates", shape)
    draws.append(Draw(normals, "normal"))
    logs = _log_gamma((family.df[..., None] - np.arange(order)) / 2, shape[:-1], draws)
    diagonal = math.sqrt(2) * ex.exp(logs / 2)
    return family.from_bartlett(normals * np.tri(order, k=-1) + diagonal[..., None] * np.eye(order))


def has_exact_conditionals(sites: Sequence[Site]) -> bool:
    """Whether every continuous variable can be drawn exactly, given all the others."""
    return all(
        site.distribution.support.discrete
        or gaussian_latents(sites, frozenset([site.variable]))
        or conjugate_update(site, sites)
        for site in sites
        if site.variable is not None
    )


def exact_draws(
    unknowns: Unknowns, variables: Sequence[Symbol], state: State, rng: np.random.Generator
) -> list[ExactDraw]:
    """For as many of the variables as have one that is affordable, and right at this state."""
    left, draws = dict.fromkeys(variables), []
    most = max(_AFFORDABLE, 30 * unknowns.target.program.work)
    for reduction, kind in _candidates(unknowns, left):
        if (
            reduction
            and (draw := ExactDraw(unknowns, reduction, kind)).cost[0] < most
            and draw.is_right(state, rng)
        ):
            draws.append(draw)
            for variable in reduction.removed:
                del left[variable]
    return draws


def _candidates(unknowns: Unknowns, left: dict[Symbol, None]) -> Iterator[tuple[Marginalisation | None, str]]:
    """`left` shrinks as candidates are taken. Blocks come first, since correlation does not slow them."""
    sites = unknowns.target.sites
    if len(left) > 1 and (block := integrate_gaussian(sites, frozenset(left))):
        yield block, "exact Gaussian draw" + ", in one block" * (len(block.removed) > 1)
    for name in dict.fromkeys(variable.name for variable in left):
        yield sum_discrete(sites, frozenset(x for x in left if x.name == name)), "exact draw from its states"
    for variable in list(left):
        if update := conjugate_update(unknowns.sites[variable], sites):
            yield update, f"conjugate {update.conditionals[0].distribution.name} draw"
        else:
            yield integrate_gaussian(sites, frozenset([variable])), "exact Gaussian draw"

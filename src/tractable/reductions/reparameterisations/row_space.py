"""More coefficients than the rows that read them, under a normal prior with one scale.

The data see only the part of the coefficients in the row space of the design (West 2003). The singular value
decomposition gives that part as many coordinates as there are rows, and the rest keeps its prior.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import scipy.linalg

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import runtime
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.affine import NotAffineError, expand, keeps_affine
from tractable.graph import Naming, Site
from tractable.reductions.base import Reparameterisation, touching
from tractable.thresholds import MANY_COEFFICIENTS

_LEAST_DENSITY = 0.2  # a sparser design is cheaper as it stands


def onto_row_space(sites: Sequence[Site], removable: frozenset[Symbol]) -> Reparameterisation | None:
    for site in sites:
        family, variable = site.distribution, site.variable
        if variable is None or variable not in removable or variable.size <= MANY_COEFFICIENTS:
            continue
        if not (site.is_latent and site.stages is None and type(family) is dist.Normal and family.loc.fixed):
            continue
        readers = _readers([other for other in touching(sites, [variable]) if other is not site], variable)
        if not 0 < sum(node.size for node in readers) < variable.size or not (scale := _one_scale(family)):
            continue
        try:
            design = _design(readers, variable)
        except NotAffineError:
            continue
        if design is not None:
            return _rotated(sites, site, readers, design, *scale)
    return None


def _readers(sites: Sequence[Site], variable: Symbol) -> list[Node]:
    """The largest nodes that are affine in the variable, and read no other."""
    roots = [node for site in sites for node in (site.value, *(x for x, _ in site.distribution.ranked_nodes))]
    steps, alone = ex.walk(roots, lambda node: variable in node.symbols), frozenset([variable])
    affine: set[Node] = set()
    for step in steps:
        if step.symbols == alone and keeps_affine(step, alone):
            affine.update([step] * all(arg.fixed or arg in affine for arg in step.args))
    read = [*roots, *(arg for step in steps if step not in affine for arg in step.args)]
    return [node for node in dict.fromkeys(read) if node in affine]


def _one_scale(family: dist.Normal) -> tuple[Node, Array] | None:
    """A number, and fixed weights that multiply it."""
    for power in (1, -2):  # BUGS states a precision
        if len(terms := expand(family.scale**power)) != 1 or terms[0].width != 1:
            continue
        weight, factors = terms[0]
        if not (weight > 0).all() or any(np.ptp(index) for _, index in factors):
            continue
        numbers = [ex.take(source, np.array(index.flat[0])) for source, index in factors] or [ex.as_node(1)]
        return numbers[0] ** (1 / power), weight[..., 0] ** (1 / power)
    return None


def _design(readers: Sequence[Node], variable: Symbol) -> Array | None:
    """With a last column of offsets. None if it is sparse."""
    width, blocks = variable.size + 1, []
    for node in readers:
        terms = [term.flattened(node.shape) for term in expand(node, frozenset([variable]))]
        if sum(np.count_nonzero(term.weight) for term in terms) < _LEAST_DENSITY * node.size * width:
            return None
        block, starts = np.zeros(node.size * width), width * np.arange(node.size)[:, None]
        for weight, factors in terms:
            places = starts + (factors[0][1] if factors else np.full(weight.shape, width - 1))
            block += np.bincount(places.ravel(), weight.ravel(), len(block))
        blocks.append(block.reshape(-1, width))
    design = np.vstack(blocks)
    return design if np.isfinite(design).all() else None


def _rotated(
    sites: Sequence[Site], site: Site, readers: Sequence[Node], design: Array, scale: Node, weights: Array
) -> Reparameterisation:
    old, family = site.variable, site.distribution
    assert old is not None and isinstance(family, dist.Normal)
    centre, weights = (np.broadcast_to(x, old.shape).ravel() for x in (family.loc.value, weights))
    weighted = design[:, :-1] * weights
    right, sizes, left = runtime.in_background(lambda: scipy.linalg.svd(weighted.T, full_matrices=False))
    basis, new, noise = ex.as_node(right), Symbol(old.name, sizes.shape), Symbol("noise", (old.size,))
    predictors = new @ (sizes[:, None] * left) + design @ np.append(centre, 1)
    replacements = dict(zip(readers, ex.split(predictors, [node.shape for node in readers])))
    prior = Site(Naming(old.name, new.shape), dist.Normal(0, scale), new, new)
    seen = noise @ basis
    deviations = (new - scale * seen) @ ex.matrix_transpose(basis) + scale * noise
    squares = ex.sum_over(ex.square(noise)) - ex.sum_over(ex.square(seen))
    normaliser = (old.size - new.size) * (ex.log(scale) - ex.log_normal_density(0))
    return Reparameterisation(
        kind="row space",
        sites=[prior if other is site else other.substituted(replacements) for other in sites],
        removed=[old],
        reason="it has more elements than there are rows, so the data see only a part of it",
        conditionals=[Site(Naming("noise", noise.shape), dist.Normal(0, 1), noise, noise)],
        outputs={old: ex.reshape(centre + weights * deviations, old.shape)},
        log_jacobian=squares / 2 + normaliser + float(np.log(weights).sum()),
        invert=lambda: {new: ((ex.ravel(old) - centre) / weights) @ basis},
    )

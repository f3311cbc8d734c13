"""The coefficients that all rows share.

A default prior is for the coefficient of a centred column, which is then the variable, and the coefficient
that people know is derived from it. A user's prior is for the known coefficient itself.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula import design
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.horseshoe import Horseshoe
from tractable.frontends.formula.priors import Prior
from tractable.frontends.formula.response import Response
from tractable.frontends.formula.specification import Block
from tractable.frontends.formula.terms import Term, name_of
from tractable.frontends.formula.tree import Tree
from tractable.graph import NormalPrior, listing

AT_MEANS = "with the predictors centred"


def shared_part(
    variables: Declarations,
    frame: Frame,
    blocks: list[Block],
    prefix: str,
    *,
    has_cutpoints: bool = False,
    is_mean: bool = True,
    noise: Callable[[], Node] | None = None,
) -> tuple[Node, Node]:
    """The blocks' part of a linear predictor, and what centring moves into the intercept.

    `noise` gives the sigma that scales a horseshoe.
    """
    columns, own = design.sparse_design(frame, blocks), blocks[has_cutpoints:]
    names = {block.term: variables.name(prefix + name_of(block.term), Kind.COEFFICIENT) for block in own}
    variables.coefficients |= {(prefix, term): name for term, name in names.items()}
    slopes = {names[block.term]: design.labels(frame, block) for block in own if block.term}
    of_class = variables.priors.of_class(f"{prefix}b", *["b"] * is_mean) if slopes else None
    if isinstance(of_class, Horseshoe):
        shared: Mapping[str, Prior | Node | None] = of_class.coefficients(
            variables, frame, prefix, slopes, noise
        )
    else:
        shared = dict.fromkeys(slopes, of_class)
    shifts: dict[Term, Node] = {}
    parts = []
    for block in reversed(own):
        name = names[block.term]
        variables.baselines[name] = baselines(block, blocks)
        known, centred = _term(
            variables, name, block, design.labels(frame, block), shifts.get(block.term), shared.get(name)
        )
        for term, loading in block.loadings.items():
            shifts[term] = shifts.get(term, 0) + known @ loading.T
        if variables.as_written:
            written = design.sparse_design(frame, [block._replace(loadings={})])
            parts.append(_times(known, block.term, written[block.term]))
        else:
            parts.append(_times(centred, block.term, columns[block.term]))
    parts = [*parts[::-1], *unestimated(variables, frame, blocks, columns, prefix, shifts)]
    return sum(parts, ex.as_node(0)), shifts.get((), ex.as_node([0]))[0]


def coefficient(variables: Declarations, name: str, scale: float, count: int) -> Node:
    """A vector of coefficients that belongs to a special term. Several are numbered from 1."""
    name, labels = variables.name(name, Kind.COEFFICIENT), [str(place + 1) for place in range(count)]
    block = Block((), np.empty((count, 0)), {}, False, scales=np.full(count, scale))
    return _term(variables, name, block, labels if count > 1 else None, None)[0]


def baselines(block: Block, blocks: Sequence[Block]) -> set[Tree]:
    """The factors whose reference level its coefficients are compared with, or hold at."""
    complete = {v.tree for v in block.variables if v.has_levels and v.reference is None}
    return {
        variable.tree
        for other in blocks
        for variable in other.variables
        if variable.reference is not None
        and (
            other is block
            or set(block.term) - complete <= set(other.term) - {variable.tree} <= set(block.term)
        )
    }


def unestimated(
    variables: Declarations,
    frame: Frame,
    blocks: list[Block],
    columns: Mapping[Term, design.Columns],
    prefix: str,
    shifts: dict[Term, Node],
) -> list[Node]:
    """Rows in an empty cell, say, need the coefficients that were left out, drawn from their prior."""
    parts = []
    for lost in filter(None, (block.aliased for block in blocks)):
        name, labels = prefix + name_of(lost.term), design.labels(frame, lost) or []
        listed = listing([f"{name}[{label}]" for label in labels])
        frame.notes.append(f"Left out, since no row tells them from other coefficients: {listed}.")
        if not variables.graph.simulating:
            continue
        left = design.centred(design.as_written(frame, lost), lost.loadings, columns)
        if not (is_needed := abs(left) > lost.tolerances[:, None]).any():
            continue
        remedy = "it is taken as 0" if lost.scales is None else "its prior is used"
        rows = frame.rows(is_needed.any(0), 3)
        variables.cautions.append(f"The data cannot estimate {name} in {rows}, so {remedy} there.")
        if lost.scales is not None:
            name = f"unestimated {len(variables.cautions)}"
            drawn = variables.declare(name, dist.Normal(lost.centre, lost.scales), lost.scales.shape)
            if lost.is_constant and lost.term in shifts:  # with the predictors centred as in the other cells
                drawn -= ex.sum_over(shifts[lost.term]) / shifts[lost.term].size
            parts.append(drawn @ ex.Data(name, left * is_needed))
    return parts


def _times(coefficients: Node, term: Term, values: design.Columns) -> Node:
    if isinstance(values, design.Indicators):
        return ex.take(ex.join([coefficients, 0.0]), values.places)
    if len(values) > 1:
        return coefficients @ ex.Data(name_of(term), values)
    return coefficients[0] * ex.Data(name_of(term), values[0]) if term else coefficients[0]


def _term(
    variables: Declarations,
    name: str,
    block: Block,
    labels: list[str] | None,
    shift: Node | None,
    of_class: Prior | Node | None = None,
) -> tuple[Node, Node]:
    """The known coefficients and the centred ones, as vectors."""
    centre, scales = block.centre, block.scales
    given = of_class if (its := variables.priors.get(name)) is None else its
    if labels is None:
        shift = None if shift is None else shift[0]
        known, centred = _declare(variables, name, given, centre, scales[0], shift)
        return ex.ravel(known), ex.ravel(centred)
    elements = {f"{name}[{label}]": variables.priors.get(f"{name}[{label}]") for label in labels}
    if all(own is None for own in elements.values()):
        return _declare(variables, name, given, centre, scales, shift, labels)
    pairs = [
        _declare(
            variables,
            element,
            (given[j] if isinstance(given, Node) else given) if own is None else own,
            centre,
            scales[j],
            None if shift is None else shift[j],
        )
        for j, (element, own) in enumerate(elements.items())
    ]
    known, centred = map(ex.stack, zip(*pairs))
    return variables.declare(name, known, labels=labels), centred


def _declare(
    variables: Declarations,
    name: str,
    given: Prior | Node | None,
    centre: float,
    scales: Array,
    shift: Node | None,
    labels: list[str] | None = None,
) -> tuple[Node, Node]:
    """`shift` is what the centred coefficient exceeds the known one by."""
    shape, default = np.shape(scales), dist.Normal(centre, scales)
    if given is not None:
        if not isinstance(given, Node):
            variables.note(name, given, "as given")
        known = variables.declare(name, given, shape, labels)
    else:
        variables.note(name, default, AT_MEANS * (shift is not None))
        if shift is not None and not variables.graph.simulating:
            centred = variables.centred(name, default, shape, labels)
            variables.defaults[name] = NormalPrior(f"centred {name}", centre, scales)
            known = (
                centred if variables.as_written else variables.declare(name, centred - shift, labels=labels)
            )
            return known, centred
        variables.defaults[name] = NormalPrior(name, centre, scales)
        # The same distribution, but such that `fixed=` can set the known coefficient.
        known = variables.declare(
            name, default if shift is None else dist.Normal(centre - shift, scales), shape, labels
        )
    return known, known if shift is None else known + shift


def cutpoints(
    variables: Declarations, response: Response, shift: Node, blocks: list[Block], name: str
) -> Node:
    """An ordinal response's thresholds, which take the place of the intercept. They are returned centred."""
    labels = [f"{lower}|{upper}" for lower, upper in itertools.pairwise(response.levels)]
    name, shape = variables.name(name, Kind.FAMILY), (len(labels),)
    centre, scale = 0.0 - blocks[0].centre, blocks[0].scales[0]
    given, default = variables.priors.get(name), dist.Normal(centre, scale)
    variables.baselines[name] = baselines(blocks[0], blocks)
    if isinstance(given, float):
        raise InputError(f"The prior of {name} must be a distribution, such as Normal(0, 5).")
    variables.note(name, given or default, f"in order, {'as given' if given else AT_MEANS}")

    def in_order(prior: Distribution) -> Distribution:
        """Reached from the median, since a loose first cutpoint would put all others on a thin ridge."""
        ordered, seen = dist.Ordered(prior, len(labels)), response.seen
        below = np.bincount(
            response.values[seen].astype(int), response.weights[seen], len(labels) + 1
        ).cumsum()
        ordered.anchor = int(abs(below[:-1] - below[-1] / 2).argmin())
        return ordered

    if variables.as_written:
        is_centred = not (given or shift.fixed)
        return variables.declare(name, in_order(given or default), shape, labels, is_centred=is_centred)
    if given or shift.fixed or variables.graph.simulating:
        prior = given or dist.Normal(shift + centre, scale)
        return variables.declare(name, in_order(prior), shape, labels) - shift
    centred = variables.centred(name, in_order(default), shape, labels)
    variables.defaults[name] = NormalPrior(f"centred {name}", centre, scale)
    variables.declare(name, centred + shift, labels=labels)
    return centred

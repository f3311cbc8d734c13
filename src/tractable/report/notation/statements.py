"""The hierarchical form of a model, a line for each piece of each array, and its joint factorisation."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.by_value import ByValue
from tractable.data import Dataset
from tractable.expressions import Array, loops
from tractable.frontends.formula import FormulaModel
from tractable.frontends.formula.coefficients import AT_MEANS
from tractable.frontends.formula.declarations import CentredPrior
from tractable.frontends.proxies import declared_names, known_names
from tractable.frontends.source import ModelSource, build_with_inputs
from tractable.graph import IntervalMass, LogTerm, Measure, Model, Naming, Quantity, Site
from tractable.plots.selection import precisions
from tractable.report.notation import typeset
from tractable.report.notation.lines import DRAWN, EQUALS, IN, Line, as_latex, as_text, display
from tractable.report.notation.references import Counter, Names, Points, origins, position, spread
from tractable.report.notation.textbook import Textbook
from tractable.report.notation.typeset import DOTS, Math, sign
from tractable.report.notation.writer import PRODUCT_OVER, Writer, with_own_axes
from tractable.results.prediction.transfer import places_of

Role = Literal["observed", "latent", "derived", "factor"]

_SAMPLED_ROWS = 2000
_MOST_PIECES = 6
_LONGEST_ASIDE = 120  # characters, for a quantity that no distribution uses


class Range(NamedTuple):
    naming: Naming
    axis: int
    values: Array

    def written(self, counter: Math) -> Math:
        values = self.values.tolist()
        is_labelled = self.naming.labels is not None and self.axis == 0
        is_run = values[-1] - values[0] + 1 == len(values) and not is_labelled
        first, *_, last = (position(self.naming, self.axis, value) for value in [*values[:1], *values[-1:]])
        few = [position(self.naming, self.axis, value) for value in values[:3]]
        listed = typeset.joined(few if len(values) <= 3 else [first, DOTS, last])
        count = [typeset.word(f" ({len(values):,} of them)")] * (len(values) > 3 and not is_run)
        return typeset.joined([sign("#0 = #1").of(counter, listed), *count], sign(""))


@dataclass
class Statement:
    name: str
    role: Role
    subject: Math
    relation: Math
    right: Math
    ranges: dict[Math, Range]
    mentions: dict[Math, str]
    remark: str = ""

    @property
    def scope(self) -> Math:
        ranges = [its.written(counter) for counter, its in self.ranges.items()]
        return typeset.joined(ranges + [typeset.word(self.remark)] * bool(self.remark), sign("; ", r";\ "))

    @property
    def named(self) -> Line:
        """To stand under another symbol: its own subject moves in front of its scope."""
        scope = typeset.joined(filter(lambda part: part.text, [typeset.word(self.subject.text), self.scope]))
        return Line(self.subject, self.relation, self.right, scope)


class Notation:
    """A lookup is written by its column, as `a[county[i]]`, or as `a[j[i]]` if no column matches."""

    def __init__(self, model: Model) -> None:
        model.require_sites()
        self._declared, self._inputs = model.sites, (model.source, model.data)
        builder = None
        if isinstance(model.source, FormulaModel):
            model, builder = model.source.as_written(model.data)
        drawn = {site.name for site in model.sites}
        derived = [quantity for name, quantity in model.quantities.items() if name not in drawn]
        derived += _unnamed_recursions(model)
        own = [quantity for name, quantity in model.quantities.items() if name in drawn]
        self._known = Names(own + derived, model.data, may_be_centred=model.source is None)
        self.random = drawn | {quantity.naming.name for quantity in derived if quantity.node.symbols}
        """The names of all that has a distribution, or depends on something that has."""
        self.precisions = precisions(model)
        self._is_black_box = any(isinstance(site.distribution, Measure) for site in model.sites)
        self._name_counters(model)
        lines = [self._drawn(site) for site in model.sites if site.value.size and not _is_implied(site)]
        sites: dict[str, list[Site]] = {name: [] for name in self.random | model.quantities.keys()}
        for site in model.sites:
            sites[site.name].append(site)
        lines += [line for q in own + derived for line in self._computed(q, sites[q.naming.name])]
        self.statements = _from_the_data_up(_merged(lines), self.random)
        centred = {site.name for site in model.sites if isinstance(site.naming, CentredPrior)}
        for statement in self.statements:
            statement.remark = AT_MEANS * (statement.role == "latent" and statement.name in centred)
        self.legend = _CENTRING * any(statement.remark for statement in self.statements)
        self.form = [Line(s.subject, s.relation, s.right, s.scope) for s in self.statements]
        """The lines to show: those of the graph, or for a formula those of a textbook."""
        if builder:
            book = Textbook(builder, {s.name: s.named for s in self.statements if s.role == "latent"})
            self.form, self.legend = book.lines, f"{book.legend} {self.legend}".strip()

    def __reduce__(self) -> tuple[Any, ...]:
        return _written_again, (ByValue(self._inputs),)

    def __deepcopy__(self, memo: object) -> Notation:
        return self

    def shown_names(self, names: Collection[str]) -> set[str]:
        """All that these variables of the fit may be called here."""
        return {*known_names(names, self._declared), *declared_names(names, self._declared), *names}

    def _name_counters(self, model: Model) -> None:
        """Time is t, and the data's rows are i."""
        timed = [(site, len(site.naming.shape) - 1, "t") for site in model.sites if site.stages is not None]
        seen = [(site, 0, "i") for site in model.sites if not site.is_latent]
        for site, axis, preferred in timed + seen:
            if site.naming.shape and site.naming.shape[axis] > 1:
                self._known.letter(site.naming, axis, preferred)

    def _sample(self, naming: Naming, places: Array) -> tuple[Array, Points, dict[Math, Range]]:
        """Some of the rows that start at these places, with a counter for each axis that varies."""
        rows, counters, ranges = spread(len(places), _SAMPLED_ROWS), [], {}
        for axis, index in enumerate(np.unravel_index(places, naming.shape) if naming.shape else ()):
            if np.ptp(index):
                letter = self._known.letter(naming, axis)
                counters.append(Counter(letter, index[rows], naming.shape[axis]))
                ranges[letter] = Range(naming, axis, np.flatnonzero(np.bincount(index)))
        return rows, Points(len(rows), tuple(counters)), ranges

    def _drawn(self, site: Site) -> Statement:
        places = places_of(site).ravel()
        rows, points, ranges = self._sample(
            site.naming, places[:: len(places) // math.prod(site.batch_shape)]
        )
        at, whole = with_own_axes(site.value, site.distribution.support.rank, rows, points)
        subject, writer = self._known.reference(site.naming, places[at], whole), Writer(self._known)
        role: Role = "latent" if site.is_latent else "observed"
        if isinstance(site.distribution, LogTerm):
            role, subject, relation = "factor", sign("log #0", r"\log #0").of(subject), EQUALS
            if self._is_black_box:
                subject, right = typeset.word("log density"), writer.function_of(site.name, site.value)
            else:
                right = writer.expression(site.value, at, points)
        elif isinstance(site.distribution, Measure):
            relation, right = IN, _interval(site.value)
        else:
            relation, right = DRAWN, writer.distribution(site.distribution, site.batch_shape, rows, points)
        return Statement(site.name, role, subject, relation, right, ranges, writer.mentions)

    def _computed(self, quantity: Quantity, sites: list[Site]) -> Iterator[Statement]:
        naming, node = quantity.naming, quantity.node
        is_left = np.ones(node.size, dtype=bool)
        for site in sites:
            is_left[... if site.places is None else site.places] = False
        left = np.flatnonzero(is_left)
        pieces = [np.sort(left[part.which]) for part in origins(node, left) if _is_defined(part.node, naming)]
        for places in sorted(filter(len, pieces), key=min)[:_MOST_PIECES]:
            rows, points, ranges = self._sample(naming, places)
            writer, at = Writer(self._known), places[rows]
            subject, right = (
                self._known.reference(naming, at, points),
                writer.expression(node, at, points, naming),
            )
            yield Statement(naming.name, "derived", subject, EQUALS, right, ranges, writer.mentions)
        if len(pieces) > _MOST_PIECES:
            writer, rest = Writer(self._known), typeset.name(naming.name, [DOTS])
            yield Statement(
                naming.name, "derived", rest, EQUALS, writer.function_of("f", node), {}, writer.mentions
            )

    @property
    def factors(self) -> list[Math]:
        """Of the joint density, with the priors first."""
        found = []
        for line in reversed([s for s in self.statements if s.role != "derived" and s.relation is not IN]):
            given = [mention for mention, name in line.mentions.items() if name in self.random]
            if line.role == "factor":
                factor = _EXPONENTIAL.of(line.right) if self._is_black_box else typeset.call(line.name, given)
            elif given:
                factor = _CONDITIONAL.of(line.subject, typeset.joined(given))
            else:
                factor = _MARGINAL.of(line.subject)
            over = typeset.joined(line.ranges, sign(","))
            found.append(PRODUCT_OVER.of(over, factor) if line.ranges else factor)
        return list(dict.fromkeys(found))

    @property
    def joint(self) -> Math:
        """The left side of the factorisation."""
        drawn = dict.fromkeys(s.name for s in reversed(self.statements) if s.role in ("latent", "observed"))
        is_normalised = all(s.role != "factor" for s in self.statements)
        relation = EQUALS if is_normalised else sign("∝", r"\propto")
        return sign("#0 #1").of(_MARGINAL.of(typeset.joined(map(typeset.name, drawn))), relation)

    def text(self) -> list[str]:
        return as_text(self.form)

    def latex(self) -> str:
        """Two displays, which need amsmath: the hierarchical form, and the factorisation."""
        factors = [factor.latex for factor in self.factors]
        first, *rest = (r" \; ".join(factors[start : start + 4]) for start in range(0, len(factors) or 1, 4))
        product = [f"&{self.joint.latex}", rf"&\quad {first}", *(rf"&\quad \times {row}" for row in rest)]
        return f"{as_latex(self.form)}\n{display(product)}"


_CENTRING = (
    'A prior "with the predictors centred" is for what that parameter would be if each column lost its mean, '
    "and each interaction its fit on its parts."
)
_MARGINAL = sign("p(#0)", markup="<i>p</i>(#0)")
_EXPONENTIAL = sign("exp(#0)", r"\exp(#0)")
_CONDITIONAL = sign("p(#0 | #1)", r"p(#0 \mid #1)", "<i>p</i>(#0 | #1)")


@np.errstate(all="ignore")
def _written_again(inputs: tuple[ModelSource, Dataset]) -> Notation:
    return Notation(build_with_inputs(*inputs))


def _is_defined(piece: ex.Node, array: Naming) -> bool:
    """By the model: not given as data, and not a gap."""
    is_given = isinstance(piece, ex.Data) and piece.name == array.name
    return not is_given and not (piece.fixed and np.isnan(piece.value).all())


def _is_implied(site: Site) -> bool:
    """The line of a censored value says all that the probability of its interval would."""
    return isinstance(site.distribution, IntervalMass)


def _interval(node: ex.Node) -> Math:
    """Bounds are kept just inside an open interval, and finite."""
    ends = (0 if abs(x) < 1e-290 else x * math.inf if abs(x) > 1e290 else x for x in node.bounds)
    return typeset.BRACKETS.of(typeset.joined(map(typeset.number, ends)))


def _unnamed_recursions(model: Model) -> list[Quantity]:
    """A recursion refers to itself, so it needs a name."""
    named = {part.node for q in model.quantities.values() for part in origins(q.node, q.places)}
    roots = [node for site in model.sites for node, _ in [*site.distribution.ranked_nodes, (site.value, 0)]]
    nodes = ex.walk([*roots, *named], lambda node: node.symbols)
    first = max(quantity.naming.first for quantity in model.quantities.values())
    scans = [node for node in nodes if isinstance(node, loops.Scan) and node not in named]
    flat = [ex.ravel(scan) if scan.size == scan.shape[0] else scan for scan in scans]
    return [Quantity(Naming(f"state {n + 1}", node.shape, first), node) for n, node in enumerate(flat)]


def _merged(lines: list[Statement]) -> list[Statement]:
    """The observed and the missing rows of an array have sites of their own, but read as one line."""
    merged: dict[tuple[Math, Math], Statement] = {}
    for line in lines:
        kept = merged.setdefault((line.subject, line.right), line)
        if kept is not line:
            kept.role = "observed" if line.role == "observed" else kept.role
            for counter, its in kept.ranges.items():
                kept.ranges[counter] = its._replace(
                    values=np.union1d(its.values, line.ranges[counter].values)
                )
    return list(merged.values())


def _from_the_data_up(lines: list[Statement], random: set[str]) -> list[Statement]:
    """Each array comes before those that it mentions; what no distribution uses comes last."""
    mentions: dict[str, dict[str, None]] = {}
    for line in lines:
        mentions.setdefault(line.name, {}).update(dict.fromkeys(line.mentions.values()))
    order = [line.name for line in lines if line.role in ("observed", "factor")]
    for roots in (
        [],
        [line.name for line in lines if line.role == "latent"],
        [n for n in mentions if n in random],
    ):
        order = list(dict.fromkeys(order + roots))
        seen = set(order)
        for name in order:  # it grows as it is read: a search by breadth
            order += [parent for parent in mentions.get(name, ()) if parent not in seen]
            seen.update(mentions.get(name, ()))
    places = {name: place for place, name in enumerate(order)}
    is_prior = {
        line.name for line in lines if line.role == "latent" and not line.ranges and not line.mentions
    }
    used = {name for line in lines for name in line.mentions.values()}
    unused = {line.name for line in lines if line.role == "derived" and line.name not in used}
    kept = [line for line in lines if line.name in places]
    for line in kept:
        if line.name in unused and len(line.right.text) > _LONGEST_ASIDE:
            line.right = typeset.call("f", map(typeset.name, dict.fromkeys(line.mentions.values())))
    return sorted(kept, key=lambda s: (s.name in unused, s.name in is_prior, places[s.name]))

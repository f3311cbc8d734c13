"""What a formula says, before any data are seen: Wilkinson and Rogers's algebra, with lme4's groups."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from tractable import limits
from tractable.errors import InputError, suggestion
from tractable.frontends.formula import special, surv
from tractable.frontends.formula.bases import whole
from tractable.frontends.formula.tree import (
    BRACKETS,
    DOT,
    Call,
    Name,
    Tree,
    columns,
    is_call,
    spell,
    summands,
)

Term: TypeAlias = tuple[Tree, ...]
"""The variables that are multiplied together; none for the intercept."""
_Terms: TypeAlias = dict[frozenset[Tree], Term]
"""Each by the set of its variables, since a:b and b:a are one term."""

_ADDITIONS = {
    "trials": ["n"],
    "se": ["se", "sigma"],
    "cens": ["cens", "upper"],
    "weights": ["weights"],
    "trunc": ["lb", "ub"],
    "bhaz": ["gr", "df"],
}
_WITH_OPTIONS_ONLY = ("trunc", "bhaz")
_NO_BOUNDS = {"lb": "-Inf", "ub": "Inf"}


class GroupTerm(NamedTuple):
    terms: list[Term]
    group: Term
    correlated: bool
    order: Sequence[Tree] = ()
    label: str | None = None
    """The p of (1 | p | g). Terms of one grouping that share it are correlated, whatever their predictors."""
    cov: str | None = None
    """The A of (1 | gr(g, cov=A))."""


class Predictor(NamedTuple):
    terms: list[Term]
    groups: list[GroupTerm]
    offsets: list[Tree]
    order: Sequence[Tree] = ()
    """The variables of the terms by their first mention, on which R's contrasts depend."""
    specials: Sequence[Call] = ()

    @property
    def special_terms(self) -> list[special.SpecialTerm]:
        return list(map(special.read, self.specials))

    @property
    def columns(self) -> list[str]:
        terms = [*self.terms, *(term for part in self.groups for term in (*part.terms, part.group))]
        read = [tree for term in self.special_terms for tree in (*term.variables, *term.groups)]
        return columns(*(variable for term in terms for variable in term), *read, *self.offsets)


class Statement(NamedTuple):
    response: Tree
    additions: dict[str, Tree]
    """By the names of their arguments, such as `n` for that of `trials`."""
    mean: Predictor
    others: dict[str, Predictor]
    """For the family's other parameters."""
    label: str = ""
    """Among several responses, its name, which then goes into the names of its variables."""

    def named(self, parameter: str) -> str:
        return f"{parameter}_{self.label}" if self.label else parameter

    def prefix(self, parameter: str = "") -> str:
        """Of the coefficients of a parameter or a category, or else of the mean."""
        name = self.named(parameter) if parameter else self.label
        return name and f"{name}_"

    @property
    def inputs(self) -> list[str]:
        """The columns that every row must have."""
        named = (name for predictor in (self.mean, *self.others.values()) for name in predictor.columns)
        needed = columns(*(self.additions.get(key, 0.0) for key in ("n", "se")), *self.bounds, *self.strata)
        added = columns(*(self.additions.get(key, 0.0) for key in ("cens", "entry", "weights")))
        own, needed = columns(self.response), needed + columns(self.additions.get("residuals", 0.0))
        return list(dict.fromkeys([*named, *needed, *(name for name in added if name not in own)]))

    @property
    def bounds(self) -> list[Tree]:
        """Those of `trunc()`."""
        return [self.additions[key] for key in ("lb", "ub") if key in self.additions]

    @property
    def strata(self) -> Term:
        """Each combination of their values has its own baseline hazard."""
        given = self.additions.get("gr", 0.0)
        return given.arguments if is_call(given, "strata") else ()

    @property
    def variables(self) -> list[Tree]:
        """Of all terms: shared, varying by group, or special."""
        parts = [
            part
            for p in (self.mean, *self.others.values())
            for part in (p.terms, *(g.terms for g in p.groups))
        ]
        read = [tree for term in self.special_terms for tree in term.variables]
        return list(dict.fromkeys([*(tree for terms in parts for term in terms for tree in term), *read]))

    @property
    def special_terms(self) -> list[special.SpecialTerm]:
        return [term for predictor in (self.mean, *self.others.values()) for term in predictor.special_terms]

    @property
    def term_columns(self) -> list[str]:
        """The columns that the terms read, as opposed to those that only label groups or give offsets."""
        return columns(*self.variables)

    @property
    def groups(self) -> set[str]:
        """The columns that label groups."""
        parts = (part for predictor in (self.mean, *self.others.values()) for part in predictor.groups)
        labels = [*(part.group for part in parts), *(term.groups for term in self.special_terms)]
        labels.append(self.strata)
        return {variable.text for group in labels for variable in group if isinstance(variable, Name)}

    @property
    def outputs(self) -> list[str]:
        """The columns that a row may lack."""
        return columns(self.response, self.additions.get("upper", 0.0))


def name_of(term: Term) -> str:
    return ":".join(map(spell, term)) or "Intercept"


def statement(formulas: list[Tree]) -> Statement:
    sides = []
    for formula in formulas:
        if not is_call(formula, "~"):
            raise InputError(f"'{spell(formula)}' is not a formula. Write one as y ~ x, or as y ~ 1.")
        sides.append((formula.arguments[0], _predictor(formula.arguments[1])))
    left, mean = sides[0]
    others = {spell(name): predictor for name, predictor in sides[1:]}
    if len(others) < len(sides) - 1:
        raise InputError("A parameter has two formulas. Give it one.")
    response, added = left, list[Tree]()
    if is_call(left, "|"):
        response, added = left.arguments[0], list(summands(left.arguments[1]))
    if is_call(response, "cbind") and len(counts := response.arguments) == 2:  # successes and failures
        response, added = counts[0], [*added, Call("trials", (_trials(*counts),))]
    additions = _additions(added)
    if is_call(response, "Surv"):
        if "cens" in additions:
            raise InputError(f"{spell(response)} says what is censored, so it takes no cens().")
        response, own = surv.as_additions(response)
        additions |= own
    if strata := [*([additions["gr"]] if "gr" in additions else []), *surv.strata_among(mean.terms)]:
        additions["gr"] = Call("strata", tuple(dict.fromkeys(strata)))
        mean = mean._replace(terms=[term for term in mean.terms if not surv.strata_among([term])])
    if not columns(response):
        raise InputError(f"The response, {spell(response)}, must name a column of the data.")
    if (response,) in mean.terms:
        raise InputError(f"{spell(response)} is both the response and a predictor.")
    return Statement(response, additions, mean, others)


def _trials(*counts: Tree) -> Tree:
    """Under `cbind(s, n - s)` or `cbind(n - f, f)` they are n, so that new rows need no outcomes."""
    parts: list[Tree] = []
    for count in counts:
        while is_call(count, BRACKETS, "I") and len(count.arguments) == 1:
            count = count.arguments[0]
        for part in summands(count):
            opposite = part.arguments[0] if is_call(part, "-") else Call("-", (part,))
            if opposite in parts:
                parts.remove(opposite)
            else:
                parts.append(part)
    return parts[0] if len(parts) == 1 else Call("+", tuple(parts) or counts)


def _additions(added: list[Tree]) -> dict[str, Tree]:
    found: dict[str, Tree] = {}
    for addition in added:
        if not is_call(addition, *_ADDITIONS):
            hint = suggestion(spell(addition).partition("(")[0], _ADDITIONS)
            raise InputError(
                f"The response cannot take '{spell(addition)}'.{hint} "
                f"Its additions are {', '.join(f'{name}()' for name in _ADDITIONS)}, joined by +."
            )
        names = _ADDITIONS[addition.function]
        given = dict(zip(names, addition.arguments)) | dict(addition.options)
        count = len(addition.arguments) + len(addition.options)
        is_any_enough = addition.function in _WITH_OPTIONS_ONLY
        if len(given) < count or given.keys() - names or not (given if is_any_enough else names[0] in given):
            listed = (" or " if is_any_enough else " and perhaps ").join(names)
            raise InputError(f"The arguments of {spell(addition)} must be {listed}.")
        if found.keys() & names:
            raise InputError(f"The response has {addition.function}() twice.")
        found |= {key: tree for key, tree in given.items() if spell(tree) != _NO_BOUNDS.get(key)}
    return found


def _predictor(tree: Tree) -> Predictor:
    expansion = _Expansion()
    terms = expansion.terms(tree, is_summand=True)
    return Predictor(terms, expansion.groups, expansion.offsets, expansion.order, expansion.specials)


class _Expansion:
    """As in R, 0 and 1 are no terms: wherever they stand, the last of them settles the intercept."""

    def __init__(self) -> None:
        self.has_intercept = True
        self.order: list[Tree] = []
        self.groups: list[GroupTerm] = []
        self.offsets: list[Tree] = []
        self.specials: list[Call] = []

    def terms(self, tree: Tree, *, is_summand: bool = False) -> list[Term]:
        found = sorted(self._expand(tree, False, is_summand).values(), key=len)
        return [(), *found] if self.has_intercept else found

    def _expand(self, tree: Tree, is_removed: bool, is_summand: bool = False) -> _Terms:
        if tree in (0, 1):
            self.has_intercept = bool(tree) != is_removed
            return {}
        if not isinstance(tree, Name | Call):
            is_text = isinstance(tree, str)
            hint = "Put a name between backticks, not quotes" if is_text else "Use I() for arithmetic"
            raise InputError(f"{spell(tree)} is not a term. {hint}.")
        if is_summand and self._takes_aside(tree):
            return {}
        if is_call(tree, "|", "||", "offset", "~", "=", *special.KINDS, *special.OF_RESIDUALS):
            hint = " To let it vary with a column, give it by=." * is_call(tree, "s", "t2", "gp")
            raise InputError(
                f"'{spell(tree)}' must be a term on its own, as in y ~ x + offset(z) + (1 | g).{hint}"
            )
        if is_call(tree, "+", "-", BRACKETS):
            return self._sum((tree,) if tree.function == "-" else tree.arguments, is_removed, is_summand)
        if is_call(tree, "^"):
            return _power(tree, self._expand(tree.arguments[0], is_removed))
        if is_call(tree, "poly") and dict(tree.options).get("raw") is True:
            return self._sum(_raw_powers(tree), is_removed, False)
        if is_call(tree, "%in%") and is_call(tree.arguments[1], "c"):
            raise InputError(
                f"Among terms, %in% nests one in another. For a condition, write I({spell(tree)})."
            )
        if not is_call(tree, ":", "*", "/", "%in%"):
            self.order += [tree] * (tree not in self.order)
            return _single((tree,))
        left, right = (self._operand(tree, side, is_removed) for side in tree.arguments)
        if tree.function == "%in%":
            return _crossed(left, _single(sum(right.values(), ())))
        if tree.function == "/":
            return _crossed(_single(sum(left.values(), ())), right, left)
        return _crossed(left, right, left, right) if tree.function == "*" else _crossed(left, right)

    def _operand(self, whole: Call, side: Tree, is_removed: bool) -> _Terms:
        if not (terms := self._expand(side, is_removed)):
            fault = "removes a term from nothing" if is_call(side, "-") else "has no variable"
            raise InputError(f"In {spell(whole)}, '{spell(side)}' {fault}. For arithmetic, use I().")
        return terms

    def _sum(self, parts: Sequence[Tree], is_removed: bool, is_summand: bool) -> _Terms:
        terms: _Terms = {}
        for part in parts:
            if is_call(part, "-"):
                for key in self._expand(part.arguments[0], not is_removed):
                    terms.pop(key, None)
            else:
                for key, term in self._expand(part, is_removed, is_summand).items():
                    _add(terms, key, term)
        return terms

    def _takes_aside(self, part: Tree) -> bool:
        """An offset, a special term or a group term."""
        if is_call(part, "offset") and len(part.arguments) == 1 and not part.options:
            self.offsets += [part.arguments[0]] * (part.arguments[0] not in self.offsets)
        elif is_call(part, *special.KINDS, *special.OF_RESIDUALS):
            if part.function in special.KINDS:
                special.read(part)
            self.specials += [part] * (part not in self.specials)
        elif is_call(part, BRACKETS) and is_call(bar := part.arguments[0], "|", "||"):
            left, right = _Expansion(), _Expansion()
            varying, label = _labelled(bar)
            grouping, cov, may_correlate = _grouping(bar.arguments[1])
            terms, groups = left.terms(varying), right._expand(grouping, False).values()
            if not terms or not groups:
                raise InputError(f"{spell(part)} needs a term before the bar and a column after it.")
            if label is not None and not may_correlate:
                raise InputError(f"{spell(part)} has a label, which correlates effects, and cor=FALSE.")
            is_correlated = may_correlate and bar.function == "|"
            self.groups += [
                GroupTerm(terms, group, is_correlated, left.order, label, cov) for group in groups
            ]
        else:
            return False
        return True


def _grouping(tree: Tree) -> tuple[Tree, str | None, bool]:
    """The groups, the matrix that relates them, and whether a group's effects may be correlated."""
    if not is_call(tree, "gr"):
        return tree, None, True
    options = dict(tree.options)
    cov, cor = options.pop("cov", None), options.pop("cor", True)
    for name in options:
        raise InputError(f"{spell(tree)}: {name}= is not supported. The options of gr() are cov= and cor=.")
    may_correlate = special.Called(tree).truth("cor", cor)
    if len(tree.arguments) == 1:
        if cov is None:
            return tree.arguments[0], None, may_correlate
        if isinstance(cov, Name) and isinstance(tree.arguments[0], Name):
            return tree.arguments[0], cov.text, may_correlate
    raise InputError(f"{spell(tree)}: gr() takes a column and the name of a matrix, as in gr(id, cov=A).")


def _labelled(bar: Call) -> tuple[Tree, str | None]:
    """What varies, and the label between two bars."""
    if not is_call(inner := bar.arguments[0], "|", "||"):
        return inner, None
    varying, label = inner.arguments
    if "||" in (bar.function, inner.function) or isinstance(label, Call) or is_call(varying, "|", "||"):
        raise InputError(f"({spell(bar)}) must have single bars around one label, as in (1 | p | g).")
    return varying, spell(label)


def _raw_powers(call: Call) -> list[Tree]:
    """As terms of their own each is centred on the lower ones, so the default priors suit any origin."""
    options = dict(call.options)
    x = call.arguments[0] if call.arguments else 0.0
    degree = [*call.arguments[1:], *([options.pop("degree")] if "degree" in options else []), 1.0]
    if len(degree) > 2 or len(options) > 1 or not columns(x) or not isinstance(degree[0], float):
        raise InputError(f"{spell(call)}: poly() takes a column and a degree, as in poly(x, 2, raw=TRUE).")
    is_bare = isinstance(x, Call) and not x.function[0].isidentifier() and x.function != BRACKETS
    base, powers = Call(BRACKETS, (x,)) if is_bare else x, range(2, whole("degree", degree[0], 1) + 1)
    first = Call("I", (x,)) if isinstance(base, Call) and base.function == BRACKETS else x
    return [first, *(Call("I", (Call("^", (base, float(power))),)) for power in powers)]


def _power(tree: Call, base: _Terms) -> _Terms:
    power, is_single = tree.arguments[1], len(base) < 2 and (DOT,) not in base.values()
    if is_single or not isinstance(power, float) or power % 1 or power < 1:
        raise InputError(f"In a formula, (a + b)^2 crosses terms. For a power, write I({spell(tree)}).")
    terms = base
    for _ in range(min(int(power), len(base)) - 1):
        terms = _crossed(base, terms)
    return terms


def _add(terms: _Terms, key: frozenset[Tree], term: Term) -> None:
    terms.setdefault(key, term)
    limits.TERMS.check(len(terms), "The formula, as far as it was expanded")


def _crossed(left: _Terms, right: _Terms, *earlier: _Terms) -> _Terms:
    """The products of the two, after the `earlier` terms."""
    terms: _Terms = {}
    for key, term in itertools.chain(*(some.items() for some in earlier)):
        _add(terms, key, term)
    for a, b in itertools.product(left, right):
        if (key := a | b) not in terms:
            _add(terms, key, tuple(dict.fromkeys(left[a] + right[b])))
    return terms


def _single(term: Term) -> _Terms:
    return {frozenset(term): term}

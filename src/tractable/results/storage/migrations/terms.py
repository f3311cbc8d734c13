"""The terms of a formula in version 1, where 1 was a term like any other, and 0 acted only in its own sum."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from tractable.frontends.formula.parser import parse
from tractable.frontends.formula.terms import GroupTerm, Predictor, Statement, Term, statement
from tractable.frontends.formula.tree import BRACKETS, Call, Tree, is_call, spell, summands


def statement_in_version_1(text: str) -> Statement:
    (left, right), *others = (tree.arguments for tree in parse(text, "The formula") if is_call(tree, "~"))
    return statement([Call("~", (left, 1.0))])._replace(
        mean=_predictor(right), others={spell(name): _predictor(side) for name, side in others}
    )


def _predictor(tree: Tree) -> Predictor:
    plain, groups, offsets = [], [], []
    for part in summands(tree):
        if is_call(part, "offset"):
            offsets.append(part.arguments[0])
        elif is_call(part, BRACKETS) and is_call(bar := part.arguments[0], "|", "||"):
            terms = sorted(_sum([1.0, *summands(bar.arguments[0])]), key=len)
            groups += [GroupTerm(terms, group, bar.function == "|") for group in _expand(bar.arguments[1])]
        else:
            plain.append(part)
    return Predictor(sorted(_sum([1.0, *plain]), key=len), groups, offsets)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    first: dict[frozenset[Tree], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return list(first.values())


def _sum(parts: Iterable[Tree]) -> list[Term]:
    terms: list[Term] = []
    for part in parts:
        if part == 0 or is_call(part, "-"):
            removed = list(map(set, _expand(part.arguments[0] if isinstance(part, Call) else 1.0)))
            terms = [term for term in terms if set(term) not in removed]
        else:
            terms = _distinct(terms + _expand(part))
    return terms


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    return [a + b for a, b in itertools.product(left, right)]


def _expand(tree: Tree) -> list[Term]:
    if is_call(tree, "+", BRACKETS):
        return _sum(tree.arguments)
    if not is_call(tree, "^", ":", "*", "/"):
        return [() if tree == 1 else (tree,)]
    left, second = _expand(tree.arguments[0]), tree.arguments[1]
    if tree.function == "^" and isinstance(second, float):
        terms = left
        for _ in range(min(int(second), len(left)) - 1):
            terms = _distinct(terms + _products(terms, left))
        return terms
    right = _expand(second)
    if tree.function == "/":
        return _distinct(left + _products([sum(left, ())], right))
    return _distinct((left + right) * (tree.function == "*") + _products(left, right))

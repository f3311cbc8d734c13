"""The left of a formula: the response, checked against its family, and its additions."""

from __future__ import annotations

import numpy as np

from tractable import expressions as ex
from tractable import limits
from tractable.distributions.base import Distribution
from tractable.distributions.bounded import Truncated
from tractable.distributions.observed import DelayedEntry, IntervalCensored, Weighted
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula import surv
from tractable.frontends.formula.coding import Coding
from tractable.frontends.formula.factors import Factor
from tractable.frontends.formula.families import (
    AMOUNTS,
    BINARY,
    CATEGORIES,
    COUNTS,
    FAMILIES,
    POSITIVES,
    PROPORTIONS,
    REALS,
    SHARES,
    Values,
)
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.surv import INTERVAL, LEFT, NONE, RIGHT
from tractable.frontends.formula.terms import Statement
from tractable.frontends.formula.tree import Tree, columns, is_call, spell
from tractable.frontends.formula.vocabulary import FACTORS
from tractable.graph import listing

WEIGHTS = ("n", "weights")
"""The additions that make a row stand for several observations."""
_MANY_ROWS, _LARGE_WEIGHT = 50, 10
_CENSORING = {"left": LEFT, "none": NONE, "right": RIGHT, "interval": INTERVAL}
_ADDITIONS = {
    "n": COUNTS,
    "se": POSITIVES,
    "entry": REALS,
    **dict.fromkeys(["lb", "ub"], Values("a number", lambda bound: ~np.isnan(bound))),
    "weights": Values("at least 0", lambda weights: weights >= 0),
    "cens": Values(
        "left, none, right or interval, or else -1, 0, 1 or 2",
        lambda c: np.isin(c, list(_CENSORING.values())),
    ),
}
_SUITED = {
    BINARY: "family 'bernoulli'",
    COUNTS: "family 'poisson' or 'negative_binomial', 'binomial' with trials(n), or 'ordinal' for ratings",
    PROPORTIONS: "family 'beta', or 'binomial' with y | trials(n) for counts out of n",
    POSITIVES: "family 'gamma', 'lognormal' or 'weibull'",
    SHARES: "family 'zero_one_inflated_beta'",
    AMOUNTS: "family 'hurdle_gamma' or 'hurdle_lognormal'",
}
_CALLS = {"n": "trials", "lb": "trunc", "ub": "trunc", "surv": "Surv", "gr": "strata", "df": "bhaz"}
_LIFETIMES = "'cox', 'weibull', 'exponential', 'loglogistic' or 'lognormal'"


def check_additions(statement: Statement, family: str) -> None:
    """Censoring and truncation need the same of a family: its distribution function."""
    additions = statement.additions
    for key in sorted(additions.keys() - {"sigma", "upper", "entry"}, reverse=True):
        needed, call = "cens" if key in ("lb", "ub", "surv") else key, _CALLS.get(key, key)
        if needed not in FAMILIES[family].additions:
            suited = [f"'{name}'" for name, other in FAMILIES.items() if needed in other.additions]
            raise InputError(f"The {family} family takes no {call}(). Those that do are {listing(suited)}.")
    if not isinstance(additions.get("sigma", True), bool):
        raise InputError("In se(s, sigma=...), sigma must be TRUE or FALSE.")
    if not (isinstance(df := additions.get("df", 1.0), float) and df >= 1 and not df % 1):
        raise InputError(f"In bhaz(), df is {spell(df)}, but must be a whole number of steps, at least 1.")
    if family == "cox" and statement.bounds:
        raise InputError(
            "The cox family takes no trunc(). For delayed entry, write Surv(start, stop, status)."
        )
    if "entry" in additions and FAMILIES[family].values is COUNTS:
        raise InputError(f"Surv(start, stop, status) is for continuous times. Use family {_LIFETIMES}.")


def response_name(tree: Tree) -> str:
    """The options of `factor(y, ...)` say how to read y, and are no part of its name."""
    return spell(tree.arguments[0] if is_call(tree, *FACTORS) and tree.arguments else tree)


class Response:
    """`values` are NaN where there is none; for categories they are places in `levels`."""

    def __init__(self, frame: Frame, statement: Statement, family: str) -> None:
        self.frame, self.tree, self.family = frame, statement.response, family
        self.name = response_name(self.tree)
        self.levels: list[str] = frame.encoding.levels.get(spell(self.tree), [])
        is_present = frame.columns.keys() >= set(columns(self.tree))
        trees = {key: tree for key, tree in statement.additions.items() if key in _ADDITIONS}
        self._coding = statement.additions.get("surv")
        self.added = {key: self._addition(tree, key) for key, tree in trees.items()}
        self.weights = frame.product([tree for key, tree in trees.items() if key in WEIGHTS])
        upper = statement.additions.get("upper")
        self.values = self._read(upper) if is_present else np.full(frame.size, np.nan)
        self.seen = ~np.isnan(self.values)
        if FAMILIES[family].values is CATEGORIES and not is_present and not self.levels:
            raise InputError(f"The {family} family learns its categories from '{self.name}', so give it.")
        if "n" in FAMILIES[family].additions:
            advice = f"at most {spell(trees['n'])}." if "n" in trees else (
                f"0 or 1. Give the number of trials, as in {self.name} | trials(n), or use family 'poisson'."
            )  # fmt: skip
            trials = self.added.setdefault("n", np.ones(frame.size))
            frame.require(self.tree, self.values, ~(self.values > trials), f"it must be {advice}")
        self._ends = self._interval_ends(upper)
        self._check_bounds(trees)

    @property
    def is_bounded(self) -> Array:
        """Where censoring leaves the value a bound on each side."""
        return np.isin(self.added["cens"], (NONE, INTERVAL))

    @property
    def cautions(self) -> list[str]:
        """Frequencies are whole numbers. In a long table, or one of measurements, some of them are small."""
        if "weights" not in self.added or not (counts := self.seen & (self.weights > 0)).any():
            return []
        weights = self.added["weights"][counts]
        is_fine = weights.size >= _MANY_ROWS or (self.values[counts] % 1).any()
        is_large = is_fine and np.quantile(weights, 0.1) >= _LARGE_WEIGHT
        return [
            "The weights look like survey weights, but a row of weight w counts as w observations. Unless "
            "they are frequencies, the intervals are wrong, and far too narrow if the weights are large. "
            "Scale survey weights to a mean of 1 or, better, model the design and poststratify."
        ] * bool(is_large or (weights % 1).any())

    @property
    def conventions(self) -> list[str]:
        """Where other programs read the same formula differently."""
        if "cens" in self.added and FAMILIES[self.family].values is COUNTS:
            rule = f"right means at least {self.name}, where brms means more"
            return [f"A censored count includes its bounds: {rule}."]
        if self.family == "cox":
            return ["Coefficients are log hazard ratios, so a positive one shortens survival."]
        if self._coding is not None and self.family == "normal":
            return [f"Surv() does not choose the family. For lifetimes, use {_LIFETIMES}."]
        return [
            f"Coefficients act on {self.name}, not on its hazard, so a positive one lengthens survival."
        ] * (self._coding is not None)

    def data(self, addition: str) -> Node:
        return ex.Data(addition, self.added[addition])

    def truncated(self, distribution: Distribution) -> Distribution:
        lower, upper = (self.data(key) if key in self.added else None for key in ("lb", "ub"))
        if lower is not None or upper is not None:
            distribution = Truncated(distribution, lower, upper)
        return DelayedEntry(distribution, self.data("entry")) if "entry" in self.added else distribution

    def as_observed(self, distribution: Distribution) -> Distribution:
        """With censoring and weights, which a row without a response does not have."""
        if "cens" in self.added:
            kind = np.where(self.seen, self.added["cens"], NONE)
            lower = np.where(np.isin(kind, (RIGHT, INTERVAL)), self.values, -np.inf)
            upper = np.where(kind == LEFT, self.values, self._ends)
            distribution = IntervalCensored(distribution, lower, upper)
        if "weights" in self.added:
            weights = np.where(self.seen, self.added["weights"], 1)
            distribution = Weighted(distribution, ex.Data("weights", weights))
        return distribution

    def _read(self, upper: Tree | None) -> Array:
        frame, kind = self.frame, FAMILIES[self.family].values
        if kind is CATEGORIES or frame.is_factor(self.tree):
            return self._codes()
        if self._coding == "interval2" and upper is not None:
            values, self.added["cens"] = surv.from_ends(frame, self.tree, upper)
        else:
            values = frame.numbers(self.tree)
        if kind is POSITIVES and upper is not None:  # an interval from 0 has only an upper end
            values = self._from_zero(values, upper)
        if not (holds := kind.contains(values) | np.isnan(values)).all():
            rule = f"under the {self.family} family it must be {kind.rule}."
            advice = _advice(values[~np.isnan(values)], self.name)
            if "n" in FAMILIES[self.family].additions and 0 <= np.nanmin(values) <= np.nanmax(values) <= 1:
                advice = f"Give the successes, not their share, as in successes | trials(n). {advice}"
            frame.require(self.tree, values, holds, f"{rule} {advice}")
        return values

    def _from_zero(self, values: Array, upper: Tree) -> Array:
        if not (is_open := (values == 0) & (self.added["cens"] == INTERVAL)).any():
            return values
        self.added["cens"] = np.where(is_open, LEFT, self.added["cens"])
        return np.where(is_open, surv.unbounded(self.frame, upper), values)

    def _check_bounds(self, trees: dict[str, Tree]) -> None:
        for key, fails, words in (
            ("lb", np.less, "at least"),
            ("ub", np.greater, "at most"),
            ("entry", np.less_equal, "above its start,"),
        ):
            if key in trees:
                holds = ~fails(self.values, self.added[key])
                self.frame.require(self.tree, self.values, holds, f"it must be {words} {spell(trees[key])}.")

    def _codes(self) -> Array:
        frame, kind = self.frame, FAMILIES[self.family].values
        if not frame.is_factor(self.tree) and not self.levels:
            values = frame.numbers(self.tree)
            if np.unique(values).size > limits.CATEGORIES.most or np.nansum(values % 1) > 0:
                raise InputError(
                    f"'{self.name}' holds measurements, not the categories of the {self.family} family. "
                    f"{_advice(values[~np.isnan(values)], self.name)} Or write factor({self.name})."
                )
        levels, codes, is_ordered = self._factor()
        noun = "category" if len(levels) == 1 else "categories"
        counted = f"'{self.name}' has {len(levels)} {noun} ({listing(levels)})"
        if not 2 <= len(levels) <= limits.CATEGORIES.most:
            raise InputError(f"{counted}, but a response must have from 2 to {limits.CATEGORIES.most}.")
        if kind is not CATEGORIES and not (len(levels) == 2 and self.family in ("bernoulli", "binomial")):
            advice = "'bernoulli'" if len(levels) == 2 else "'categorical', or 'ordinal' if they are in order"
            raise InputError(f"{counted}, which do not suit the {self.family} family. Use family {advice}.")
        is_text = any(frame.columns[name].is_text for name in columns(self.tree))
        if self.family == "ordinal" and is_text and not is_ordered and not self.levels:
            listed = ", ".join(map(repr, levels))
            raise InputError(
                f"Nothing says in what order the categories of '{self.name}' come. Write them from the "
                f"lowest to the highest, as in factor({columns(self.tree)[0]}, levels=c({listed})) ~ ..."
            )
        self.levels = levels
        coding = Coding(self.name, levels)
        is_shown_as_given = kind is CATEGORIES and coding.values is not None
        if not is_shown_as_given and levels != [str(code) for code in range(len(levels))]:
            frame.notes.append(coding.note)
        return np.where(codes < 0, np.nan, codes)

    def _factor(self) -> Factor:
        """A category that only rows of weight 0 have is none, and those rows have no response."""
        if FAMILIES[self.family].values is not CATEGORIES or self.weights.all() or not self.weights.any():
            return self.frame.factor(self.tree)
        found = self.frame.factor(self.tree, extensible=True)
        counted = np.unique(found.codes[(self.weights > 0) & (found.codes >= 0)])
        levels = self.levels or [found.levels[code] for code in counted]
        self.frame.encoding.levels[spell(self.tree)] = levels
        places = [levels.index(level) if level in levels else -1 for level in found.levels]
        return found._replace(levels=levels, codes=np.array([*places, -1])[found.codes])

    def _addition(self, tree: Tree, key: str) -> Array:
        allowed = _ADDITIONS[key]
        if key == "cens" and self._coding is not None:
            return surv.censoring(self.frame, tree, self._coding)
        if key == "cens" and self.frame.is_factor(tree):
            levels, codes, _ = self.frame.factor(tree, extensible=True)
            if unknown := [level for level in levels if level.lower() not in _CENSORING]:
                raise InputError(f"'{spell(tree)}' has '{unknown[0]}', but must be {allowed.rule}.")
            return np.array([_CENSORING[level.lower()] for level in levels])[codes]
        values = surv.unbounded(self.frame, tree) if key in ("lb", "ub") else self.frame.numbers(tree)
        self.frame.require(tree, values, allowed.contains(values), f"it must be {allowed.rule}.")
        return values

    def _interval_ends(self, tree: Tree | None) -> Array:
        is_interval = self.seen & (self.added.get("cens", NONE) == INTERVAL)
        if not is_interval.any():
            return np.array(np.inf)
        if tree is None or not self.frame.columns.keys() >= set(columns(tree)):
            raise InputError(
                f"{self.name} is censored to an interval in {self.frame.rows(is_interval, 1)}. "
                "Name the column of the data that holds the interval's end, as in cens(c, upper)."
            )
        ends = surv.unbounded(self.frame, tree)
        roomy = ends >= self.values if FAMILIES[self.family].values is COUNTS else ends > self.values
        self.frame.require(tree, ends, roomy | ~is_interval, f"an interval must end above {self.name}.")
        return np.where(is_interval, ends, np.inf)


def _advice(values: Array, name: str) -> str:
    suited = (advice for kind, advice in _SUITED.items() if kind.contains(values).all())
    advice = next(suited, "family 'normal' or 'student'")
    if np.unique(values).size == 2 and not BINARY.contains(values).all():
        advice += f"; or, as two outcomes, family 'bernoulli' with factor({name})"
    return f"Its values suit {advice}."

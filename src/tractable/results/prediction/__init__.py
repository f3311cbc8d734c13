"""Prediction: the model is built again with the new rows, and the fitted draws are carried over to it."""

from __future__ import annotations

import math
import numbers
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tractable import limits, runtime
from tractable.data import Dataset, load
from tractable.data.inputs import Watched, require_same_units
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula import FormulaModel, Residuals, coding_of, fitted_rows
from tractable.frontends.formula.tree import spell
from tractable.graph import Model, Naming, listing, simulate
from tractable.methods import Answer
from tractable.results import estimates, tables
from tractable.results.fitted import FittedModel
from tractable.results.prediction.averaging import Averager
from tractable.results.prediction.extension import Extension, check_new_labels, extend, new_groups
from tractable.results.prediction.groups import (
    GroupEffect,
    effect_sites,
    group_effects,
    groups_note,
    with_new_labels,
)
from tractable.results.prediction.means import is_scalar
from tractable.results.prediction.population import Population, set_typical
from tractable.results.prediction.replication import (
    Replicator,
    defined_elements,
    has_mean,
    outcomes,
    predictive_sites,
    sites_of,
)
from tractable.results.record import without_workings
from tractable.results.remarks import doubts

if TYPE_CHECKING:
    import pandas as pd

KINDS = ("observation", "mean")
_CHUNK_ELEMENTS = 2**21
_STREAM = 2**31  # keeps a prediction's random numbers apart from those of a fit with the same seed


class Prediction(dict[str, Array]):
    """Predictive draws by name, of shape `(draws, *shape)`. Draw `i` belongs to the posterior's draw `i`."""

    def __init__(self, answer: Answer, new_groups: dict[str, Array]) -> None:
        self._answer = without_workings(answer)
        self.new_groups = new_groups
        """For each labelled variable, the labels that the fit had not seen."""
        self.namings: dict[str, Naming] = {}
        self.places: dict[str, Array] = {}
        """The flat positions of the predicted elements, in the variable as the new rows extend it."""
        self.by: dict[str, Array] = {}
        """For each column that rows were grouped by, its label for each group."""
        self._remarks: list[str] = []

    def __missing__(self, name: str) -> Array:
        raise InputError(f"The prediction has no '{name}'. It has {', '.join(self)}.")

    def table(self, prob: float = 0.95) -> tables.Table:
        """`summary` as plain arrays."""
        parts = [draws.reshape(len(draws), -1) for draws in self.values()]
        draws = parts[0] if len(parts) == 1 else np.hstack(parts)
        names = [e for n in self.namings.values() for e in n.elements(range(math.prod(n.shape)))]
        found = estimates.from_draws(draws, self._answer)
        points = tables.interval_and_median(draws, prob)
        return tables.summarise(names, points, found, prob, self._answer.chains > 0)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row for each element, with the columns of `post.summary()`."""
        return self.table(prob).frame()

    @property
    def notes(self) -> list[str]:
        """A misspelt label would otherwise pass unseen for a new group."""
        return self._remarks + [
            f"New groups, with {name} drawn afresh: {listing(list(map(str, labels)))}."
            for name, labels in self.new_groups.items()
        ]

    def __repr__(self) -> str:
        return tables.as_text(self.table(), "prediction", notes=self.notes)

    def _repr_html_(self) -> str:
        return tables.as_html(self.table(), "prediction", self.notes)


def predict(
    post: FittedModel,
    new_data: Any,
    kind: str,
    names: Sequence[str] | str | None,
    steps: int | None,
    weights: Any,
    by: Any,
    seed: int | None,
    category: str | float | None,
    groups: str = "fitted",
) -> Prediction:
    if kind not in KINDS:
        raise InputError(f"kind is {kind!r}, but must be 'observation' or 'mean'.")
    for option, value, least in (("steps", steps, 1), ("seed", seed, 0)):
        if value is not None and not (isinstance(value, numbers.Integral) and least <= value):
            raise InputError(f"{option} is {value!r}, but must be a whole number, at least {least}.")
    limits.STORED.check((steps or 0) * post.draws, f"{post.draws:,} draws of {steps} steps")
    model = post.model if new_data is None else post.model.for_new_rows()
    model.require_sites()
    effects = group_effects(model, groups)
    is_each_new = groups == "population" and kind == "observation"
    new = None if new_data is None else Watched(with_new_labels(model, load(new_data), effects, is_each_new))
    require_same_units(model.data, new or Dataset())
    with runtime.one_blas_thread(), np.errstate(all="ignore"):
        targets = _targets(model, names, kind)
        code = None if category is None else category_code(model, targets, category)
        residuals: Residuals = "continued" if groups == "fitted" else "fresh"
        residuals = "independent" if kind == "mean" else residuals
        extension = extend(model, post.values, post.draws, targets, new, steps and int(steps), residuals)
        check_new_labels(extension.transfer)
        result = Prediction(post.record.answer, new_groups(extension.transfer))
        for effect in effects:
            result.new_groups.pop(effect.name, None)
        result._remarks += [*doubts(post), *groups_note(groups, effects)]
        if isinstance(model.source, FormulaModel):
            result._remarks += extension.transfer.model.notes["Cautions"]
            counts = (model.source.of(name).statement.additions.get("n") for name in targets)
            for trials in dict.fromkeys(filter(None, counts)) if kind == "mean" and category is None else ():
                result._remarks.append(
                    f"A mean is the expected number of successes in {spell(trials)} trials."
                )
        result._remarks += [] if new is None else new.all_notes()
        averagers: dict[str, Averager] = {}
        levels: dict[str, Array] = {}
        is_averaged = weights is not None or by is not None
        for name, wanted in extension.wanted.items():
            naming = _naming(extension, name)
            if category is None and (coding := coding_of(model, name)):
                if (values := coding.values) is not None:
                    levels[name] = values
                elif (kind == "mean" or is_averaged) and len(coding.levels) > 2:
                    raise InputError(
                        f"{name} is one of {listing(coding.levels)}, which have no mean. For the probability "
                        f"of one, give category='{coding.levels[-1]}' (--category)."
                    )
                else:
                    result._remarks.append(coding.note)
            if kind == "mean":
                centres = {
                    its.name for site in predictive_sites(model, name) if (its := site.distribution.centre)
                }
                result._remarks += [f"This is the {centre} of {name}." for centre in centres]
            if is_averaged:
                if naming.labels is not None:
                    raise InputError(
                        f"{name} is ordered by label, not by row, so its rows cannot be weighted."
                    )
                rows = fitted_rows(model) if new is None else new
                averager = Averager(rows, weights, by, name, wanted.shape)
                naming = Naming(name, averager.shape, naming.first, averager.labels)
                averagers[name], result.by = averager, averager.keys
            result.namings[name], result.places[name] = naming, wanted
        entropy = post.record.seed if seed is None else int(seed)
        seeds = np.random.SeedSequence(entropy, spawn_key=(_STREAM, _fingerprint(model, new)))
        predictor = _Predictor(post, extension, kind, code, levels, groups, effects)
        _fill(result, predictor, averagers, seeds)
    return result


def _targets(model: Model, names: Sequence[str] | str | None, kind: str) -> list[str]:
    observed = outcomes(model)
    if names is not None:
        return list(dict.fromkeys([names] if isinstance(names, str) else names))
    if not observed:
        raise InputError("The model has no observed variable. Say what to predict with names=.")
    return [name for name in observed if kind != "mean" or has_mean(model, name)] or observed


def category_code(model: Model, targets: Sequence[str], category: str | float) -> float:
    """The number that stands for a category: its place among a formula's levels, or else itself."""
    for name in targets:
        families = [site.distribution for site in sites_of(model, name)]
        if not families or not all(is_scalar(its) and its.support.discrete for its in families):
            advice = " Choose with names=." * (len(targets) > 1)
            raise InputError(f"category= is for categories and counts, which {name} is not.{advice}")
    levels = model.source.of(targets[0]).levels if isinstance(model.source, FormulaModel) else []
    text = f"{category:g}" if isinstance(category, float) else str(category)
    if text in levels:
        return float(levels.index(text))
    if levels or not text.removeprefix("-").isdecimal():
        rule = f"one of {listing(levels, 30)}" if levels else "a whole number"
        raise InputError(f"category is {category!r}, but must be {rule}.")
    return float(text)


def _naming(extension: Extension, name: str) -> Naming:
    whole, wanted = extension.transfer.model.quantity(name).naming, extension.wanted[name]
    if whole.labels is None:
        return Naming(name, wanted.shape, whole.first)
    rows = np.unravel_index(wanted.reshape(len(wanted), -1)[:, 0], whole.shape)[0]
    return Naming(name, wanted.shape, whole.first, whole.labels[rows])


def _fingerprint(model: Model, new: Dataset | None) -> int:
    """Different rows get different random numbers, so that the parts of a table are independent."""
    digest = 0
    for name in sorted(name for name in model.data if new is not None and name in new):
        assert new is not None
        try:
            digest = zlib.crc32(new[name].numbers().tobytes(), digest)
        except InputError:
            digest = zlib.crc32(new[name].plain(as_labels=True).tobytes(), digest)
    return digest


class _Predictor:
    """The targets under some of the posterior's draws."""

    def __init__(
        self,
        post: FittedModel,
        extension: Extension,
        kind: str,
        code: float | None,
        levels: dict[str, Array],
        groups: str,
        effects: Sequence[GroupEffect],
    ) -> None:
        self.post, self.extension, self._kind, self._groups = post, extension, kind, groups
        transfer, wanted = extension
        self._sites = [site for site, _ in effect_sites(transfer.model, effects)]
        self._following = transfer.fresh_after(self._sites)
        self._replicators, self._integrals = {}, {}
        for name in wanted:
            # The rest of a vector is drawn given its fitted part.
            remainders = [site for site in transfer.remainders if site.name == name]
            sites = [*predictive_sites(transfer.model, name), *remainders]
            quantity = transfer.model.quantity(name)
            self._replicators[name] = Replicator(quantity, sites, wanted[name], kind, code, levels.get(name))
        if effects and groups == "population" and kind == "mean":
            for name, replicator in self._replicators.items():
                population = Population(transfer.model, effects, groups)
                node = replicator.expression(partial(population.mean, category=code, levels=levels.get(name)))
                self._integrals[name] = population.integral([node], post, transfer)

    def __call__(self, chunk: slice, size: int, rng: np.random.Generator) -> Iterator[tuple[str, Array]]:
        draws = {symbol: x[chunk] for symbol, x in self.post.values.items()}
        values = self.extension.transfer.values(draws, size, rng)
        if self._groups == "typical":
            set_typical(self._sites, values, size)
        elif self._kind == "observation":
            simulate(self._sites, values, size, rng)
        if self._kind == "observation":  # they were drawn given the effects that have now been set aside
            simulate(self._following, values, size, rng)
        for name, replicator in self._replicators.items():
            if integral := self._integrals.get(name):
                found = integral(values, size)[0].reshape(size, *replicator.shape)
            else:
                found = replicator(values, size, rng)
            _refuse_undefined(found, name, self.extension, self._kind)
            yield name, found


def _fill(
    result: Prediction, predictor: _Predictor, averagers: dict[str, Averager], seeds: np.random.SeedSequence
) -> None:
    """A chunk of draws at a time, so that averages over a large table never hold all of its rows."""
    transfer, count = predictor.extension.transfer, predictor.post.draws
    limits.STORED.check(
        count * sum(math.prod(naming.shape) for naming in result.namings.values()),
        "The prediction",
        "Predict fewer rows at a time, or average them with weights= or by=.",
    )
    result.update({name: np.empty((count, *naming.shape)) for name, naming in result.namings.items()})
    nodes = [
        node for site in transfer.model.sites for node, _ in site.distribution.ranked_nodes if node.symbols
    ]
    width = max(node.size for node in [*nodes, *(site.value for site in transfer.model.sites)])
    step = max(_CHUNK_ELEMENTS // max(width, 1), 1)

    def run(task: tuple[int, np.random.SeedSequence]) -> None:
        chunk, rng = slice(task[0], task[0] + step), np.random.default_rng(task[1])
        size = min(step, count - task[0])
        with np.errstate(all="ignore"):
            for name, found in predictor(chunk, size, rng):
                result[name][chunk] = averagers[name](found) if averagers else found

    starts = range(0, count, step)
    runtime.in_parallel(run, list(zip(starts, seeds.spawn(len(starts)))))


def _refuse_undefined(found: Array, name: str, extension: Extension, kind: str) -> None:
    undefined = np.isnan(found).reshape(len(found), -1).any(0)
    if undefined.any():
        undefined &= defined_elements(extension.transfer.model, name)[extension.wanted[name].ravel()]
    if undefined.any():
        element = _naming(extension, name).element(int(np.argmax(undefined)))
        raise InputError(
            f"The prediction of {element} is not defined in some draws: its distribution is given a value "
            f"outside its domain, such as a negative scale{', or it has no mean' * (kind == 'mean')}."
        )

"""The user's `Posterior`, and the ways to get one: by fitting, loading or unpickling.

They need each other, since a loaded posterior fits its model again for an evidence that was not saved.
"""

from __future__ import annotations

import io
import math
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tractable import expressions as ex
from tractable.errors import InputError
from tractable.fitting.building import build_to_fit
from tractable.fitting.options import allowed_seconds, chosen_device, chosen_method, make_goal
from tractable.fitting.timed import TimedFit
from tractable.frontends.source import ModelSource
from tractable.graph import Model
from tractable.methods import Estimate, Method
from tractable.planner.loop import solve
from tractable.planner.problem import Problem
from tractable.progress import Progress
from tractable.results import FittedModel, destination, display, explanation, regression, tables
from tractable.results.remarks import remarks

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from xarray import DataTree

    from tractable.fitting.effects import Effects
    from tractable.fitting.pickling import Packed
    from tractable.results.prediction import Prediction
    from tractable.results.storage.netcdf import Contents


class Posterior(FittedModel):
    """Draws of every variable, with their errors and the story of how they were made."""

    _unfinished: TimedFit[Posterior] | None = None

    def resume(self, *, max_seconds: float | None = None) -> Posterior:
        """Go on with the fit that ran out of time, of which this is the `partial`. It ends as `fit` does."""
        if self._unfinished is None:
            raise InputError(
                "Only the `partial` of a fit that ran out of time can be resumed, in its own process: "
                "a saved or pickled one has its draws, but not its sampler. Call tr.fit again."
            )
        return self._unfinished.resume(allowed_seconds(max_seconds))

    def table(
        self,
        names: Sequence[str] | str | None = None,
        prob: float = 0.95,
        *,
        kind: Sequence[str] | str | None = None,
        exp: bool = False,
    ) -> tables.Table:
        """`summary` as a table that prints only supported digits, and has `to_markdown` and `to_latex`."""
        if kind is None and not exp:
            return super().table(names, prob)
        post, chosen = regression.selected(self, names, kind, exp)
        with np.errstate(all="ignore"):
            return post.table(chosen, prob)

    def summary(
        self,
        names: Sequence[str] | str | None = None,
        *,
        prob: float = 0.95,
        kind: Sequence[str] | str | None = None,
        exp: bool = False,
    ) -> pd.DataFrame:
        """A row for each element: mean, sd, a central interval and the median, the mean's error, and ESS.

        `mcse` is NaN where the tails show no finite variance; rely on the quantiles there.
        A formula's rows can be chosen by `kind`: "coefficients", "spreads", "family", or "main" for those
        three; "effects", "totals", "missing", "icc" and "r2". `exp` exponentiates the draws of coefficients,
        effects and totals, or of `names`.
        """
        if isinstance(names, float):
            names, prob = None, names
        return self.table(names, prob, kind=kind, exp=exp).frame()

    def predict(
        self,
        new_data: Any = None,
        kind: str = "observation",
        *,
        names: Sequence[str] | str | None = None,
        steps: int | None = None,
        weights: Any = None,
        by: Any = None,
        category: str | float | None = None,
        groups: str = "fitted",
        seed: int | None = None,
    ) -> Prediction:
        """Draws of the observed variables, or of `names`, for new rows or else for the fitted ones.

        They come by name, with shape `(draws, rows)`, aligned with `post[...]`. `kind="mean"` gives the
        expected value under each draw. A new group's effect is drawn once a draw and shared by its rows.
        `steps` continues a time series. `weights` and `by`, each a column's name or values for the rows,
        give weighted averages over all rows or within groups. `seed` replaces that of the fit.
        With `category`, a value counts as 1 if it is that category, so `kind="mean"` gives its probability.
        `groups="population"` predicts for new groups, and a mean is then the average over all of them.
        `groups="typical"` puts group effects at their centre. With either, rows need not name their group.
        """
        from tractable.results.prediction import predict

        return predict(self, new_data, kind, names, steps, weights, by, seed, category, groups)

    def means(
        self,
        by: Sequence[str] | str | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        kind: str = "mean",
        times: Any = None,
        over: Any = "fitted",
        weights: Any = None,
        groups: str = "population",
        category: Any = None,
        response: str | None = None,
        back_transform: bool = True,
    ) -> Effects:
        """The expected response, had every row each combination of the values of the columns in `by`.

        A factor takes all its levels, and a number its values or, if it has over 12, its quartiles.
        `at` gives columns other values: one or a list.
        The other columns are averaged `over` the "fitted" rows, a "balanced" grid, or a table of rows,
        with `weights`. `groups` is "population" for the average over all groups that there could be,
        "typical" for a group whose effects are at their centre, or "fitted" for each row's own.

        An ordinal or categorical response has a probability for each category; `category` picks one, or a
        list to be summed. Successes in trials give the probability of a success. A formula's `log(y)` gives
        the mean of `y`, unless `back_transform` is False. `response` picks among several observed variables.

        For a lifetime, `kind` may be "survival", "hazard", or "rmst" for the restricted mean, at `times`.
        """
        from tractable import effects
        from tractable.fitting.effects import Effects

        averaging = effects.Averaging(over, weights, groups, category, response, back_transform, kind, times)
        return Effects(**vars(effects.means(self, by, at, averaging)))

    def contrast(
        self,
        name: Sequence[str] | str,
        by: Sequence[str] | str | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        compare: str | Mapping[Any, Any] = "reference",
        scale: str = "difference",
        kind: str = "mean",
        times: Any = None,
        over: Any = "fitted",
        weights: Any = None,
        groups: str = "population",
        category: Any = None,
        response: str | None = None,
        back_transform: bool = True,
    ) -> Effects:
        """Differences between the `means` at the levels of a factor, or the average slope of a number.

        `compare` is "reference" for each level against the first, "pairs", "consecutive", or weights such as
        `{"a": 0.5, "b": 0.5, "control": -1}`, or a mapping from labels to such weights. `at` may choose and
        order the levels, or give a number the values to compare. `scale` is "difference", "ratio" or
        "odds_ratio". Two names give differences of differences. The other arguments are those of `means`.
        """
        from tractable import effects
        from tractable.fitting.effects import Effects

        averaging = effects.Averaging(over, weights, groups, category, response, back_transform, kind, times)
        return Effects(**vars(effects.contrast(self, name, by, at, compare, scale, averaging)))

    def to_datatree(
        self, *, log_likelihood: bool = False, replicates: bool = False, data: bool = True
    ) -> DataTree:
        """The draws, the data and the record of the fit, in ArviZ's layout.

        `log_likelihood` adds that of each observation under each draw, for ArviZ's `loo`. `replicates` adds
        `predict()`, for its predictive checks. `data=False` leaves out the data and all that holds them.
        """
        from tractable.checking.pointwise import log_likelihoods
        from tractable.results.storage import writing

        if not data and (log_likelihood or replicates):
            raise InputError(
                "The log likelihood and the replicates would give away what data=False leaves out."
            )
        by_draw = {"log_likelihood": log_likelihoods(self)} if log_likelihood else {}
        if replicates:
            drawn = self.predict()
            by_draw["posterior_predictive"] = [(drawn.namings[name], x) for name, x in drawn.items()]
        return writing.as_datatree(self, data=data, by_draw=by_draw)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        log_likelihood: bool = False,
        replicates: bool = False,
        data: bool = True,
    ) -> None:
        """Write `to_datatree` as a NetCDF file that `tr.load` and ArviZ open.

        It holds the data that the model reads, unless `data` is False.
        """
        from tractable.results.storage import netcdf

        tree = self.to_datatree(log_likelihood=log_likelihood, replicates=replicates, data=data)
        destination.write(path, netcdf.encoded(tree), destination.FIT)

    def explain(self) -> explanation.Text:
        """The factorisation, crude estimates, what was integrated out and why, the method and the checks."""
        return explanation.explain(self)

    def plot(
        self, kind: str | None = None, names: Sequence[str] | str | None = None, **options: Any
    ) -> Figure:
        """A picture: "density", "prior", "intervals", "forest", "forecast", "pairs" or "curve".

        "survival" sets Kaplan-Meier curves beside the model's, for the groups of each predictor in `names`.
        "trace" and "rank" show Markov chains. "grid", "laplace", "envelope" and "running" show the method's
        workings; left out, `kind` is the one of those that suits it. `names` picks variables or elements, or
        the predictors of a curve. A forecast takes `ahead=`: a number of steps, or the new rows.
        """
        from tractable.plots.kinds import plot

        return plot(self, kind, names, **options)

    def report(self, path: str | os.PathLike[str], *, prob: float = 0.95) -> None:
        """Write one self-contained page of HTML: the model, the summary, plots, checks and the method."""
        from tractable.report.page import write

        write(self, path, prob)

    def __reduce__(self) -> tuple[Any, ...]:
        from tractable.fitting.pickling import packed

        return _unpickled, (packed(self),)

    def __repr__(self) -> str:
        if regression.is_printed_as_regression(self):
            return display.as_text(self._blocks(), sys.maxsize)
        return tables.as_text(self.table(), self.method, notes=remarks(self))

    def _repr_html_(self) -> str:
        if regression.is_printed_as_regression(self):
            return display.as_html(self._blocks())
        return tables.as_html(self.table(), self.method, remarks(self))

    def _blocks(self) -> list[display.Block]:
        notes = remarks(self)[1:]  # the first names the family, as the heading does
        return [*regression.blocks(self), *notes, f"Method: {self.method}"]


def fit(
    model: ModelSource,
    data: Any = None,
    *,
    method: str | Method = "auto",
    ess: float = 1000,
    draws: int | None = None,
    seed: int | None = None,
    keep: Sequence[str] | str | None = None,
    report: Sequence[str] | str | None = None,
    focus: Sequence[str] | str | None = None,
    max_seconds: float | None = None,
    progress: Progress = None,
    device: Any = "cpu",
) -> Posterior:
    """The posterior of a model, given data: a mapping, a data frame or a path. Long Parquet files, folders
    of them and Dask frames are read in chunks.

    It returns only when every parameter and reported quantity has `ess` effective draws and the method's
    checks hold. `draws` is the least number of draws to return. `method` is "auto", a method's name, or an
    object with its options; a named method runs on the model as written, or on the variables in `keep`
    with the rest integrated out. `report` names the quantities that the summary lists. `focus` names the
    only variables or elements that need the full `ess`; all others must still converge. `max_seconds` bounds
    the time. `progress` is True for a bar, or a function to call with a stage and the fraction of it that is
    done. `device="gpu"` evaluates batches of points on a GPU.

    Raises InputError for a bad model, data or option, and UnreliableError if no answer passes its checks.
    """
    timed = TimedFit(_as_posterior, progress)
    goal = make_goal(ess, draws, timed.report)
    goal = replace(goal, draws=max(goal.draws, math.ceil(goal.ess)))
    chosen = chosen_method(method)
    seconds, device = allowed_seconds(max_seconds), chosen_device(device)

    def work() -> FittedModel:
        with ex.shared_symbols():
            problem = Problem.checked(
                build_to_fit(model, data), goal, seed, report, chosen, keep, device, focus
            )
            return solve(problem, timed.latest)

    return timed.run(work, seconds)


def _as_posterior(fitted: FittedModel, unfinished: TimedFit[Posterior] | None) -> Posterior:
    post = Posterior.of(fitted)
    post._unfinished = unfinished
    return post


def load(path: str | os.PathLike[str], model: ModelSource | None = None) -> Posterior:
    """The posterior that `post.save(path)` wrote. Nothing in the file is run as code.

    To predict or check with a Python model, give it again as `model`.
    """
    from tractable.results.storage import netcdf

    if not isinstance(model, ModelSource | None):
        raise InputError(f"model is a {type(model).__name__}, but must be a model as it was given to tr.fit.")
    contents = netcdf.read(path)
    try:
        return _from_contents(contents, model)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"'{path}' is damaged: its manifest does not describe its arrays.") from error


def _from_contents(contents: Contents, model: ModelSource | None) -> Posterior:
    from tractable.results.storage import migrations, reading

    with np.errstate(all="ignore"):
        return Posterior.of(reading.Reader(migrations.migrated(contents)).posterior(model, _evidence))


def _evidence(model: Model, seed: int | None) -> Estimate:
    """A method's workings are not saved, so this takes another fit."""
    model.require_sites()
    evidence = fit(model.source, model.data, seed=seed).log_evidence
    assert evidence is not None
    return evidence


def _unpickled(packed: Packed) -> Posterior:
    from tractable.results.storage import netcdf

    contents = netcdf.decoded(io.BytesIO(packed.file), "the pickle")
    try:
        post = _from_contents(contents, packed.source())
    except InputError:  # something that the model reads has changed since the fit
        post = _from_contents(contents, None)
    crude = packed.crude
    post.record.answer, post.record.crude = packed.answer, lambda: crude
    return post

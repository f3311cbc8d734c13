"""`sensitivity`: how the posterior moves when the prior or the likelihood is raised to a power.

The diagnostic is that of Kallioinen, Paananen, Bürkner and Vehtari (2024), "Detecting and diagnosing prior
and likelihood sensitivity with power-scaling": the cumulative Jensen-Shannon distance that a marginal
moves, for each doubling of the power. They take it between powers of 0.99 and 1.01. Here it is the limit,
which needs no weights, since a distribution function's derivative is a covariance with the log factor.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.arguments import as_list, seeds_from
from tractable.checking import refitting
from tractable.checking.observations import observations
from tractable.checking.priors import top_level_priors
from tractable.checking.sample import Sample, chunks
from tractable.diagnostics import smooth_weights, weights_ess
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.proxies import known_names
from tractable.graph import Site, listing
from tractable.results import FittedModel, tables
from tractable.results.display import Block, Displayed, counted
from tractable.runtime import numerical

if TYPE_CHECKING:
    import pandas as pd

THRESHOLD = 0.05
CONFLICT, DOMINANT, SENSITIVE = "prior and data conflict", "the prior dominates", "the prior matters"
_NOISE_MARGIN = 3  # noise alone gives three times its typical distance about once in 3,000
_POWERS = {"halved": 0.5, "doubled": 2.0}
_LARGEST_PARETO_K, _FEWEST_EFFECTIVE = 0.7, 100
_MOST_ROWS = 12


class Scaled(NamedTuple):
    """The posterior under powers of the prior and the likelihood, element by element."""

    mean: Array
    sd: Array
    mcse: Array
    method: str
    """By "weights" or by "refit"; "none" if neither gave an answer, and the arrays are NaN."""


def _factors(post: FittedModel, priors: list[str]) -> dict[str, list[Site]]:
    post.model.require_sites()
    return {
        "prior": top_level_priors(post.model, priors),
        "likelihood": [part.site for part in observations(post.model)],
    }


@dataclass(frozen=True)
class Scaling:
    """Finds the posterior under other powers."""

    post: FittedModel
    names: list[str]
    priors: list[str]
    logs: dict[str, Array]
    """For "prior" and "likelihood": the log of that factor in each draw."""
    seed: int

    @property
    def factors(self) -> dict[str, list[Site]]:
        """They are found again when needed, since sites cannot be pickled."""
        return _factors(self.post, self.priors)

    def at(self, powers: dict[str, float], refit: bool) -> Scaled:
        sample, draws = Sample.of(self.post), self.post._columns(self.names)
        ratios = np.sum([(power - 1) * self.logs[kind] for kind, power in powers.items()], axis=0)
        efficiency = sample.efficiency(ratios)
        logs, pareto_k = smooth_weights(ratios, efficiency)
        if pareto_k <= _LARGEST_PARETO_K and efficiency * weights_ess(logs) >= _FEWEST_EFFECTIVE:
            weights = np.exp(logs - logs.max())
            weights /= weights.sum()
            centred = draws - (mean := weights @ draws)
            error = sample.estimates(len(sample) * weights[:, None] * centred).mcse
            return Scaled(mean, np.sqrt(weights @ np.square(centred)), error, "weights")
        terms = [
            Site.term(site.name, (power - 1) * site.log_density)
            for kind, power in powers.items()
            for site in self.factors[kind]
            if power != 1
        ]
        model = replace(self.post.model, sites=(*self.post.model.sites, *terms))
        if other := refit and refitting.refit(model, self.seed):
            columns = other.table(self.names).columns
            return Scaled(columns["mean"], columns["sd"], columns["mcse"], "refit")
        unknown = np.full(draws.shape[1], np.nan)
        return Scaled(unknown, unknown, unknown, "none")


@dataclass(frozen=True, repr=False)
class Sensitivity(Displayed):
    elements: list[str]
    columns: dict[str, Array]
    """The distances under "prior" and "likelihood"; the "mean"; and the means with the log prior "halved" and
    "doubled"."""
    diagnoses: list[str]
    """Empty for an element that the prior leaves alone."""
    scaling: Scaling
    notes: list[str]
    priors: list[str]
    """The variables whose priors were scaled."""

    @property
    def driven(self) -> list[str]:
        """The elements that the prior drives, the most sensitive first."""
        return [self.elements[row] for row in np.argsort(-self.columns["prior"]) if self.diagnoses[row]]

    def summary(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({**self.columns, "diagnosis": self.diagnoses}, index=self.elements)

    @numerical
    def scaled(self, *, prior: float = 1, likelihood: float = 1) -> Scaled:
        """Means and sds under these powers: by importance weights, or by a refit where those fail."""
        powers = {"prior": prior, "likelihood": likelihood}
        for kind, power in powers.items():
            if not (isinstance(power, numbers.Real) and 0 < power < math.inf):
                raise InputError(f"The power of the {kind} is {power!r}, but must be a positive number.")
        return self.scaling.at(powers, refit=True)

    def blocks(self) -> Iterator[Block]:
        if not self.priors:
            yield "The top-level priors are flat, so raising them to a power changes nothing."
            return
        yield f"The prior drives {listing(self.driven)}." if self.driven else "The prior drives no parameter."
        spreads = self.scaling.post.table(self.scaling.names).columns["sd"]
        order = np.argsort(-self.columns["prior"] * (np.array(self.diagnoses) != ""), kind="stable")
        rows = [["", "prior", "likelihood", "mean", "prior halved", "prior doubled", ""]]
        for row in np.sort(order[:_MOST_ROWS]):
            prior, likelihood, *means = (column[row] for column in self.columns.values())
            cells = [tables.rounded(mean, spreads[row] / 20).replace("nan", "-") for mean in means]
            rows.append(
                [self.elements[row], f"{prior:.3f}", f"{likelihood:.3f}", *cells, self.diagnoses[row]]
            )
        yield rows
        if len(order) > _MOST_ROWS:
            yield f"Not shown: {counted(len(order) - _MOST_ROWS, 'more element')}."
        yield f"A sensitivity above {THRESHOLD} matters. Scaled: the priors of {listing(self.priors)}."
        yield from self.notes


@numerical
def sensitivity(
    post: FittedModel,
    names: Sequence[str] | str | None = None,
    *,
    priors: Sequence[str] | str | None = None,
    refit: bool = True,
    seed: int | None = 0,
) -> Sensitivity:
    """How sensitive `names`, by default all that the summary lists, are to the prior and the likelihood.

    The priors that are scaled are those named in `priors`, or else the top-level ones. `refit=False` leaves
    out the means under a halved or doubled prior where importance weights cannot give them.
    """
    sample, names = Sample.of(post), as_list(names) or _of_interest(post)
    factors = _factors(post, as_list(priors))
    if not factors["likelihood"]:
        raise InputError("Nothing is observed, so the prior drives everything. Fit the model to data first.")
    logs = {
        kind: sample.evaluate(ex.plain_total(site.log_density for site in sites))
        for kind, sites in factors.items()
    }
    scaling, table, draws = (
        Scaling(post, names, as_list(priors), logs, next(seeds_from(seed))),
        post.table(names),
        post._columns(names),
    )
    (prior, likelihood), (prior_noise, likelihood_noise) = _distances(draws, list(logs.values()), sample)
    diagnoses = np.select(
        [
            prior <= np.maximum(THRESHOLD, _NOISE_MARGIN * prior_noise),
            likelihood <= THRESHOLD,
            likelihood > _NOISE_MARGIN * likelihood_noise,
        ],
        ["", DOMINANT, CONFLICT],
        SENSITIVE,
    )
    columns, notes = {"prior": prior, "likelihood": likelihood, "mean": table.columns["mean"]}, []
    for word, power in _POWERS.items():
        scaled = scaling.at({"prior": power}, refit)
        columns[word] = scaled.mean
        if scaled.method != "weights":
            outcome = "the model was refitted" if scaled.method == "refit" else "there is no answer"
            notes.append(f"With the prior {word}, importance weights fail, and {outcome}.")
    for word in ("mean", *_POWERS):
        columns[word] = np.where(table.heavy, np.nan, columns[word])
    if (unsure := (prior > THRESHOLD) & (diagnoses == "")).any():
        notes.append(
            f"For {counted(unsure.sum(), 'element')} it may be noise: fit with a larger ess to tell."
        )
    scaled_priors = known_names((site.name for site in factors["prior"]), factors["prior"])
    return Sensitivity(table.elements, columns, diagnoses.tolist(), scaling, notes, scaled_priors)


def _of_interest(post: FittedModel) -> list[str]:
    """Not the steps of a baseline hazard, which any change in the power of their diffuse priors moves."""
    steps = post.model.regression.kinds.get("baseline", []) if post.model.regression else []
    return [name for name in post.reported if name not in steps] or post.reported


def _distances(draws: Array, logs: list[Array], sample: Sample) -> tuple[Array, Array]:
    """For each log factor and each column of draws: the diagnostic, and what noise alone would give."""
    count, width = draws.shape
    centred = np.array([log - log.mean() for log in logs])
    below = np.arange(1, count) / count
    masses = np.stack([below, below[::-1]], axis=1)  # either tail may show the change better
    distances, unit_noise = np.empty((len(logs), width)), np.empty(width)
    for chunk in chunks(width, count):
        rows = np.ascontiguousarray(draws[:, chunk].T)
        order = rows.argsort()
        gaps = np.diff(np.take_along_axis(rows, order, 1))
        scale = math.log(2) / 8 / (gaps @ masses)
        slopes = np.cumsum(centred[:, order[:, :-1]], axis=-1) / count
        distances[:, chunk] = np.sqrt((scale * ((gaps * np.square(slopes)) @ (1 / masses))).max(-1))
        unit_noise[chunk] = np.sqrt((scale * (gaps @ (1 - masses))).max(-1))
    errors = np.array([log.std() / math.sqrt(count * sample.efficiency(log)) for log in logs])
    return np.nan_to_num(distances), np.outer(errors, np.nan_to_num(unit_noise))

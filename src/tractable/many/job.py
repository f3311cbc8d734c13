"""The work for one group, wherever it runs."""

from __future__ import annotations

import pickle
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from tractable import runtime
from tractable.data import Dataset
from tractable.errors import InputError, UnreliableError
from tractable.fitting import fit
from tractable.frontends.formula import FormulaModel, subsets
from tractable.frontends.formula.tree import Tree
from tractable.frontends.source import ModelSource
from tractable.graph import listing
from tractable.many.groups import Group, Label, seed_of
from tractable.methods import Estimate
from tractable.results.remarks import remarks
from tractable.runtime import numerical


@dataclass(frozen=True)
class Outcome:
    """A group's summary, or why it has none, in types that JSON can hold."""

    label: Label
    method: str | None = None
    elements: list[str] = field(default_factory=list)
    columns: dict[str, list[float]] = field(default_factory=dict)
    log_evidence: tuple[float, float] | None = None
    error: str | None = None
    is_bad_input: bool = False
    is_final: bool = True
    """Whether another attempt would end in the same way."""
    notes: list[str] = field(default_factory=list)
    """What was made of the group's data, such as rows that were left out."""

    @property
    def evidence(self) -> Estimate | None:
        return self.log_evidence and Estimate(*self.log_evidence)


@dataclass(frozen=True)
class Job:
    model: ModelSource
    options: dict[str, Any]
    """For `fit`. They settle the answer, as `max_seconds` does not."""
    seed: int
    prob: float
    evidence: bool
    max_seconds: float | None
    first_levels: dict[Tree, str] = field(default_factory=dict)
    """Of a formula's factors, in the whole table."""

    def on(self, table: Dataset, by: Collection[str]) -> Job:
        """Ready for groups of these rows. The `.` of a formula leaves out the columns that they go `by`."""
        if not isinstance(self.model, FormulaModel):
            return self
        model = self.model.bound([name for name in table if name not in by])
        firsts = subsets.first_levels(model, table)
        model = subsets.with_status_coding(subsets.with_factors(model, firsts), table)
        return replace(self, model=model, first_levels=firsts)

    @numerical
    def fit(self, group: Group) -> Outcome:
        seed = seed_of(group.label, self.seed)
        try:
            post = fit(self.model, group.data, seed=seed, max_seconds=self.max_seconds, **self.options)
            table = post.table(prob=self.prob)
            evidence = post.log_evidence if self.evidence else None
        except InputError as error:
            return Outcome(group.label, error=str(error), is_bad_input=True)
        except UnreliableError as error:
            return Outcome(group.label, error=str(error), is_final=self.max_seconds is None)
        except Exception as error:  # from the user's code, or for want of memory
            return Outcome(group.label, error=f"{type(error).__name__}: {error}", is_final=False)
        columns = {name: column.tolist() for name, column in table.columns.items()}
        elements, notes = table.elements, remarks(post, ("Data", "Cautions"))
        if self.first_levels and (others := subsets.other_references(post.model, self.first_levels)):
            elements = [_qualified(element, others) for element in elements]
            references = listing(sorted({level for levels in others.values() for level in levels}))
            notes.append(f"These rows lack a reference level of the other groups, and use {references}.")
        return Outcome(group.label, post.method, elements, columns, evidence, notes=notes)


def _qualified(element: str, references: dict[str, list[str]]) -> str:
    """It must not pass for the other groups' element of that name."""
    levels = next((its for name, its in references.items() if f"{element}[".startswith(f"{name}[")), None)
    return f"{element} (reference {', '.join(levels)})" if levels else element


def pack(parcel: Job | list[Group]) -> bytes:
    """By value where need be, so that a model from a script or a notebook reaches the workers."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(parcel))
    except Exception as error:
        raise InputError(
            f"The model or the data cannot be sent to other processes: {error}. "
            "Keep open files and connections out of them, or pass workers=1."
        ) from error


def fit_batch(packed_job: bytes, packed_groups: bytes) -> tuple[list[Outcome], float]:
    """What a worker runs. It also gives the seconds that it took."""
    try:
        job, groups = pickle.loads(packed_job), pickle.loads(packed_groups)
    except Exception as error:
        raise InputError(
            f"A worker cannot load the model: {error}. Every worker needs the modules that the model "
            "imports, and the same versions of Python and Tractable."
        ) from None
    start = time.perf_counter()
    with runtime.one_thread():
        return [job.fit(group) for group in groups], time.perf_counter() - start

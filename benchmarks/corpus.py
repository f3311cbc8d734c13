"""A corpus: one folder for each case, with `model.bug`, `data.json` and `expect.json`."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

TARGET_ESS = 1000
GROUPS = ("small", "glm", "lmm", "glmm", "general")
MAX_Z = 4.5  # about one false alarm in 150,000 comparisons


def element(name: str) -> tuple[str, tuple[int, ...]]:
    """Split BUGS's `b[2,1]` into the variable and its index from zero: `("b", (1, 0))`."""
    variable, _, index = name.rstrip("]").partition("[")
    return variable, tuple(int(i) - 1 for i in index.split(",") if i)


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model(self) -> Path:
        return self.folder / "model.bug"

    @property
    def data(self) -> Path:
        return self.folder / "data.json"

    @cached_property
    def expect(self) -> dict:
        return json.loads((self.folder / "expect.json").read_text())

    @property
    def group(self) -> str:
        return self.expect["group"]

    @property
    def quantities(self) -> dict[str, dict]:
        """The reference summaries by element, constants left out."""
        return {name: want for name, want in self.expect.get("quantities", {}).items() if want["sd"]}

    @property
    def variables(self) -> list[str]:
        return sorted({element(name)[0] for name in self.quantities})

    def is_wrong(self, name: str, mean: float, ess: float) -> bool:
        """Whether `mean` is further from the reference than `ess` effective draws can explain."""
        want = self.quantities[name]
        error = math.hypot(want["sd"] / math.sqrt(ess), want.get("mcse", 0))
        return not abs(mean - want["mean"]) <= MAX_Z * error + 0.01 * want["sd"]


def select(corpus: Path, names: list[str]) -> list[Case]:
    """The cases named, by their own name or their group's; without names, those in `GROUPS`."""
    cases = [Case(path.parent.resolve()) for path in sorted(corpus.glob("*/expect.json"))]
    if not cases:
        raise ValueError(f"{corpus} has no folder with an expect.json")
    if unknown := set(names) - {word for case in cases for word in (case.group, case.name)}:
        raise ValueError(f"no such case or group in {corpus}: {', '.join(sorted(unknown))}")
    wanted = set(names or GROUPS)
    return [case for case in cases if case.quantities and {case.group, case.name} & wanted]

"""A corpus: one folder for each case, with `model.bug`, `data.json` and `expect.json`."""

import json
import math
import re
import runpy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

TARGET_ESS = 1000
GROUPS = ("small", "glm", "lmm", "glmm", "general", "applied")
HEADLINE = (
    *("eight_schools", "rat_tumours", "dugongs"),
    *("kidiq", "wells", "diamonds"),
    *("radon", "sleepstudy", "nile"),
    *("seeds", "epilepsy", "election88"),
    *("hmm", "horseshoe", "irt_2pl"),
)
OWN_MODELS = Path(__file__).resolve().parent / "cases"  # these count as headline models
NEW_MODELS = OWN_MODELS.with_name("fresh")  # held out from tuning
MAX_Z = 4.5  # about one false alarm in 150,000 comparisons
DISCRETE = ("dbern", "dbetabin", "dbin", "dcat", "dnegbin", "dpois")
STOCHASTIC_RELATION = re.compile(r"([\w.]+)\s*(?:\[[^~\n{;]*\])?\s*~\s*([\w.]+)")


def variable_of(element: str) -> str:
    return element.partition("[")[0]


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
        """The data file, which a case's `data.py` makes when it is first needed."""
        path, script = self.folder / "data.json", self.folder / "data.py"
        if script.exists() and not path.exists():
            path.write_text(json.dumps(runpy.run_path(str(script))["DATA"]))
        return path

    @cached_property
    def expect(self) -> dict:
        return json.loads((self.folder / "expect.json").read_text())

    @property
    def group(self) -> str:
        return self.expect["group"]

    @property
    def selection(self) -> str:
        """All peers run on "headline" and "new"; JAGS and NumPyro on the "rest"; JAGS on "applied"."""
        if self.group == "applied":
            return "applied"
        if self.folder.parent == NEW_MODELS:
            return "new"
        return "headline" if self.name in HEADLINE or self.folder.parent == OWN_MODELS else "rest"

    @cached_property
    def quantities(self) -> dict[str, dict]:
        """The reference summaries by element, constants left out."""
        return {name: want for name, want in self.expect.get("quantities", {}).items() if want["sd"]}

    @cached_property
    def distributions(self) -> dict[str, str]:
        """The name of each random variable's distribution."""
        return dict(STOCHASTIC_RELATION.findall(re.sub("#.*", "", self.model.read_text())))

    @cached_property
    def responses(self) -> list[str]:
        """The observed random variables, indicators of censoring apart."""
        data = json.loads(self.data.read_text())
        return [name for name, family in self.distributions.items() if name in data and family != "dinterval"]

    @cached_property
    def variables(self) -> list[str]:
        """Every continuous parameter, and whatever else the reference lists."""
        continuous = {
            name for name, family in self.distributions.items() if family not in (*DISCRETE, "dinterval")
        }
        return sorted((continuous - set(self.responses)) | set(map(variable_of, self.quantities)))

    def is_wrong(self, name: str, mean: float, ess: float) -> bool:
        """Whether `mean` is further from the reference than `ess` effective draws can explain."""
        want = self.quantities[name]
        error = math.hypot(want["sd"] / math.sqrt(ess), want.get("mcse", 0))
        return not abs(mean - want["mean"]) <= MAX_Z * error + 0.01 * want["sd"]


def select(corpus: Path, names: list[str]) -> list[Case]:
    """The cases named, by their own name or their group's; without such names, those in `GROUPS`.

    The repository's models count as part of every corpus. A selection among the names narrows the choice.
    """
    found = sorted(corpus.resolve().glob("*/expect.json"))
    if not found:
        raise ValueError(f"{corpus} has no folder with an expect.json")
    added = [path for folder in (OWN_MODELS, NEW_MODELS) for path in sorted(folder.glob("*/expect.json"))]
    paths = dict.fromkeys([*found, *added])
    cases = [case for case in (Case(path.parent) for path in paths) if case.quantities]
    selections = set(names) & {"headline", "rest", "new"}
    wanted = set(names) - selections
    if unknown := wanted - {word for case in cases for word in (case.group, case.name)}:
        raise ValueError(f"no such case or group in {corpus}: {', '.join(sorted(unknown))}")
    cases = [case for case in cases if {case.group, case.name} & (wanted or set(GROUPS))]
    return [case for case in cases if not selections or case.selection in selections]

"""Models against the figures of the `jags` program, which make_references.py wrote."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import tractable as tr
from tractable.frontends.bugs.families import ALIASES, FAMILIES

MODELS = Path(__file__).with_name("models")
REFERENCES = json.loads(Path(__file__).with_name("references.json").read_text())
NOT_IN_JAGS = {"car.normal", "dflat", "dgeom", "dgeom0", "dgumbel", "dhalfflat", "dinvgamma", "dinvwish"}
FALSE_ALARM = 1e-4  # for each model
BATCHES = 80  # from which the errors of the references were estimated


def test_every_distribution_is_used():
    used = set(re.findall(r"~ ([\w.]+)", "".join(path.read_text() for path in MODELS.glob("*.bug"))))
    assert used == FAMILIES.keys() - ALIASES.keys() - NOT_IN_JAGS | {"dsum", "sum"}
    assert REFERENCES.keys() == {path.stem for path in MODELS.glob("*.bug")}


@pytest.mark.parametrize("name", REFERENCES)
def test_agrees_with_jags(name):
    reference = REFERENCES[name]
    variables = list(dict.fromkeys(element.split("[")[0] for element in reference))
    post = tr.fit(tr.bugs(MODELS / f"{name}.bug"), MODELS / f"{name}.json", seed=1, report=variables)
    summary, limit = post.summary(), stats.t.isf(FALSE_ALARM / (4 * len(reference)), BATCHES - 1)
    for element, (mean, mean_error, sd, sd_error) in reference.items():
        row, squares = summary.loc[element], (post[element] - mean) ** 2
        for terms, (value, error), expected, its_error in [
            (post[element], row[["mean", "mcse"]], mean, mean_error),
            (squares, post.expect(lambda _, squares=squares: squares), sd**2, 2 * sd * sd_error),
        ]:
            # The engine gives no error where the terms look heavy-tailed in its sample.
            error = np.nan_to_num(error, nan=terms.std() / row["ess"] ** 0.5)
            assert abs(value - expected) <= limit * np.hypot(error, its_error), element

"""Hypothesis, made repeatable. `EFFORT=100 pytest tests/properties` searches a hundred times as far."""

import os
import tempfile

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir

EFFORT = float(os.environ.get("EFFORT", 1))
set_hypothesis_home_dir(os.path.join(tempfile.gettempdir(), "tractable-hypothesis"))


def for_all(grammar, examples):
    """Run a test of `case` on what `grammar(pick)` makes, where `pick(*options)` returns one of them."""

    @st.composite
    def cases(draw):
        return grammar(lambda *options: options[draw(st.integers(0, len(options) - 1))])

    repeatable = settings(
        max_examples=round(examples * EFFORT),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: repeatable(given(case=cases())(test))

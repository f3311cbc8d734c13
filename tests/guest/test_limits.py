"""Extreme inputs end quickly, within 2 GB, and the manual states every limit."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from guest import oversized

from tractable import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
SECONDS = 5  # of the processor's time, which a busy machine does not stretch


@pytest.fixture(scope="module")
def endings():
    environment = os.environ | {
        "OPENBLAS_NUM_THREADS": "1",
        "MALLOC_ARENA_MAX": "2",
    }  # each reserves addresses
    lines = subprocess.check_output([sys.executable, oversized.__file__], env=environment, timeout=600)
    return {name: (ending, seconds) for name, ending, seconds in map(json.loads, lines.splitlines())}


def test_oversized_inputs_are_refused_before_memory_runs_out(endings):
    for name in oversized.REFUSED:
        ending, seconds = endings[name]
        assert ending.startswith("InputError") and "memory" not in ending and seconds < SECONDS, name


def test_long_inputs_within_the_limits_are_answered(endings):
    for name in oversized.ANSWERED:
        ending, seconds = endings[name]
        assert ending == "answered" and seconds < SECONDS, name


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    stated = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert not [limit for limit in stated if f"| {limit.most:,} {limit.unit} |" not in manual]

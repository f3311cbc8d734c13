"""Designs against R's model.matrix, on formulas that model_matrix.R generated."""

import json
from pathlib import Path

import numpy as np
import pytest

import tractable as tr
from tractable.data import load
from tractable.frontends.formula import design

R = json.loads(Path(__file__).with_name("model_matrix.json").read_text())
KEY = np.array(R["data"]["key"])
DATA = load(R["data"] | {"y": KEY, "g": KEY % 3})


def fault(text, is_by_group, rank, columns):
    source = tr.formula(f"y ~ ({text} || g)" if is_by_group else f"y ~ {text}")
    try:
        predictor = source.resolved(frame := source.frame(DATA)).specification.means[0]
    except tr.InputError as error:  # a term for which lm gives nothing but NA
        is_idle = rank < len(columns) and "no effect to estimate" in str(error)
        return None if is_idle else str(error)
    blocks = predictor.effects[0].blocks if is_by_group else predictor.blocks
    kept = np.vstack([design.as_written(frame, block) for block in blocks])
    whole = np.vstack([kept, *(design.as_written(frame, b.aliased) for b in blocks if b.aliased)])
    if sorted(whole @ KEY % 9973) != columns:
        return "other columns"
    return None if np.linalg.matrix_rank(kept) == rank else "too much is left out"


@pytest.mark.parametrize("is_by_group", [False, True])
def test_columns_are_those_of_r(is_by_group):
    faults = {text: fault(text, is_by_group, **its) for text, its in R["formulas"].items()}
    assert len(faults) == 500
    assert {text: fault for text, fault in faults.items() if fault} == {}

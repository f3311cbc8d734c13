"""The order of levels, and which labels are missing."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import tractable as tr
from tractable.data import load
from tractable.data.tall import ParquetTable

# From sort() in R 4.2, after icuSetCollate(locale = "en_US").
SORTED_BY_R = [
    list("_-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789aAbBcCyYzZ"),
    ["<5", ">10", "≥5", "£", "€", "5-10", "a b", "a_b", "a-b", "a1", "A1", "a10", "a2", "ab", "no", "Yes"],
    ["ad", "ae", "æ", "af", "d", "đ", "ð", "dz", "e", "E", "é", "É", "è", "ê", "ë", "f", "i", "iz", "ı", "j"],
    [
        "l",
        "ł",
        "lz",
        "m",
        "o",
        "ø",
        "oe",
        "œ",
        "of",
        "ss",
        "ß",
        "st",
        "z",
        "þ",
        "α",
        "ё",
        "Ж",
        "иа",
        "й",
        "東京",
    ],
]


@pytest.mark.parametrize("expected", SORTED_BY_R)
def test_text_sorts_as_in_r(expected):
    assert load({"g": sorted(expected)})["g"].levels()[0] == expected


def test_a_capital_does_not_flip_a_slope():
    data = {"smokes": ["Yes", "no"] * 10, "y": np.tile([5, 0], 10) + np.sin(np.arange(20))}
    assert tr.fit(tr.formula("y ~ smokes"), data, seed=1).summary().loc["smokes[Yes]", "mean"] > 4


ARMS, LISTED, SORTED = ["trt", "ctrl", "trt", "Low"], ["trt", "ctrl", "Low"], ["ctrl", "Low", "trt"]


def arrow_dictionary(path, ordered=False):
    codes = pa.array(ARMS).dictionary_encode()
    column = pa.DictionaryArray.from_arrays(codes.indices, codes.dictionary, ordered=ordered)
    parquet.write_table(pa.table({"g": column}), path)


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (arrow_dictionary, SORTED),
        (pl.DataFrame({"g": pl.Series(ARMS, dtype=pl.Categorical)}).write_parquet, SORTED),
        (lambda path: arrow_dictionary(path, ordered=True), LISTED),
        (pl.DataFrame({"g": pl.Series(ARMS, dtype=pl.Enum(LISTED))}).write_parquet, LISTED),
        (pd.DataFrame({"g": pd.Categorical(ARMS, LISTED)}).to_parquet, LISTED),
    ],
)
def test_a_dictionary_has_an_order_only_if_one_was_declared(tmp_path, write, expected):
    write(path := tmp_path / "t.parquet")
    chunk = next(ParquetTable(path).chunks(["g"])).representatives([["g"]])
    for data in load(path), load(tmp_path), chunk.dataset():
        assert data["g"].levels()[0] == expected


@pytest.mark.parametrize(
    ("cells", "missing"),
    [
        ("CTRL TRT NA", [3]),
        ('"CTRL" "TRT" NA', [3]),
        ("AA AB NA BB", [3]),
        ("NY TX NA CA", [3]),
        ("DE FR NA", []),
        ("EMEA APAC NA", []),
        ('"DE" "FR" NA', [3]),
        ('"DE" "NA" NA "FR"', [3]),
    ],
)
def test_na_is_a_label_only_among_places(tmp_path, cells, missing):
    (path := tmp_path / "t.csv").write_text("y,g\n" + "".join(f"1,{cell}\n" for cell in cells.split()))
    column = load(path)["g"]
    gaps = column.with_blanks(column.likely_blanks()).missing()
    assert (np.flatnonzero(gaps) + 1).tolist() == missing

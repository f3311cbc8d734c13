"""Values in memory: mappings, records and frames."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from tractable.data import load
from tractable.errors import InputError

nan = np.nan


def column(values):
    return load({"x": values})["x"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (3, 3.0),
        (None, nan),
        ([], []),
        (range(3), [0, 1, 2]),
        ([[1, None], [3, 4]], [[1, nan], [3, 4]]),
        ([True, False, None], [1, 0, nan]),
        (["TRUE", "false", "NA"], [1, 0, nan]),
        ([1, " 2.5 ", "-Inf", "−3", "２．５"], [1, 2.5, -np.inf, -3, 2.5]),
        ([2.5, "(1.5)"], [2.5, -1.5]),
        ([Decimal("1.5"), pd.NA], [1.5, nan]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, nan]),
        ([1, np.ma.masked], [1, nan]),
        ([np.ma.array([1.0, 2.0], mask=[1, 0])] * 2, [[nan, 2], [nan, 2]]),
        (pd.Series([1, None], dtype="Int64"), [1, nan]),
        (pd.Series([True, None], dtype="boolean"), [1, nan]),
        (pd.Series(["1.5", None], dtype="string"), [1.5, nan]),
        (pd.Series([10, 20, None], dtype="category"), [10, 20, nan]),
        (pd.DataFrame({"a": [1, 2], "b": [True, False]}), [[1, 1], [2, 0]]),
        (pl.Series([1, None]), [1, nan]),
        (pl.Series([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
    ],
)
def test_numbers(values, expected):
    x = column(values)
    assert x.shape == np.shape(expected)
    assert not x.is_text
    assert_array_equal(x.numbers(), np.array(expected, dtype=float), strict=True)
    assert_array_equal(x.missing(), np.isnan(expected))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, "oops", 3], r"'x' has 'oops' in row 2 \(index 1\): that is not a number"),
        (["a", "b"], "'a' in row 1.*first of 2.*holds text"),
        ([[1, 2], [3, "?!"]], r"at index \[1, 1\]"),
        ([[1, 2], [3]], "rows differ in length"),
        ([np.zeros((2, 2)), np.zeros((2, 3))], "rows differ in length"),
        (["12%", "15%", "0.2"], "'0.2' in row 3.*are in '%'"),
        (["1_000", "2"], "'1_000'"),
        (["10²", "2"], "'10²'"),
        (["1,234", "2"], "decimal mark or a thousands separator"),
        (["1.5", "2.5", "3,5"], "'3,5' in row 3.*'.' as their decimal mark"),
        ([1 + 2j], "type complex"),
        ({"a": 1}, "type dict"),
        ([datetime.time(9, 30)], "times of day"),
        ([1, 2, datetime.date(2020, 1, 1)], "all values to be dates, or none"),
    ],
)
def test_what_is_no_number_is_named_when_used(values, message):
    x = column(values)
    with pytest.raises(InputError, match=message):
        x.numbers()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["a", "b", "NA"], True),
        (["a", "b", "c", "1"], True),
        (["1.5", "oops"], False),
        (["<LOD", "<LOD", "<LOD", "0.2", "0.3"], False),
        ([0, 1, 0, 1, 1, "x", "y", "z"], False),
        (["12%", "$5"], False),
    ],
)
def test_stray_words_do_not_make_text(values, expected):
    assert column(values).is_text is expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([10, 9.0], [10, 9]),
        (["10", " -9"], [10, -9]),
        ([2**62 + 1], [2**62 + 1]),
        (["007", "7"], ["007", "7"]),
        (["1", "9" * 19], ["1", "9" * 19]),
        (np.float32([0.1, 2]), ["0.1", "2"]),
        (["NA", "None", "東京", "e\u0301"], ["NA", "None", "東京", "é"]),
        (pd.Series(["b", "a", "b"], dtype="category"), ["b", "a", "b"]),
        (pl.Series(["b", "a"], dtype=pl.Categorical), ["b", "a"]),
    ],
)
def test_labels(values, expected):
    labels = column(values).labels()
    assert labels.tolist() == expected
    assert labels.dtype.kind == np.array(expected).dtype.kind


@pytest.mark.parametrize(
    "values",
    [["a", None], ["a", " "], ["a", nan], ["a", pd.NA], [1, nan], ["1", "NA"], pd.Series(["a", None])],
)
def test_missing_label_names_its_row(values):
    with pytest.raises(InputError, match=r"row 2.*label cannot be missing"):
        column(values).labels()


def test_results_are_cached_read_only_copies():
    values = np.array([1.0, 2.0])
    x = column(values)
    assert x.numbers() is x.numbers()
    assert not x.numbers().flags.writeable
    assert not x.labels().flags.writeable
    values[0] = 9
    assert x.numbers()[0] == 1


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame({"y": [1.5, None], "g": ["b", "a"]}),
        pd.DataFrame({"y": [1.5, None], "g": ["b", "a"]}).set_index("g"),
        pl.DataFrame({"y": [1.5, None], "g": ["b", "a"]}),
        pl.LazyFrame({"y": [1.5, None], "g": ["b", "a"]}),
        [{"y": 1.5, "g": "b"}, {"g": "a"}],
    ],
)
def test_tables(source):
    data = load(source)
    assert data.is_table
    assert list(data) == ["y", "g"]
    assert_array_equal(data["y"].numbers(), [1.5, nan])
    assert data["g"].labels().tolist() == ["b", "a"]


def test_other_sources():
    data = load({"x": 1})
    assert load(data) is data
    assert not data.is_table
    assert load({**data, "z": data["x"]})["z"].numbers() == 1
    assert len(load(None)) == 0
    with pytest.raises(InputError, match="type ndarray"):
        load(np.zeros(3))


def test_repeated_name_matters_only_when_used():
    data = load(pd.DataFrame([[1, 2, 3]], columns=["a", "a", "b"]))
    assert data["b"].numbers() == 3
    with pytest.raises(InputError, match="more than one column named 'a'"):
        data["a"]


def test_take_rows():
    data = load({"n": 3, "X": [[1, 2], [3, 4], [5, 6]], "y": [1, "oops", 3]})
    taken = data.take_rows([2, 0])
    assert taken["n"].numbers() == 3
    assert taken["X"].numbers().tolist() == [[5, 6], [1, 2]]
    assert taken["y"].numbers().tolist() == [3, 1]
    assert data.take_rows([])["X"].shape == (0, 2)
    with pytest.raises(InputError, match="'oops' in row 2"):
        data.take_rows([False, True, True])["y"].numbers()
    with pytest.raises(InputError, match="no row at position -1"):
        data.take_rows([-1])
    with pytest.raises(InputError, match="'a' has 1, 'b' has 2"):
        load({"a": [1], "b": [1, 2]}).take_rows([0])


def test_small_sources_import_nothing_heavy(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    (tmp_path / "a.json").write_text('{"x": [1]}')
    script = """
import sys, tractable
before = set(sys.modules)
from tractable.data import load
for source in {"x": [1]}, "a.csv", "a.json":
    assert load(source)["x"].numbers() == 1
assert not {"pandas", "pyarrow", "polars"} & set(sys.modules)
assert not {"scipy", "jax"} & (set(sys.modules) - before)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)

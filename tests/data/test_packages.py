"""Compressed files, Feather, and the files of statistical packages."""

import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import tractable as tr
from tractable import limits
from tractable.data import load
from tractable.errors import InputError

FILES = Path(__file__).parent / "files"
nan = np.nan
FRAME = pd.DataFrame(
    {
        "y": [1.5, nan, 3],
        "g": pd.Categorical(["low", "high", "low"], ["low", "high"]),
        "town": ["Köln", None, "Bonn"],
        "day": pd.to_datetime(["2024-01-31", None, "2024-03-02"]),
    }
)


def assert_is_the_frame(data, has_factor=True):
    assert data.is_table
    assert_array_equal(data["y"].numbers(), [1.5, nan, 3])
    assert_array_equal(data["day"].numbers(), [19753, nan, 19784])
    levels, codes = data["town"].levels()
    assert (levels, codes.tolist()) == (["Bonn", "Köln"], [1, -1, 0])
    if has_factor:
        levels, codes = data["g"].levels()
        assert (levels, codes.tolist()) == (["low", "high"], [0, 1, 0])


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed(tmp_path, suffix, monkeypatch):
    FRAME.to_csv(path := tmp_path / f"t.csv.{suffix}", index=False)
    assert_is_the_frame(load(path), has_factor=False)
    monkeypatch.setattr(limits, "UNPACKED", limits.Limit(10, "bytes"))
    with pytest.raises(InputError, match="the limit is 10"):
        load(path)
    monkeypatch.undo()
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(InputError, match="Cannot unpack"):
        load(path)


def test_a_zip_archive_must_hold_one_data_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        for name in "data/a.json", "__MACOSX/data/._a.json", "README.txt":
            archive.writestr(name, '{"y": 2}')
    assert load(path)["y"].numbers() == 2
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", "y\n1\n")
    with pytest.raises(InputError, match=r"several files, such as 'data/a\.json' and 'b\.csv'"):
        load(path)


def write_spss(path):
    coded = FRAME.assign(g=[1, 2, 1], town=FRAME.town.fillna(""), y=[1.5, 99, 3])
    labels = {"g": {1: "low", 2: "high"}}
    pyreadstat.write_sav(coded, path, variable_value_labels=labels, missing_ranges={"y": [99]})


WRITERS = {
    "t.feather": FRAME.to_feather,
    "t.arrow": pl.from_pandas(FRAME).cast({"g": pl.Enum(["low", "high"])}).write_ipc,
    "t.dta": lambda path: FRAME.to_stata(path, write_index=False, version=118),
    "t.sav": write_spss,
}


@pytest.mark.parametrize("name", WRITERS)
def test_written_here(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_is_the_frame(load(tmp_path / name))


def test_sas(tmp_path):
    assert_is_the_frame(load(FILES / "frame.sas7bdat.gz"), has_factor=False)
    pyreadstat.write_xport(FRAME[["y"]], tmp_path / "t.xpt")
    assert_array_equal(load(tmp_path / "t.xpt")["y"].numbers(), [1.5, nan, 3])


@pytest.mark.parametrize("name", ["frame.rds", "frame.RData"])
def test_r_frames(name):
    assert_is_the_frame(data := load(FILES / name))
    assert_array_equal(data["n"].numbers(), [1, nan, 3])
    assert data["g"].codes().tolist() == [1, 2, 1]


def test_an_r_factor_with_numbers_for_labels_reaches_bugs_by_its_codes():
    model = tr.bugs("model { x <- c(g, h) }").build(load(FILES / "factors.rds"))
    assert model.quantity("x").node.value.tolist() == [3, 2, 3, 2]
    assert "read by its codes" in str(model.notes)


def test_r_list():
    data = load(FILES / "list.rds")
    assert data["N"].numbers().tolist() == 2
    assert data["Y"].numbers().tolist() == [[1, 3, 5], [2, 4, 6]]


def test_a_number_with_a_few_labels_stays_a_number(tmp_path):
    frame = pd.DataFrame({"age": [31, 90, 45]})
    frame.to_stata(tmp_path / "t.dta", value_labels={"age": {90: "90 or older"}})
    age = load(tmp_path / "t.dta")["age"]
    assert age.numbers().tolist() == [31, 90, 45] and not age.declared
    assert age.notes == ["age keeps its codes, since only some have labels: 90 '90 or older'."]


@pytest.mark.parametrize("suffix", ["feather", "dta", "sav", "sas7bdat", "xpt", "rds"])
def test_a_damaged_file_is_bad_input(tmp_path, suffix):
    (path := tmp_path / f"t.{suffix}").write_text("x,y\n1,2\n")
    with pytest.raises(InputError, match=f"Cannot read 't.{suffix}' as"):
        load(path)


@pytest.mark.parametrize(("name", "library"), [("frame.rds", "rdata"), ("frame.sas7bdat.gz", "pyreadstat")])
def test_a_missing_library_is_named(monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=rf"needs the library {library}.*tractable\[formats\]"):
        load(FILES / name)

"""Amounts, dates, and levels that look like numbers."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet

import tractable as tr
from tractable.cli import main
from tractable.data import load, sources
from tractable.errors import InputError

nan = np.nan


def column(values, **options):
    return load({"x": values}, **options)["x"]


@pytest.mark.parametrize(
    ("values", "expected", "unit"),
    [
        (["6.1 kg", "3kg", "NA", "0"], [6.1, 3, nan, 0], "kg"),
        (["12%", "-1.5 %"], [12, -1.5], "%"),
        (["$1,200", "-$5", "($30)", "$-2"], [1200, -5, -30, -2], "$"),
        (["1.234,50 €", "7 €"], [1234.5, 7], "€"),
        (["USD 12", "USD 3.5"], [12, 3.5], "USD"),
        (["2 days", "1 day", "9 days"], [2, 1, 9], "days"),
        (["21.5°C", "−3°C"], [21.5, -3], "°C"),
        (["5 mg/dL", "7 mg/dL"], [5, 7], "mg/dL"),
        (["5 mg/dL", "7 mg/dl"], [5, 7], "mg/dL"),
        (["5 µg", "7 ug"], [5, 7], "µg"),
        (["22.5 kg/m^2", "31 kg/m^2"], [22.5, 31], "kg/m^2"),
        (["950 sq ft", "1200 sq ft"], [950, 1200], "sq ft"),
        (['5.5"', '7"'], [5.5, 7], '"'),
        (["%12", "%7"], [12, 7], "%"),
        (["$1.5 million", "$12 million"], [1.5, 12], "$ million"),
        (["$12.50/h", "$9/h"], [12.5, 9], "$/h"),
        (["¥1,200", "¥980"], [1200, 980], "¥"),
        (["12 bushels", "40 bushels"], [12, 40], "bushels"),
        (pd.to_timedelta(["36h", None]), [1.5, nan], "days"),
        ([dt.timedelta(hours=6)], [0.25], "days"),
    ],
)
def test_one_unit_is_read_and_named(values, expected, unit):
    x = column(values)
    assert_array_equal(x.numbers(), expected)
    assert not x.is_text
    assert x.notes == [f"x is read as numbers, in {unit}."]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["6.1 kg", "3.2 kg", "900 g"], "'900 g' in row 3.*are in 'kg'"),
        (["$5", "$7", "€6"], "'€6' in row 3"),
        (["5 mg", "7 mg", "6 Mg"], "'6 Mg' in row 3"),
        (["$1.5M", "$2M", "$900k"], r"'\$900k' in row 3"),
        (["1.5 acres", "2.5 acres", "3.5 acres", "0.7 rods"], "'0.7 rods' in row 4"),
        (["$1.200", "$980"], "a decimal mark or a thousands separator"),
        (["5.1 ± 0.2", "4.7 ± 0.3", "6.0*"], "'5.1 ± 0.2' in row 1"),
        (["24/01/31", "24/02/01", "24/02/15"], "may come first or last"),
        (["6.1", "3.2", "7.7 kg"], "'7.7 kg' in row 3.*have no 'kg'"),
        (["6.1 kg", "3.2 kg", "oops"], "'oops' in row 3"),
        (["2024-01-05", "2024-01-06", "2024-02-30"], "'2024-02-30' in row 3.*other values are dates"),
        (["01/02/2024", "03/04/2024"], "the day or the month may come first.*dates='dmy'"),
        (["13/02/2024", "03/14/2024"], "some of its dates have the day first"),
        (["13/02/55", "14/02/24"], "either century"),
        ([0, 1, 2, 3] * 5 + ["l"], "'l' in row 21"),
        ([1, 2, 3, "refused"] * 5, "'refused' in row 4"),
        ([0.2, 0.3, "<LOD"] * 5, "'<LOD' in row 3"),
        ([*range(5, 60), "<5", "<5"], "'<5' in row 56"),
    ],
)
def test_what_is_mixed_or_in_doubt_is_refused(values, message):
    assert not column(values).is_text
    with pytest.raises(InputError, match=message):
        column(values).numbers()


@pytest.mark.parametrize(
    "levels",
    [
        ["1", "2", "3", "K"],
        ["0", "1", "2", "3+"],
        ["<1", "1", "2", "3-5", "6 or more"],
        ["0.5", "1", "2", "control"],
        ["10 mg", "20 mg", "5 mg", "placebo"],
        ["1 month", "1 week", "2 weeks"],
        ["1st", "2nd", "3rd", "4th", "5th"],
        ["1A", "2A", "3A"],
        ["1980s", "1990s"],
        ["1 low", "2 high"],
        ["(1)", "(2)"],
    ],
)
def test_levels_that_look_like_numbers(levels):
    x = column(levels * 3)
    assert x.is_text
    assert x.levels()[0] == levels


def test_amounts_and_dates_as_levels_sort_by_value():
    assert column(["10 mg", "5 mg"]).levels()[0] == ["5 mg", "10 mg"]
    assert column(["1 Feb 2024", "9 Jan 2024"]).levels()[0] == ["9 Jan 2024", "1 Feb 2024"]
    assert column(pd.to_datetime(["2024-02-01", "2024-01-09"])).levels()[0] == ["2024-01-09", "2024-02-01"]
    assert column(pd.Categorical(["10 mg", "5 mg"])).is_text


DAYS = [dt.date(2024, 1, 31), dt.date(2024, 3, 2)]
FORMATS = [
    "%F",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%m/%d/%y",
    "%d.%m.%Y",
    "%d-%b-%y",
    "%d%b%Y",
    "%B %d, %Y",
]


@pytest.mark.parametrize(
    "values",
    [
        *([day.strftime(form) for day in DAYS] for form in [*FORMATS, "%FT00:00:00Z", "%F 12:00 AM"]),
        ["2024-01-31T02:00+02:00", "2024-03-01 19:00:00-0500"],
        DAYS,
        np.array(DAYS, "datetime64[D]"),
        pd.Series(pd.to_datetime(DAYS)),
        pd.Series(pd.to_datetime(DAYS, utc=True)).dt.tz_convert("Asia/Tokyo"),
        pl.Series(DAYS),
    ],
)
def test_dates_are_days_since_1970(values):
    assert column(values).numbers().tolist() == [19753, 19784]  # as.numeric(as.Date(...)) in R


def test_times_gaps_and_the_order_of_dates():
    assert_array_equal(column(["1970-01-02 18:00", "", "NA"]).numbers(), [1.75, nan, nan])
    assert_array_equal(column(pd.to_datetime(["1970-01-02", None])).numbers(), [1, nan])
    assert [column(["01/02/1970"], dates=order).numbers()[0] for order in ("dmy", "mdy")] == [31, 1]
    assert column(["01/02/1970", "01/13/1970"]).take_rows(np.array([0])).numbers() == 1


STEPS = np.arange(40)
ROWS = pd.DataFrame({"x": STEPS / 2, "y": 3 * STEPS / 2 + np.sin(STEPS), "g": ["a"] * 8 + ["b"] * 32})
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(STEPS, "D")


def mean(post, name):
    return post.summary().loc[name, "mean"]


def test_a_unit_lasts_through_saving_and_prediction(tmp_path):
    post = tr.fit(tr.formula("y ~ x"), ROWS.assign(x=[f"{x} kg" for x in ROWS.x]), seed=1)
    assert mean(post, "x") == mean(tr.fit(tr.formula("y ~ x"), ROWS, seed=1), "x")
    assert "x is read as numbers, in kg." in repr(post)
    post.save(tmp_path / "fit.nc")
    loaded = tr.load(tmp_path / "fit.nc")
    expected = post.predict({"x": [4]}, "mean")["y"]
    assert_allclose(loaded.predict({"x": ["4 kg"]}, "mean")["y"], expected)
    with pytest.raises(InputError, match="in 'g' in the new data, but was in 'kg'"):
        loaded.predict({"x": ["4000 g"]})


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + (1 | x)"])
def test_a_trend_in_dates(tmp_path, formula):
    rows = pd.concat([ROWS.assign(x=DATES), ROWS.assign(x=DATES, y=ROWS.y + np.cos(5 * STEPS))])
    tr.fit(tr.formula(formula), rows, seed=1).save(tmp_path / "fit.nc")
    post = tr.load(tmp_path / "fit.nc")
    assert mean(post, "x") == pytest.approx(1.5, abs=0.03)
    for day in "2024-01-21", dt.date(2024, 1, 21):
        assert post.predict({"x": [day]}, "mean")["y"].mean() == pytest.approx(30.5, abs=1.5)


def test_dates_and_the_serial_numbers_of_a_spreadsheet_are_not_mixed():
    dated, numbered = ROWS.assign(x=DATES), ROWS.assign(x=45292 + STEPS)
    for fitted, new in (dated, numbered), (numbered, dated):
        with pytest.raises(InputError, match="plain numbers"):
            tr.fit(tr.formula("y ~ x"), fitted, seed=1).predict(new)


def test_dates_in_a_table_that_is_read_in_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "TALL_ROWS", 1)
    parquet.write_table(pa.table({"x": DATES.date, "t": DATES, "y": ROWS.y}), tmp_path / "t.parquet")
    for name in "xt":
        post = tr.fit(tr.formula(f"y ~ {name}"), tmp_path / "t.parquet", seed=1)
        assert "read in chunks" in repr(post) and "days since 1970" in repr(post)
        assert mean(post, name) == pytest.approx(1.5, abs=0.03)


def test_intervals_are_levels_in_their_order(tmp_path):
    rows = ROWS.assign(x=pd.cut(ROWS.x, [-1, 5, 10, 20]))
    tr.fit(tr.formula("y ~ x"), rows, seed=1).save(tmp_path / "fit.nc")
    post = tr.load(tmp_path / "fit.nc")
    assert list(post.summary().index[1:3]) == ["x[(5, 10]]", "x[(10, 20]]"]
    assert post.predict(rows[:1], "mean")["y"].mean() == pytest.approx(rows.y[:11].mean(), abs=1.5)


def test_each_group_is_read_as_the_whole_column_is():
    # The first group has no day past the 12th, and no K.
    rows = ROWS.assign(x=DATES.strftime("%m/%d/%Y"), k=["1", "2"] * 8 + ["1", "2", "K"] * 8)
    fits = tr.fit_many(tr.formula("y ~ x + k"), rows, "g", workers=1, progress=False).reset_index()
    assert fits["error"].isna().all()
    assert_allclose(fits[fits.element == "x"]["mean"], 1.5, atol=0.3)
    assert (fits.element == "k[2]").sum() == 2


def test_the_command_takes_the_options_and_prints_the_notes(tmp_path, capsys):
    rows = ROWS[:12].assign(x=DATES[:12].strftime("%d/%m/%Y"), g="Köln", y=ROWS.y[:12].round(3))
    rows.loc[12] = {"y": rows.y.sum().round(3), "g": "Summe"}
    rows.to_csv(path := tmp_path / "t.csv", index=False, encoding="cp1252")
    reading = [str(path), "--encoding", "cp1252", "--dates", "dmy"]
    for arguments in (
        ["fit", "y ~ x", *reading, "--out", str(tmp_path / "fit.nc")],
        ["fit", "y ~ x", *reading, "--by", "g", "--workers", "1"],
        ["predict", str(tmp_path / "fit.nc"), *reading],
    ):
        assert main(arguments) == 0
        printed = "".join(capsys.readouterr())
        assert "sums or averages of other rows: row 13" in printed and "days since 1970" in printed

"""Delimited text as people save it. Every test runs through the readers of both small and large files."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tractable.data import delimited, load
from tractable.errors import InputError

CLEAN = "land,id,y\nNA,007,1234.5\nCôte d’Ivoire,12,\nDE,3,-0.25\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "semicolons and points": CLEAN.replace(",", ";"),
    "declared separator": "sep=;\n" + SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("-0.25", '"-0,25"'),
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace("007", ' "007"'),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "rows of spaces": CLEAN.replace("\n", "\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "title": "\ufeffTrade, 2020\n\n" + CLEAN,
    "padded title": "Trade;;\nExported:;2020-01-01;\n" + SEMICOLONS,
    "long comments": "# one, two, three\n" * 150 + CLEAN,
    "commented header": "# " + CLEAN,
    "headings over the header": "Where,,What\n" + CLEAN,
    "title with commas": "Sales report, Q1, 2024\n" + CLEAN,
    "title of words with commas": "Trade, by land, in euros\n" + CLEAN,
    "title wider than the table": "Trade,by,land,2024\n" + CLEAN,
    "two titles with commas": "Sales, Q1, 2024\nRegion: North, South, East\n" + CLEAN,
    "title with numbers": "Sales in $1,000, 2024\n" + CLEAN,
    "last row typed with spaces": CLEAN.replace("DE,3,", "DE, 3, "),
    "title in cells": "Trade,Q1,2024\n" + CLEAN,
    "header with spaces": CLEAN.replace("land,id,y", "land, id, y"),
    "units": CLEAN.replace("y\n", "y\n,,(kg)\n", 1),
    "no units": CLEAN.replace("y\n", "y\n,-,-\n", 1),
    "note with a comma": CLEAN + "\nSource: ONS\nNote: prices in GBP, rounded\n",
    "note with a year": CLEAN + "Source: ONS, 2024\n",
    "note as wide as the table": CLEAN + "Prices are net, rounded, and provisional\n",
    "note wider than the table": CLEAN + "\nSee also tables 1, 2, 3, 4\n",
    "note with a semicolon": SEMICOLONS + "* vorläufig; gerundet\n",
    "note": CLEAN + "Source: customs\n",
    "padded note": CLEAN + ",,\nProvisional,,\n",
    "total": CLEAN + "Total,,1234.25\n",
    "index": ",land,id,y\n0,NA,007,1234.5\n1,Côte d’Ivoire,12,\n2,DE,3,-0.25",
    "R": '"land" "id" "y"\n"1" "NA" "007" 1234.5\n"2" "Côte d’Ivoire" "12" NA\n"3" "DE" "3" -0.25\n',
    **{gap: CLEAN.replace("12,", f"12,{gap}") for gap in ["NA", "n/a", "NaN", "#N/A", "NULL", ".", "-", "?"]},
}


@pytest.mark.parametrize("way", SAVED)
def test_reads_like_the_clean_table(read, way):
    data = read(SAVED[way])
    assert data.is_table
    assert list(data) == ["land", "id", "y"]
    assert [column.is_text for column in data.values()] == [True, False, False]
    assert data["land"].labels().tolist() == ["NA", "Côte d’Ivoire", "DE"]
    assert data["id"].labels().tolist() == ["007", "12", "3"]
    assert_array_equal(data["id"].numbers(), [7, 12, 3])
    assert_array_equal(data["y"].numbers(), [1234.5, np.nan, -0.25])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\n1,5\n2,25\n", [1.5, 2.25]),
        ("Body weight\n\ny\n1\n\n2\n", [1, np.nan, 2]),
        ("y\n\n1\n2\n\n\n3\n\n", [1, 2, np.nan, np.nan, 3]),
        ("y\n\n1\n\n2\n\n\n\n3\n\n", [1, 2, np.nan, 3]),
        pytest.param("y\n" + "1.25\n" * 110_000 + "\n2\n", [1.25] * 110_000 + [np.nan, 2], id="long"),
        ("Sleep study, 2003\n\nx,y\n1,2\n", [2]),
        ("Sleep study, 2003\n\ny\n1,5\n2\n3\n", [1.5, 2, 3]),
        ('y\n1.5\n""\n2\n', [1.5, np.nan, 2]),
        ("y\n5 kg\n6.5 kg\n7 kg\n", [5, 6.5, 7]),
        ("y\n2 Jan 1970\n1 Feb 1970\n", [1, 31]),
        ("y\n1970-01-02 06:00\n1970-01-03 12:00\n", [1.25, 2.5]),
        ('"y"\n"1" 3.5\n"2" 4\n', [3.5, 4]),
        ("y\n1 kg\n2 kg\n", [1, 2]),
        ("Weights\nx y\n1 5\n2 6\n", [5, 6]),
        ("Exported by,Ann\n\nx,y\n1,2\n", [2]),
        ("y,2001,2002\n1,2,3\n", [1]),
        ("x   y\n 1  2.5\n10  3\n", [2.5, 3]),
        ('x,y\n"two\nlines",1\nb,2\n', [1, 2]),
        ("x,y\na,1\nb,2\nTotal,7\n", [1, 2, 7]),
        ("x,y\na,1\nNew York,\n", [1, np.nan]),
        ("x;y\n1;1,234\n2;0,125\n", [1.234, 0.125]),
        ("x,y\n1,1.234\n2,5\n", [1.234, 5]),
        ("x,y\n1,(1.5)\n2,2.5-\n3,7\n", [-1.5, -2.5, 7]),
        ("x;y\n0,5;1.234\n", [1234]),
        ('x,y\n0.5,"1,234"\n', [1234]),
        ("x\ty\n0,5\t1,234\n", [1.234]),
    ],
)
def test_other_layouts(read, text, expected):
    assert_array_equal(read(text)["y"].numbers(), expected)


@pytest.mark.parametrize(
    "text",
    [
        "x;y\n1;1.234\n",
        "x\ty\n1\t1,234\n",
        'x,y\n1,"1,234"\n',
        "x;y\n1;1,234\n",
        "x;y\n1;1,234\n2;979\n",
        "x,y\n1,1.234\n2,979\n",
        "x;y\n1;1,234 kg\n",
        "x,y\n1,€1.234\n",
        "x,y\n1,1.234\n2,95\n3,1.200\n",
    ],
)
def test_doubtful_mark_is_settled_only_by_the_user(read, text):
    with pytest.raises(InputError, match=r"line 2.*decimal mark or a thousands separator"):
        read(text)["y"].numbers()
    assert {read(text, decimal=mark)["y"].numbers()[0] for mark in ".,"} == {1.234, 1234}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nx,y\n1,2\n\n3,oops\n", r"'y' has 'oops' in row 2 \(line 6 of 't.csv'\)"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "Line 3 .* has 3 fields, but the header has 2"),
        ("x,y\na,1,5\nb,2,5\n", "Line 2 .* has 3 fields.*put quotes round"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "Line 3 .* has 2 fields"),
        ('y,x\n1,a\n2,"b\n3,c\n', "Line 3 .* never closed"),
        ('x,y,z\n1,2,"5 pipe\n3,4,a\n5,6,"3 pipe\n', "Line 2 .* takes in the rows below"),
        ("x,y,z\na,1,2\nb,3,4\nc,5\n", "Line 4 .* has 2 fields"),
        ("x,y\na,1\nb,2\nc,oops\n", "'oops' in row 3"),
        ("1,2,3\n4,5,6\n", "no header"),
        ("x,y\n", "no rows of data"),
        ("", "no rows of data"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)["y"].numbers()


@pytest.mark.parametrize("ditto", ['"', '""""', "〃"])
@pytest.mark.parametrize("row", ["{g},{x},{y}", "{x},{g},{y}", "{x},{y},{g}"])
@pytest.mark.parametrize("labels", ["a--b-", "a-b-c", "ab-cd"])
def test_a_ditto_mark_repeats_the_value_above(read, ditto, row, labels):
    lines = [row.format(g=g.replace("-", ditto), x=i, y=i * i) for i, g in enumerate(labels)]
    data = read("\n".join([row.format(g="g", x="x", y="y"), *lines, ""]))
    assert data["y"].numbers().tolist() == [0, 1, 4, 9, 16]
    assert "".join(data["g"].labels()) == {"a--b-": "aaabb", "a-b-c": "aabbc", "ab-cd": "abbcd"}[labels]
    assert "ditto marks" in data["g"].notes[0]


@pytest.mark.parametrize("text", ["\nsee\nbelow\n", "a,", ",", "one, two\nthree,", '5" pipe\n'])
def test_real_quotations_are_left_alone(read, text):
    quoted = text.replace('"', '""')
    data = read(f'x,g,y\n1,a,2\n3,"{quoted}",5\n4,b,9\n')
    assert data["g"].labels().tolist() == ["a", text.strip(), "b"]


def test_rows_that_are_left_out_are_named(read):
    assert read("x,y\nkg,cm\n1,2\n3,5\n\nSource: us\nNote: a, b\n").notes == [
        "Left out as the units of the columns: line 2 of 't.csv'.",
        "Left out as notes below the table: lines 6 to 7 of 't.csv'.",
    ]


def test_taken_rows_keep_their_lines(read):
    data = read("g,y\n1,a\n2,5\n3,6\n")
    assert data.take_rows([2, 1])["y"].numbers().tolist() == [6, 5]
    assert data.take_rows([2, 1])["g"].labels().tolist() == [3, 2]
    assert data.take_rows([])["y"].numbers().shape == (0,)
    with pytest.raises(InputError, match="line 2"):
        data.take_rows([1, 0])["y"].numbers()


def test_a_large_file_keeps_every_digit(tmp_path, monkeypatch):
    y = np.random.default_rng(1).normal(size=60_000)
    lines = (f"{i % 50:03};{value!r}\r\n".replace(".", ",") for i, value in enumerate(y.tolist()))
    (tmp_path / "t.csv").write_text(f"Title\n\ng;y\n{''.join(lines)}\nSource: us\n", newline="")
    monkeypatch.delattr(delimited, "TextCells")  # so that the slow reader cannot stand in
    data = load(tmp_path / "t.csv")
    assert_array_equal(data["y"].numbers(), y)
    assert data["g"].labels()[[7, -1]].tolist() == ["007", "049"]

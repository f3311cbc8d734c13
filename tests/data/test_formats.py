"""JSON, R and BUGS files, workbooks and Parquet."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tractable.data import load
from tractable.errors import InputError

nan, inf = np.nan, np.inf
BY_ROW, BY_COLUMN = [[1, 2, 3], [4, 5, 6]], [[1, 3, 5], [2, 4, 6]]
WINBUGS = "list(N = 2, y = structure(.Data = c(1,2,3,\n 4,5,6), .Dim = c(2, 3)))"


@pytest.fixture
def read(tmp_path):
    def read(name, text, **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load(str(tmp_path / name), **options)

    return read


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.json", '\ufeff{"y": [[1, 2, 3], [4, 5, 6]]}', BY_ROW),
        (
            "a.json",
            '{"y": [null, NaN, "NaN", Inf, -Inf, "-inf", "+Infinity"]}',
            [nan] * 3 + [inf, -inf, -inf, inf],
        ),
        ("a.JSON", '[{"y": 1}, {"x": 2}]', [1, nan]),
        ("a.jsonl", '{"y": 1}\r\n\r\n{"y": 2}\n', [1, 2]),
        ("a.txt", ' {"y": 2}', 2),
        ("a.R", '"y" <-\nc(1L, NA, -2.5e-1, TRUE, -Inf) # five', [1, nan, -0.25, 1, -inf]),
        ("a.R", "n = 2; `y` = c(3:1, rep(0, 2), integer(0))", [3, 2, 1, 0, 0]),
        ("a.dat", "# JAGS\ny <- structure(c(1,2,3,4,5,6), .Dim = as.integer(c(2, 3)))", BY_COLUMN),
        ("a.R", "y <- structure(1:8, dim = c(2, 2, 2))", [[[1, 5], [3, 7]], [[2, 6], [4, 8]]]),
        ("a.R", "y <- matrix(1:6, ncol = 3, byrow = TRUE)", BY_ROW),
        ("a.R", "y <- array(1:6, dim = 2:3)", BY_COLUMN),
        ("a.txt", "list(y = structure(1:6, .Dim = c(2L, 3L)))", BY_COLUMN),
        ("a.txt", "list(y = structure(1:6, dim = 2:3, dimnames = list(NULL, c('a', 'b', 'c'))))", BY_COLUMN),
        ("a.txt", "list(n = 1)\nlist(y = structure(.Data = c(1, 0, 0, 1), .Dim = c(2, 2)))", np.eye(2)),
        ("a.txt", "# order: row\n" + WINBUGS, BY_ROW),
        ("a.txt", "# order: column\n" + WINBUGS, BY_COLUMN),
        ("a.txt", "n = 2 subjects\nx\ty\n1\t2\n", [2]),
    ],
)
def test_text_formats(read, name, text, expected):
    assert_array_equal(read(name, text)["y"].numbers(), np.array(expected, dtype=float), strict=True)


@pytest.mark.parametrize("text", [WINBUGS, "data <- " + WINBUGS, WINBUGS.replace(".Data =", "")])
def test_fill_order_is_never_guessed(read, text):
    with pytest.raises(InputError, match=r"'y' may be filled by row.*# order: row"):
        read("a.txt", text)
    assert read("a.txt", text, order="row")["y"].numbers().tolist() == BY_ROW
    assert read("a.txt", text, order="column")["y"].numbers().tolist() == BY_COLUMN


def test_r_data_frame_with_a_factor(read):
    data = read(
        "a.R",
        """d <- structure(list(y = c(1.5, NA), g = structure(2:1, levels = c("a", "b \\"c\\""),
        class = "factor")), class = "data.frame", row.names = c(NA, -2L))""",
    )
    assert data.is_table
    assert_array_equal(data["y"].numbers(), [1.5, nan])
    assert data["g"].labels().tolist() == ['b "c"', "a"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"y":\n [1,, 2]}', "not valid JSON at line 2, column 5"),
        ("a.json", '{"y": 1, "y": 2}', "defines 'y' more than once"),
        ("a.json", "[1, 2]", "must hold named values"),
        ("a.json", "", "is empty"),
        ("a.R", "n <- 1\ny <- c(1 2)", "Line 2, column 10 .*expected ',' or '\\)'"),
        ("a.R", "y <- c(1,", "the end of the file"),
        ("a.R", "y <- rnorm(3)", r"rnorm\(\) is not supported"),
        ("a.R", "y <- structure(1:5, .Dim = 2:3)", "5 values cannot fill dimensions 2 x 3"),
        ("a.R", "y <- 1\ny <- 2", "defines 'y' more than once"),
        ("a.xlsx", "x,y", "as a workbook"),
        ("a.parquet", "x,y", "as a Parquet file"),
    ],
)
def test_faults_are_named(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


def test_unreadable_files(tmp_path):
    (tmp_path / "sleep.csv").write_bytes("x\nKöln\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"not UTF-8.*encoding='cp1252'.*--encoding"):
        load(tmp_path / "sleep.csv")
    assert load(tmp_path / "sleep.csv", encoding="cp1252")["x"].labels().tolist() == ["Köln"]
    with pytest.raises(InputError, match="not ascii text"):
        load(tmp_path / "sleep.csv", encoding="ascii")
    with pytest.raises(InputError, match="no encoding 'hex'"):
        load(tmp_path / "sleep.csv", encoding="hex")
    with pytest.raises(InputError, match=r"no data file.*Did you mean 'sleep\.csv'"):
        load(tmp_path / "slep.csv")
    with pytest.raises(InputError, match="is a folder"):
        load(tmp_path)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbook(tmp_path):
    rows = [[], ["Trial"], [], [" id ", "y", "z"], [10, 1.5, 1], [], [9, None, "oops"], [], ["Provisional"]]
    data = load(workbook(tmp_path / "a.xlsx", Key=[["name", "meaning"], ["y", "yield"]], Data=rows))
    assert data["id"].labels().tolist() == [10, 9]
    assert_array_equal(data["y"].numbers(), [1.5, nan])
    with pytest.raises(InputError, match=r"'oops' in row 2 \(row 7 of sheet 'Data'"):
        data["z"].numbers()


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", First=[["y"], [1]], Second=[["y"], [2]])
    with pytest.raises(InputError, match="several sheets: 'First', 'Second'"):
        load(path)
    with pytest.raises(InputError, match="Did you mean 'Second'"):
        load(path, sheet="second")
    assert load(path, sheet="Second")["y"].numbers() == 2


def test_parquet(tmp_path):
    columns = {"y": [1.5, None], "g": pd.Categorical(["NA", "DE"]), "id": [2**60 + 1, 1], "s": ["a", None]}
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    data = load(tmp_path / "a.parquet")
    assert_array_equal(data["y"].numbers(), [1.5, nan])
    assert data["g"].labels().tolist() == ["NA", "DE"]
    assert data["id"].labels().tolist() == [2**60 + 1, 1]
    assert data["s"].missing().tolist() == [False, True]
    assert data.take_rows([1])["g"].labels().tolist() == ["DE"]


def test_excels_unicode_text(tmp_path):
    (tmp_path / "towns.txt").write_text("town\tx\r\nKöln\t1.5\r\n서울\t2\r\n", encoding="utf-16", newline="")
    assert load(tmp_path / "towns.txt")["town"].labels().tolist() == ["Köln", "서울"]


def test_an_empty_cell_in_a_sheet_of_one_column_is_missing(tmp_path):
    pd.DataFrame({"y": [1, nan, 3]}).to_excel(tmp_path / "y.xlsx", index=False)
    assert_array_equal(load(tmp_path / "y.xlsx")["y"].numbers(), [1, nan, 3])

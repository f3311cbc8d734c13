"""`tractable fit --by`."""

import csv
import json

import pytest

from tractable.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good.csv").write_text("shop,y\n007,1\n007,3\n=1+1,2\n=1+1,0\n")
    (tmp_path / "bad.csv").write_text("shop,y\na,1\na,3\nb,2\nb,-4\n")
    return lambda *words: (main(["fit", "y ~ 1", *words, "--family", "poisson"]), *capsys.readouterr())


def test_labels_stay_text(run, tmp_path):
    status, out, _ = run("good.csv", "--by", "shop", "--out", "results", "--evidence")
    assert status == 0 and "007  Intercept" in out and "log evidence" in out
    with (tmp_path / "results" / "summary.csv").open(encoding="utf-8-sig") as file:
        assert [row[0] for row in csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)] == ["shop", "'=1+1", "007"]


def test_the_status_says_that_some_failed(run):
    status, out, messages = run("bad.csv", "--by", "shop", "--json")
    good, bad = json.loads(out)["groups"]
    assert status == 3 and "1 of 2 groups failed" in messages
    assert good["group"] == {"shop": "a"} and good["summary"]["Intercept"]["ess"] >= 1000
    assert "-4 in row 4 (line 5" in bad["error"] and good["error"] is None
    assert "failed: 'y' is -4" in run("bad.csv", "--by", "shop")[1]


@pytest.mark.parametrize("words", [["--by", "store"], ["--workers", "2"], ["--by", "shop", "--explain"]])
def test_bad_input(run, words):
    assert run("good.csv", *words)[:2] == (2, "")

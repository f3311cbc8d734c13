"""The code of the tutorial and of the page on checking runs, and shows what the text says it does."""

import re
import shlex
from pathlib import Path

import pytest

import tractable as tr
from tractable.cli import main

DOCS = Path(__file__).parents[2] / "docs"


def code(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL))


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code("tutorial.md", "python"), made := {})
    assert made["margins"][6] > 4 > made["margins"][18]
    assert made["first_check"].extreme and not made["second_check"].extreme
    assert made["comparison"].names == ["robust", "varying", "parallel"]
    assert not made["sensitivity"].driven
    assert made["robust"]["Days"].mean() == pytest.approx(11, abs=0.5)  # the text rounds it
    known, stranger = made["week"]["Reaction"].std(axis=0)
    assert known < stranger
    assert tr.load("sleep.nc").draws == made["robust"].draws and Path("sleep.html").stat().st_size

    made["sleep"].to_csv("sleep.csv", index=False)
    Path("week.csv").write_text("Subject,Days\n308,7\n999,7\n")
    for line in code("tutorial.md", "sh").splitlines():
        seed = [] if "explore" in line else ["--seed", "1"]
        assert main([*shlex.split(line)[1:], *seed]) == 0


def test_the_page_on_checking():
    exec(code("checking.md", "python"), {})

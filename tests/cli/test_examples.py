"""The examples run, and so does the code in the manual."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from tractable.cli import main

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return "\n".join(found)


@pytest.mark.parametrize(("script", "effects"), [("sleep_study.py", "person"), ("eight_schools.py", "theta")])
def test_an_example_runs(script, effects, capsys):
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert f"{effects} was integrated out" in capsys.readouterr().out


@pytest.mark.parametrize("page", ["../README.md", "python.md", "results.md", "methods.md"])
def test_the_code_on_a_page_runs(page):
    exec(blocks(page, "python"), {})


def test_the_commands_on_their_page_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for line in blocks("command.md", "sh").splitlines():
        assert main(shlex.split(line)[1:]) == 0

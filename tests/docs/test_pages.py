"""The manual's examples run, and show what the text says they do."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tractable as tr
from tractable import reductions
from tractable.planner import remedies

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", [page for page in PAGES if page != "docs/tutorial.md"])
def test_a_page_runs(page, run_page):
    run_page(page)


def test_the_tutorial(run_page):
    made = run_page("docs/tutorial.md")
    assert made.margins[12] > 4 > made.margins[18]
    assert made.first_check.extreme and not made.second_check.extreme
    assert made.comparison.names == ["robust", "varying", "parallel"]
    assert not made.sensitivity.driven
    assert made.robust["Days"].mean() == pytest.approx(11, abs=0.5)  # the text rounds it
    known, stranger = made.week["Reaction"].std(axis=0)
    assert known < stranger
    assert made.cost["9 - 0"] == pytest.approx(9 * made.robust["Days"]) and Path("sleep.png").stat().st_size
    assert "nu" in tr.load("sleep.nc").names and Path("sleep.html").stat().st_size


def test_the_new_distribution(run_page):
    run_page("CONTRIBUTING.md").test_rayleigh()


def test_the_new_reduction(run_page):
    made = run_page("CONTRIBUTING.md")
    reductions.RULES.append(made.integrate_upper_end)
    try:
        made.test_upper_end()
    finally:
        reductions.RULES.remove(made.integrate_upper_end)


def test_the_new_check(run_page, monkeypatch):
    made = run_page("CONTRIBUTING.md")
    monkeypatch.setattr(
        remedies, "TABLE", [*remedies.TABLE, remedies.Row(made.RareOutcome, [made.draw_more], made.check)]
    )
    made.test_rare_outcome()


def test_one_line_registers_a_distribution_or_a_method(tmp_path):
    text = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    shutil.copytree(ROOT / "src/tractable", tmp_path / "tractable")
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    for line, module, name in re.findall(r"^(from (\S+) import (\w+) as \3)$", text, re.MULTILINE):
        path = Path(*module.split("."))
        (code,) = (block for block in blocks if f"class {name}(" in block)
        (tmp_path / path).with_suffix(".py").write_text(code, "utf-8")
        with tmp_path.joinpath(*path.parts[:2], "public.py").open("a") as public:
            print(line, file=public)
    script = f"""import tractable as tr
assert {{"Rayleigh", "Independence"}} <= set(tr.__all__)
tr.formula("y ~ 1", priors={{"sigma": "Rayleigh(2)"}})
{next(block for block in blocks if "def test_independence" in block)}
test_independence()"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

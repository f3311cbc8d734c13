"""An output replaces an earlier one of its kind, and nothing else."""

from pathlib import Path

import pygraphviz
import pytest
import xarray
from matplotlib.figure import Figure

import tractable as tr
from tractable.cli import main

ROWS = "y\n1\n2\n4\n"
FIT = ["fit", "y ~ 1", "rows.csv", "--seed", "1"]
EXPLORE = ["explore", "rows.csv", "--response", "y"]
COMMANDS = {
    ".nc": [*FIT, "--out"],
    ".html": [*FIT, "--report"],
    ".svg": ["explain", "y ~ 1", "rows.csv", "--diagram"],
    ".csv": ["predict", "fit.nc", "--out"],
}


@pytest.fixture
def post(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text(ROWS)
    post = tr.fit(tr.formula("y ~ 1"), "rows.csv", seed=1)
    post.save("fit.nc")
    return post


@pytest.mark.parametrize(("suffix", "command"), COMMANDS.items())
def test_the_commands(post, suffix, command):
    (path := Path(f"out{suffix}")).write_text(ROWS)
    assert main([*command, str(path)]) == 2 and path.read_text() == ROWS
    path.write_text("")
    assert main([*command, str(path)]) == main([*command, str(path)]) == 0


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf"])
def test_a_plot_replaces_only_a_plot_of_ours(post, suffix):
    path = Path(f"out{suffix}")
    commands = [["check", "fit.nc", "--plot", str(path)], [*EXPLORE, "--plot", str(path)]]
    (figure := Figure()).suptitle("Tractable")
    figure.savefig(path)
    theirs = path.read_bytes()
    assert [main(command) for command in commands] == [2, 2] and path.read_bytes() == theirs
    path.unlink()
    assert [main(command) for command in commands] == [0, 0]


def test_a_diagram_replaces_only_a_diagram_of_ours(post):
    ours = tr.explain(tr.formula("y ~ 1"), "rows.csv").svg
    for theirs in (
        '<svg xmlns="http://www.w3.org/2000/svg"><circle r="4"/></svg>',
        pygraphviz.AGraph(string="digraph model { a -> b }").draw(format="svg", prog="dot").decode(),
        f'<svg id="poster">{ours}</svg>',
    ):
        Path("out.svg").write_text(theirs)
        assert main([*COMMANDS[".svg"], "out.svg"]) == 2 and Path("out.svg").read_text() == theirs
    assert main([*COMMANDS[".svg"], "out.png"]) == 2 and not Path("out.png").exists()


def test_data_are_neither_replaced_nor_imitated(post):
    xarray.Dataset({"rain": ("day", [1, 2])}).to_netcdf("weather.nc", engine="h5netcdf")
    for write in (post.save, post.report):
        for path, message in (
            ("rows.csv", "destroy"),
            ("weather.nc", "destroy"),
            ("new.csv", "End the name"),
        ):
            with pytest.raises(tr.InputError, match=message):
                write(path)
    assert Path("rows.csv").read_text() == ROWS and not Path("new.csv").exists()

"""Columns are described as a model would read them."""

import json

import numpy as np
import pytest

import tractable as tr
from tractable.cli import main

TABLE = "y,dose,site,ill,lab\n1.5,1,a,0,1\n2.5,1,a,1,2\nNA,2,b,0,<LOD\n4.5,2,,1,4\n0.5,2,a,1,5\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "d.csv").write_text(TABLE)
    return tmp_path / "d.csv"


def test_types_ranges_gaps_and_groups(path):
    found = tr.explore(path)
    assert [c.type for c in found.columns.values()] == ["real", "integer", "text", "binary", "unreadable"]
    assert (found["y"].range, found["y"].missing) == ((0.5, 4.5), 1)
    assert (found["site"].groups, found["site"].missing) == ({"a": 3, "b": 1}, 1)
    assert found["dose"].groups == {"1": 2, "2": 3}
    assert "'<LOD'" in repr(found)


def test_the_plot_shows_the_mean_response_of_each_group(path):
    (_, ax) = tr.explore(path, "y").plot("dose").axes
    assert np.array(ax.lines[-1].get_data()).tolist() == [[1, 2], [2, 2.5]]


def test_bad_names_are_refused(path):
    with pytest.raises(tr.InputError, match="dose"):
        tr.explore(path, "dos")
    with pytest.raises(tr.InputError, match="LOD"):
        tr.explore(path, "y").plot("lab")


def test_the_command(path, capsys):
    picture = path.with_suffix(".png")
    assert main(["explore", str(path), "--response", "ill", "--plot", str(picture), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["y"]["range"] == [0.5, 4.5]
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert main(["explore", str(path), "--plot", str(path)]) == 2
    assert path.read_text() == TABLE

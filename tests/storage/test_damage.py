"""A damaged fit is refused at once. Each sweep has a process of its own, since a hang is deaf to signals."""

import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import tractable as tr

SWEEP = """
import pathlib, sys
import tractable as tr

path = pathlib.Path(sys.argv[1])
whole, post, refused = path.read_bytes(), tr.load(path), 0
for start in range(0, len(whole), 512):
    path.write_bytes((whole[:start] + bytes(512) + whole[start + 512 :])[: len(whole)])
    try:
        loaded = tr.load(path)
    except tr.InputError as error:
        refused += "damaged" in str(error)
    else:
        assert repr(loaded) == repr(post) and all((loaded[x] == post[x]).all() for x in post.reported)
assert refused > len(whole) / 512 / 2
"""


@pytest.fixture
def path(tmp_path):
    """Its labels fill a heap that is longer than HDF5's first read of it."""
    rng = np.random.default_rng(0)
    data = {"g": [f"shop {i % 2}" for i in range(200)], "y": rng.normal(size=200)}
    tr.fit(tr.formula("y ~ g"), data, ess=100, seed=1).save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.mark.parametrize("earlier", [None, Path(__file__).with_name("version1.nc")], ids=["new", "version 1"])
def test_any_sector_may_be_zeroed(path, earlier):
    if earlier:
        shutil.copy(earlier, path)
    subprocess.run([sys.executable, "-c", SWEEP, path], check=True, timeout=120)


def test_what_other_programs_add_is_not_taken_for_damage(path):
    before = repr(tr.load(path))
    with h5py.File(path, "r+") as file:
        file["theirs/words"] = ["GCOL", "x" * 10_000]
        file.create_dataset("theirs/links", data=[file["posterior"].ref], dtype=h5py.ref_dtype)
    assert repr(tr.load(path)) == before


def test_a_wild_length_is_not_allocated(path):
    with h5py.File(path) as file:
        start = file["constant_data/g"].id.get_offset()
    with path.open("rb+") as file:
        file.seek(start)
        file.write((2**24).to_bytes(4, "little"))
    with pytest.raises(tr.InputError, match="damaged") as caught:
        tr.load(path)
    assert "longer than the file" in str(caught.value.__cause__)

"""Formulas saved in format 1 keep their models. The files and the figures come from make_version1.py."""

import json
import runpy
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tractable as tr
from tractable.data import load
from tractable.results.storage.migrations.folders import table_in_version_1

ARCHIVE = zipfile.Path(Path(__file__).with_name("version1.zip"))
FOLDERS = runpy.run_path(str(Path(__file__).with_name("make_version1.py")))["FOLDERS"]
EXPECTED = json.loads((ARCHIVE / "expected.json").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    ARCHIVE.root.extractall(folder := tmp_path_factory.mktemp("version1"))
    return folder


def assert_predicts_as_it_did(post, name):
    means = post.predict(**EXPECTED[name]["options"])
    np.testing.assert_allclose(next(iter(means.values())).mean(0), EXPECTED[name]["means"], atol=1e-9)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_fit_keeps_its_model_and_is_saved_with_it(name, folder, tmp_path):
    old = tr.load(folder / f"{name}.nc")
    old.save(tmp_path / "again.nc")
    post, expected = tr.load(tmp_path / "again.nc"), EXPECTED[name]
    for its in (old, post):
        assert_predicts_as_it_did(its, name)
    pd.testing.assert_frame_equal(post.summary(), old.summary())
    loo = tr.loo(post)  # from the same draws, unless some rows take new ones
    assert abs(loo.elpd.value - expected["loo"][0]) < (1e-6 if set(loo.how) == {"weighted"} else 4 * loo.mcse)
    value, error = expected["evidence"]
    assert abs(post.log_evidence.value - value) < 4 * np.hypot(post.log_evidence.error, error) + 1e-3


def test_an_empty_cell_keeps_its_zero_and_says_so(folder):
    prediction = tr.load(folder / "empty cell.nc").predict({"a": "p", "cell": "v"}, "mean")
    assert not prediction["y"].any() and "cannot estimate a:cell" in repr(prediction)


def test_the_formula_may_be_given_again(folder):
    path = folder / "contrasts.nc"
    assert_predicts_as_it_did(tr.load(path, tr.formula("y~a:x+a:answer")), "contrasts")
    for other in (tr.formula("y ~ a:x"), tr.formula("y ~ a:x + a:answer", priors={"sigma": 1})):
        with pytest.raises(tr.InputError, match="not the one that was saved"):
            tr.load(path, other)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_opens_whole_and_goes_on_with_its_model(name, folder, tmp_path):
    (model, data), out = FOLDERS[name], shutil.copytree(folder / f"many {name}", tmp_path / "out")
    saved = pd.read_csv(out / "summary.csv").set_index(["shop", "element"])

    def run(model=model):
        frame = tr.fit_many(model, folder / data, "shop", out=out, workers=1, progress=False)
        return frame.set_index(["shop", "element"]).loc[saved.index]

    np.testing.assert_allclose(run()["mean"], saved["mean"], rtol=1e-12)
    for part in (out / "parts").iterdir():
        part.write_text(json.dumps([its for its in json.loads(part.read_text()) if its["label"] == ["bee"]]))
    resumed = run()
    assert (abs(resumed["mean"] - saved["mean"]) < 4 * np.hypot(resumed["mcse"], saved["mcse"]) + 1e-6).all()
    with pytest.raises(tr.InputError, match="another model"):
        run(tr.formula("y ~ x"))


def test_the_table_of_a_folder_is_read_as_it_was():
    table = table_in_version_1(load({"arm": ["CTRL", "NA"], "dose": ["5 mg", "10 mg"]}))
    assert table["arm"].categories().tolist() == ["CTRL", "NA"]
    assert table["dose"].is_text

"""What is saved comes back the same, and what is wrong with a file or a path is said plainly."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tractable as tr
from tractable.cli import main

VERSION_1 = Path(__file__).with_name("version1.nc")
LABELS = ["<b>", "$x$", "=1+1", "서울", "a/b"]
rng = np.random.default_rng(0)
DATA = {"g": np.repeat(LABELS, 4), "code": np.repeat(np.arange(1, 6), 4), "x": rng.normal(size=20), "N": 20}
DATA["y"] = np.where(
    np.arange(20) == 3, np.nan, DATA["x"] + rng.normal(size=5)[DATA["code"] - 1] + rng.normal(size=20)
)
NEW = {"g": ["서울", "new", "new"], "code": [4, 6, 6], "x": [0.0, 1.0, 2.0]}
PYTHON = """
import numpy as np
import tractable as tr

@tr.model
def lines(m, g, x, y):
    m.b, m.tau = tr.Normal(0, 5), tr.HalfNormal(2)
    m.a = tr.Normal(0, m.tau, per=g)
    m.draw, m.centre = m.tau**2, x.mean()
    m.wide = m.b * x[:, None] * np.arange(60)
    m.y = tr.Normal(m.a[g] + m.b * (x - m.centre), 1, observed=y)
"""
BUGS = """model { b ~ dnorm(0, 0.04); tau ~ dunif(0, 5); a[1] <- 0
  for (j in 2:max(code)) { a[j] ~ dnorm(0, 1 / tau^2) }
  for (i in 1:N) { y[i] ~ dnorm(a[code[i]] + b * (x[i] - mean(x)), 1) } }"""
PRIORS = {"I(x/3)": tr.Truncated(tr.StudentT(4, 1 / 3, np.pi), lower=-20), "sigma": 1}


def python_model(text=PYTHON):
    exec(text, namespace := {})
    return namespace["lines"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    (folder / "user.py").write_text(PYTHON)
    models = {"python": python_model(), "bugs": tr.bugs(BUGS)}
    models["formula"] = tr.formula("y ~ I(x/3) + (1 | g)", priors=PRIORS)
    fits = {name: tr.fit(model, DATA | {"secret": np.ones(20)}) for name, model in models.items()}
    for name, post in fits.items():
        post.save(folder / f"{name}.nc")
    return folder, fits


def assert_same(loaded, post, names):
    assert type(loaded) is tr.Posterior
    assert (loaded.method, loaded.explain(), repr(loaded)) == (post.method, post.explain(), repr(post))
    pd.testing.assert_frame_equal(
        loaded.summary(names, prob=0.8), post.summary(names, prob=0.8), check_exact=True
    )
    for name in names:
        assert np.array_equal(loaded[name], post[name], equal_nan=True)
    assert np.array_equal(*(p.expect(lambda d: d[names[0]] > 0.3) for p in (loaded, post)))


@pytest.mark.parametrize("name", ["python", "bugs", "formula"])
def test_round_trip(saved, name, tmp_path):
    folder, fits = saved
    model = python_model() if name == "python" else None
    tr.load(folder / f"{name}.nc").save(tmp_path / "again.nc")
    for path in (folder / f"{name}.nc", tmp_path / "again.nc"):
        assert_same(tr.load(path, model), fits[name], fits[name].names)


def test_prediction_in_a_new_process(saved):
    folder, fits = saved
    script = f"""
import numpy as np, tractable as tr, user
for name in {list(fits)}:
    post = tr.load(name + ".nc", user.lines if name == "python" else None)
    np.savez(name, new=post.predict({NEW!a})["y"], fitted=post.predict()["y"])
"""
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    for name, post in fits.items():
        with np.load(folder / f"{name}.npz") as found:
            assert np.array_equal(found["new"], post.predict(NEW)["y"])
            assert np.array_equal(found["fitted"], post.predict()["y"])


def test_a_python_model_is_asked_for_only_when_needed(saved):
    folder, fits = saved
    post = tr.load(folder / "python.nc")
    assert_same(post, fits["python"], post.names)
    for use in (post.predict, lambda: post["wide"], lambda: post.log_evidence, lambda: tr.loo(post)):
        with pytest.raises(tr.InputError, match=r"tr.load\(path, model=lines\)"):
            use()


@pytest.mark.parametrize(
    ("old", "new"), [("0, 5", "0, 4"), ("m.tau**2", "m.tau"), ("m.b", "m.c"), ("per=g", "per=x")]
)
def test_another_model_is_refused(saved, old, new):
    with pytest.raises(tr.InputError, match="not the one that was saved"):
        tr.load(saved[0] / "python.nc", python_model(PYTHON.replace(old, new)))


@pytest.mark.parametrize("method", ["metropolis", "smc", "importance", "laplace"])
def test_errors_and_evidence_of_every_kind_of_draws(method, tmp_path):
    post = tr.fit(tr.density(lambda t: -(t**2) / 2 - t**4 / 50, t=tr.real()), method=method, seed=1, ess=200)
    evidence = post.log_evidence
    post.save(tmp_path / "fit.nc")
    loaded = tr.load(tmp_path / "fit.nc")
    assert_same(loaded, post, ["t"])
    assert loaded.log_evidence == evidence
    assert post.to_datatree()["posterior"].sizes["chain"] == (4 if method == "metropolis" else 1)


def test_evidence_that_was_not_saved_is_computed(saved):
    assert tr.load(saved[0] / "bugs.nc").log_evidence == pytest.approx(saved[1]["bugs"].log_evidence)


def test_arviz_layout(saved):
    with xr.open_datatree(saved[0] / "python.nc", engine="h5netcdf") as tree:
        assert tree["posterior"]["a"].dims == ("chain", "draw", "a_dim_0")
        assert np.array_equal(tree["posterior"]["a"].sel(a_dim_0="서울")[0], saved[1]["python"]["a[서울]"])
        assert np.array_equal(tree["observed_data"]["y"], DATA["y"], equal_nan=True)
        assert set(tree["constant_data"].data_vars) == {"g", "x", "y"}


def test_columns_read_as_they_did(tmp_path):
    (tmp_path / "rows.csv").write_text(
        "y;g;f;x\n" + "".join(f"{i % 7},5;00{i % 3};{i % 2 == 0};{i}\n" for i in range(12))
    )
    frame = pd.DataFrame(
        {"y": np.arange(12.0) % 7, "f": [True, False] * 6, "x": np.float32(np.arange(12) / 10)}
    )
    frame["g"] = pd.Categorical(list("zay") * 4, categories=list("zya"))
    for data in (tmp_path / "rows.csv", frame):
        post = tr.fit(tr.formula("y ~ g + f + x" if data is frame else "y ~ factor(g) + f + x"), data, seed=1)
        post.save(tmp_path / "fit.nc")
        assert np.array_equal(tr.load(tmp_path / "fit.nc").predict(data)["y"], post.predict(data)["y"])


def test_a_simulation_is_saved_as_draws(tmp_path):
    prior = tr.simulate(tr.bugs(BUGS), DATA, draws=50, seed=1)
    prior.save(tmp_path / "prior.nc")
    assert np.array_equal(tr.load(tmp_path / "prior.nc")["y"], prior["y"])


def test_version_1_opens():
    """Never make this file again: it stands for those that users hold."""
    post = tr.load(VERSION_1)
    assert (post.draws, post.reported) == (200, ["p", "odds"])
    # The posterior is Beta(1 + 9, 1 + 11), and the data have probability B(10, 12) C(8, 3) C(12, 6).
    assert post.summary().loc["p", "mean"] == pytest.approx(10 / 22)
    assert post.log_evidence.value == pytest.approx(np.log(56 * 924 / 3527160))
    assert np.allclose(post.predict({"n": [100]}, "mean")["y"][:, 0], 100 * post["p"])
    assert "Factorisation" in post.explain()


def _set(name, value):
    def change(path):
        with h5py.File(path, "r+") as file:
            file.attrs[name] = value

    return change


def _flip_a_draw(path):
    with h5py.File(path, "r+") as file:
        file["posterior/p"][0, 0] += 1e-9


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(b""), "damaged, or is not a fit"),
        (lambda path: path.write_text("x,y\n1,2\n"), "damaged, or is not a fit"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged, or is not a fit"),
        (lambda path: xr.Dataset({"x": 1}).to_netcdf(path, engine="h5netcdf"), "ArviZ may open it"),
        (_set("tractable_manifest", "{"), "damaged"),
        (_set("tractable_format", 3), "format version 3.*Upgrade"),
        (_flip_a_draw, "checksum"),
    ],
)
def test_bad_files(spoil, message, tmp_path):
    path = tmp_path / "fit.nc"
    path.write_bytes(VERSION_1.read_bytes())
    spoil(path)
    with pytest.raises(tr.InputError, match=message):
        tr.load(path)


def test_a_failed_write_leaves_the_old_file(saved, tmp_path, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "fit.nc").write_bytes(old := VERSION_1.read_bytes())
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(tr.InputError, match="No space left"):
        saved[1]["bugs"].save(tmp_path / "fit.nc")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("fit.nc", old)]


@pytest.mark.parametrize(
    ("out", "message"), [("no/fit.nc", "no folder"), (".", "a folder"), ("d.csv", "an input")]
)
def test_a_bad_output_path_is_reported_before_the_fit(out, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["fit", "absent.bug", "d.csv", "--out", out]) == 2
    assert message in capsys.readouterr().err


def test_fit_and_predict_from_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("user.py").write_text(PYTHON)
    pd.DataFrame(DATA).to_csv("rows.csv", index=False)
    pd.DataFrame({"g": ["=1+1", "@x", "서울"], "x": [-1.5, 0, 1], "+n": [1, 2, 1]}).to_csv(
        "new.csv", index=False
    )
    assert main(["fit", "user.py", "rows.csv", "--out", "fit.nc"]) == 0
    assert main(["predict", "fit.nc", "new.csv"]) == 2
    assert "--model file.py:lines" in capsys.readouterr().err
    command = ["predict", "fit.nc", "new.csv", "--model", "user.py", "--kind", "mean"]
    assert main([*command, "--out", "table.csv"]) == 0
    assert "drawn afresh: @x" in capsys.readouterr().err
    header, *rows = csv.reader(Path("table.csv").read_text("utf-8-sig").splitlines())
    assert header[:5] == ["element", "g", "x", "'+n", "mean"]
    assert [row[1:3] for row in rows] == [["'=1+1", "-1.5"], ["'@x", "0.0"], ["서울", "1.0"]]
    assert main([*command, "--weights", "+n", "--json"]) == 0
    average = np.average([float(row[4]) for row in rows], weights=[1, 2, 1])
    assert json.loads(capsys.readouterr().out)["summary"]["y"]["mean"] == pytest.approx(average)


def test_importing_loads_neither_storage_nor_prediction():
    script = "import sys, tractable.cli; print(list(sys.modules))"
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert not any(word in loaded for word in ("xarray", "h5py", "results.storage", "results.prediction"))


def test_a_tail_that_falls_as_a_power_is_judged_alike_after_loading(tmp_path):
    model = tr.bugs("model { a ~ dt(0, 1, 2); y ~ dbern(ilogit(a)) }")
    post = tr.fit(model, {"y": 1}, method="nuts", seed=1)
    assert post.record.answer.has_power_tails
    post.save(tmp_path / "fit.nc")
    assert tr.load(tmp_path / "fit.nc").record.answer.has_power_tails

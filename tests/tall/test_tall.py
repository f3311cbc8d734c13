"""Rows that are read in chunks give the model that they give in memory."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import tractable as tr
from tractable import expressions as ex
from tractable import limits
from tractable.cli import main
from tractable.data import load, sources, tall
from tractable.fitting.building import build
from tractable.frontends.formula import weighting
from tractable.graph import Coordinates, joint_log_density, variables
from tractable.tall import SummarisedModel, anchor, build_in_chunks, spool

ROWS = 1000


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(sources, "TALL_ROWS", 100)
    monkeypatch.setattr(tall, "CHUNK_ROWS", 333)  # the last chunk has one row
    monkeypatch.setattr(weighting, "_MOST_ROWS", 150)
    monkeypatch.setattr(anchor, "_FIRST_ROWS", 40)


@pytest.fixture(scope="module")
def frame():
    """Sorted, so that no chunk is like the whole."""
    rng = np.random.default_rng(0)
    x, g = np.sort(rng.normal(3, 2, ROWS)), np.sort(rng.integers(12, size=ROWS))
    y = 0.5 * x + rng.normal(size=12)[g] + rng.normal(size=ROWS)
    columns = {"x": x, "g": g, "y": y, "h": rng.integers(3, size=ROWS), "s": rng.uniform(1, 2, ROWS)}
    columns |= {"kind": np.where(np.arange(ROWS) > 990, "a", rng.choice(["b", "c"], ROWS))}
    columns |= {"won": (rng.random(ROWS) < expit(0.3 * x - 1)).astype(int), "n": rng.poisson(2, ROWS)}
    return pd.DataFrame(columns | {"gappy": np.where(np.arange(ROWS) == 700, np.nan, y)})


@pytest.fixture(scope="module")
def path(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("tall") / "rows.parquet"
    frame.to_parquet(path, row_group_size=150)
    return path


def regression(mean):
    @tr.model
    def model(m, x, g, y):
        m.b, m.sigma = tr.Normal(0, 1), tr.HalfNormal(2)
        m.a = tr.Normal(0, 2, per=g)
        m.mu = m.a[g] + m.b * mean(x)
        m.y = tr.Normal(m.mu, m.sigma, observed=y)

    return model


@tr.model
def noisy_rows(m, y):
    m.theta = tr.Normal(0, 3, shape=len(y))
    m.y = tr.Normal(m.theta, 1, observed=y)


BUGS = (
    "model { for (i in 1:length(y)) { y[i] ~ dnorm(b * x[i], tau) }\n b ~ dnorm(0, 1)\n tau ~ dgamma(1, 1) }"
)
IN_CHUNKS = {
    "slopes": tr.formula("y ~ scale(x) * kind + (x | g)"),
    "crossed": tr.formula("y ~ bs(x, df=5) + offset(s) + (1 | g) + (1 | h) + (1 | g:kind)"),
    "known errors": tr.formula("y | se(s) ~ factor(h) + poly(x, 2)"),
    "lognormal": tr.formula("s ~ x", family="lognormal"),
    "unequal scales": tr.formula("y ~ x; sigma ~ kind"),
    "logistic": tr.formula("won ~ x + (1 | g)", family="bernoulli"),
    "long tail": tr.formula("won | weights(n) ~ exp(x) * kind", family="bernoulli"),
    "merged": tr.formula("n ~ kind + offset(log(h + 1))", family="poisson"),
    "weighted": tr.formula("y | weights(n * I(kind != 'a')) ~ kind + x:I(s > 1.5) + won"),
    "ordinal": tr.formula("h ~ x", family="ordinal"),
    "python": regression(np.sin),
    "bugs": tr.bugs(BUGS),
}
WHOLE = {
    "mean": regression(lambda x: x - x.mean()),
    "order": regression(np.cumsum),
    "position": regression(lambda x: np.arange(len(x))),
    "length": regression(lambda x: x / len(x)),
    "latents": noisy_rows,
    "missing": tr.formula("gappy ~ x"),
    "dropped": tr.formula("y ~ gappy", drop_missing=True),
}


@pytest.mark.parametrize("name", [*IN_CHUNKS, *WHOLE])
def test_the_density_is_that_in_memory(name, frame, path):
    source = (IN_CHUNKS | WHOLE)[name]
    with np.errstate(all="ignore"):
        chunked, whole = build_in_chunks(source, sources.tall(path)), build(source, frame)
    assert isinstance(chunked, SummarisedModel) == (name in IN_CHUNKS), chunked.notes["Data"]
    assert chunked.notes.get("Priors") == whole.notes.get("Priors")
    coordinates = Coordinates(whole.sites)
    values = coordinates.constrain(0.3 * np.random.default_rng(1).normal(size=(4, coordinates.free.size)))
    values |= {new: values[old] for new, old in zip(variables(chunked.sites), variables(whole.sites))}
    densities = ex.evaluate([joint_log_density(model.sites) for model in (chunked, whole)], values, 4)
    np.testing.assert_allclose(*densities, rtol=1e-9)


@pytest.mark.parametrize(
    "source",
    [
        tr.formula("y ~ scale(x) + (1 | g)"),
        tr.formula("won ~ x + factor(h) + kind", family="bernoulli"),
        IN_CHUNKS["python"],
    ],
)
def test_fits_and_predictions_agree(source, frame, path, tmp_path):
    chunked, whole = tr.fit(source, path, seed=1), tr.fit(source, frame, seed=2)
    found, expected = chunked.summary(), whole.summary()
    assert list(found.index) == list(expected.index)
    assert (abs(found["mean"] - expected["mean"]) < 5 * np.hypot(found["mcse"], expected["mcse"])).all()
    assert chunked.log_evidence.value == pytest.approx(whole.log_evidence.value, abs=0.2)  # errors of 0.03
    assert "1,000 rows were read in chunks" in chunked.explain()
    new = frame[::300].drop(columns=["y", "won"])
    (found,), (expected,) = (post.predict(new, kind="mean").values() for post in (chunked, whole))
    assert (abs(found.mean(0) - expected.mean(0)) < 0.2 * expected.std(0)).all()  # 4.5 errors at ESS 1,000
    with pytest.raises(tr.InputError, match="read in chunks and not kept"):
        chunked.predict()
    chunked.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(tr.load(tmp_path / "fit.nc").summary(), chunked.summary())


def test_folders_and_dask_frames(frame, path, tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    source = tr.formula("y ~ x + kind")
    frame.to_parquet(tmp_path, partition_cols=["kind"])
    expected = tr.fit(source, path, seed=1).summary()
    for data in (tmp_path, dask.from_pandas(frame, npartitions=3)):
        post = tr.fit(source, data, seed=1)
        assert isinstance(post.model, SummarisedModel) and load(data)["y"].shape == (ROWS,)
        np.testing.assert_allclose(post.summary()["mean"], expected["mean"], atol=0.03)


def test_the_command(path, capsys):
    assert main(["fit", "y ~ x", str(path)]) == 0
    assert "read in chunks" in capsys.readouterr().out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_rows_that_the_temporary_folder_cannot_hold_are_loaded_whole(path, monkeypatch):
    monkeypatch.setattr(spool.tempfile, "SpooledTemporaryFile", lambda _: Path("/dev/full").open("rb+"))  # noqa: SIM115
    post = tr.fit(tr.formula("won ~ x", family="bernoulli"), path, seed=1)
    assert "loaded whole, not in chunks: the temporary folder" in repr(post)


def test_refusals(path, tmp_path, monkeypatch):
    with pytest.raises(tr.InputError, match="mu has a value for each row"):
        tr.fit(IN_CHUNKS["python"], path, report="mu")
    with pytest.raises(tr.InputError, match="holds no Parquet files"):
        tr.fit(noisy_rows, tmp_path)
    monkeypatch.setattr(limits, "TALL", limits.TALL._replace(most=100))
    with pytest.raises(tr.InputError, match="y depends on several rows at once"):
        tr.fit(WHOLE["order"], path)
    with pytest.raises(tr.InputError, match="'gappy' is missing in row 701"):
        tr.fit(WHOLE["dropped"], path)


def test_rows_far_from_zero_keep_their_closed_form(frame, tmp_path):
    far = frame.assign(y=frame.y + 1e5)
    far.to_parquet(path := tmp_path / "far.parquet")
    model = tr.formula("y ~ x + (1 | g)")
    chunked, whole = (tr.fit(model, data, seed=1) for data in (path, far))
    assert isinstance(chunked.model, SummarisedModel)
    assert "x" in chunked.record.integrated_out and not chunked.record.abandoned
    assert chunked.log_evidence.value == pytest.approx(whole.log_evidence.value, abs=0.01)

"""Predictions mean what they mean in R, or the output says what they mean instead."""

import json

import numpy as np
import pandas as pd
import pytest

import tractable as tr
from tractable.cli import main

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"flag": [False, True] * 45, "a": list("pqr") * 30, "x": rng.normal(2000, 1, 90)})
ROWS = ROWS.assign(b=np.where(ROWS.flag & (ROWS.a != "r"), "v", "u"), n=rng.integers(5, 12, 90))
ROWS = ROWS.assign(y=10 + 10 * ROWS.flag + rng.normal(size=90), s=rng.binomial(ROWS.n, 0.3))


@pytest.mark.parametrize("spelling", ["frame", "True", "TRUE", "parquet", "gap"])
def test_a_logical_is_a_factor(spelling, tmp_path):
    data, path = ROWS, tmp_path / ("rows.parquet" if spelling == "parquet" else "rows.csv")
    if spelling == "gap":
        data = ROWS.assign(flag=ROWS.flag.astype("boolean").mask(ROWS.index == 0))
    elif spelling == "parquet":
        ROWS.to_parquet(data := path)
    elif spelling != "frame":
        (data := path).write_text(
            ROWS.to_csv() if spelling == "True" else ROWS.to_csv().replace("True", "TRUE")
        )
    tr.fit(tr.formula("y ~ 0 + flag", drop_missing=True), data, seed=1).save(tmp_path / "fit.nc")
    post = tr.load(tmp_path / "fit.nc")
    for new in ([False, True], [0, 1], ["FALSE", "TRUE"]):
        means = post.predict({"flag": new}, "mean")["y"]
        np.testing.assert_array_equal(means, post["flag"])
    assert (abs(means.mean(0) - [10, 20]) < 4 * means.std(0)).all()
    with pytest.raises(tr.InputError, match="TRUE or FALSE"):
        post.predict({"flag": [2]})


def test_zeros_and_ones_are_numbers():
    post = tr.fit(tr.formula("y ~ 0 + flag"), ROWS.assign(flag=ROWS.flag * 1), seed=1)
    assert post["flag"].shape == (post.draws,)


@pytest.mark.parametrize("right", ["0 + a:b", "0 + a:b + x", "a * b", "a:b", "a / b", "a * b + x + (1 | n)"])
def test_an_empty_cell_carries_its_prior(right, tmp_path):
    tr.fit(tr.formula(f"y ~ {right}"), ROWS, seed=1).save(tmp_path / "fit.nc")
    post = tr.load(tmp_path / "fit.nc")
    prediction = post.predict({"a": ["r", "r", "r"], "b": ["u", "v", "v"], "x": 2000, "n": 7}, "mean")
    seen, empty, again = prediction["y"].T
    assert seen.std() < 1.5 and empty.std() > 5 * ROWS.y.std() and abs(empty.mean() - 15) < empty.std() / 2
    np.testing.assert_allclose(empty, again)
    assert "cannot estimate a:b in row 2 (index 1) and row 3" in repr(prediction)
    assert not post.predict().notes


@pytest.mark.parametrize(
    ("left", "new"),
    [("cbind(s, n - s)", {"n": 10}), ("cbind(n - f, f)", {"n": 10}), ("cbind(s, f)", {"s": 0, "f": 10})],
)
def test_new_rows_after_cbind(left, new):
    post = tr.fit(tr.formula(f"{left} ~ flag", family="binomial"), ROWS.assign(f=ROWS.n - ROWS.s), seed=1)
    prediction = post.predict({"flag": [False], **new}, "mean")
    np.testing.assert_allclose(
        prediction[left[6:].split(",")[0]][:, 0], 10 / (1 + np.exp(-post["Intercept"]))
    )
    assert "expected number of successes" in repr(prediction)
    with pytest.raises(tr.InputError, match="New rows need their trials"):
        post.predict({"flag": [False], "f": 3})


def test_missing_successes_are_predicted_from_their_trials():
    rows = ROWS.assign(s=ROWS.s.mask(ROWS.index == 3))
    post = tr.fit(tr.formula("cbind(s, n - s) ~ 1", family="binomial"), rows, seed=1)
    assert post["s[3]"].max() <= ROWS.n[3]


def test_words_are_sorted_as_in_r():
    post = tr.fit(tr.formula("y ~ answer"), ROWS.assign(answer=np.where(ROWS.flag, "Yes", "no")), seed=1)
    assert post["answer[Yes]"].mean() == pytest.approx(10, abs=1)


def test_the_output_names_the_family_the_link_and_what_censoring_means(tmp_path, capsys):
    assert "gamma family, log link" in repr(tr.fit(tr.formula("y ~ 1", family="Gamma"), ROWS, seed=1))
    counts = tr.fit(tr.formula("s | cens(flag) ~ 1", family="poisson"), ROWS, seed=1)
    assert "right means at least s" in repr(counts)
    ROWS.to_csv(path := str(tmp_path / "rows.csv"))
    for more in ([], ["--explain"], ["--by", "a", "--workers", "1"]):
        assert main(["fit", "y ~ 1", path, "--family", "Gamma", *more]) == 0
        assert "gamma family, log link" in capsys.readouterr().out
        assert main(["fit", "y ~ 1", path, "--family", "Gamma", "--json", *more]) == 0
        assert json.loads(capsys.readouterr().out)["link"] == "log"

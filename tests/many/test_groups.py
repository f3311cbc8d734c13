"""`fit_many` in one process: the table, seeds and bad groups."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tractable as tr
from tractable import progress
from tractable.many.groups import seed_of

POISSON = tr.formula("y ~ x", family="poisson")


def test_a_group_has_the_answer_of_a_fit_to_its_rows(sales, shops, serial):
    assert " ".join(serial) == "shop element mean sd q2.5 q50 q97.5 mcse ess method seed error notes"
    assert list(serial.shop) == sorted([*set(shops.shop)] * 2)
    assert serial.error.isna().all()
    rows = serial[serial.shop == "s07"]
    alone = tr.fit(sales(), shops[shops.shop == "s07"], seed=rows.seed.iloc[0]).summary()
    assert np.array_equal(rows[alone.columns], alone)


def test_order_and_other_groups_change_nothing(sales, shops, serial):
    others = pd.concat([shops[shops.shop == label] for label in ("s11", "s10")])
    assert_frame_equal(tr.fit_many(sales(), others, "shop"), serial.tail(4).reset_index(drop=True))
    assert not (tr.fit_many(sales(), others, "shop", seed=1).q50 == serial.q50.tail(4).to_numpy()).all()


def test_seeds_are_the_same_everywhere():
    assert seed_of(("서울", "7"), 0) == 120583466971579


def test_several_columns_and_whole_labels():
    data = {"method": ["b", "a", "a", "a"], "year": [9, 10, 9, 9], "y": [1, 2, 3, 4], "prior": [2.0, 1.0]}

    @tr.model
    def counts(m, y, prior):
        m.rate = tr.Gamma(prior[0], rate=prior[1])
        m.y = tr.Poisson(m.rate, observed=y)

    frame = tr.fit_many(counts, data, ["method", "year"], workers=1, prob=0.5, evidence=True)
    assert list(zip(frame.method_, frame.year)) == [("a", 9), ("a", 10), ("b", 9)]
    assert list(frame["mean"]) == pytest.approx([9 / 3, 4 / 2, 3 / 2])
    assert frame.log_evidence[2] == pytest.approx(np.log(2 / 8))
    assert "q25" in frame


def test_bad_groups_lose_no_other_and_name_the_line(shops, tmp_path):
    data = shops.astype({"x": object})
    data.loc[40, "y"], data.loc[50, "x"] = -1, "n/k"
    data.to_csv(tmp_path / "sales.csv", index=False)
    frame = tr.fit_many(POISSON, tmp_path / "sales.csv", "shop", workers=1)
    failed = frame[frame.error.notna()].set_index("shop")
    assert "-1 in row 41 (line 42" in failed.error[shops.shop[40]]
    assert "'n/k' in row 51 (line 52" in failed.error[shops.shop[50]]
    assert failed["mean"].isna().all() and frame["mean"].count() == 20


def test_any_exception_is_one_groups(sales, shops):
    frame = tr.fit_many(sales(lambda label: {"s00": 0}[label]), shops, "shop", workers=1)
    assert frame.error.iloc[-1] == "KeyError: 's11'" and frame["mean"].count() == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"by": "Shop"}, "Did you mean 'shop'"),
        ({"by": []}, "by must name"),
        ({"model": "y ~ x"}, "The model is a str"),
        ({"model": tr.formula("y ~ price")}, "price"),
        ({"data": {"shop": ["a", None], "y": [1, 2]}}, "cannot be missing"),
        ({"data": {"shop": "a"}}, "one label a row"),
        ({"data": {"shop": []}}, "no rows"),
        ({"workers": 0}, "workers is 0"),
        ({"client": 3}, "Dask Client"),
        ({"client": 3, "workers": 2}, "one or the other"),
        ({"method": "gird"}, "Did you mean 'grid'"),
        ({"prob": 95}, "prob is 95"),
        ({"seed": -1}, "seed is -1"),
    ],
)
def test_what_no_group_is_to_blame_for_raises(shops, changes, message):
    with pytest.raises(tr.InputError, match=message):
        tr.fit_many(**{"model": POISSON, "data": shops, "by": "shop"} | changes)


def test_progress(shops, monkeypatch, capsys):
    stages, two = [], shops[shops.shop < "s02"]
    tr.fit_many(POISSON, two, "shop", workers=1, progress=lambda *stage: stages.append(stage))
    assert stages[-1] == ("2 of 2 groups", 1)
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    tr.fit_many(POISSON, two, "shop", workers=1, progress=False)
    assert not capsys.readouterr().err
    tr.fit_many(POISSON, two, "shop", workers=1)
    assert capsys.readouterr().err.endswith("2 of 2 groups\n")


def test_parquet_with_categories_and_unused_dates(shops, serial, sales, tmp_path):
    data = shops.astype({"shop": "category"}).assign(day=pd.Timestamp("2020-01-01"), note="text")
    data.to_parquet(tmp_path / "sales.parquet")
    for name, source in (("frame", data), ("file", tmp_path / "sales.parquet")):
        assert_frame_equal(tr.fit_many(sales(), source, "shop", out=tmp_path / name, workers=1), serial)


def test_a_group_without_the_reference_level_does_not_share_names_with_the_others():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"arm": [*"abc" * 20, *"bc" * 30], "site": np.repeat(["all", "no a"], 60)})
    rows["x"] = rng.normal(size=120)
    rows["y"] = rows.arm.map({"a": 0, "b": 10, "c": 11}) + rows.x + rng.normal(0, 0.1, 120)
    for text in ("y ~ arm + x", "y ~ factor(arm, levels=c('a', 'b', 'c')) + x"):
        frame = tr.fit_many(tr.formula(text), rows, "site", workers=1).set_index(["site", "element"])
        arm = text[4:-4]
        moved = f" (reference {arm}=b)"
        assert list(frame.loc["no a"].index) == [f"Intercept{moved}", f"{arm}[c]{moved}", "x", "sigma"]
        found = frame.loc[[("all", f"{arm}[c]"), ("no a", f"{arm}[c]{moved}")]]
        assert (abs(found["mean"] - [11, 1]) < 4 * found["sd"]).all()
        assert "lack a reference level" in found.notes.iloc[1]


@pytest.mark.parametrize(
    ("text", "family", "unmoved"),
    [
        ("y ~ f * x + z", "normal", {"z", "sigma"}),
        ("y ~ 0 + f + x", "normal", {"f[b]", "f[c]", "x", "sigma"}),
        ("y ~ x; sigma ~ f", "normal", {"Intercept", "x"}),
        ("f ~ x", "categorical", set()),
        ("I(x > 0) ~ f + z", "ordinal", {"z"}),
    ],
)
def test_only_what_another_reference_changes_is_renamed(text, family, unmoved):
    rng = np.random.default_rng(0)
    rows = {name: rng.normal(size=60) for name in "xyz"} | {"f": [*"abc" * 10, *"bc" * 15]}
    frame = tr.fit_many(tr.formula(text, family=family), rows | {"g": np.arange(60) // 30}, "g", workers=1)
    is_moved = frame.element.str.endswith("(reference f=b)")
    assert set(frame.element[(frame.g == 1) & ~is_moved]) == unmoved and not is_moved[frame.g == 0].any()


def test_a_group_reads_a_factor_by_the_codes_of_r(tmp_path):
    factor = "structure(c(1L, 1L, 3L, 3L), levels = c('3', '1', '2'), class = 'factor')"
    (path := tmp_path / "rows.R").write_text(f"f <- {factor}\ng <- c(1, 1, 2, 2)")
    frame = tr.fit_many(tr.bugs("model { mu ~ dnorm(f[1], 10000) }"), path, "g", workers=1)
    np.testing.assert_allclose(frame["mean"], [1, 3], atol=0.01)

"""`out=`: what is kept, what is done again and what is refused."""

import pytest
from pandas.testing import assert_frame_equal

import tractable as tr


def test_an_interrupted_job_does_only_what_is_missing(sales, shops, serial, tmp_path):
    def interrupt(label):
        if label == "s08":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tr.fit_many(sales(interrupt), shops, "shop", out=tmp_path, workers=1)
    built, regrouped = [], shops.sort_values("shop", kind="stable")
    assert_frame_equal(tr.fit_many(sales(built.append), regrouped, "shop", out=tmp_path, workers=1), serial)
    assert built == ["s00", "s08", "s09", "s10", "s11"]  # the first is built only to recognise the model


@pytest.fixture
def run(sales, shops, tmp_path):
    usual = {"model": sales(), "data": shops[shops.shop < "s02"], "by": "shop", "out": tmp_path, "workers": 1}
    return lambda **changes: tr.fit_many(**usual | changes)


def test_results_are_not_mixed(run, sales, shops):
    first, two = run(), shops[shops.shop < "s02"]
    for changes, message in [
        ({"model": sales(scale=2.001)}, "another model"),  # the same text, with another closure
        ({"model": tr.formula("y ~ x", family="poisson")}, "another model"),
        ({"data": two.assign(x=two.x + 1e-9 * (two.shop == "s01"))}, "other data"),
        ({"by": "y"}, "another grouping"),
        ({"ess": 500}, "another value of ess"),
        ({"seed": 1}, "another value of seed"),
        ({"method": tr.Importance()}, "another value of method"),
    ]:
        with pytest.raises(tr.InputError, match=message):
            run(**changes)
    assert_frame_equal(run(max_seconds=100), first)


def test_accidents_and_damaged_files_are_done_again(run, sales, serial, tmp_path):
    assert run(model=sales(lambda label: {"s00": 0}[label])).error.count() == 1
    assert_frame_equal(run(), serial.head(4))
    next((tmp_path / "parts").iterdir()).write_text("[{")
    assert_frame_equal(run(), serial.head(4))


def test_a_folder_without_an_answer_takes_the_mended_model(run, serial):
    with pytest.raises(tr.InputError, match="price"):
        run(model=tr.formula("y ~ price"))
    assert_frame_equal(run(), serial.head(4))


def test_other_files_are_left_alone(run, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(tr.InputError, match="holds other files"):
        run()
    with pytest.raises(tr.InputError, match="Cannot keep results"):
        run(out=tmp_path / "summary.csv")
    assert (tmp_path / "summary.csv").read_text() == "mine"

"""BUGS and Python fits that release 0.1.0 saved keep the models that they were fitted with."""

import json
import pickle

import numpy as np
import pytest
from storage.released_bugs.cases import CASES, HERE, answers, factor

import tractable as tr

EXPECTED = json.loads((HERE / "expected.json").read_text())


def assert_as_released(post, name):
    for key, found in answers(post, CASES[name]).items():
        np.testing.assert_allclose(found, EXPECTED[name][key], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_a_released_fit_keeps_its_model(name, tmp_path):
    given = CASES[name].model if name == "python" else None
    post = tr.load(HERE / f"{name}.nc", given)
    assert_as_released(post, name)
    post.save(tmp_path / "again.nc")
    assert_as_released(tr.load(tmp_path / "again.nc", given), name)


@pytest.mark.parametrize("name", ["false_trick", "rounding", "python"])
def test_so_it_does_if_given_its_model_or_pickled(name):
    post = tr.load(HERE / f"{name}.nc", CASES[name].model)
    assert_as_released(pickle.loads(pickle.dumps(post)), name)


def test_a_new_fit_keeps_the_codes_of_a_factor(tmp_path):
    """The first level, "3", is not in the data. A new row is matched by its label."""
    tr.fit(CASES["factor"].model, factor("2L, 3L", "y <- c(10, 20)"), seed=1).save(tmp_path / "fit.nc")
    post = tr.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(
        post.predict(factor("3L, 1L, 2L"), kind="mean")["y"], post["a"][:, [2, 0, 1]]
    )
    np.testing.assert_array_equal(post.predict({"g": [1]}, kind="mean")["y"], post["a"][:, [1]])
    with pytest.raises(tr.InputError, match="not the label of any level"):
        post.predict({"g": [7]})

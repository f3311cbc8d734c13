"""A fixed factor with many levels has a sparse design, and the posterior of the dense one."""

import numpy as np
import pandas as pd
import pytest

import tractable as tr
from tractable import expressions as ex
from tractable.data import load
from tractable.fitting.building import build
from tractable.frontends.formula import design
from tractable.results.storage.migrations.formulas import Version1Formula

LEVELS = 120
rng = np.random.default_rng(0)
CODES = np.arange(5 * LEVELS) % LEVELS
ROWS = pd.DataFrame({"g": [f"g{k:03}" for k in CODES], "x": rng.normal(50 + CODES / 30), "w": 1.0})
ROWS = ROWS.assign(y=rng.normal(ROWS.x / 2 + rng.normal(size=LEVELS)[CODES]), z=rng.normal(size=len(ROWS)))


def test_it_has_the_exact_posterior_under_its_default_priors(tmp_path):
    post = tr.fit(tr.formula("y ~ x + g", priors={"sigma": 1}), ROWS, seed=1)
    nodes = ex.walk([site.log_density for site in post.model.sites], lambda node: True)
    assert max(node.size for node in nodes) < 2 * len(ROWS)
    x, y = ROWS.x.to_numpy(), ROWS.y.to_numpy()
    columns = np.column_stack([np.ones(len(x)), x - x.mean(), np.eye(LEVELS)[CODES, 1:]])
    scales = np.r_[10 * y.std(), 10 * y.std() / x.std(), [max(10 * y.std(), 2.5 * np.ptp(y))] * (LEVELS - 1)]
    solution = np.linalg.solve(columns.T @ columns + np.diag(scales**-2), columns.T @ (y - y.mean()))
    np.testing.assert_allclose(post.summary("g")["mean"], solution[2:], atol=1e-8)
    post.save(tmp_path / "fit.nc")
    means = tr.load(tmp_path / "fit.nc").predict(ROWS[::-1], "mean")["y"][:, ::-1]
    assert (abs(means.mean(0) - y.mean() - columns @ solution) < 4 * means.std(0) / post.draws**0.5).all()


@pytest.mark.parametrize("text", ["y | weights(w) ~ 0 + g + x * z", "y ~ g * z"])
def test_other_terms_are_centred_on_it_as_on_a_dense_one(text, monkeypatch):
    rows = ROWS.assign(w=np.where(CODES == 7, 0, 1 + CODES % 3 + (ROWS.z > 0)))
    sparse = tr.fit(tr.formula(text), rows, seed=1)
    monkeypatch.setattr(design, "MANY_LEVELS", 1000)
    dense = tr.fit(tr.formula(text), rows, seed=1)
    assert sparse.log_evidence.value == pytest.approx(dense.log_evidence.value, abs=0.01)
    assert sparse.table().elements == dense.table().elements


def test_an_empty_level_is_predicted_from_its_prior():
    post = tr.fit(tr.formula("y | weights(w) ~ g"), ROWS.assign(w=1.0 * (CODES != 7)), seed=1)
    seen, empty = post.predict({"g": ["g006", "g007"], "w": 1}, "mean")["y"].std(0)
    assert "g[g007]" not in post.table().elements and empty > 10 * seen


def test_the_first_format_centred_every_factor():
    new = tr.formula("y ~ g")
    old = Version1Formula("y ~ g", new.statement, new.family, new.link, new.priors, False)
    assert old.resolved(old.frame(load(ROWS))).specification.means[0].blocks[1].loadings
    assert not build(new, ROWS).source.specification.means[0].blocks[1].loadings

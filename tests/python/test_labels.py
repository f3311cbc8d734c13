"""`per=`: one value for each label, never paired with the wrong row."""

import numpy as np
import pandas as pd
import pytest

import tractable as tr

Y = np.array([1.0, 5.0, 2.0, 9.0, 6.0])


@tr.model
def means(m, g, y):
    m.a = tr.Normal(0, 1, per=g)
    m.y = tr.Normal(m.a[g], 1, observed=y)


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (["C", "A", "C", "St Louis", "A"], ["A", "C", "St Louis"]),
        (np.array([9, 1, 9, 10, 1]), ["1", "9", "10"]),
        ([2.0, 0.5, 2.0, 10.0, 0.5], ["0.5", "2", "10"]),
        (pd.Categorical(list("baBca".lower()), categories=list("cbaz")), ["a", "b", "c"]),
    ],
)
def test_labels_are_sorted_and_looked_up(column, labels):
    post = tr.fit(means, pd.DataFrame({"g": column, "y": Y}), seed=1)
    summary = post.summary()
    assert list(summary.index) == [f"a[{label}]" for label in labels]
    assert (abs(summary["mean"] - [11 / 3, 1, 4.5]) <= 4 * summary["mcse"] + 1e-9).all()  # sum / (n + 1)
    np.testing.assert_array_equal(post[f"a[{labels[2]}]"], post["a"][:, 2])


def test_labels_follow_expressions():
    @tr.model
    def model(m, g):
        m.z = tr.Normal(
            per=g, shape=3
        )  # as many columns as labels, so shapes alone cannot tell the axes apart
        m.L = tr.Normal(shape=(3, 3))
        m.b = 1 + (m.L @ m.z.T).T
        m.c = np.exp(m.z @ m.L)[:, 1] - m.z.sum(axis=1)
        m.both = np.column_stack([m.c, tr.softmax(m.b)[..., 0]])
        m.child = tr.Normal(m.c, 1)
        m.vector = tr.MultivariateNormal(m.b, cov=np.eye(3), per=g)
        m.tail, m.first_row = m.c[1:], m.b[0]
        m.picked = [m.c.sel(2), m.c[2], m.c[g[0]], m.b[g, 1][0], m.c[1:].sel(3)]

    draws = tr.simulate(model, {"g": [3, 1, 2, 3]}, draws=4, seed=1)
    for element in ("b[3,0]", "c[3]", "both[3,1]", "child[3]", "vector[3,2]", "tail[3]", "first_row[0]"):
        assert element in draws.summary().index
    b, c = draws["b"], draws["c"]
    np.testing.assert_allclose(draws["picked"].T, [c[:, 1], c[:, 2], c[:, 2], b[:, 2, 1], c[:, 2]])


@pytest.mark.parametrize("g", [["c", "a", "b"], ["c", "a", "b", "a", "c"]])
def test_a_predictor_of_groups_is_taken_from_its_rows(g):
    @tr.model
    def model(m, g, u):
        m.slope = tr.Normal(1, 1e-9)
        m.centred = tr.Normal(m.slope * u, 1e-9, per=g)
        m.z = tr.Normal(0, 1e-9, per=g)
        m.non_centred = m.slope * u.per(g) + m.z

    draws = tr.simulate(model, {"g": g, "u": [10 * "abc".index(label) for label in g]}, draws=1, seed=1)
    np.testing.assert_allclose([draws["centred"][0], draws["non_centred"][0]], [[0, 10, 20]] * 2, atol=1e-6)


def test_columns_join_into_nested_labels():
    def model(m, site, plot):
        m.a = tr.Normal(per=site + ":" + plot)

    draws = tr.simulate(tr.model(model), {"site": ["s", "n", "s"], "plot": [1, 1, 1]}, seed=1)
    assert list(draws.summary().index) == ["a[n:1]", "a[s:1]"]


def test_observations_with_per_are_sorted_with_their_labels():
    def model(m, g, y):
        m.a = tr.Normal(per=g)
        m.y = tr.Normal(m.a, 1, observed=y, per=g)

    assert tr.fit(tr.model(model), {"g": ["b", "a"], "y": [2, 1]}, seed=1)["y[a]"][0] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m.a.sel('Bee')", "a has no label 'Bee'. Did you mean 'Be'"),
        ("m.a[h]", "a has no label '1'. Its labels are those of g: A, Be, C"),
        ("m.a + m.b", "a has a value for each g and b for each h"),
        ("tr.Normal(m.b, 1, per=g)", "new has a value for each g and b for each h"),
        ("tr.Normal(m.a, 1, per=g, shape=3)", r"Write a\[:, None\]"),
        ("tr.Normal(m.a, 1, observed=y)", r"a is sorted by g, but .* another order. Write a\[g\]"),
        ("m.a * y", r"a is sorted by g, but y follows the rows"),
        ("tr.Normal(y, 1, per=['p', 'q', 'p'])", "rows 0 and 2 differ, and both are 'p'"),
        ("tr.Normal(per=['p', None])", "a group label cannot be missing"),
        ("tr.Normal(per='g')", "per needs a column"),
        ("tr.Normal(per=(g, h))", "takes one column"),
        ("y.sel('A')", "y has no labels"),
        ("tr.AR(m.a, 1, shape=(3, 9))", r"write a\[:, None\]"),
    ],
)
def test_wrong_pairings_are_refused(text, message):
    def model(m, g, h, y):
        m.a, m.b = tr.Normal(per=g), tr.Normal(per=h)
        m.new = eval(text)

    with pytest.raises(tr.InputError, match=message):
        tr.fit(tr.model(model), {"g": ["C", "A", "Be"], "h": [1, 2, 3], "y": [1.0, 2.0, 3.0]})

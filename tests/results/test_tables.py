"""The posterior in a terminal and in a notebook."""

import numpy as np
import pytest
from rich.cells import cell_len

import tractable as tr
from tractable.results.tables import Table, cells, rounded


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (3.14159, 0.02, "3.14"),
        (-0.001, 0.1, "0.0"),
        (123456.7, 300, "123500"),
        (3.1234e-9, 2e-11, "3.12e-09"),
        (1.0123e12, 2e9, "1.012e+12"),
        (1000000.5, 0, "1000000.5"),
    ],
)
def test_digits_stop_at_the_error(value, error, text):
    assert rounded(value, error) == text


def test_labels_stay_text():
    labels = ["<b>", "$x$", "[red]", "서울", "a\x1b[2J"]

    def model(m):
        m.a = tr.Normal(per=labels)

    post = tr.fit(tr.model(model), seed=1)
    text, page = repr(post), post._repr_html_()
    assert all(f"a[{label}]" in text for label in labels[:4]) and "\x1b" not in text
    assert len({cell_len(line) for line in text.splitlines()[2:]}) == 1
    assert "a[&lt;b&gt;]" in page and "<b>" not in page and "tex2jax_ignore" in page
    assert all(post[f"a[{label}]"].ndim == 1 for label in labels)


def test_a_long_table_keeps_the_start_of_each_variable():
    def model(m):
        m.a, m.b = tr.Normal(shape=500), tr.Normal()

    post = tr.fit(tr.model(model), seed=1)
    shown = [line.split()[0] for line in repr(post).splitlines()[3:]]
    assert shown == ["a[0]", "a[1]", "a[2]", "...", "b"]
    assert len(post.summary()) == 501


def test_a_far_tail_does_not_blot_out_the_quantiles():
    row = {"mean": 1e-4, "sd": 0.1, "q2.5": 4.6e-5, "q50": 6.7e-5, "q97.5": 1e-4, "mcse": 3e-6, "ess": 2000}
    table = Table(["r"], {name: np.array([x]) for name, x in row.items()}, np.array([False]))
    assert float(cells(table, 0)[4]) == 6.7e-5

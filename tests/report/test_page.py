"""The report is one self-contained page, and in it and everywhere else users' text stays text."""

import base64
import html.parser
import re
import xml.etree.ElementTree as ET

import matplotlib
import numpy as np
import pytest

import tractable as tr
from tractable.cli import main
from tractable.results import tables

LABELS = ["<b>", "$x$", "[red]", "=1+1", "서울", r"\N&amp;{#0}", "</table><script>", r"$\bad$"]
RESPONSE = r"<i>$\y$&amp;\N"
RNG = np.random.default_rng(0)
DATA = {"g": LABELS * 5, "x": RNG.normal(size=40), RESPONSE: RNG.normal(size=40)}
MODEL = tr.formula(f"`{RESPONSE}` ~ x + (1 | g)")


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.addresses = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for key, value in attributes if key.endswith(("src", "href"))]

    def handle_data(self, text):
        self.texts.append(text.strip())


def texts_in(svg):
    return ["".join(text.itertext()) for text in ET.fromstring(svg).iterfind(".//{*}text")]


@pytest.fixture(scope="module")
def post():
    return tr.fit(MODEL, DATA, seed=1)


@pytest.fixture(scope="module")
def page(post, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "fit.html"
    post.report(path)
    assert [*path.parent.iterdir()] == [path]
    return Page(path)


def test_the_page_has_every_part_and_fetches_nothing(page):
    parts = {
        "Model",
        "Summary",
        "Densities",
        "Intervals by group",
        "Effects",
        "Pairs of draws",
        "Reductions",
        "prior halved",
    }
    assert parts < set(page.texts)
    assert any(text.startswith("Posterior predictive check") for text in page.texts)
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert "svg" in page.tags and not {"script", "iframe", "b"} & page.tags
    assert matplotlib.rcParams["svg.fonttype"] == "path"


def test_the_page_has_the_formula_as_typed_and_a_paragraph_for_a_paper(page, post):
    assert MODEL.text in page.texts and "Joint density" not in page.texts
    (paragraph,) = (text for text in page.texts if text.startswith("We fitted"))
    parts = [MODEL.text, "40 rows, 8 groups of g", "sigma ~ HalfNormal(", post.method, "Power scaling"]
    assert all(part in paragraph for part in parts)


def test_the_summary_has_every_group_by_its_label_with_supported_digits(page, post):
    table = post.table()
    for row in range(len(table.elements)):
        cells = tables.cells(table, row)
        assert "\n".join(cells) in "\n".join(page.texts)
    assert {f"Intercept|g[{label}]" for label in LABELS} < set(page.texts)


def test_labels_are_text_in_the_pictures(page):
    images = [base64.b64decode(x.partition(",")[2]) for x in page.addresses if x.startswith("data:image")]
    assert {*LABELS, RESPONSE} < {text for image in images for text in texts_in(image)}


def test_labels_are_text_in_the_diagram_in_latex_and_in_the_terminal():
    outline = tr.explain(MODEL, DATA)
    assert RESPONSE in texts_in(outline.svg)
    assert r"\text{\textless{}i\textgreater{}\$\textbackslash{}y\$\&amp;\textbackslash{}N}" in outline.latex
    assert not re.search(r"(?<!\\)[$#%]", outline.latex)
    assert "<i>" not in outline._repr_html_()
    found = tr.explore({"g": ["[red]", "\x1b[2J", "<b>"]})
    assert "[red]" in repr(found) and "\x1b" not in repr(found) and "<b>" not in found._repr_html_()


def test_a_check_that_does_not_apply_is_noted(tmp_path):
    tr.fit(tr.density(lambda x: -x * x, x=tr.real()), seed=1).report(tmp_path / "fit.html")
    assert sum(text.startswith("Not checked.") for text in Page(tmp_path / "fit.html").texts) == 2


def test_a_failure_leaves_the_old_report_as_it_was(post, tmp_path, monkeypatch):
    old = '<!doctype html><footer class="note">Tractable 0.1.0</footer>'
    (path := tmp_path / "fit.html").write_text(old)
    monkeypatch.setattr("tractable.report.page.render", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        post.report(path)
    assert [*tmp_path.iterdir()] == [path] and path.read_text() == old


def test_the_command_refuses_a_bad_path_before_it_fits(tmp_path, capsys, monkeypatch):
    (model := tmp_path / "coin.bug").write_text("model { theta ~ dbeta(8, 14) }")
    assert main(["fit", str(model), "--report", str(tmp_path / "fit.html")]) == 0
    assert "theta" in Page(tmp_path / "fit.html").texts
    monkeypatch.setattr("tractable.planner.loop.attempt", lambda *_: pytest.fail("it fitted"))
    for path in (tmp_path / "absent" / "fit.html", tmp_path):
        assert main(["fit", str(model), "--report", str(path)]) == 2
        assert path.name in capsys.readouterr().err

"""Which pictures a report has, each as an image that the page carries within it."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from tractable.errors import InputError
from tractable.report import canvas, curve, marginals, selection
from tractable.report.plots import plot, suited
from tractable.results import Posterior
from tractable.results.prediction.replication import outcomes

_MOST_DENSITIES, _MOST_ARRAYS, _MOST_PAIRED, _MOST_CURVES, _MOST_TRACED = 12, 6, 4, 2, 6


class Image(NamedTuple):
    address: str
    description: str


class Shelf(NamedTuple):
    title: str
    caption: str
    size: str
    """A class in the style sheet."""
    images: list[Image]


def image(figure: Figure, description: str) -> Image:
    figure.suptitle("").set_in_layout(False)  # the page has its own headings
    content = base64.b64encode(canvas.encoded(figure, "svg")).decode()
    return Image(f"data:image/svg+xml;base64,{content}", description)


def _tile(figure: Figure, description: str) -> Image:
    """One panel a picture, so that they can flow down a narrow screen. Fixed margins halve the time."""
    figure.legends.clear()
    figure.set_layout_engine("none")
    figure.set_size_inches(3.3, 2)
    figure.axes[0].set_position((0.05, 0.23, 0.9, 0.73))
    return image(figure, description)


def _half(figure: Figure, description: str) -> Image:
    rows = len(figure.axes[0].get_yticks())
    figure.set_size_inches(4.9, max(3.4, 1.2 + 0.18 * rows))
    return image(figure, description)


def posterior(post: Posterior) -> Iterator[Shelf]:
    leading = selection.leading(post, None)
    shown = leading[:_MOST_DENSITIES]
    kinds = ["prior" if marginals.has_prior(post, element) else "density" for element in shown]
    caption = "Blue: the posterior, with its median and central 95%."
    caption += " Dashed: the prior, on the same scale." * ("prior" in kinds)
    caption += f" These are the first {len(shown)} of {len(leading):,}." * (len(shown) < len(leading))
    tiles = [
        _tile(plot(post, kind, its.name), f"The density of {its.name}") for kind, its in zip(kinds, shown)
    ]
    yield Shelf("Densities", caption, "tiles", tiles)
    arrays = [name for name in post.reported if post.model.quantity(name).places.size > selection.FEW]
    halves = [_half(plot(post, "intervals", name), f"Intervals of {name}") for name in arrays[:_MOST_ARRAYS]]
    yield Shelf("Intervals by group", "", "halves", halves)
    paired = [element.name for element in leading if element.draws(post).std()][:_MOST_PAIRED]
    if len(paired) > 1:
        figure = plot(post, "pairs", paired)
        caption = "A slanted cloud means that the data tell less about each than about a blend of the two."
        yield Shelf(
            "Pairs", caption, "halves" if len(paired) < 4 else "square", [image(figure, "Pairs of draws")]
        )
    for response in outcomes(post.model)[:1]:
        with contextlib.suppress(InputError):  # the family may have no mean
            names = curve.used_predictors(post, response)[:_MOST_CURVES]
            curves = [_half(plot(post, "curve", name), f"{response} against {name}") for name in names]
            yield Shelf("The fit", "", "halves", curves)


def workings(post: Posterior) -> Iterator[Shelf]:
    kinds = suited(post)
    if "rank" in kinds:
        names = [element.name for element in selection.leading(post, None)[:_MOST_TRACED]]
        caption = "Chains that agree overlap in their traces, and have level histograms of ranks."
        yield Shelf("Chains", caption, "wide", [image(plot(post, k, names), k) for k in ("trace", "rank")])
    elif kinds[0] != "running":
        figure = plot(post)
        size = "square" if len(figure.axes) == 1 else "wide"
        yield Shelf("The method at work", "", size, [image(figure, post.method)])

"""Which pictures a report has, each as an image that the page carries within it."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from tractable.checking.predictive import PredictiveCheck
from tractable.effects.response import Response
from tractable.errors import InputError, UnreliableError
from tractable.plots import canvas, curve, marginals, selection, survival
from tractable.plots.effects import legend
from tractable.plots.kinds import plot, suited
from tractable.results import FittedModel

_MOST_DENSITIES, _MOST_ARRAYS, _MOST_PAIRED = 12, 6, 3
_MOST_CURVES, _MOST_CHECKED, _MOST_TRACED = 6, 3, 6


class Image(NamedTuple):
    address: str
    description: str


class ImageGroup(NamedTuple):
    title: str
    caption: str
    size: str
    """A class in the style sheet."""
    images: list[Image]


def image(figure: Figure, description: str) -> Image:
    figure.suptitle("").set_in_layout(False)  # the page has its own headings
    content = base64.b64encode(canvas.encoded(figure, "svg")).decode()
    return Image(f"data:image/svg+xml;base64,{content}", description)


def _tiles(figure: Figure, description: str) -> Iterator[Image]:
    """A picture for each panel, so that they can flow down a narrow screen. Fixed margins halve the time."""
    figure.legends.clear()
    figure.set_layout_engine(None)
    figure.set_size_inches(3.3, 2.1)
    for ax in figure.axes:
        left = 0.22 if len(ax.get_yticks()) else 0.08 if ax.get_ylabel() else 0.05
        ax.set_position((left, 0.22, 0.95 - left, 0.68))
        for other in figure.axes:
            other.set_visible(other is ax)
        yield image(figure, f"{description}: {ax.get_xlabel()} {ax.get_ylabel()}".strip())


def _half_width(figure: Figure, description: str) -> Image:
    rows = len(figure.axes[0].get_yticks())
    figure.set_size_inches(4.9, max(3.4, 1.2 + 0.18 * rows))
    legend(figure)
    return image(figure, description)


def posterior(post: FittedModel) -> Iterator[ImageGroup]:
    leading = selection.leading(post, None)
    shown = leading[:_MOST_DENSITIES]
    kinds = ["prior" if marginals.has_prior(post, element) else "density" for element in shown]
    caption = "Blue: the posterior, with its median and central 95%."
    caption += " Dashed: the prior, on the same scale." * ("prior" in kinds)
    caption += f" These are the first {len(shown)} of {len(leading):,}." * (len(shown) < len(leading))
    tiles = [x for kind, its in zip(kinds, shown) for x in _tiles(plot(post, kind, its.name), "Density")]
    yield ImageGroup("Densities", caption, "tiles", tiles)
    arrays = [name for name in post.reported if post.model.quantity(name).places.size > selection.FEW]
    halves = [
        _half_width(plot(post, "intervals", name), f"Intervals of {name}") for name in arrays[:_MOST_ARRAYS]
    ]
    yield ImageGroup("Intervals by group", "", "halves", halves)
    parameters = [element for element in leading if element.variable in post.model.parameters]
    paired = [element.name for element in parameters if np.ptp(element.draws(post))][:_MOST_PAIRED]
    pairs = [_half_width(plot(post, "pairs", paired), "Pairs of draws")] if len(paired) > 1 else []
    yield ImageGroup("Pairs of draws", "", "halves", pairs)


def curves(post: FittedModel, response: Response) -> ImageGroup:
    images = []
    for term in curve.terms(response)[:_MOST_CURVES]:
        with contextlib.suppress(InputError, UnreliableError), np.errstate(all="ignore"):
            figure = curve.of_terms(post, response, [term])
            images.append(_half_width(figure, f"{response.name} against {' and '.join(term)}"))
    caption = f"The {response.title}, averaged over any other predictors: medians and 95% intervals."
    return ImageGroup("", caption, "halves", images)


def replicates(check: PredictiveCheck) -> ImageGroup:
    names = list(check.replicates)[:_MOST_CHECKED]
    tiles = [x for name in names for x in _tiles(check.plot(name), "Replicates")]
    return ImageGroup(
        "", "Orange: the data. Blue: their replicates; a band holds 90% of them.", "tiles", tiles
    )


def kaplan_meier(post: FittedModel, response: Response | None) -> Iterator[ImageGroup]:
    if response and survival.is_censored_lifetime(response):
        figure = survival.draw(post, None, response.name)
        caption = (
            "Steps: Kaplan-Meier curves of the data. Dashed: their replicates; a band holds 90% of them."
        )
        size = "square" if len(figure.axes) == 1 else "wide"
        yield ImageGroup("", caption, size, [image(figure, "Kaplan-Meier curves")])


def workings(post: FittedModel) -> Iterator[ImageGroup]:
    kinds = suited(post)
    if "rank" in kinds:
        names = [element.name for element in selection.leading(post, None)[:_MOST_TRACED]]
        caption = "Colours tell chains apart. Those that agree overlap, and have level histograms of ranks."
        tiles = [x for kind in ("trace", "rank") for x in _tiles(plot(post, kind, names), kind.title())]
        yield ImageGroup("Chains", caption, "tiles", tiles)
    elif kinds[0] != "running":
        figure = plot(post)
        size = "square" if len(figure.axes) == 1 else "wide"
        yield ImageGroup("The method at work", "", size, [image(figure, post.method)])

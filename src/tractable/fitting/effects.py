"""What `post.means` and `post.contrast` return."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tractable.effects import Estimands

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Effects(Estimands):
    """Draws of means or contrasts. `effects["drug"]` has those of one row of the summary."""

    def plot(self, prob: float = 0.95) -> Figure:
        """Medians and central intervals. The first of `by` is on the axis, and the next has colours."""
        from tractable.plots.effects import draw

        return draw(self, prob)

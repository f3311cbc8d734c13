"""Files of earlier formats, rewritten in memory as the current format would hold the same fit.

Whatever must be known of an earlier release's rules is in this package, so that front ends have only today's.
"""

from __future__ import annotations

from collections.abc import Callable

from tractable.results.storage.netcdf import Contents

_FROM_VERSION_1: dict[str, Callable[[Contents], Contents]] = {}
"""By the language of the saved model."""


def migrated(contents: Contents) -> Contents:
    if contents.version == 1 and (step := _FROM_VERSION_1.get(contents.manifest["model"]["language"])):
        contents = step(contents)
    return contents

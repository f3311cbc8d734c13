"""Variables that a front end declares in place of those that the user knows, such as a centred intercept."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tractable.graph import Naming, Site


@dataclass(frozen=True, eq=False)
class Proxy(Naming):
    known_as: tuple[str, ...] = ()
    """The derived quantities, in the summary, that this variable settles."""


def known_names(names: Iterable[str], sites: Sequence[Site]) -> list[str]:
    """The names, with each proxy replaced by what it stands for."""
    proxies = {site.name: site.naming.known_as for site in sites if isinstance(site.naming, Proxy)}
    return list(dict.fromkeys(known for name in names for known in proxies.get(name, (name,))))


def declared_names(names: Iterable[str], sites: Sequence[Site]) -> list[str]:
    """The inverse of `known_names`."""
    proxies = [site.naming for site in sites if isinstance(site.naming, Proxy)]
    declared = ([proxy.name for proxy in proxies if name in proxy.known_as] or [name] for name in names)
    return list(dict.fromkeys(name for group in declared for name in group))

"""The inverse of each link."""

from __future__ import annotations

from collections.abc import Callable

from tractable import expressions as ex
from tractable.expressions import Node, special

INVERSE_LINKS: dict[str, Callable[[Node], Node]] = {
    "identity": lambda x: x,
    "log": ex.exp,
    "inverse": lambda x: 1 / x,
    "logit": ex.expit,
    "probit": ex.ndtr,
    "cloglog": lambda x: ex.exp(ex.log_inverse_cloglog(x)),
    "tan_half": lambda x: 2 * special.arctan(x),
}
OF_PROBABILITIES = ("logit", "probit", "cloglog")

"""Regression models as formulas, in the notation of lme4 and brms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tractable.distributions.base import Distribution
from tractable.errors import InputError
from tractable.frontends.formula import nonlinear, parts
from tractable.frontends.formula.joint import joined
from tractable.frontends.formula.model import FormulaModel, coding_of, fitted_rows
from tractable.frontends.formula.parser import parse
from tractable.frontends.formula.priors import read_prior
from tractable.frontends.formula.residuals import Residuals

__all__ = ["FormulaModel", "Residuals", "coding_of", "fitted_rows", "formula"]


def formula(
    text: str | Sequence[str],
    *more: str,
    family: str = "normal",
    link: str | None = None,
    priors: Mapping[str, Distribution | str | float] | None = None,
    drop_missing: bool = False,
    nl: bool = False,
) -> FormulaModel:
    """A regression model, such as `"Reaction ~ Days + (Days | Subject)"`.

    Further formulas, such as `"sigma ~ x"`, are for the family's other parameters; they may also follow
    a semicolon. `priors` replaces default priors by name, each with a distribution, its text, or a number
    that fixes the parameter. `drop_missing` leaves out the rows that lack a predictor. With `nl` the
    right side is arithmetic, as in `"y ~ a * exp(b * x)", "a + b ~ 1"`, and its parameters need priors.
    Several responses are `"mvbind(y, z) ~ x"`, or `"bf(y ~ x) + bf(z ~ w, family=poisson)"`.
    """
    texts = [*(text if isinstance(text, list | tuple) else [text]), *more]
    for part in texts:
        if not isinstance(part, str):
            raise InputError(
                f"A formula is text, such as 'y ~ x', not a {type(part).__name__}. Data go to tr.fit."
            )
    if not isinstance(priors, Mapping | None):
        raise InputError(f"priors is {priors!r}, but must go by name, as in priors={{'x': tr.Normal(0, 1)}}.")
    whole = "; ".join([*map(str, texts), *["nl = TRUE"] * bool(nl)])
    written, rescor = parts.written(parse(whole, "The formula"))
    read = parts.read_all(written, family, link)
    fixed = {name: value for part in read for name, value in part.fixed.items()}
    given = {str(name): read_prior(name, prior) for name, prior in {**fixed, **(priors or {})}.items()}
    for part in read:
        given = nonlinear.by_coefficient(given, part.statement)
    if len(read) > 1:
        return joined(whole, read, given, drop_missing, rescor)
    return FormulaModel(whole, read[0].statement, read[0].family, read[0].link, given, drop_missing)

"""What to write instead, when a model does something that a random variable cannot do."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
import traceback
from collections.abc import Callable
from typing import NoReturn

from tractable import distributions
from tractable.errors import InputError, suggestion
from tractable.expressions import Node
from tractable.frontends.python.numpy_calls import CALLS
from tractable.graph import listing, names

INDEXING_ADVICE = "To index a plain array by a variable, assign it first: m.table = array."
_LIBRARIES = ("numpy", "scipy", "pandas", "jax")
_INSTEAD = {
    "softmax": "tr.softmax",
    "log_softmax": "np.log(tr.softmax(x))",
    "logsumexp": "tr.logsumexp",
    "expm": "tr.expm",
    "softplus": "np.logaddexp(0, x)",
    "isnan": "it on the data: a scan can take that mask, and np.nan_to_num of the data, as sequences",
    **{name: f"np.linalg.{name}" for name in ("cholesky", "inv", "solve", "norm", "det")},
}


def library_caller() -> str | None:
    """The function of a library that the model called, if that is what asks for an array."""
    caller = None
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        package, function = frame.f_globals.get("__name__", "").partition(".")[0], frame.f_code.co_name
        if package in _LIBRARIES:
            wrapped = (value.__name__ for value in frame.f_locals.values() if inspect.isfunction(value))
            caller = f"{package}'s {next(wrapped, function) if 'wrapper' in function else function}"
        elif package != "tractable":
            break
    return caller


def refuse_call(function: str, x: Node) -> NoReturn:
    name = function.split()[-1].lstrip(".")
    hint = f" Use {_INSTEAD[name]}." if name in _INSTEAD else suggestion(name, CALLS)
    sources = listing(names(x.symbols))
    raise InputError(f"{function} cannot be applied to a random variable ({sources}).{hint}")


def refuse_unassigned_likelihood(function: Callable[..., object]) -> None:
    """For a model that observes nothing. Elsewhere a bare `Normal(..., observed=y)` declares a variable."""
    try:
        lines, start = inspect.getsourcelines(function)
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except (OSError, TypeError, SyntaxError):
        return
    for call in (statement.value for statement in ast.walk(tree) if isinstance(statement, ast.Expr)):
        if isinstance(call, ast.Call) and any(keyword.arg == "observed" for keyword in call.keywords):
            raise InputError(
                f"The distribution on line {start + call.lineno - 1} is not part of the model, so nothing "
                "is observed. Assign it, as in m.y = tr.Normal(..., observed=y)."
            )


def advice_for(error: Exception) -> str:
    """For the mistakes whose complaint comes from Python or NumPy, in their terms."""
    text = str(error)
    if any(f"'{name}'" in text for name in (*distributions.FAMILIES, "AR", "MarkovChain", "RandomWalk")):
        return " Assign a distribution to a name, as in m.a = tr.Normal(0, 1), and compute with m.a."
    miscalled = re.match(r"(\w+)(\.__init__\(\)| has no argument '\w+'\.$)", text)
    if miscalled and (family := getattr(distributions, miscalled[1], None)):
        parameters = list(inspect.signature(family).parameters.values())[:-1]
        spelt = (p.name + "=" * (p.kind is p.KEYWORD_ONLY) for p in parameters)
        return f" {family.__name__} takes {', '.join(spelt)}."
    if any(words in text for words in ("used as indices", "only integers, slices", "from dtype('O')")):
        return f" {INDEXING_ADVICE}"
    if "setting an array element" in text or "loop of ufunc" in text:
        return " A plain array cannot hold a variable: use np.stack, np.concatenate or np.where."
    return ""

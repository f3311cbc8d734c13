"""A model as a statistician would write it, read off the graph so that it serves every front end."""

from tractable.report.notation.statements import Notation, Statement
from tractable.report.notation.typeset import Math

__all__ = ["Math", "Notation", "Statement"]

"""Counts the lines of Python that a call runs, and ends one that runs too many.

An adaptive solver that is sent to absurd parameters may never return. Lines are counted, and not seconds, so
that a seed gives the same draws on any machine.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

from tractable import runtime

_LINES_A_CHECKPOINT = 4096


class _Abandoned(BaseException):
    """Like KeyboardInterrupt, it passes the function's own `except Exception`."""


class Effort:
    def __init__(self, most_lines: float = math.inf) -> None:
        self.lines, self._most_lines, self.is_abandoned = 0, most_lines, False

    def run(self, call: Callable[[], Any]) -> Any:
        """What the call returns, or minus infinity if it was abandoned."""
        lines = 0

        def count(*_: Any) -> Any:
            nonlocal lines
            lines += 1
            if not lines % _LINES_A_CHECKPOINT and (lines > self._most_lines or _is_time_up()):
                self.is_abandoned = True
                raise _Abandoned
            return count

        debugger = sys.gettrace()
        try:
            sys.settrace(count)
            returned = call()
        except BaseException as error:  # compiled code may turn the exception into one of its own
            if not self.is_abandoned or isinstance(error, KeyboardInterrupt):
                raise
        finally:
            sys.settrace(debugger)
            self.lines = lines
        return -math.inf if self.is_abandoned else returned


def _is_time_up() -> bool:
    try:
        runtime.checkpoint()
    except runtime.OutOfTimeError:
        return True
    return False

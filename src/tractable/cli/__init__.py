"""The `tractable` command."""

from __future__ import annotations

import _thread
import argparse
import contextlib
import gc
import io
import os
import sys
import threading
from collections.abc import Sequence

from tractable import __version__
from tractable.cli import check, compare, crosscheck, effects, explain, explore, fit, predict, summary
from tractable.cli.output import FailureWithOutput
from tractable.errors import InputError, UnreliableError
from tractable.progress import say
from tractable.results.tables import printable

BAD_INPUT, UNRELIABLE, INTERRUPTED = 2, 3, 130
COMMANDS = [explore, explain, fit, summary, check, compare, predict, effects, crosscheck]


def _interrupt_again(lost: sys.UnraisableHookArgs) -> None:
    """Python drops a Ctrl-C that lands in a callback of the garbage collector, or in a finaliser."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


def _print(output: str) -> None:
    if sys.stdout is None:
        raise InputError("Cannot write the output: stdout is closed.")
    try:
        print(output, flush=True)
    except BrokenPipeError:  # as in `tractable fit ... | head`, whose reader has what it wants
        pass
    except OSError as error:
        raise InputError(f"Cannot write the output: {error.strerror or error}.") from None


def _discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    os.set_inheritable(descriptor, True)


def _drop_unwritable_text() -> None:
    """Python would try it again at exit, complain, and change the exit status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            _discard(stream.fileno())


def _parse(parser: argparse.ArgumentParser, arguments: Sequence[str] | None) -> argparse.Namespace:
    """The parser would ignore a failure to print its help or the version."""
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            return parser.parse_args(arguments)
    except SystemExit as stop:
        if not stop.code:
            _print(printed.getvalue().rstrip())
        raise


def _run(options: argparse.Namespace) -> None:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # what the user's code prints must not spoil the JSON
            output = options.run(options)
    except FailureWithOutput as failure:
        try:
            _print(failure.output)
        except InputError as error:
            raise InputError(f"{failure}\n  {error}") from None
        raise
    _print(output)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tractable",
        description="Bayesian inference: integrate out what can be, sample the rest, check the answer.",
        epilog="Exit status: 0 for an answer, 2 for bad input, 3 for no reliable answer.",
    )
    parser.add_argument("--version", action="version", version=f"tractable {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.register(commands)
    if arguments is None:  # the process is ours
        gc.freeze()  # or a collection, in the fit or at exit, walks all that was imported
        sys.unraisablehook = _interrupt_again
        if sys.stderr is None:  # workers need one, and a file that we write must not take its number
            _discard(2)
            sys.stderr = os.fdopen(2, "w", errors="backslashreplace", closefd=False)
        if isinstance(sys.stdout, io.TextIOWrapper):  # a label may lie outside the terminal's encoding
            sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(_parse(parser, arguments))
    except (InputError, UnreliableError) as error:
        say(f"tractable: {printable(str(error))}")
        return BAD_INPUT if isinstance(error, InputError) else UNRELIABLE
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        if arguments is None:
            _drop_unwritable_text()
    return 0

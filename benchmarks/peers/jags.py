"""JAGS on `model.bug` itself, driven through its terminal.

One chain runs, and its sampling time is halved: two chains on two cores would each pay for
set-up, then share the draws. The process's start is not timed. Writing the draws is, as if each
chain had been thinned to `FEWEST_DRAWS`.
"""

import json
import os
import pty
import subprocess
import tempfile
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import memory
from corpus import Case
from engines import executable
from peers import CHAINS, FEWEST_DRAWS, WARM_UP, Peer, Progress, read_data

START_VALUES = {
    "gauss_mixture": lambda d: {"mu_unsorted": np.quantile(d.y, [0.25, 0.75]), "z": 1 + (d.y > d.y.mean())},
    "hmm": lambda d: {"mu": np.quantile(d.y, [0.1, 0.9]), "z": 1 + (d.y > d.y.mean())},
    "veteran_weibull": lambda d: {"time": np.where(d.censored, d.followup + 1, np.nan), "shape": 1},
}


def r_dump(variables: dict) -> str:
    """Arrays in the format of R's `dump`, which is what the terminal reads."""
    lines = []
    for name, value in variables.items():
        array = np.asarray(value, dtype=float)
        numbers = ",".join(map(repr, array.ravel(order="F").tolist())).replace("nan", "NA")
        text = f"c({numbers})"
        if array.ndim > 1:
            text = f"structure({text}, .Dim = c{array.shape})"
        lines.append(f'"{name}" <- {text}\n')
    return "".join(lines)


def start_values(case: Case, data_file: Path) -> str:
    """From the case's `inits.R`, which defines a function `inits` of the data, if it has one."""
    if not (script := case.folder / "inits.R").exists():
        return r_dump(START_VALUES[case.name](read_data(data_file))) if case.name in START_VALUES else ""
    # Its modules are left to the variants.
    program = """files <- commandArgs(TRUE); set.seed(1); load.module <- list; source(files[1])
        cat(jsonlite::toJSON(inits(jsonlite::fromJSON(files[2])), digits = NA, na = "null"))"""
    rscript = executable("RSCRIPT", ".venv-lme4/bin/Rscript", "Rscript")
    return r_dump(json.loads(subprocess.check_output([rscript, "-e", program, script, data_file])) or {})


class Terminal:
    def __init__(self, keyboard: int, process: subprocess.Popen, folder: Path):
        self.keyboard, self.process, self.folder = keyboard, process, folder

    def __call__(self, *commands: str) -> float:
        """Run the commands and return the seconds they took. The answer to `pwd` marks their end."""
        start = time.perf_counter()
        os.write(self.keyboard, "\n".join([*commands, "pwd\n"]).encode())
        output = []
        for line in self.process.stdout:
            if line.rstrip().endswith(str(self.folder)):
                break
            output.append(line)
        seconds = time.perf_counter() - start
        message = "".join(output)
        if self.process.poll() is not None or any(word in message.lower() for word in ("error", "fail")):
            raise RuntimeError(message[-300:])
        return seconds

    def draws(self) -> dict[str, np.ndarray]:
        values = np.loadtxt(self.folder / "CODAchain1.txt", usecols=1)
        index = (line.split() for line in (self.folder / "CODAindex.txt").read_text().splitlines())
        return {name: values[None, int(first) - 1 : int(last)] for name, first, last in index}


@contextmanager
def terminal(case: Case, data_file: Path, seed: int) -> Iterator[Terminal]:
    """A JAGS process, in a folder that holds the data and start values."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, data = Path(scratch).resolve(), read_data(data_file)
        start = start_values(case, data_file)
        generator = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed}\n'
        (folder / "data.R").write_text(r_dump(vars(data)))
        (folder / "start.R").write_text(start + generator)
        keyboard, stdin = pty.openpty()  # from a pipe, JAGS runs nothing until the input ends
        tty.setraw(stdin)
        with subprocess.Popen(
            [executable("JAGS", ".venv-jags/bin/jags", "jags")],
            cwd=folder,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                yield Terminal(keyboard, process, folder)
            finally:
                process.kill()
                os.close(keyboard)
                os.close(stdin)


class Engine(Peer):
    variants = ("glm", "plain")  # the glm module updates a linear predictor's coefficients in one block

    def fit(self, data: Path, variant: str, seed: int) -> Iterator[Progress]:
        with terminal(self.case, data, seed) as jags:
            jags(*["load glm"] * (variant == "glm"))  # also waits for the process to start
            setup = jags(
                f'model in "{self.case.model}"',
                'data in "data.R"',
                "compile",
                'parameters in "start.R"',
                "initialize",
                f"update {WARM_UP}, by(0)",  # adapts during the first half
                *(f"monitor {name}" for name in self.case.variables),
            )
            count, sampling = 0, 0.0
            while True:
                batch = count or FEWEST_DRAWS
                sampling += jags(f"update {batch}, by(0)")
                count += batch
                writing = jags("coda *") * FEWEST_DRAWS / count
                yield Progress(
                    setup + writing, sampling / CHAINS, jags.draws(), memory.peak_of(jags.process.pid)
                )

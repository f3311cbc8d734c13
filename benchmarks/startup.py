"""Time the whole `tractable fit` command on a one-parameter model against importing NumPy and SciPy."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from engines import tractable_command

MODEL = "model {\n  theta ~ dbeta(1, 1)\n  y ~ dbin(theta, n)\n}\n"
DATA = '{"y": 7, "n": 20}'
IMPORTS = "import numpy, scipy.special, scipy.linalg"


def wall_time(command: list) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=11, metavar="N", help="runs of each (default: 11)")
    repeats = max(1, parser.parse_args().repeats)
    tractable = shutil.which(tractable_command()) or sys.exit("the tractable command is not installed")
    python = Path(tractable).with_name("python")  # the same environment, so the same NumPy
    with tempfile.TemporaryDirectory() as folder:
        model, data = Path(folder, "model.bug"), Path(folder, "data.json")
        model.write_text(MODEL)
        data.write_text(DATA)
        commands = (
            [tractable, "fit", model, data],
            [python if python.exists() else sys.executable, "-c", IMPORTS],
        )
        # The commands alternate, so that drift falls on both. The first round only loads the files.
        rounds = [[wall_time(command) for command in commands] for _ in range(repeats + 1)][1:]
    fit, imports = map(statistics.median, zip(*rounds))
    print(f"{fit:.3f} s  tractable fit\n{imports:.3f} s  {IMPORTS}\nratio of medians: {fit / imports:.2f}")


if __name__ == "__main__":
    main()

"""CmdStan, compiled against its precompiled header, with a process for each chain as CmdStanPy runs it."""

import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import memory
from corpus import Case
from engines import executable
from models import model_of, stan_program_of
from peers import CHAINS, RUN_LENGTHS, WARM_UP, Peer, Progress, element_name, is_judged


def read_chain(path: Path) -> tuple[dict[str, np.ndarray], float]:
    """The draws by element, and the seconds that CmdStan says they took."""
    text = path.read_text()
    header, *rows = (line for line in text.splitlines() if line and not line.startswith("#"))
    names = (name.split(".") for name in header.split(","))
    columns = zip(names, np.loadtxt(rows, delimiter=",").T, strict=True)
    draws = {element_name(name, index): column for (name, *index), column in columns if is_judged(name)}
    return draws, float(re.search(r"# +(\S+) seconds \(Sampling\)", text)[1])


def compile_program(source: Path, program: Path) -> None:
    home = executable("CMDSTAN", ".venv-cmdstan/bin/cmdstan", "")
    if not home:
        raise SystemExit("CmdStan is missing: run benchmarks/install.sh, or set CMDSTAN to its folder.")
    shutil.copy(source, program.with_suffix(".stan"))
    subprocess.run(["make", "--silent", "-C", home, program], check=True, stdout=subprocess.DEVNULL)


def run_chains(program: Path, data: Path, settings: str, stderr: int | None = None) -> Progress:
    command = [
        program,
        "sample",
        f"num_warmup={WARM_UP}",
        *settings.split(),
        "data",
        f"file={data}",
        "output",
        "refresh=0",
    ]
    outputs = {chain: program.with_suffix(f".{chain}.csv") for chain in range(1, CHAINS + 1)}
    start = time.perf_counter()
    processes = [
        subprocess.Popen([*command, f"file={path}", f"id={chain}"], stdout=subprocess.DEVNULL, stderr=stderr)
        for chain, path in outputs.items()
    ]
    try:
        if any(process.wait() for process in processes):
            raise RuntimeError("a chain of CmdStan's failed")
    finally:
        for process in processes:
            process.kill()
    seconds = time.perf_counter() - start
    chains, sampling = zip(*map(read_chain, outputs.values()), strict=True)
    values = {name: np.array([chain[name] for chain in chains]) for name in chains[0]}
    # The C++ compiler needs far more memory than both chains.
    return Progress(seconds - max(sampling), max(sampling), values, memory.largest_child_peak())


class Engine(Peer):
    @staticmethod
    def applies(case: Case) -> bool:
        return stan_program_of(case) is not None

    def __init__(self, case: Case):
        super().__init__(case)
        self.model, self.scratch = model_of(case), tempfile.TemporaryDirectory()
        self.program = Path(self.scratch.name) / "model"
        self.variants = ("diag_e", "dense_e") if self.model.dense or self.model.correlated else ("diag_e",)

    def compile(self) -> None:
        compile_program(stan_program_of(self.case), self.program)

    def fit(self, data: Path, variant: str, seed: int) -> Iterator[Progress]:
        for draws in RUN_LENGTHS:
            yield self.sample(data, variant, seed, draws)

    def sample(self, data: Path, metric: str, seed: int, draws: int) -> Progress:
        settings = (
            f"num_samples={draws} adapt delta={self.model.target_accept} "
            f"algorithm=hmc metric={metric} random seed={seed}"
        )
        return run_chains(self.program, data, settings)

"""Procedures in native code and under NumPy, and when each is chosen."""

import gc
import itertools
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from guest.fits import fit
from scipy import stats

import tractable as tr
from tractable import expressions as ex
from tractable import native, runtime
from tractable.expressions.procedures import Assign, Draw, For, Interpreter, Shared, Subroutine, While
from tractable.native import machine
from tractable.native.running import NativeRunner


@pytest.fixture(params=["numpy", "native"])
def runner_for(request):
    kind = Interpreter if request.param == "numpy" else lambda *x: NativeRunner(*x, machine.host())
    return lambda body, chains: kind(body, chains, np.random.default_rng(0))


def test_an_assignment_reads_the_values_from_before_it(runner_for):
    a, b, total = ex.Symbol("a", (200,)), ex.Symbol("b", (200,)), ex.Symbol("total")
    values = {a: ex.exp(b[::-1] / 9) - total, b: a[::-1], total: ex.sum_over(a * b)}
    runner, (x, y) = runner_for([Assign(values)], 11), np.random.default_rng(1).normal(size=(2, 11, 200))
    runner[a], runner[b], runner[total] = x, y, np.ones(11)
    runner.run(0)
    np.testing.assert_allclose(runner[a], np.exp(y[:, ::-1] / 9) - 1, atol=1e-14)
    np.testing.assert_array_equal(runner[b], x[:, ::-1])
    np.testing.assert_allclose(runner[total], (x * y).sum(1))


def test_loops_tables_and_subroutines(runner_for):
    n, steps, unfinished, count = ex.Symbol("n"), ex.Symbol("steps"), ex.Symbol("unfinished"), Shared("count")
    factor, is_even = Shared("factor"), ex.equal(ex.floor(n / 2), n / 2)
    test = Subroutine([Assign({unfinished: n > 1})])
    step = Assign(
        {n: ex.where(unfinished, ex.where(is_even, n / 2, 3 * n + 1), n), steps: steps + unfinished}
    )
    body = [Assign({n: n * factor, steps: 0}), test, While(unfinished, [step, test])]
    runner = runner_for([For(count, body, [n, steps, factor])], 3)
    runner[count], runner[n], runner[factor] = 2, [[1, 3], [27, 7], [6, 1]], [1, 2]
    runner.reserve(2, steps)
    runner.run(0)
    assert runner[steps].tolist() == [[0, 8], [111, 17], [8, 1]]  # Collatz's


def test_variates_have_their_distributions(runner_for):
    x = {family: ex.Symbol(family, (500,)) for family in ("uniform", "normal", "gamma")}
    runner = runner_for(
        [Assign({x["gamma"]: 2.5}), *(Draw(symbol, family) for family, symbol in x.items())], 16
    )
    runner.run(0)
    for symbol, family in zip(x.values(), (stats.uniform, stats.norm, stats.gamma(2.5))):
        assert len(np.unique(runner[symbol])) == 8000
        assert stats.kstest(runner[symbol].ravel(), family.cdf).pvalue > 1e-4


def test_a_count_cannot_lead_past_a_table():
    count, row, total = Shared("count"), ex.Symbol("row"), ex.Symbol("total")
    body = [Assign({total: 0}), For(count, [Assign({total: total + row})], [row])]
    runner = NativeRunner(body, 2, np.random.default_rng(0), machine.host())
    for turns, expected in [(1e300, 3), (np.nan, 0), (-5, 0)]:
        runner[count], runner[row] = turns, np.ones((2, 3))
        runner.run(0)
        assert runner[total].tolist() == [expected] * 2


def test_an_endless_loop_returns_to_see_the_deadline(runner_for, monkeypatch):
    ticks, x = itertools.count(), ex.Symbol("x")
    monkeypatch.setattr(runtime.time, "monotonic", lambda: next(ticks))
    runner = runner_for([Assign({x: 1}), While(x, [Assign({x: x + 1})])], 8)
    with runtime.time_limit(3), pytest.raises(runtime.OutOfTimeError):
        runner.run(0)
    assert 1 < runner[x][0] < 1e8


def test_one_long_sum_returns_to_see_the_deadline(monkeypatch):
    x, total, rows = ex.Symbol("x"), ex.Symbol("total"), np.linspace(-1, 1, 1_000_003)
    body = [Assign({total: ex.sum_over(ex.exp(x * rows))})]
    runner, checks = NativeRunner(body, 1, np.random.default_rng(0), machine.host()), itertools.count()
    monkeypatch.setattr(runtime, "checkpoint", lambda: next(checks))
    runner[x] = np.ones(1)
    runner.run(0)
    assert next(checks) >= 4
    np.testing.assert_allclose(runner[total], np.exp(rows).sum())


def test_a_program_is_compiled_once_that_would_have_paid():
    x = ex.Symbol("x", (2000,))
    program, points = native.SelfCompiling([x], [ex.sum_over(ex.softplus(x))]), np.ones((2000, 2000))
    is_native = []
    for _ in range(20):
        np.testing.assert_allclose(program.batched(2000, points)[0], 2000 * np.log1p(np.e))
        is_native.append(program._native is not None)
    assert not is_native[0] and is_native[-1]


def test_compiled_code_is_freed_with_its_fit(monkeypatch):
    made, compile_here = [], machine.Machine.compile

    def watched(*arguments):
        made.append(weakref.ref(executable := compile_here(*arguments)))
        return executable

    monkeypatch.setattr(machine.Machine, "compile", watched)
    post = fit("hmc")
    assert made
    del post
    gc.collect()
    assert not any(executable() for executable in made)


def test_a_black_box_is_never_compiled(monkeypatch):
    monkeypatch.delattr(machine.Machine, "compile")
    post = tr.fit(tr.density(lambda x: -float(x @ x) / 2, x=tr.real(2)), method="nuts", ess=200, seed=1)
    row = post.summary().iloc[0]
    assert abs(row["mean"]) < 4.5 * row.mcse


FORBIDDEN = """
import ctypes, sys
if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):  # PR_SET_MDWE: no memory may become executable
    sys.exit(77)
from guest.fits import fit
from tractable.native.machine import host
assert host() is None
print(*(fit(name).summary().loc["slope", ["mean", "mcse"]].tolist() for name in ("hmc", "gibbs")), sep=",")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it uses a call of Linux")
def test_where_executable_memory_is_forbidden_numpy_serves():
    done = subprocess.run(
        [sys.executable, "-c", FORBIDDEN], cwd=Path(__file__).parents[1], capture_output=True
    )
    if done.returncode == 77:
        pytest.skip("this kernel cannot forbid it")
    assert done.returncode == 0, done.stderr
    reference = fit("importance", ess=5000).summary().loc["slope"]
    for mean, error in eval(done.stdout):
        assert abs(mean - reference["mean"]) < 4.5 * np.hypot(error, reference.mcse)

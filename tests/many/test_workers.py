"""Local processes and a Dask cluster give the serial answers, whatever dies."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, Future

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import tractable as tr
from tractable.cli import main
from tractable.many.job import fit_batch
from tractable.many.pools import Processes

BUGS = "model { a ~ dnorm(0, 1); for (i in 1:N) { y[i] ~ dpois(exp(a + 0.4 * x[i])) } }"
SCRIPT = """
import pathlib, sys, time
import numpy as np, tractable as tr

@tr.model
def sales(m, shop, x, y):
    label = shop.column.labels()[0]
    with open(FOLDER / "built", "a") as file:
        print(label, file=file)
    while label == "s09" and (FOLDER / "hold").exists():
        time.sleep(0.02)
    m.a = tr.Normal(0, 2)
    m.b = tr.Normal(0, 1)
    m.y = tr.Poisson(np.exp(m.a + m.b * x), observed=y)

FOLDER = pathlib.Path(__file__).parent
where = {"client": sys.argv[1]} if sys.argv[1:] else {"workers": 2}
tr.fit_many(sales, FOLDER / "shops.csv", "shop", out=FOLDER / "out", **where).to_pickle(FOLDER / "frame")
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "local_directory": tmp_path_factory.mktemp("dask"),
    }
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_every_front_end_reaches_a_cluster(client, shops):
    data = {**shops[shops.shop < "s03"]}
    data["N"], prior = len(data["y"]), tr.HalfNormal(3)

    @tr.model
    def python(m, y):
        m.rate = prior
        m.y = tr.Poisson(m.rate, observed=y)

    for model in (
        python,
        tr.bugs(BUGS),
        tr.formula("y ~ x", family="poisson", priors={"x": tr.Normal(0, 0.5)}),
        tr.density(lambda rate, y: np.sum(y * np.log(rate) - rate), rate=tr.positive()),
    ):
        frame = tr.fit_many(model, data, "shop", client=client)
        assert frame.error.isna().all()
        assert_frame_equal(frame, tr.fit_many(model, data, "shop", workers=1), check_exact=True)


def test_the_command_on_a_cluster(client, shops, tmp_path, capsys):
    shops.to_csv(tmp_path / "shops.csv", index=False)
    command = ["fit", "y ~ x", str(tmp_path / "shops.csv"), "--by", "shop", "--json"]
    answers = []
    for where in (["--scheduler", client.scheduler.address], ["--workers", "1"]):
        assert main([*command, *where]) == 0
        answers.append(json.loads(capsys.readouterr().out)["groups"])
    assert answers[0] == answers[1]


@pytest.mark.parametrize("on_cluster", [True, False])
def test_a_job_that_is_killed_resumes(on_cluster, request, shops, serial, tmp_path):
    """The script has no `__main__` guard."""
    shops.to_csv(tmp_path / "shops.csv", index=False)
    (tmp_path / "job.py").write_text(SCRIPT)
    (tmp_path / "hold").touch()
    command = [sys.executable, tmp_path / "job.py"]
    command += [request.getfixturevalue("client").scheduler.address] if on_cluster else []

    def kept():
        return {
            x["label"][0] for part in tmp_path.glob("out/parts/*.json") for x in json.loads(part.read_text())
        }

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as job:
        try:
            wait_until(lambda: len(kept()) > 2)
            children = psutil.Process(job.pid).children(recursive=True)
            sockets = [x for p in (psutil.Process(job.pid), *children) for x in p.net_connections()]
        finally:
            job.kill()
    assert not any(socket.status == psutil.CONN_LISTEN for socket in sockets)
    wait_until(lambda: not any(map(is_alive, children)))
    before = kept()
    (tmp_path / "hold").unlink()
    (tmp_path / "built").write_text("")
    subprocess.run(command, check=True, timeout=120)
    assert_frame_equal(pd.read_pickle(tmp_path / "frame"), serial, check_exact=True)
    assert "s09" not in before and before.isdisjoint(set((tmp_path / "built").read_text().split()) - {"s00"})


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_cluster_worker_is_killed(client, sales, shops, serial, tmp_path):
    def die_once(label):
        if label == "s05" and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    assert_frame_equal(tr.fit_many(sales(die_once), shops, "shop", client=client), serial, check_exact=True)
    assert (tmp_path / "died").exists()


def test_a_group_that_kills_its_process_loses_no_other(sales, shops, serial):
    frame = tr.fit_many(sales(lambda label: label == "s05" and os._exit(1)), shops, "shop", workers=2)
    assert list(frame.shop[frame.error.str.contains("died", na=False)]) == ["s05"]
    ours, theirs = (x[x.shop != "s05"].select_dtypes("number") for x in (frame, serial))
    assert np.array_equal(ours, theirs)


def test_a_model_that_cannot_travel(sales, shops):
    lock = threading.Lock()
    with pytest.raises(tr.InputError, match="workers=1"):
        tr.fit_many(sales(lambda label: lock), shops, "shop", workers=2)
    with pytest.raises(tr.InputError, match="No module named 'absent'"):
        fit_batch(b"cabsent\nmodel\n.", b"")


def test_a_cluster_without_dask(sales, shops, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(tr.InputError, match=r"tractable\[dask\]"):
        tr.fit_many(sales(), shops, "shop", client="unused")


def test_workers_that_cannot_start_end_the_job(sales, shops, monkeypatch):
    def submit(*_):
        batch = Future()
        batch.set_exception(BrokenExecutor("no interpreter"))
        return batch

    monkeypatch.setattr(Processes, "submit", submit)
    with pytest.raises(tr.UnreliableError, match=r"keep dying.*no interpreter"):
        tr.fit_many(sales(), shops, "shop", workers=2)

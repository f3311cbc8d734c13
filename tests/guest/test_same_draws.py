"""A seed gives the same bits, whatever else the process is doing or has done."""

import gc
import json
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from guest.fits import FITS, digest

import tractable as tr
from tractable import expressions as ex


@pytest.fixture(scope="module")
def alone():
    return {name: digest(name) for name in FITS}


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def printed_by(script, **environment):
    environment = os.environ | environment | {"PYTHONPATH": str(Path(__file__).parents[1])}
    output = subprocess.check_output(
        [sys.executable, "-W", "error", "-c", script], env=environment, timeout=300
    )
    return json.loads(output)


def test_in_threads(alone):
    names = sorted(2 * list(FITS))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(digest, names)) == [alone[name] for name in names]


def test_threads_that_build_one_expression_get_one_node(restless_threads):
    x = ex.Symbol("x")
    with ThreadPoolExecutor(4) as pool:
        built = list(pool.map(lambda _: [x + number / 7 for number in range(5000)], range(4)))
    assert all(len(set(nodes)) == 1 for nodes in zip(*built))


@pytest.mark.parametrize(
    ("start", "names"), [("fork", list(FITS)), ("spawn", ["threaded", "summed", "nuts"])]
)
def test_in_a_worker_after_a_fit(alone, start, names):
    script = f"""if True:
        import json, multiprocessing
        from guest.fits import digest
        digest("threaded"), digest("hmc")
        with multiprocessing.get_context({start!r}).Pool(1) as pool:
            print(json.dumps(pool.map(digest, {names})))
    """
    assert printed_by(script, PYTHONHASHSEED="1") == [alone[name] for name in names]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="a process cannot be pinned here")
def test_on_one_core_with_other_hashes_and_in_another_order(alone):
    script = """if True:
        import json, os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        from guest.fits import FITS, digest
        print(json.dumps({name: digest(name) for name in reversed(FITS)}))
    """
    assert printed_by(script, PYTHONHASHSEED="2") == alone


def test_fits_of_one_model_share_their_priors_and_keep_no_data():
    model = tr.bugs("model { a ~ dt(0, 1, 3); for (i in 1:length(y)) { y[i] ~ dpois(exp(a)) } }")
    first, second = (tr.fit(model, {"y": np.arange(rows) % 3}, seed=1) for rows in (5, 8))
    assert first.model.sites[0].log_density is second.model.sites[0].log_density
    assert first.record.target.coordinates.program is second.record.target.coordinates.program
    observed = weakref.ref(second.model.sites[1].value)
    del second
    gc.collect()
    assert observed() is None

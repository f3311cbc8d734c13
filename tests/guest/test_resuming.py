"""What a fit has to show when its time is up, how it goes on, and how a focus shortens it."""

import itertools
import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import tractable as tr
from tractable import runtime
from tractable.cli import main

TEXT = "model { p ~ dunif(0, 1); y ~ dbin(p, 20); rate ~ dgamma(2, 1); k ~ dpois(rate) }"
MODEL, DATA = tr.bugs(TEXT), {"y": 7, "k": 4}


@pytest.fixture
def stop_while_sampling(monkeypatch):
    """A progress function that puts the deadline a few readings of the clock after its next report."""
    clock = SimpleNamespace(ticks=itertools.repeat(0), stages=[])
    monkeypatch.setattr(runtime, "time", SimpleNamespace(monotonic=lambda: next(clock.ticks)))

    def progress(stage, fraction):
        if "ampling" in stage and not any("ampling" in earlier for earlier in clock.stages):
            clock.ticks = itertools.chain([0], itertools.repeat(1e6))
        clock.stages.append(stage)

    progress.stages = clock.stages
    return progress


@pytest.mark.parametrize("method", ["hmc", "nuts", "gibbs", "metropolis", "importance"])
def test_a_fit_goes_on_from_its_partial(method, stop_while_sampling):
    with pytest.raises(tr.UnreliableError, match=r"It would need about \d+ seconds? more") as caught:
        tr.fit(MODEL, DATA, method=method, ess=8000, seed=1, max_seconds=10, progress=stop_while_sampling)
    partial = caught.value.partial
    assert "UNRELIABLE" in caught.value.__notes__[0] and "UNRELIABLE" in repr(partial)
    stop_while_sampling.stages[:] = ["sampling"]
    post = partial.resume(max_seconds=10)
    assert all("ampling" in stage for stage in stop_while_sampling.stages)  # no second warm-up
    assert "UNRELIABLE" not in repr(post)
    table = post.summary()
    assert (table.ess >= 8000).all()
    assert (abs(table["mean"] - [8 / 22, 3]) < 4 * table.mcse).all()
    if method == "hmc":
        np.testing.assert_array_equal(post["p"][:4], partial["p"][:4])
        for other in (post, pickle.loads(pickle.dumps(partial))):
            with pytest.raises(tr.InputError, match="saved or pickled"):
                other.resume()


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_the_command_prints_the_table_so_far(flags, tmp_path, capsys, monkeypatch, stop_while_sampling):
    (tmp_path / "m.bug").write_text(TEXT)
    (tmp_path / "d.json").write_text(json.dumps(DATA))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "tractable.cli.fit.fit",
        lambda *args, **options: tr.fit(*args, **options | {"progress": stop_while_sampling}),
    )
    assert main(["fit", "m.bug", "d.json", "--method=hmc", "--max-seconds=10", "--out=f.nc", *flags]) == 3
    out, err = capsys.readouterr()
    assert "It would need about" in err and not (tmp_path / "f.nc").exists()
    if flags:
        assert set(json.loads(out)["unreliable_summary"]) == {"p", "rate"}
    else:
        assert out.startswith("UNRELIABLE") and "rate" in out


def test_only_the_focus_needs_the_full_size():
    model = tr.bugs("""model {
        a[1] ~ dnorm(0, 1); a[2] ~ dgamma(2, 1); k ~ dpois(a[2])
        u ~ dt(0, 1, 30); v ~ dt(u * u / 2, 25, 30); y ~ dnorm(a[1] + v, 0.01)
    }""")
    data = {"k": 4, "y": 0}
    whole = tr.fit(model, data, method="gibbs", ess=4000, seed=1)
    post = tr.fit(model, data, method="gibbs", ess=4000, focus="a[2]", seed=1)
    table = post.summary()
    assert table.ess["a[2]"] >= 4000 > table.ess.min() >= 400 and table.rhat.max() < 1.01
    assert whole.summary().ess.min() >= 4000
    assert abs(table["mean"]["a[2]"] - 3) < 4 * table.mcse["a[2]"]
    assert tr.fit(model, data, method="gibbs", ess=4000, focus=["u"], seed=1).summary().ess["u"] >= 4000


@pytest.mark.parametrize(
    ("focus", "text"), [("rat", "Did you mean 'rate'"), ("p[2]", "no element"), (3, "name")]
)
def test_a_bad_focus_is_named(focus, text):
    with pytest.raises(tr.InputError, match=text):
        tr.fit(MODEL, DATA, focus=focus)


@pytest.mark.parametrize("run", [tr.fit, tr.crosscheck])
def test_progress_is_a_flag_or_a_function(run, capsys):
    options = {"method": "hmc"} if run is tr.fit else {"methods": ["grid"]}
    for flag in (True, False):
        run(MODEL, DATA, seed=1, progress=flag, **options)
    assert not capsys.readouterr().out
    with pytest.raises(tr.InputError, match="progress is 'bar', but must be True, False, or a function"):
        run(MODEL, DATA, progress="bar")


def test_the_time_needed_follows_all_the_importance_draws_and_not_those_shown(monkeypatch):
    """Each report takes a second, and the time is up once a tenth of the draws are made."""
    fractions = []
    monkeypatch.setattr("tractable.fitting.timed.time", SimpleNamespace(monotonic=lambda: len(fractions)))
    clock = SimpleNamespace(monotonic=lambda: 1e6 * (max(fractions, default=0) > 0.1))
    monkeypatch.setattr(runtime, "time", clock)

    def progress(stage, fraction):
        if stage == "Importance sampling":
            fractions.append(fraction)

    with pytest.raises(tr.UnreliableError) as caught:
        tr.fit(MODEL, DATA, method="importance", ess=40_000, seed=1, max_seconds=10, progress=progress)
    assert 0 < caught.value.seconds_needed <= len(fractions) * (1 / fractions[-1] - 1)


def test_costly_importance_sampling_can_be_resumed_at_even_steps(monkeypatch):
    """Batches that kept growing would outlast every short `resume`, which would then never advance."""
    monkeypatch.setattr("tractable.methods.weighting.importance._cost", lambda target: 1e6)
    fractions = []

    def progress(stage, fraction):
        if stage == "Importance sampling":
            fractions.append(fraction)

    table = tr.fit(MODEL, DATA, method="importance", ess=20_000, seed=1, progress=progress).summary()
    assert np.diff([*fractions, 1]).max() < 0.1
    assert (abs(table["mean"] - [8 / 22, 3]) < 4 * table.mcse).all()

"""tr.crosscheck and its command."""

import json
from dataclasses import dataclass, replace

import pytest
from problems import BY_NAME

import tractable as tr
from tractable.cli import main
from tractable.methods import METHODS

COIN, DATA = "model { theta ~ dbeta(1, 1); y ~ dbin(theta, n) }", {"y": 7, "n": 20}


@dataclass(frozen=True)
class TooWide(tr.Grid):
    """Its draws have the right centre and the wrong spread, and its own checks pass."""

    name = "too-wide"

    def run(self, target, goal, rng):
        answer = super().run(target, goal, rng)
        centre = answer.points.mean(0)
        return replace(answer, points=centre + 1.4 * (answer.points - centre))


@pytest.fixture
def files(tmp_path):
    (tmp_path / "coin.bug").write_text(COIN)
    (tmp_path / "coin.json").write_text(json.dumps(DATA))
    return [str(tmp_path / "coin.bug"), str(tmp_path / "coin.json")]


def test_every_method_answers_and_agrees_on_the_coin():
    check = tr.crosscheck(tr.bugs(COIN), DATA, seed=1)
    assert check.runs.keys() == {"auto", *METHODS}
    assert check.agree and not check.runs["laplace"].is_exact
    assert all(run.efficiency > 0 and run.seconds > 0 for run in check.runs.values())
    assert check.summary().loc[("theta", "crude"), "mean"] == pytest.approx(0.35)
    assert check["direct"].method.startswith("closed form")
    for shown in (repr(check), check._repr_html_()):
        assert all(word in shown for word in [*METHODS, "agree within their errors", "plugging in y / n"])


@pytest.mark.parametrize("name", ["skewed", "heavy-tailed"])
def test_a_wrong_spread_is_caught_and_a_refusal_has_its_reason(name):
    check = tr.crosscheck(BY_NAME[name].model, methods=["direct", "grid", TooWide()], seed=1)
    assert check.disagreeing == ["too-wide"]
    assert "DISAGREES" in repr(check)
    assert "No answer from direct: there is no closed form" in repr(check)


def test_bad_input_is_not_listed_as_a_refusal():
    with pytest.raises(tr.InputError, match="y is 30"):
        tr.crosscheck(tr.bugs(COIN), {"y": 30, "n": 20})
    with pytest.raises(tr.InputError, match="Did you mean 'grid'"):
        tr.crosscheck(tr.bugs(COIN), DATA, methods="gird")


def test_the_command_prints_json(files, capsys):
    assert main(["crosscheck", *files, "--method", "grid", "--seed", "1", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["agree"] and list(found["methods"]) == ["auto", "grid"]
    assert found["methods"]["grid"]["summary"]["theta"]["mean"] == pytest.approx(8 / 22)
    assert found["crude"]["theta"]["value"] == pytest.approx(0.35)


def test_the_command_fails_on_disagreement(files, capsys, monkeypatch):
    monkeypatch.setitem(METHODS, "too-wide", TooWide)
    assert main(["crosscheck", *files, "--method", "too-wide", "--seed", "1"]) == 3
    assert "DISAGREES" in capsys.readouterr().out

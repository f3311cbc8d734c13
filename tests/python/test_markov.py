"""Chains of discrete states, against sums over all their paths; and a chain in continuous time."""

import itertools

import numpy as np
import pytest
from scipy import linalg, special, stats

import tractable as tr

P = np.array([[0.8, 0.15, 0.05], [0.3, 0.6, 0.1], [0.2, 0.3, 0.5]])
Y = np.array([0.1, 1.9, 1.2, -0.3, 2.4])
PATHS = np.array(list(itertools.product(range(3), repeat=5)))
STATIONARY = np.linalg.matrix_power(P, 200)[0]


def over_paths(y, first, moves):
    """The log joint density of each path and each of some values of mu, and those values."""
    mu = np.linspace(-7, 7, 281)[:, None]
    prior = np.log(first[PATHS[:, 0]]) + np.log(moves[np.arange(1, 5), PATHS[:, :-1], PATHS[:, 1:]]).sum(1)
    return prior + stats.norm.logpdf(mu) + stats.norm.logpdf(y, mu[..., None] * PATHS).sum(-1) + np.log(
        0.05
    ), mu


def assert_share(draws, expected):
    assert abs(draws.mean() - expected) < 4.5 * np.sqrt(expected * (1 - expected) / len(draws))


@pytest.mark.parametrize(
    ("transition", "initial", "first"),
    [
        (P, None, np.full(3, 1 / 3)),
        (P, "stationary", STATIONARY),
        (np.stack([P, P, P[::-1], P, P[[1, 0, 2]]]), P[1], P[1]),
    ],
)
def test_a_hidden_chain_is_summed_out_and_drawn_back(transition, initial, first):
    @tr.model
    def hidden(m, y):
        m.mu = tr.Normal()
        m.z = tr.MarkovChain(transition, initial=initial, shape=len(y))
        m.y = tr.Normal(m.mu * m.z, 1, observed=y)

    post = tr.fit(hidden, {"y": Y}, seed=1)
    logs, mu = over_paths(Y, first, np.broadcast_to(transition, (5, 3, 3)))
    assert "forward algorithm" in post.explain()
    assert post.log_evidence.value == pytest.approx(special.logsumexp(logs), abs=1e-3)
    assert post.summary().loc["mu", "mean"] == pytest.approx((special.softmax(logs) * mu).sum(), abs=1e-3)
    assert_share(
        post["z"][:, 1] == post["z"][:, 2], special.softmax(logs)[:, PATHS[:, 1] == PATHS[:, 2]].sum()
    )


def test_a_chain_for_each_label_with_its_own_matrix():
    moves, y = np.stack([P, P[::-1]])[:, None], np.stack([Y, Y[::-1]])

    @tr.model
    def hidden(m, site, y):
        m.z = tr.MarkovChain(moves, per=site, shape=5)
        m.y = tr.Normal(m.z, 1, observed=y)

    post = tr.fit(hidden, {"site": ["a", "b"], "y": y}, seed=1)
    logs = np.log(moves[:, 0, PATHS[:, :-1], PATHS[:, 1:]]).sum(-1) + stats.norm.logpdf(
        y[:, None], PATHS
    ).sum(-1)
    assert post.log_evidence.value == pytest.approx(special.logsumexp(logs - np.log(3), 1).sum())


def test_an_observed_chain_is_conjugate_and_can_be_continued():
    @tr.model
    def weather(m, z):
        m.P = tr.Dirichlet(np.ones(2), shape=(2, 2))
        m.z = tr.MarkovChain(m.P, observed=z)

    post = tr.fit(weather, {"z": [0, 0, 1, 0, 0, 0, 1, 1, 1]}, seed=1)
    assert post.method == "closed form"
    assert post.summary("P")["mean"].to_numpy() == pytest.approx([4 / 7, 3 / 7, 2 / 5, 3 / 5])
    assert_share(post.predict(steps=2)["z"][:, 0] == 1, 3 / 5)
    assert "Categorical" in tr.explain(weather, {"z": [0, 1, 1]}).text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"transition": P.T}, "A row of the transition"),
        ({"transition": P[:2]}, "must be square"),
        ({"initial": [0.5, 0.5]}, "each of the 3 states"),
        ({"initial": tr.Poisson(1)}, "a state from 0 to 2"),
        ({"initial": "uniform"}, "probabilities or 'stationary'"),
        ({"transition": np.eye(2), "initial": "stationary"}, "several stationary"),
        ({"observed": [0, 1, 3, 1]}, r"z\[2\] is 3"),
        ({"shape": None}, "at least 2 times"),
    ],
)
def test_refusals(arguments, message):
    @tr.model
    def chain(m):
        m.z = tr.MarkovChain(**{"transition": P, "shape": 4} | arguments)

    with pytest.raises(tr.InputError, match=message):
        tr.fit(chain, seed=1)


def test_gradients_pass_through_the_matrix_exponential_and_a_density():
    gaps, before, after = np.array([0.2, 1, 3, 0.5, 8, 2]), np.array([0, 0, 1, 1, 0, 1]), [0, 1, 1, 0, 1, 0]

    def generator(rate):
        return rate * np.array([[-1, 1], [0, 0]]) + np.array([[0, 0], [0.5, -0.5]])

    @tr.model
    def panel(m):
        m.rate = tr.LogNormal()
        m.after = tr.Categorical(
            tr.expm(gaps[:, None, None] * generator(m.rate))[np.arange(6), before], observed=after
        )
        m.waited = tr.Factor(tr.Exponential(rate=m.rate).logsf(0.7))

    rates = np.exp(scores := np.linspace(-6, 6, 121))
    chances = np.array(
        [linalg.expm(gaps[:, None, None] * generator(x))[np.arange(6), before, after] for x in rates]
    )
    expected = special.softmax(np.log(chances).sum(1) - 0.7 * rates - scores**2 / 2) @ rates
    assert "expm(" in tr.explain(panel).text
    row = tr.fit(panel, method="nuts", seed=1).summary().loc["rate"]
    assert abs(row["mean"] - expected) < 4.5 * row.mcse

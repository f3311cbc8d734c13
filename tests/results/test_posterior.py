"""The result object: draws, summaries, expectations and the explanation."""

import numpy as np
import pytest
from scipy import special, stats

import tractable as tr

SCHOOLS = {"y": np.array([28, 8, -3, 7, -1, 1, 18, 12]), "s": np.array([15, 10, 16, 11, 9, 11, 10, 18])}


@tr.model
def coin(m):
    m.theta = tr.Beta(1, 1)
    m.y = tr.Binomial(20, m.theta, observed=7)
    m.one = m.theta < np.ones(1)


def schools(language, centred):
    def model(m, y, s):
        m.mu, m.tau = tr.Normal(0, 5), tr.HalfCauchy(5)
        if not centred:
            m.z = tr.Normal(shape=8)
        m.theta = tr.Normal(m.mu, m.tau, shape=8) if centred else m.mu + m.tau * m.z
        m.y = tr.Normal(m.theta, s, observed=y)

    theta = (
        "theta[j] ~ dnorm(mu, 1 / tau^2)" if centred else "z[j] ~ dnorm(0, 1); theta[j] <- mu + tau * z[j]"
    )
    text = f"""model {{ mu ~ dnorm(0, 0.04); tau ~ dt(0, 0.04, 1) T(0, )
        for (j in 1:8) {{ {theta}; y[j] ~ dnorm(theta[j], 1 / s[j]^2) }} }}"""
    return tr.model(model) if language == "python" else tr.bugs(text)


def test_a_closed_form_is_summarised_exactly():
    post, exact = tr.fit(coin, seed=1), stats.beta(8, 14)
    assert list(post.summary().columns) == ["mean", "sd", "q2.5", "q50", "q97.5", "mcse", "ess"]
    row = post.summary("theta", prob=0.9).loc["theta"]
    assert list(row[["mean", "sd", "mcse", "ess"]]) == pytest.approx(
        [exact.mean(), exact.std(), 0, post.draws]
    )
    for level in (5, 50, 95):
        assert (
            abs(exact.cdf(row[f"q{level}"]) - level / 100)
            < 4 * np.sqrt(level * (100 - level) / post.draws) / 100
        )
    assert post.log_evidence.value == pytest.approx(np.log(special.comb(20, 7) * special.beta(8, 14)))
    assert "theta | y ~ Beta(8, 14)" in post.explain()


def test_expect_gives_a_value_and_its_error():
    post, chance = tr.fit(coin, seed=1), stats.beta(8, 14).sf(0.5)
    value, error = post.expect(lambda d: d["theta"] > 0.5)
    assert abs(value - chance) < 4 * error
    assert error == pytest.approx(np.sqrt(value * (1 - value) / (post.draws - 1)))
    assert post.expect(lambda d: d["theta"] > 0.999).error > 0  # unseen is not impossible
    assert post.expect(lambda d: d["theta"][:, None] ** [1, 2]).value.shape == (2,)


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("language", ["python", "bugs"])
def test_every_spelling_of_eight_schools_gets_one_plan(language, centred):
    post = tr.fit(schools(language, centred), SCHOOLS, seed=1)
    text = " ".join(post.explain().split())
    assert post.method.startswith("grid") and " on tau; " in post.method
    assert "theta was integrated out" in text and text.count("it is Gaussian") == 1
    assert f"theta[{0 if language == 'python' else 8}]" in post.summary().index
    assert post.details["probabilities"].sum() == pytest.approx(1)
    tau = np.exp(np.arange(-16, 8, 0.1))
    marginals = [stats.multivariate_normal(cov=25 + np.diag(SCHOOLS["s"] ** 2 + t**2)) for t in tau]
    weights = (
        [marginal.pdf(SCHOOLS["y"]) for marginal in marginals] * stats.halfcauchy.pdf(tau, scale=5) * tau
    )
    assert post.log_evidence.value == pytest.approx(np.log(0.1 * weights.sum()), abs=1e-6)
    assert post.summary().loc["tau", "mean"] == pytest.approx(np.average(tau, weights=weights), rel=1e-6)


def test_draws_ess_and_seed():
    def fit(**options):
        return tr.fit(schools("python", True), SCHOOLS, **options)

    assert fit(draws=3001)["theta"].shape == (3001, 8)
    assert fit(ess=5000, draws=10).summary()["ess"].min() >= 5000
    np.testing.assert_array_equal(fit(seed=3)["theta"], fit(seed=3)["theta"])
    assert not np.array_equal(fit(seed=3)["theta"], fit(seed=4)["theta"])


def test_chains_add_rhat_and_a_constant_is_exempt():
    post = tr.fit(coin, method="metropolis", seed=1)
    assert post.summary().columns[-1] == "rhat"
    assert list(post.summary().loc["one[0]", ["mean", "sd", "q50", "mcse"]]) == [1, 0, 1, 0]
    assert "nan" not in repr(post)


@pytest.mark.parametrize("rows", [2, 3])
def test_tails_with_no_variance_give_quantiles_and_no_mcse(rows):
    @tr.model
    def model(m):  # the posterior of mu is Student's t with rows - 1 degrees of freedom
        m.mu, m.log_sigma = tr.Flat(), tr.Flat()
        m.y = tr.Normal(m.mu, np.exp(m.log_sigma), observed=np.arange(rows))
        m.ratio = 1 / (m.mu - 0.7)

    post = tr.fit(model, seed=1)
    heavy = ["ratio", "mu"] if rows == 2 else ["ratio"]
    assert post.summary().loc[heavy, "mcse"].isna().all() and post.summary()["mcse"]["log_sigma"] >= 0
    assert "no finite variance" in repr(post) and "no finite variance" in " ".join(post.explain().split())
    exact, row = stats.t(rows - 1, (rows - 1) / 2, stats.sem(np.arange(rows))), post.summary().loc["mu"]
    assert abs(exact.cdf(row["q97.5"]) - 0.975) < 4 * np.sqrt(0.975 * 0.025 / row["ess"])


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda post: post["thetta"], "Did you mean 'theta'"),
        (lambda post: post["one[1]"], r"no element 'one\[1\]'"),
        (lambda post: post.summary(prob=95), "prob is 95"),
        (lambda post: post.expect(lambda d: d["theta"].mean()), "a value for each of"),
        (lambda post: post.expect(lambda d: d["theta"] * np.nan), "NaN"),
        (lambda _: tr.fit(coin, ess=-1), "ess is -1"),
        (lambda _: tr.fit(coin, draws=2.5), "draws is 2.5"),
        (lambda _: tr.fit(coin, seed="a"), "seed is 'a'"),
        (lambda _: tr.fit(coin, method="nut"), "Did you mean 'nuts'"),
        (lambda _: tr.fit(coin.function), "@tr.model"),
        (lambda _: coin(y=3), r"tr.fit\(coin, data\)"),
    ],
)
def test_misuse_is_explained(use, message):
    with pytest.raises(tr.InputError, match=message):
        use(tr.fit(coin, seed=1))


def test_a_variable_that_was_rewritten_is_not_called_missing():
    @tr.model
    def level(m, y):
        m.s, m.z = tr.HalfNormal(1), tr.Normal(0, 1, shape=len(y))
        m.y = tr.Normal(np.cumsum(m.z * m.s), 1, observed=y)

    assert tr.fit(level, {"y": np.sin(np.arange(30))}, seed=1).method.endswith("on s; z integrated out")
    summed = tr.bugs("model { for (i in 1:3) { x[i] ~ dnorm(0, 1) }; s ~ sum(x[]) }")
    assert "missing" not in tr.fit(summed, {"s": 2}, seed=1).explain()


def test_the_partial_answer_of_a_refusal_is_a_whole_posterior():
    @tr.model
    def funnel(m):
        m.v = tr.Normal(0, 3)
        m.x = tr.Normal(0, np.exp(m.v), shape=8)
        m.y = tr.Normal(m.x, 1, observed=np.full(8, 0.1))

    with pytest.raises(tr.UnreliableError) as refusal:
        tr.fit(funnel, method="metropolis", ess=100, seed=1)
    assert type(refusal.value.partial) is tr.Posterior
    assert "FAILED" in refusal.value.partial.explain()

"""A small model for each route, with its exact answer by quadrature that shares no code with the engine."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from scipy import special, stats

import tractable as tr
from tractable.expressions import in_order
from tractable.methods import Method
from tractable.methods.chains.collapsed import CollapsedGibbs
from tractable.planner.approximations.by_group import transport_by_group
from tractable.planner.checks.funnel import partly_centred
from tractable.reductions.gaussian import integrate_gaussian

FAST, SLOW = 1000, 200


@dataclass(frozen=True)
class Case:
    model: object
    exact: Callable
    """Given the data: the log of each node's share of the evidence, and some means at the nodes."""
    method: str
    rewrites: tuple[str, ...] = ()
    """The kind of each step of the plan."""
    simulations: int = FAST
    data: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    remedies: tuple[Callable, ...] = ()
    """Those that lead to its plan."""
    start: Callable | None = None
    """From the planner's opening plan to the one that the fit starts with."""


NORMAL, HALF_NORMAL, LOG_NORMAL = stats.norm(), stats.halfnorm(), stats.lognorm(0.5)


@cache
def nodes(*priors, points):
    """Log weights, then values of each variable: the trapezoid rule on the priors' normal scores."""
    scores = np.linspace(-6.5, 6.5, points)
    places = np.indices([points] * len(priors)).reshape(len(priors), -1)
    log_weights = special.log_softmax(-(scores**2) / 2)[places].sum(0)
    return log_weights, *(prior.ppf(special.ndtr(scores))[its] for prior, its in zip(priors, places))


def log_normal(x, mean=0.0, sd=1.0):
    return -0.5 * np.square((x - mean) / sd) - np.log(sd * np.sqrt(2 * np.pi))


def summed(logs, values):
    """Over the last axis: the log of the total, and the mean of the values."""
    return special.logsumexp(logs, -1), (special.softmax(logs, -1) * values).sum(-1)


def gaussian(y, components, loadings):
    """For a covariance that is a sum of `variance * matrix`, where the matrices commute.

    Gives the log density, and the mean of a latent whose covariance with y is `loadings`.
    """
    basis = np.linalg.eigh(sum(np.pi**k * matrix for k, (_, matrix) in enumerate(components)))[1]
    spectrum = sum(np.multiply.outer(v, np.diag(basis.T @ matrix @ basis)) for v, matrix in components)
    rotated = y @ basis
    return log_normal(rotated, 0, np.sqrt(spectrum)).sum(-1), (rotated / spectrum) @ (loadings @ basis)


@tr.model
def normal_sample(m, y):
    m.precision = tr.Gamma(4, rate=3)
    m.mu = tr.Normal(0, m.precision**-0.5)
    m.y = tr.Normal(m.mu, m.precision**-0.5, shape=5, observed=y)


def exact_normal_sample(y):
    rate = 3 + (y @ y - y.sum() ** 2 / 6) / 2
    evidence = special.gammaln(6.5) - special.gammaln(4) + 4 * np.log(3) - 6.5 * np.log(rate)
    evidence -= 2.5 * np.log(2 * np.pi) + np.log(6) / 2
    return np.array([evidence]), {"mu": y.sum() / 6, "precision": 6.5 / rate}


EXPOSURE = np.array([0.5, 1, 2, 4])


@tr.model
def pumps(m, y):
    m.a = tr.LogNormal(0, 0.5)
    m.rate = tr.Gamma(2 * m.a, rate=1, shape=4)
    m.y = tr.Poisson(m.rate * EXPOSURE, observed=y)


def exact_pumps(y):
    prior, a = nodes(LOG_NORMAL, points=201)
    logs = stats.nbinom.logpmf(y, 2 * a[:, None], 1 / (1 + EXPOSURE)).sum(1)
    return prior + logs, {"a": a, "rate[0]": (2 * a + y[0]) / (1 + EXPOSURE[0])}


@tr.model
def schools(m, y):
    m.mu, m.tau = tr.Normal(), tr.HalfNormal(1)
    m.theta = tr.Normal(m.mu, m.tau, shape=4)
    m.y = tr.Normal(m.theta, 0.7, observed=y)


def exact_schools(y):
    prior, tau = nodes(HALF_NORMAL, points=201)
    logs, mu = gaussian(y, [(1, np.ones((4, 4))), (tau**2 + 0.49, np.eye(4))], np.ones(4))
    return prior + logs, {"tau": tau, "mu": mu, "theta[0]": (0.49 * mu + tau**2 * y[0]) / (0.49 + tau**2)}


def crossed(rows, columns):
    row, column = np.indices((rows, columns)).reshape(2, -1)

    @tr.model
    def model(m, y):
        m.s = tr.LogNormal(0, 0.5, shape=3)
        m.u, m.v = tr.Normal(0, m.s[0], shape=rows), tr.Normal(0, m.s[1], shape=columns)
        m.y = tr.Normal(m.u[row] + m.v[column], m.s[2], observed=y)

    def exact(y):
        prior, *s = nodes(LOG_NORMAL, LOG_NORMAL, LOG_NORMAL, points=33)
        groups = [1.0 * (its[:, None] == its) for its in (row, column, np.arange(len(y)))]
        logs, u = gaussian(y, list(zip(np.square(s), groups)), groups[0][0])
        return prior + logs, {"s[0]": s[0], "s[2]": s[2], "u[0]": s[0] ** 2 * u}

    return model, exact


@tr.model
def local_level(m, y):
    m.step = tr.HalfNormal(1)
    m.level = tr.RandomWalk(m.step, shape=8)
    m.y = tr.Normal(m.level, 0.7, observed=y)


def exact_local_level(y):
    prior, step = nodes(HALF_NORMAL, points=201)
    walk = 1.0 + np.minimum(*np.indices((8, 8)))
    logs, last = gaussian(y, [(step**2, walk), (0.49, np.eye(8))], walk[-1])
    return prior + logs, {"step": step, "level[7]": step**2 * last}


DOSES = {"x": np.array([-1.5, -0.5, 0, 0.5, 1.5, 1]), "w": np.array([1, 0, 1, 0, 0, 1.0]), "n": np.full(6, 4)}
logistic = tr.formula(
    "y | trials(n) ~ 0 + one + x + w", family="binomial", priors=dict.fromkeys(["one", "x", "w"], tr.Normal())
)


@cache
def logistic_predictors():
    eta = np.transpose(nodes(NORMAL, NORMAL, NORMAL, points=35)[1:]) @ [np.ones(6), DOSES["x"], DOSES["w"]]
    return eta, 4 * np.logaddexp(0, eta).sum(1)


def exact_logistic(y):
    prior, *b = nodes(NORMAL, NORMAL, NORMAL, points=35)
    eta, normaliser = logistic_predictors()
    logs = eta @ y - normaliser + np.log(special.comb(4, y)).sum()
    return prior + logs, dict(zip(["one", "x", "w"], b))


@cache
def all_paths(length):
    return np.array(list(itertools.product((0, 1), repeat=length)))


PATHS = all_paths(5)


def over_paths(y, log_chances, element):
    """For binary states, each of which adds `2 + mu` to the mean of its observation."""
    (prior, mu), paths = nodes(NORMAL, points=101), all_paths(len(y))
    logs, first = summed(log_chances + log_normal(y, (2 + mu[:, None, None]) * paths).sum(-1), paths[:, 0])
    return prior + logs, {"mu": mu, element: first}


def indicators(weights=None):
    """With `weights`, a noisy weighted total couples them."""
    is_coupled, paths = weights is not None, all_paths(5 if weights is None else len(weights))

    @tr.model
    def model(m, y, total):
        m.mu = tr.Normal()
        m.z = tr.Bernoulli(0.4, shape=paths.shape[1])
        m.y = tr.Normal((2 + m.mu) * m.z, 1, observed=y)
        if is_coupled:
            m.total = tr.Normal((weights * m.z).sum(), 1, observed=total)

    def exact(y, total=None):
        coupling = log_normal(total, paths @ weights) if is_coupled else 0
        return over_paths(y, np.log(np.where(paths, 0.4, 0.6)).sum(1) + coupling, "z[0]")

    return model, exact


MOVES = np.array([[0.8, 0.2], [0.3, 0.7]])
hidden_markov = tr.bugs("""model {
  mu ~ dnorm(0, 1)
  s[1] ~ dcat(P[1, ])
  for (t in 2:5) { s[t] ~ dcat(P[s[t - 1], ]) }
  for (t in 1:5) { y[t] ~ dnorm((2 + mu) * (s[t] - 1), 1) }
}""")


def exact_hidden_markov(y):
    chances = MOVES[0, PATHS[:, 0]] * MOVES[PATHS[:, :-1], PATHS[:, 1:]].prod(1)
    logs, means = over_paths(y, np.log(chances), "s[1]")
    return logs, means | {"s[1]": 1 + means["s[1]"]}


@tr.model
def animals(m, y):
    m.logit = tr.Normal()
    m.n = tr.Poisson(5, shape=2)
    m.y = tr.Binomial(m.n[:, None], logit=m.logit, shape=(2, 2), observed=y)


def exact_animals(y):
    prior, logit = nodes(NORMAL, points=101)
    n, p, seen = np.arange(50), special.expit(logit)[:, None, None], y.sum(1)[:, None]
    with np.errstate(divide="ignore"):
        ways = stats.poisson.logpmf(n, 5) + np.log(special.comb(n, y[..., None])).sum(1)
    logs, means = summed(ways + seen * np.log(p) + (2 * n - seen) * np.log1p(-p), n)
    return prior + logs.sum(1), {"logit": logit, "n[0]": means[:, 0]}


@tr.model
def mixture(m, y):
    m.mu = tr.Normal(0, 2, shape=2)
    m.y = tr.Mixture(np.full(2, 0.5), tr.Normal(m.mu, 1), shape=5, observed=y)


def exact_mixture(y):
    """Given which observations share a component, all is Gaussian."""
    covariances = np.eye(5) + 4 * (PATHS[:, :, None] == PATHS[:, None])
    logs = -(np.linalg.inv(covariances) @ y @ y + np.linalg.slogdet(2 * np.pi * covariances)[1]) / 2
    return logs - np.log(32), {"mu[0]": PATHS @ y / (PATHS.sum(1) + 0.25)}


@tr.model
def sorted_pair(m, y):
    m.x = tr.Normal(shape=2)
    m.y = tr.Normal(np.sort(m.x), 1, observed=y)


def exact_sorted_pair(y):
    """The sum of the pair is Gaussian, and its gap is a truncated normal."""
    evidence = log_normal(y, 0, np.sqrt(2)).sum() + np.log(2 * special.ndtr((y[1] - y[0]) / 2))
    return np.array([evidence]), {"x[0]": y.sum() / 4}


def effects(groups, prior, log_weight, family, log_likelihood):
    """Each group has one observation, and an effect of unknown scale."""

    @tr.model
    def model(m, y):
        m.s = tr.LogNormal(0, 0.5)
        m.effect = prior(0, m.s, shape=groups)
        m.y = family(m.effect, observed=y)

    def exact(y):
        log_prior, s = nodes(LOG_NORMAL, points=101)
        effect = np.sinh(grid := np.linspace(-5, 5, 601))
        weights = np.exp(log_weight(effect / s[:, None])) / s[:, None] * np.cosh(grid) * (grid[1] - grid[0])
        likelihoods = np.exp(log_likelihood(y, effect[:, None]))
        totals = weights @ likelihoods + 1e-300
        first = weights @ (effect * likelihoods[:, 0]) / totals[:, 0]
        return log_prior + np.log(totals).sum(1), {"s": s, "effect[0]": first}

    return model, exact


def binomial(trials):
    return (
        lambda effect, observed: tr.Binomial(trials, logit=effect, observed=observed),
        lambda y, effect: np.log(special.comb(trials, y)) + y * effect - trials * np.logaddexp(0, effect),
    )


VOLATILITY = (
    lambda effect, observed: tr.Normal(0, np.exp(effect), observed=observed),
    lambda y, effect: log_normal(y, 0, np.exp(effect)),
)


AGES = np.linspace(-2, 3, 5)


@tr.model
def growth(m, y):
    m.s = tr.LogNormal(0, 0.5)
    m.height, m.onset = tr.Normal(3, 0.4 * m.s, shape=6), tr.Normal(0, 0.3 * m.s, shape=6)
    m.y = tr.Normal(m.height[:, None] * special.expit(AGES - m.onset[:, None]), 0.15, observed=y)


def exact_growth(y):
    """Given its onset, a group's height is Gaussian."""
    log_prior, s = nodes(LOG_NORMAL, points=101)
    onset = np.sinh(grid := np.linspace(-4, 4, 801))[:, None]
    shapes, variance = special.expit(AGES - onset), (0.4 * s[:, None, None]) ** 2
    gaps = y - 3 * shapes[:, None]
    pulls, information = (
        (gaps * shapes[:, None]).sum(-1) / 0.15**2,
        (shapes**2).sum(1, keepdims=True) / 0.15**2,
    )
    shifts = pulls / (1 / variance + information)
    logs = log_normal(gaps, 0, 0.15).sum(-1) + (pulls * shifts - np.log1p(variance * information)) / 2
    logs += (
        log_normal(onset, 0, 0.3 * s[:, None, None]) + np.log(np.cosh(grid) * (grid[1] - grid[0]))[:, None]
    )
    totals, heights = summed(logs.swapaxes(1, 2), 3 + shifts.swapaxes(1, 2))
    return log_prior + totals.sum(1), {"s": s, "height[0]": heights[:, 0]}


class Collapsed(Method):
    """The planner's collapsed Gibbs, on a design far smaller than those for which it is chosen."""

    name = CollapsedGibbs.name

    def run(self, target, goal, rng):
        factors = frozenset(symbol for symbol in target.coordinates.values if symbol.name != "s")
        blocks = [integrate_gaussian(target.sites, frozenset([factor])) for factor in in_order(factors)]
        whole = partial(integrate_gaussian, target.sites, factors)
        return CollapsedGibbs(blocks, whole).run(target, goal, rng)


def by_group(plan):
    """The planner's transport of each group by itself, which it too keeps for far larger designs."""
    analysis, model = plan.analysis, plan.analysis.observed
    rng = analysis.problem.rng_for("groups")
    found = transport_by_group(model, analysis.target(model), analysis.new_target, rng)
    return replace(plan, model=found.model, target=found.target, method=tr.HMC(), work_budget=np.inf)


@tr.model
def two_roots(m, y):
    m.a = tr.Normal(0.3, 1, shape=2)
    m.y = tr.Normal(m.a**2, 0.3, observed=y)


def exact_two_roots(y):
    prior, a = nodes(NORMAL, points=801)
    logs, means = summed(prior + log_normal(y[:, None], (a + 0.3) ** 2, 0.3), a + 0.3)
    return logs.sum(keepdims=True), {"a[0]": means[0]}


CASES = {
    "closed-form": Case(normal_sample, exact_normal_sample, "closed form", ("gaussian", "conjugate")),
    "conjugate-grid": Case(pumps, exact_pumps, "grid", ("conjugate",)),
    "gaussian-grid": Case(schools, exact_schools, "grid", ("gaussian",)),
    "gaussian-importance": Case(*crossed(3, 3), "importance", ("gaussian",)),
    "gaussian-chain": Case(local_level, exact_local_level, "grid", ("gaussian",)),
    "glm-importance": Case(logistic, exact_logistic, "importance", data=DOSES | {"one": np.ones(6)}),
    "indicators": Case(*indicators(), "grid", ("discrete",)),
    "hidden-markov": Case(hidden_markov, exact_hidden_markov, "grid", ("markov chain",), data={"P": MOVES}),
    "unbounded-count": Case(animals, exact_animals, "grid", ("discrete",)),
    "label-switching": Case(mixture, exact_mixture, "grid", ("labels",)),
    "sorting": Case(sorted_pair, exact_sorted_pair, "grid", ("sorted",)),
    "transport-importance": Case(
        *effects(60, tr.Normal, log_normal, *binomial(60)), "importance", ("transport",)
    ),
    "transport-sparse": Case(*effects(25, tr.Normal, log_normal, *binomial(3)), "HMC", ("transport",), SLOW),
    "hmc": Case(*effects(32, tr.Logistic, stats.logistic.logpdf, *binomial(12)), "HMC", (), SLOW),
    "partly-centred": Case(
        *effects(32, tr.Logistic, stats.logistic.logpdf, *binomial(2)),
        "HMC",
        ("partly centred",),
        SLOW,
        remedies=(partly_centred,),
    ),
    "curves": Case(growth, exact_growth, "HMC", ("transport",), SLOW),
    "transport-hmc": Case(*effects(70, tr.Normal, log_normal, *VOLATILITY), "HMC", ("transport",), SLOW),
    "nuts": Case(
        *effects(3, tr.Logistic, stats.logistic.logpdf, *binomial(12)),
        "NUTS",
        (),
        SLOW,
        options={"method": "nuts"},
    ),
    "transport-by-group": Case(*crossed(5, 4), "HMC", ("transport",), SLOW, start=by_group),
    "collapsed-gibbs": Case(
        *crossed(4, 3),
        "collapsed Gibbs",
        (),
        SLOW,
        options={"method": Collapsed(), "ess": 400, "max_seconds": 30},
    ),
    "running-total": Case(*indicators(np.ones(5)), "grid", ("markov chain",), SLOW),
    "coupled-gibbs": Case(*indicators(np.log([2, 3, 5, 7, 11, 13, 17]) / 2), "gibbs", ("gaussian",), SLOW),
    "smc": Case(two_roots, exact_two_roots, "sequential", (), SLOW, options={"method": "smc"}),
}

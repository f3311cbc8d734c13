"""Maps, known covariances, correlated residuals, trends and seasons. The exact answers use dense matrices."""

import numpy as np
from scipy import special, stats

import tractable as tr
from calibration.cases import HALF_NORMAL, LOG_NORMAL, NORMAL, SLOW, Case, nodes

SHARE, SIGNED = stats.uniform(), stats.uniform(-1, 2)
PATH = np.eye(6, k=1) + np.eye(6, k=-1)
LAPLACIAN = np.diag(PATH.sum(1)) - PATH
INTRINSIC = (inverse := np.linalg.pinv(LAPLACIAN)) / stats.gmean(inverse.diagonal())
KINSHIP = 0.5 ** np.abs(np.subtract.outer(*[np.arange(6) // 2] * 2)) / 2 + np.eye(6) / 2
AREA = np.array([0, 0, 1, 2, 2, 4, 5, 5])  # one area has no data
AREAS = {"area": AREA, "W": PATH, "A": KINSHIP}
X = np.array([-1, 1, 0.5, 0, 1.5, -0.5, 1, 2])
GROUP, TIME = np.repeat([0, 1, 2, 3], [4, 3, 3, 2]), np.array([0, 1, 2, 3, 0, 1, 3, 0, 2, 3, 1, 2])
PANEL, IS_SAME = {"g": GROUP, "t": TIME}, GROUP[:, None] == GROUP
STEPS = np.array([0, 1, 2, 3, 5, 6, 7, 8])


def formula(term, family="normal", **priors):
    fixed = {"sigma": 0.7} if family == "normal" else {}
    return tr.formula(f"y ~ {term}", family=family, priors={"Intercept": tr.Normal(), **fixed, **priors})


def exact(covariance, points=81, **priors):
    """`covariance` is that of y less the intercept, given parameters whose first axis runs over the nodes."""

    def answer(y):
        prior, *values = nodes(*priors.values(), points=points)
        whole = 1 + covariance(*(x[:, None, None] for x in values))
        solved = np.linalg.solve(whole, y[:, None])[..., 0]
        logs = -(solved @ y + np.linalg.slogdet(2 * np.pi * whole)[1]) / 2
        return prior + logs, dict(zip(priors, values)) | {"Intercept": solved.sum(1)}

    return answer


def by_area(covariance):
    return covariance[..., AREA[:, None], AREA] + 0.49 * np.eye(len(AREA))


def bym2(sd, rho):
    return by_area(sd**2 * (rho * INTRINSIC + (1 - rho) * np.eye(6)))


def proper(sd, alpha):
    return by_area(sd**2 * np.linalg.inv(LAPLACIAN + (1 - alpha) * PATH))


def related_slopes(sd, rho):
    within = sd**2 + sd * rho * np.add.outer(X, X) + np.outer(X, X)
    return within * KINSHIP[AREA[:, None], AREA] + 0.49 * np.eye(len(AREA))


def trend_and_season(sd, other):
    """With a period of 2, each season is minus the last, plus noise."""
    walk, signs = np.minimum.outer(STEPS, STEPS), (-1.0) ** np.add.outer(STEPS, STEPS)
    return sd**2 * (walk + 1) + signs * (2.5**2 / 2 + other**2 * walk) + 0.49 * np.eye(len(STEPS))


def exact_counts(y):
    """Two steps of a latent autoregression."""
    prior, ar, first, second = nodes(SIGNED, NORMAL, NORMAL, points=61)
    logs = 1 + 0.5 * np.c_[first, ar * first + np.sqrt(1 - ar**2) * second]
    return prior + (logs * y - np.exp(logs) - special.gammaln(y + 1)).sum(1), {"ar": ar, "err[0]": first / 2}


SD, SIGMA, GRID = tr.HalfNormal(1), tr.LogNormal(0, 0.5), ("grid", ("gaussian",))
WALKS = {"sd(rw(t))": SD, "sd(seasonal(t))": SD}
CASES = {
    "bym2": Case(
        formula("car(W, area, 'bym2')", sdcar=SD),
        exact(bym2, sdcar=HALF_NORMAL, rhocar=SHARE),
        *GRID,
        data=AREAS,
    ),
    "proper-car": Case(
        formula("car(W, area)", sdcar=SD, car=tr.Uniform(0, 0.95)),
        exact(proper, sdcar=HALF_NORMAL, car=stats.uniform(0, 0.95)),
        *GRID,
        data=AREAS,
    ),
    "known-covariance": Case(
        formula("(1 | gr(area, cov=A))", **{"sd(Intercept|area)": SD}),
        exact(lambda sd: by_area(sd**2 * KINSHIP), 201, **{"sd(Intercept|area)": HALF_NORMAL}),
        *GRID,
        data=AREAS,
    ),
    "related-slopes": Case(
        formula("(1 + x | gr(area, cov=A))", **{"sd(Intercept|area)": SD, "sd(x|area)": 1}),
        exact(related_slopes, **{"sd(Intercept|area)": HALF_NORMAL, "cor(Intercept,x|area)": SIGNED}),
        *GRID,
        SLOW,
        data=AREAS | {"x": X},
    ),
    "ar": Case(
        formula("ar(t, g)", sigma=SIGMA),
        exact(lambda s, r: s**2 * IS_SAME * r ** np.abs(TIME[:, None] - TIME), sigma=LOG_NORMAL, ar=SIGNED),
        *GRID,
        data=PANEL,
    ),
    "cosy": Case(
        formula("cosy(t, g)", sigma=SIGMA),
        exact(lambda s, r: s**2 * (r * IS_SAME + (1 - r) * np.eye(12)), sigma=LOG_NORMAL, cosy=SHARE),
        *GRID,
        data=PANEL,
    ),
    "unstr": Case(
        formula("unstr(t, g)", sigma=SIGMA),
        exact(
            lambda s, r: s**2 * np.where(np.eye(7), 1, r * np.equal.outer(*[np.arange(7) // 2] * 2)),
            **{"sigma": LOG_NORMAL, "cortime(0,1)": SIGNED},
        ),
        *GRID,
        data={"g": np.arange(7) // 2, "t": np.arange(7) % 2},
    ),
    "trend-and-season": Case(
        formula("rw(t) + seasonal(t, 2)", **WALKS),
        exact(trend_and_season, **dict.fromkeys(WALKS, HALF_NORMAL)),
        *GRID,
        data={"t": STEPS},
    ),
    "latent-ar": Case(
        formula("ar(t)", "poisson", Intercept=1, sderr=0.5),
        exact_counts,
        "importance",
        simulations=SLOW,
        data={"t": [0, 1]},
    ),
}

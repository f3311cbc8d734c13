"""Makes up the data of each model in models/, and writes what the `jags` program finds to references.json.

python tests/bugs/make_references.py [MODEL ...]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import special, stats

HERE = Path(__file__).parent
CHAINS, DRAWS, THIN, BATCHES = 4, 4000, 10, 80
CASES = {}


def case(watched):
    """The function gives the data; under "starts" also what JAGS cannot start without."""
    return lambda make: CASES.setdefault(make.__name__, (make, watched.split()))


@case("d sigma delta benefit")
def trials(rng):
    nc, nt = rng.integers(40, 200, (2, 8))
    base = rng.normal(-1.5, 0.4, 8)
    rc, rt = rng.binomial([nc, nt], special.expit([base, base + rng.normal(-0.4, 0.3, 8)]))
    return {"K": 8, "nc": nc, "nt": nt, "rc": rc, "rt": rt}


@case("alpha beta")
def tables(rng):
    year, (cases, controls) = np.linspace(-1, 1, 10), rng.integers(10, 30, (2, 10))
    exposed, others = rng.binomial(cases, special.expit(0.3 * year - 0.4)), rng.binomial(controls, 0.25)
    margins = {"cases": cases, "controls": controls, "all.exposed": exposed + others}
    return {"K": 10, "year": year, "exposed": exposed, **margins}


@case("mu gap")
def litters(rng):
    born = rng.integers(6, 14, (2, 12))
    return {"J": 12, "born": born, "alive": rng.binomial(born, rng.beta([[4], [2]], 1.2, born.shape))}


@case("alpha beta shape kappa log.median frailty")
def frailty(rng):
    treated, limit = np.arange(12) % 2, rng.uniform(1, 4, (12, 2)).round(2)
    t = rng.weibull(1.3, (12, 2)) * (rng.gamma(5, 0.2, 12) * np.exp(0.6 * treated))[:, None] + 0.01
    seen, start = np.where(t > limit, np.nan, t), np.where(t > limit, limit + 1, np.nan)
    return {
        "N": 12,
        "treated": treated,
        "limit": limit,
        "t": seen,
        "censored": t > limit,
        "starts": {"t": start},
    }


@case("r lambda b survival log.half.life")
def inspections(rng):
    visits, life = np.array([1.5, 3, 4.5, 6]), rng.gamma(2, 1, 30) ** 0.7 / 0.4
    return {"N": 30, "visits": visits, "found": np.searchsorted(visits, life), "starts": {"life": life}}


@case("mu sigma weight")
def rounded(rng):
    reading = rng.normal(10.3, 0.8, 12).round()
    return {"N": 12, "reading": [*reading[:-1], np.nan], "starts": {"weight": reading}}


@case("alpha beta p")
def diets(rng):
    n = np.array([40, 25, 55])
    return {"I": 3, "K": 4, "n": n, "X": rng.multinomial(n, rng.dirichlet([8, 5, 3, 2], 3))}


@case("P years")
def illness(rng):
    prior, totals = np.array([[1, 1, 1, 1], [1, 1, 1, 1], [0, 0, 1, 1]]), np.array([80, 40, 20])
    chances = [[0.7, 0.2, 0.07, 0.03], [0.2, 0.5, 0.2, 0.1], [0, 0, 0.6, 0.4]]
    return {"prior": prior, "totals": totals, "moves": rng.multinomial(totals, chances)}


@case("beta rho log.volume Omega")
def jaws(rng):
    design = np.column_stack([np.ones(3), [-1, 0, 1]])
    heights = rng.multivariate_normal(design @ [50, 1], 1 + np.eye(3), 15)
    return {
        "N": 15,
        "M": 3,
        "X": design,
        "Y": heights,
        "beta0": [45, 0],
        "V": 100 * np.eye(2),
        "R": np.eye(3),
    }


@case("mu s rho nu")
def returns(rng):
    return {"N": 25, "r": stats.multivariate_t([0.2, 0], [[1, 0.6], [0.6, 2]], 5).rvs(25, rng)}


@case("effect nu power")
def statistics(rng):
    n, m = np.array([8, 12, 30, 20]), np.array([25, 60, 40])
    t, chi = stats.nct(n - 1, 0.4 * n**0.5).rvs(random_state=rng), rng.noncentral_chisquare(2, 0.16 * m)
    return {"n": n, "m": m, "t.stat": t, "chi": chi, "ratio": rng.f(4, 6, 8)}


@case("slope merit place")
def panels(rng):
    score, size = np.linspace(-1, 1, 6), rng.integers(1, 4, 10)
    places = (-score - rng.gumbel(size=(10, 6))).argsort().argsort()
    return {"N": 10, "score": score, "size": size, "chosen": places < size[:, None]}


@case("alpha tau age")
def cohorts(rng):
    exposure = rng.uniform(50, 200, 10).round()
    return {"K": 10, "exposure": exposure, "deaths": rng.poisson(exposure * np.geomspace(0.03, 0.3, 10))}


@case("p young old")
def margins(rng):
    sizes = rng.integers(3, 25, (2, 8))
    young, old = rng.binomial(sizes, [[0.3], [0.7]])
    starts = {"young": young, "old": old}
    return {"N": 8, "n.young": sizes[0], "n.old": sizes[1], "votes": young + old, "starts": starts}


@case("flow rate")
def budget(rng):
    flow = np.array([2.0, 5.0, 3.0])
    return {"total": 10, "gauge": flow[:, None] * rng.lognormal(0, 0.3, (3, 2)), "starts": {"flow": flow}}


@case("a b s m w")
def tricks(rng):
    x, y = rng.uniform(0, 10, 20), rng.normal(1, np.where(np.arange(20) < 3, 5, 1))
    return {"N": 20, "x": x, "peak": rng.gumbel(1 + 0.2 * x, 0.8), "y": y}


@case("cut beta q smoker")
def ratings(rng):
    smoker = rng.binomial(1, 0.4, 30)
    rating = 1 + np.searchsorted([-0.5, 0.4, 1.2], rng.normal(0.8 * smoker))
    known = np.where(np.arange(30) < 4, np.nan, smoker)
    return {"N": 30, "rating": rating, "smoker": known, "starts": {"cut": [-1, 0, 1]}}


@case("phi p survivors")
def recaptures(rng):
    first = 1 + np.arange(18) % 3
    later = np.arange(1, 6) > first[:, None]
    alive = np.where(later, rng.random((18, 5)) < 0.75, 1).cumprod(1)
    seen = np.where(later, rng.binomial(alive, 0.6), np.nan)
    return {"N": 18, "T": 5, "first": first, "seen": seen, "starts": {"alive": np.where(later, 1, np.nan)}}


@case("p lambda size total")
def abundance(rng):
    count = rng.binomial(rng.negative_binomial(5, 0.55, (10, 1)), 0.6, (10, 3))
    return {"S": 10, "count": count, "starts": {"animals": count.max(1) + 1}}


@case("r K tau yield P")
def fishery(rng):
    catch, stock = rng.uniform(6, 14, 10).round(1), [1.0]
    for caught in catch[:-1]:
        stock.append((stock[-1] * (1.4 - 0.4 * stock[-1]) - caught / 100) * rng.lognormal(0, 0.05))
    survey = 100 * np.array(stock) * rng.lognormal(0, 0.15, 10)
    return {"N": 10, "catch": catch, "survey": np.where(np.arange(10) == 5, np.nan, survey)}


@case("beta sigma")
def grades(rng):
    tutored, cuts = np.arange(12) % 2, [-1, 0.3, 1.5]
    skill = rng.normal(0.8 * tutored)
    written, oral = skill[:, None] + rng.logistic(size=(12, 3)), rng.normal(skill)
    marks = {"written": 1 + np.digitize(written, cuts), "oral": 1 + np.digitize(oral, cuts)}
    return {"J": 12, "tutored": tutored, "cuts": cuts, **marks}


def as_json(values):
    return np.frompyfunc(lambda x: None if np.isnan(x) else int(x) if x % 1 == 0 else float(x), 1, 1)(values)


def as_r_dump(arrays):
    lines = []
    for name, values in arrays.items():
        values = np.asarray(values, dtype=float)
        items = f"c({', '.join(map(str, values.ravel('F')))})".replace("nan", "NA")
        dimensions = ", ".join(map(str, values.shape))
        lines.append(
            f'"{name}" <- ' + (f"structure({items}, .Dim=c({dimensions}))" if values.ndim > 1 else items)
        )
    return "\n".join(lines) + "\n"


def run_jags(model, data, starts, watched):
    """The draws of each element, chain after chain."""
    with tempfile.TemporaryDirectory() as name:
        folder, chains = Path(name), range(1, CHAINS + 1)
        (folder / "data.R").write_text(as_r_dump(data))
        for chain in chains:
            seed = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {chain}\n'
            (folder / f"start{chain}.R").write_text(seed + as_r_dump(starts))
        script = [
            *["load mix"] * ("dbetabin" in model.read_text()),
            *["load glm"] * ("dordered" in model.read_text()),
            f'model in "{model.resolve()}"',
            "data in data.R",
            f"compile, nchains({CHAINS})",
            *(f"parameters in start{chain}.R, chain({chain})" for chain in chains),
            "initialize",
            "update 3000",
            *(f"monitor {variable}, thin({THIN})" for variable in watched),
            f"update {DRAWS * THIN}",
            "coda *",
        ]
        (folder / "script").write_text("\n".join(script) + "\n")
        run = subprocess.run(["jags", "script"], cwd=folder, capture_output=True, text=True)
        if not (folder / "CODAindex.txt").exists():
            raise RuntimeError(run.stdout + run.stderr)
        elements = [line.split()[0] for line in (folder / "CODAindex.txt").read_text().splitlines()]
        draws = [
            np.loadtxt(folder / f"CODAchain{chain}.txt", usecols=1).reshape(-1, DRAWS) for chain in chains
        ]
    return dict(zip(elements, np.hstack(draws)))


def figures(x):
    """The mean and the standard deviation, each followed by its Monte Carlo error, from batch means."""

    def error(terms):
        return terms.reshape(BATCHES, -1).mean(1).std(ddof=1) / BATCHES**0.5

    found = x.mean(), error(x), x.std(), error((x - x.mean()) ** 2) / (2 * x.std())
    return [float(f"{number:.6g}") for number in found]


def main(names):
    path = HERE / "references.json"
    for name in names:
        make, watched = CASES[name]
        made = make(np.random.default_rng(list(name.encode())))
        starts = made.pop("starts", {})
        data = {key: np.asarray(values, dtype=float).round(3) for key, values in made.items()}
        plain = {key: np.asarray(as_json(values)).tolist() for key, values in data.items()}
        (HERE / "models" / f"{name}.json").write_text(json.dumps(plain) + "\n")
        draws = run_jags(HERE / "models" / f"{name}.bug", data, starts, watched)
        references = json.loads(path.read_text()) if path.exists() else {}
        references[name] = {element: figures(x) for element, x in draws.items() if np.ptp(x)}
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(references.items()))
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)

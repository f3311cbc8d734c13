"""Expressions against NumPy and SciPy, on the same draws."""
# ruff: noqa: E501

import math

import numpy as np
import pandas as pd  # noqa: F401 (the expressions use it)
import pytest
import scipy.linalg
import scipy.special as sp
import scipy.stats

import tractable as tr

DATA = {
    "x": np.array([0.5, -1.0, 0.0, 2.0]),
    "code": np.array([3, 1, 1, 2]),
    "flag": np.array([True, False, True, True]),
    "word": np.array(["u", "v", "u", "w"]),
}


def accumulate(v):
    total = np.zeros(4)
    total += v
    return total


# v is a positive vector of 4, A a matrix of 3 by 4, s a number, k a position below 3, z two of those.
CALLS = """
    v ** 2 / (1 + v) - 2 ** s + abs(-v) // 0.3 + v % 0.3
    np.log1p(v) + np.expm1(v) + np.log10(v) + np.log2(v) + np.sqrt(v) + np.cbrt(-v) + np.tanh(v) + np.hypot(v, s)
    sp.expit(v) + sp.logit(v / (1 + v)) + sp.log_expit(v) + sp.ndtr(v) + sp.erf(v) + sp.erfc(v) + sp.log_ndtr(v)
    sp.gammaln(v) + sp.gamma(v) + sp.digamma(v) + sp.betaln(v, 2) + sp.xlogy(code - 1, v) + sp.xlog1py(x, v)
    np.where((v > 1) & ~(x < 0) | (s > 0), v, x)
    np.where(x > 0, s * np.log(x), 0)
    np.select([v < 0.5, v < 1], [s, x], 7)
    np.clip(v, 0.5, None) + v.clip(max=1) + np.clip(v, a_min=0.7, a_max=2) + np.round(v, 1) + np.maximum(v, x)
    A @ v + np.dot(A, x) + A.dot(v) + x @ A.T + np.einsum("ij,j->i", A, v)
    np.einsum("ij,ik->kj", A, A * s) + np.outer(v, x) + np.subtract.outer(v, x) + np.diag(v)
    np.linalg.solve(np.cov(np.eye(4)) + np.diag(v), v) + np.linalg.inv(np.diag(v))[0] + np.linalg.norm(A, axis=0)
    np.linalg.cholesky(A @ A.T + np.eye(3)) + np.tril(A[:, :3], -1) + np.trace(A @ A.T)
    A.sum(0) + A.mean() + A.std(axis=0, ddof=1) + np.var(A, 0) + A.prod(0) + A.max(0) + np.min(A, axis=(0, 1))
    A - A.mean(axis=1, keepdims=True) + np.average(A, axis=1, weights=v)[:, None] + np.any(A > 1) + (v > 0).all()
    np.cumsum(A, axis=0) + np.cumsum(v) + np.cumprod(v) + np.cumprod(A, 1) + np.sort(A) + np.logaddexp.reduce(v)
    np.diff(A, 2) + np.diff(A, axis=0).sum()
    np.concatenate([[0], v, np.append(s, v), np.insert(v, 1, 0), np.delete(v, 2), np.hstack([s, x]), A.flatten()])
    np.stack([v, x], axis=1) + np.column_stack([x, v]) + np.vstack([v, v]).T + np.append(A, A, axis=0)[:4, :2]
    np.repeat(v, code) + np.tile(s, 7) + np.full(7, s) + np.roll(np.flip(v), 1)[0] + np.zeros_like(v)[0]
    np.tile(A, (2, 1, 2)) + np.repeat(A, 2, axis=-1) + np.concatenate([A, -A], axis=-1) + np.hstack([A, A * s])
    np.stack([A, -A], -2).ravel("F") + np.concatenate([A, A.T], None) + np.repeat(A, 2) + np.tile(v, 6)
    np.column_stack([A, A[:, 0]]) + np.broadcast_to(s, (1, 5)) + np.squeeze(np.expand_dims(A, 1))[:, :1]
    A.reshape(2, -1).transpose(1, 0) + A.reshape((6, 2)) + np.ones_like(A).sum() + np.full_like(v, s)[0]
    np.array([[1, s], [s, 1]]) @ v[:2] + np.exp([s, v[0]]) + np.sum([s, v[0]]) + sum(v)
    np.polyval(v, x) + accumulate(v) + pd.Series(DATA["x"]) * s + x.astype(int) + (v > 1).astype(float)
    v[code - 1] + np.take(v, code - 1) + A[code - 1, code] + v[-1] + A[1:, ::-1][0] + np.eye(3)[code - 1] @ A[:, 0]
    v[flag] + v[x != 0] + v[word != "v"] + A[..., flag][0] + v[~np.isnan(x)][: code.max()]
    v[k] + A[k] + A[k, 1] + A[:, k].sum() + x[k + 1]
    A[z] + A[z, k][:, None] + A[:, z].T @ A + A[[0, 2], z][:, None] + A[..., z][0, :, None]
    s * ((x - x.mean()) / x.std() + np.median(x) + len(np.unique(word)) + np.diff(x, prepend=0) + np.bincount(code))
    [s * {"u": 1, "v": 2, "w": 3}[w] + v[c - 1] for w, c in zip(word, code)]
    np.stack(np.linalg.slogdet(A[:, :3])) + np.linalg.slogdet(A @ A.T).logabsdet + np.linalg.det(s * A[:, 1:])
    np.kron(A, np.eye(2)) + np.kron([[1], [2]], np.kron(A, v[:2])) + np.kron(s, np.tile(v, 2))
    sum(np.linalg.matrix_power(np.eye(3) + A[:, :3] / 4, n) for n in (-2, 0, 1, 6, 7))
    expm(A[:, :3]) + expm(v[:, None, None] * 30 * (np.exp(A[:, 1:]) - np.diag(np.exp(A[:, 1:]).sum(1))))
    np.log(expm(np.diag(-50 * v[:2]).clip(-600, 0) + np.eye(2, k=1))[0])
    np.concatenate([np.convolve(*pair, mode) for pair in ((v, x), (v[:2], A[0]), (x, v[1:])) for mode in ("full", "same", "valid")])
    np.interp(x, [-0.5, 0, 1, 1.5], v) + np.interp(A, np.cumsum(v) - 1, x) + np.interp(A, [-1, 0, 1], v[1:], left=s, right=2)
    np.arctan2(A, s) + np.arctan2(A, x) + np.arctan2(x, A) + np.arctan2(x, k)
    np.argmax(A, axis=0) + A.argmin() + v[np.argmax(v)] + np.argmax(A > 0, 1, keepdims=True) + np.argmin(z)
    softmax(A, axis=0) + softmax(v, axis=-1) + logsumexp(A, axis=1, keepdims=True) + logsumexp(A)
"""


def simulate(text):
    def model(m, x, code, flag, word):
        m.v, m.A, m.s = tr.LogNormal(shape=4), tr.Normal(shape=(3, 4)), tr.Normal()
        m.k, m.z = tr.DiscreteUniform(0, 2), tr.DiscreteUniform(0, 2, shape=2)
        known = {"x": x, "code": code, "flag": flag, "word": word, "math": math, "scipy": scipy}
        known |= {"softmax": tr.softmax, "logsumexp": tr.logsumexp, "expm": tr.expm}
        m.result = eval(text, globals() | known | {name: getattr(m, name) for name in "vAskz"})

    return tr.simulate(tr.model(model), DATA, draws=5, seed=1)


@pytest.mark.parametrize("text", [line.strip() for line in CALLS.strip().splitlines()])
def test_an_expression_computes_what_numpy_does(text):
    draws = simulate(text)
    for row, found in enumerate(draws["result"]):
        values = {name: draws[name][row].astype(int if name in "kz" else float) for name in "vAskz"}
        values |= {"softmax": sp.softmax, "logsumexp": sp.logsumexp, "expm": scipy.linalg.expm}
        with np.errstate(all="ignore"):
            expected = np.asarray(eval(text, globals() | DATA | values), dtype=float)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sp.softmax(v)", r"scipy's softmax .* \(v\). Use tr.softmax"),
        ("sp.log_softmax(v)", r"Use np.log\(tr.softmax"),
        ("sp.logsumexp(v)", "Use tr.logsumexp"),
        ("sp.logsumexp([s, 0])", "Use tr.logsumexp"),
        ("scipy.linalg.cholesky(np.diag(v))", "Use np.linalg.cholesky"),
        ("scipy.stats.norm.logpdf(s)", "scipy's logpdf cannot be applied"),
        ("sp.j0(v)", r"j0 cannot be applied to a random variable \(v\)"),
        ("np.fft.fft(v)", "fft cannot be applied"),
        ("v.tolist()", "tolist cannot be applied"),
        ("math.exp(s)", "depends on s. Use NumPy's functions"),
        ("1 if s > 0 else 2", "depends on s. Use np.where"),
        ("max(s, 0)", "np.maximum"),
        ("np.array([v, v])", "np.stack"),
        ("np.arange(3)[z]", "m.table = array"),
        ("np.arange(3)[k]", "m.table = array"),
        ("v[v > 1]", "A mask needs a known value"),
        ("v[s]", "s can take values that are no position in v"),
        ("A[k + 1]", "k can take values that are no position in A"),
        ("A[code]", r"code\[0\] is 3, but a position in A must be a whole number from 0 to 2"),
        ("v[code - 2]", r"\[1\] is -1, but a position in v"),
        ("v[x]", r"x\[0\] is 0.5"),
        ("v[word]", r"word\[0\] is 'u'.*per="),
        ("v[4]", r"v, of shape \(4,\), cannot be indexed"),
        ("v[0, 0]", "cannot be indexed"),
        ("v + A.T[0]", r"add to v \(4,\) and an expression \(3,\): their shapes do not match"),
        ("v @ A", r"matmul to v \(4,\) and A \(3, 4\)"),
        ("s * word", "'word' has 'u'.*numbers are needed"),
        ("s + tr.Normal(0, 1)", "Assign a distribution to a name"),
        ("tr.Normal(mu=0)", "no argument 'mu'. Normal takes loc, scale"),
        ("scipy.linalg.expm(np.diag(v))", "Use tr.expm"),
        ("tr.expm(A)", "a square matrix is needed"),
        ("np.interp(s, x, v)", "increasing order"),
        ("np.convolve(A, v)", "two vectors"),
        ("tr.Normal(s, -1).logpdf(0)", "scale of Normal is -1"),
        ("tr.Dirichlet(v).logpdf(A[:, 0])", r"has shape \(4,\), but x has shape \(3,\)"),
        ("tr.Gamma(2, 3)", "Gamma takes alpha, rate=, scale="),
        ("tr.Normal(shape=2.5)", "whole number.*2.5"),
        ("None", "m.result must be a distribution"),
    ],
)
def test_other_calls_are_refused_with_advice(text, message):
    with pytest.raises(tr.InputError, match=rf"^model, line \d+: .*{message}"):
        simulate(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tr.Gamma(v, rate=2).logpdf(s)", "gamma(v, scale=0.5).logpdf(s)"),
        ("tr.Normal(s, v).logcdf(A) + tr.Normal().logsf(s)", "norm(s, v).logcdf(A) + norm.logsf(s)"),
        (
            "np.exp(tr.Poisson(v).logsf(x)) + tr.Poisson(v).logcdf(z[0])",
            "poisson(v).sf(x) + poisson(v).logcdf(z[0])",
        ),
        ("tr.Normal(0, s).logpdf(x)", "norm(0, s).logpdf(x)"),
        ("tr.Dirichlet(v).logpdf(v / v.sum())", "dirichlet(v).logpdf(v / v.sum())"),
        (
            "tr.MultivariateNormal(v, cov=np.diag(v)).logpdf(A)",
            "multivariate_normal(v, np.diag(v)).logpdf(A)",
        ),
    ],
)
def test_densities_and_tails_take_random_variables(text, expected):
    draws = simulate(text)
    for row, found in enumerate(draws["result"]):
        values = {name: draws[name][row] for name in "vAskz"}
        np.testing.assert_allclose(found, eval(expected, vars(scipy.stats) | {"np": np} | DATA | values))


def test_softmax_and_logsumexp_take_plain_numbers():
    np.testing.assert_allclose(tr.softmax([[1.0, 2.0]]), sp.softmax([[1.0, 2.0]]))
    assert tr.logsumexp([1000, 1000]) == pytest.approx(1000 + math.log(2))

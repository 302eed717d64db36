"""Small data sets that several tests share."""

import numpy as np

import priorsmith as ps

SCORES = np.array([82, 95, 101, 108, 116, 124, 139.0])
SEVEN = ps.Estimates(SCORES, 10)
UNEQUAL = ps.Estimates(SCORES, [5, 8, 10, 10, 12, 15, 20])
SCHOOLS = ps.Estimates([28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18])
TEN = ps.Estimates([-2.1, -0.8, -0.3, 0.2, 0.6, 1.1, 1.9, 4.5, 5.2, 6.0], 1)


def sparse(n=200, seed=0):
    """True effects, estimates and standard errors: 80% nulls, the rest 1.5 t5."""
    rng = np.random.default_rng(seed)
    se = np.exp(rng.uniform(np.log(0.3), np.log(3), n))
    theta = np.where(rng.random(n) < 0.8, 0, 1.5 * rng.standard_t(5, n))
    return theta, rng.normal(theta, se), se


def rates(kind, n, seed=0):
    """True values and data of one of the other likelihoods, every exposure distinct."""
    rng = np.random.default_rng(seed)
    if kind == "counts":
        theta, exposure = rng.lognormal(-1, 0.7, n), rng.uniform(1, 60, n)
        return theta, ps.Counts(rng.poisson(theta * exposure), exposure)
    if kind == "proportions":
        theta, trials = rng.beta(3, 5, n), rng.integers(1, 3000, n)
        return theta, ps.Proportions(rng.binomial(trials, theta), trials)
    theta, df = 1 / rng.gamma(4, 0.25, n), rng.integers(5, 30, n)
    return theta, ps.Variances(theta * rng.chisquare(df) / df, df)


def rmse(fit, truth, rows=slice(None)):
    return np.sqrt(np.mean((fit.posterior.mean() - truth)[rows] ** 2))


def mentions(result, words):
    return any(words in note for note in result.notes)

"""Tables to time, of several awkward shapes. Nothing in the library is tuned to these."""

import numpy as np

import priorsmith as ps

SHAPES = ("sparse", "heavy tails", "spread se", "two humps", "precise rows", "outliers")


def estimates(shape, rows, seed=2027):
    rng = np.random.default_rng([seed, rows, SHAPES.index(shape)])
    orders = {"spread se": 3, "precise rows": 0.3}.get(shape, 0.3)
    se = 10 ** rng.uniform(-orders, orders, rows) * (1e-3 if shape == "precise rows" else 1)
    theta = np.where(rng.random(rows) < 0.8, 0, rng.normal(0, 2.5, rows))
    if shape == "heavy tails":
        theta = rng.standard_t(2.5, rows)
    elif shape == "two humps":
        theta = rng.normal(np.where(rng.random(rows) < 0.4, -2.5, 1.5), 0.6)
    elif shape == "precise rows":
        theta = rng.laplace(0, 1, rows)
    elif shape == "outliers":
        theta[:: max(rows // 5, 1)] = rng.normal(0, 300, len(theta[:: max(rows // 5, 1)]))
    return ps.Estimates(rng.normal(theta, se), se)


def rates(kind, rows, seed=2027):
    """Counts, proportions or variances from a two-humped prior, with nearly every size distinct."""
    rng = np.random.default_rng([seed, rows])
    position = rng.normal(np.where(rng.random(rows) < 0.3, -3.2, -2), 0.35)
    if kind == "counts":
        exposure = rng.lognormal(4, 1, rows)
        return ps.Counts(rng.poisson(np.exp(position) * exposure), exposure)
    if kind == "proportions":
        trials = np.ceil(rng.lognormal(6, 1.5, rows))
        return ps.Proportions(rng.binomial(trials.astype(int), 1 / (1 + np.exp(-position))), trials)
    df = rng.uniform(3, 40, rows)
    return ps.Variances(np.exp(position) * rng.chisquare(df) / df, df)

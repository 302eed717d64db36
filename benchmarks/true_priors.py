"""True priors for simulations, each a mixture whose exact posterior is the oracle."""

import numpy as np
from scipy import stats

import priorsmith as ps


def _normals(weights, means, sds):
    return ps.Mixture(weights, [ps.Normal(m, s) for m, s in zip(means, sds, strict=True)])


def _slices(frozen, count=40):
    """A smooth density as a histogram, so that the oracle has a closed form."""
    edges = frozen.ppf(np.r_[1e-5, stats.norm.cdf(np.linspace(-3, 3.8, count))])
    masses = np.diff(frozen.cdf(edges))
    return ps.Mixture(masses / masses.sum(), ps.Uniform(edges[:-1], edges[1:]))


EFFECTS = {
    "normal": ps.Normal(0, 1),
    "narrow": ps.Normal(0, 0.3),
    "wide": ps.Normal(1, 4),
    "sparse": ps.Mixture([0.9, 0.1], [ps.Point(0), ps.Normal(0, 3)]),
    "half-null": ps.Mixture([0.5, 0.5], [ps.Point(0), ps.Normal(1, 1.5)]),
    "spiky": _normals([0.4, 0.2, 0.2, 0.2], [0, 0, 0, 0], [0.25, 0.5, 1, 2]),
    "near-null": _normals([0.9, 0.1], [0, 0], [0.15, 3]),
    "heavy-tailed": ps.StudentT(3, 0, 1),
    "two-humped": _normals([0.5, 0.5], [-2, 2], [0.5, 0.5]),
    "skewed": _slices(stats.gamma(1.5, loc=-1, scale=1.2)),
    "flat": ps.Uniform(-3, 3),
    "off-centre": ps.Normal(5, 0.7),
}


def estimates(prior, shape, rng):
    """True effects, and their estimates with standard errors from 0.5 to 2."""
    theta = prior.rvs(shape, rng).ravel()
    se = np.exp(rng.uniform(np.log(0.5), np.log(2), theta.size))
    return theta, ps.Estimates(rng.normal(theta, se), se)

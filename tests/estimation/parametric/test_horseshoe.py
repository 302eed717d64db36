"""The horseshoe as a family, against quadrature over its exact density."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import priorsmith as ps

RNG = np.random.default_rng(0)
THETA, SE = ps.Horseshoe(0, 0.1).rvs(300, RNG), RNG.lognormal(0, 0.5, 300)
DATA = ps.Estimates(RNG.normal(THETA, SE), SE)


def test_ml2_finds_the_likeliest_scale_with_unequal_errors():
    def loss(log_scale):
        return -ps.log_marginal(DATA, ps.Horseshoe(0, np.exp(log_scale))).sum()

    best, fit = minimize_scalar(loss, (-3, -2), tol=1e-5), ps.fit(DATA, "horseshoe", "ml2")
    assert fit.hyperparameters["scale"] == pytest.approx(np.exp(best.x), rel=2e-3)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=0.02)
    exact = ps.posterior(DATA, ps.Horseshoe(0, np.exp(best.x)))
    assert np.all(np.abs(fit.posterior.mean() - exact.mean()) < 5e-3 * exact.std())


def test_its_intervals_cover_and_a_far_row_is_believed():
    table = ps.fit(ps.Estimates([*DATA.estimate, 1e6], [*SE, 1]), "horseshoe").columns()
    inside = (table["posterior_lower"][:-1] < THETA) & (table["posterior_upper"][:-1] > THETA)
    assert 0.92 < inside.mean() < 0.98
    assert table["posterior_mean"][-1] == pytest.approx(1e6, abs=0.01)


def test_needless_groups_leave_its_scale_and_no_sd_comes_from_its_tail():
    fit = ps.fit(DATA, "horseshoe")
    grouped = ps.fit(DATA, "horseshoe", within=np.arange(300) % 6)
    assert grouped.hyperparameters["scale"] == pytest.approx(fit.hyperparameters["scale"], rel=0.2)
    for each in (fit, grouped):
        terms = dict(each.overall().select("term", "estimate").rows())
        assert terms["sd"] < 2 * THETA.std()

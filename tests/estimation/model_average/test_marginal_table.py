"""Interpolated marginals, against the quadrature that they spare."""

import numpy as np
import pytest

import priorsmith as ps
from priorsmith.estimation.model_average.marginal_table import MarginalTable


def rare_events(rng):
    treated, control = rng.integers(50, 600, (2, 60))
    risks = 0.01 * rng.lognormal(0.3, 0.4, 60)
    return ps.TwoArms(rng.binomial(treated, risks), treated, rng.binomial(control, 0.01), control)


def heavy_tails(rng):
    se = rng.lognormal(0, 0.5, 60)
    x = rng.normal(1, 1, 60) + se * rng.standard_t(4, 60)
    return ps.Custom(lambda theta, x, se: -2.5 * np.log1p(((x - theta) / se) ** 2 / 4), x=x, se=se)


@pytest.mark.parametrize("make", [rare_events, heavy_tails])
def test_the_default_is_the_same_without_the_table(make, monkeypatch):
    data, by = make(np.random.default_rng(0)), np.arange(60) // 15
    found = ps.fit(data, by=by).columns()
    monkeypatch.setattr(MarginalTable, "of", lambda *_: None)
    expected = ps.fit(data, by=by).columns()
    for name in ("posterior_mean", "posterior_sd"):
        gap = np.abs(found[name] - expected[name]) / expected["posterior_sd"]
        assert 0 < gap.max() < 0.02

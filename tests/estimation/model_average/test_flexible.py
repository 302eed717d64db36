"""The flexible candidate: its search for a width, and its merging of bumps."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import priorsmith as ps
from priorsmith.estimation.model_average.bumps import merged
from priorsmith.estimation.model_average.smoothed_npmle import SLACK, WidthSearch, _widest


def test_two_humps_come_out_as_about_two_components():
    rng, truth = np.random.default_rng(0), [ps.Normal(-2.5, 0.6), ps.Normal(1.5, 0.6)]
    truth = ps.Mixture([0.4, 0.6], truth)
    se = rng.uniform(0.5, 2, 30_000)
    data = ps.Estimates(rng.normal(truth.rvs(len(se), rng), se), se)
    fit = ps.fit(data)
    assert np.count_nonzero(fit.prior.weights > 0.01) <= 3
    assert fit.log_likelihood > ps.log_marginal(data, truth).sum() - 2


@pytest.mark.parametrize("cut", [None, 1.0])
def test_twin_bumps_merge_and_distant_ones_do_not(cut):
    rng = np.random.default_rng(1)
    x = rng.normal(np.where(rng.random(4000) < 0.5, -3, 2), np.hypot(1, 0.5))
    x = x if cut is None else x[np.abs(x) > cut]

    def columns(centres, widths):
        marginal = stats.norm(centres[:, None], np.hypot(1, widths)[:, None])
        if cut is None:
            return marginal.logpdf(x)
        seen = marginal.cdf(-cut) + marginal.sf(cut)
        return np.hstack([marginal.logpdf(x), np.log(seen) + 0 * x])

    def log_likelihood(weights, *placed):
        joint, *seen = np.log(weights @ np.exp(columns(*placed))).reshape(-1, len(x))
        return np.sum(joint - sum(seen))

    before = np.array([[0.5, 0.2, 0.3], [-3, 1.7, 2.2], [0.5, 0.4, 0.4]])
    after, lost = merged(before, [], columns, np.ones(len(x)))
    assert after == pytest.approx(np.array([[0.5, 0.5], [-3, 2], [0.5, np.sqrt(0.16 + 0.06)]]))
    assert lost == pytest.approx(log_likelihood(*before) - log_likelihood(*after), abs=1e-8)


def test_the_search_for_a_width_looks_past_a_near_miss():
    def solve(width, *_):
        score = -100 if width > 6 else -SLACK - 0.5 if 2 < width < 4.5 else 0
        return SimpleNamespace(width=width, score=score, clusters=1)

    assert 6 / 1.12 < _widest(solve, 1, 8, WidthSearch(1.12)).width <= 6
    assert 6 / 1.12 < _widest(solve, 1, 8, WidthSearch(1.12, leeway=5)).width <= 6

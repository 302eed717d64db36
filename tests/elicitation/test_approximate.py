"""Short mixtures, against known truth, independent integrals and RBesT's answer."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, special, stats
from shared_data import reference, shared_table

import priorsmith as ps


@pytest.mark.parametrize(
    "truth",
    [
        ps.Mixture([0.8, 0.2], ps.Normal(0, [1, 5])),
        ps.Mixture([0.5, 0.4, 0.1], ps.Normal([-100, 100, 0], [0.1, 0.1, 1])),
        ps.Mixture([0.7, 0.3], ps.Gamma([2, 60], rate=[1e6, 5e6])),
        ps.Mixture([0.6, 0.4], ps.Beta([3, 30], [20, 10])),
        ps.Mixture([1], [ps.Normal(-1e9, 1)]),
    ],
)
def test_draws_give_back_their_mixture_and_no_more(truth):
    draws = truth.rvs(4000, random_state=1)
    fitted = ps.approximate(draws)
    assert len(ps.Mixture.lift(fitted).weights) == len(truth.weights)
    assert np.abs(fitted.cdf(draws) - truth.cdf(draws)).max() < 0.02
    assert fitted.cdf_gap == pytest.approx(stats.kstest(draws, fitted.cdf).statistic)
    assert repr(ps.approximate(draws[::-1])) == repr(fitted)


def test_one_component_is_the_maximum_likelihood_fit():
    draws = stats.lognorm(0.7).rvs(500, random_state=2)
    shape, _, scale = stats.gamma.fit(draws, floc=0)
    fitted = ps.approximate(draws, components=1)
    assert (fitted.shape, 1 / fitted.rate) == pytest.approx((shape, scale), rel=1e-5)
    assert "Every draw is above 0" in str(fitted)


def test_weights_count():
    draws = np.random.default_rng(3).normal(0, 3, 20000)
    fitted = ps.approximate(
        draws, weights=stats.norm.pdf(draws, 1, 0.5) / stats.norm.pdf(draws, 0, 3)
    )
    assert (fitted.loc, fitted.scale) == pytest.approx((1, 0.5), abs=0.02)


@pytest.mark.parametrize("prior", [ps.StudentT(5, 2, 3), ps.LogNormal(0, 1), ps.LogitNormal(-1, 1)])
def test_the_stated_error_is_the_real_one_and_no_shorter_mixture_will_do(prior):
    fitted, x = ps.approximate(prior), prior.ppf(np.linspace(1e-4, 1 - 1e-4, 2000))
    edges = prior.ppf(special.ndtr(np.linspace(-5.2, 5.2, 40)))
    kl = sum(
        integrate.fixed_quad(
            lambda v: prior.pdf(v) * (prior.logpdf(v) - fitted.logpdf(v)), a, b, n=20
        )[0]
        for a, b in pairwise(edges)
    )
    assert fitted.kl == pytest.approx(kl, rel=0.01)
    assert fitted.cdf_gap == pytest.approx(np.abs(prior.cdf(x) - fitted.cdf(x)).max(), rel=0.02)
    assert fitted.kl < 5e-4 < ps.approximate(prior, components=len(fitted.weights) - 1).kl


def test_a_point_mass_is_spread_and_a_negligible_tail_ignored():
    parts = [ps.Point(0), ps.Normal(0, 2), ps.Normal(0, 1e6)]
    fitted = ps.approximate(ps.Mixture([0.8, 0.2 - 1e-12, 1e-12], parts), width=0.05)
    assert fitted.weights == pytest.approx([0.8, 0.2], abs=1e-4)
    assert fitted.parts[0].scale == pytest.approx([0.05, 2], rel=1e-3)
    assert (fitted.kl, fitted.cdf_gap) == pytest.approx((np.inf, 0.4), abs=1e-4)


def test_historical_controls_agree_with_rbest():
    """The predictive of a new arm's rate, by a grid over tau, as a short beta mixture."""
    runs = reference()["placebo_as:logit"]["map_beta_mixture_monte_carlo"]["runs"]
    table = shared_table("placebo_as")
    x, se = table["estimate"].to_numpy(), table["se"].to_numpy()
    tau = np.linspace(0.005, 2.995, 300)
    w = 1 / (se**2 + tau[:, None] ** 2)
    v = 1 / (1 / 4 + w.sum(1))
    m = v * (w @ x)
    fit = (np.log(w) - w * (x - m[:, None]) ** 2).sum(1) + np.log(v) - m**2 / 4 - tau**2
    fitted = ps.approximate(
        ps.Mixture(special.softmax(fit / 2), ps.LogitNormal(m, np.sqrt(v + tau**2)))
    )
    assert fitted.family == "beta" and len(fitted.weights) <= 4
    assert fitted.mean() == pytest.approx(np.mean([run["mean"] for run in runs]), abs=0.002)
    assert fitted.std() == pytest.approx(np.mean([run["sd"] for run in runs]), abs=0.003)


@pytest.mark.parametrize(
    ("draws", "options", "message"),
    [
        ([1, 2, 3], {}, "at least 10 draws"),
        ([2.0] * 50, {}, "that vary"),
        ([], {}, "no draws"),
        ([1, np.nan, 3], {}, "row 2"),
        (np.ones((50, 3)), {}, "one parameter's"),
        (np.arange(-1, 20), {"family": "gamma"}, "strictly between 0"),
        (np.arange(20), {"weights": -np.ones(20)}, "at least 0"),
        (np.arange(20), {"components": 0}, "from 1 to 12"),
        (ps.Normal(), {"family": "beta"}, "cannot reach"),
        (ps.Point(1), {}, "single value"),
    ],
)
def test_bad_input_is_refused(draws, options, message):
    with pytest.raises(ps.InputError, match=message):
        ps.approximate(draws, **options)

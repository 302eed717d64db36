import json

import numpy as np
import pytest
from scipy import stats

import priorsmith as ps
from priorsmith.cli import main


@pytest.mark.parametrize(
    ("family", "truth", "mode"),
    [
        ("normal", stats.norm(3, 2), 3),
        ("laplace", stats.laplace(3, 2), 3),
        ("gamma", stats.gamma(3, scale=200), 400),
        ("gamma", stats.gamma(1.05), 0.05),
        ("gamma", stats.gamma(1.001), 0.001),
        ("gamma", stats.gamma(1.00001, scale=50), 0.0005),
        ("beta", stats.beta(1.0001, 5), 0.0001 / 4.0001),
        ("beta", stats.beta(3, 1.0003), 2 / 2.0003),
        ("inverse-gamma", stats.invgamma(4, scale=10), 2),
        ("log-normal", stats.lognorm(1.5), np.exp(-2.25)),
        ("weibull", stats.weibull_min(2), 0.5**0.5),
        ("beta", stats.beta(3, 9), 0.2),
        ("gumbel_r", stats.gumbel_r(1, 2), 1),
    ],
)
def test_a_mode_and_one_more_judgement_find_the_member(family, truth, mode):
    levels = [0.1, 0.5, 0.9]
    for more in ({"quantiles": {0.95: truth.ppf(0.95)}}, {"sd": truth.std()}):
        prior = ps.elicit(family, mode=mode, **more)
        assert prior.ppf(levels) == pytest.approx(truth.ppf(levels), rel=1e-5)


def test_a_median_is_a_quantile_and_a_mode_ranks_the_families():
    prior = ps.elicit("log-normal", median=2, mode=1)
    assert (prior.loc, prior.scale**2) == pytest.approx((np.log(2), np.log(2)), rel=1e-6)
    ranked = ps.elicit(mode=2, median=3, support=(0, None))
    assert ranked.miss == 0 and ranked.median() == pytest.approx(3)


def test_a_dirichlet_has_the_shares_and_the_first_ones_spread():
    assert ps.elicit("dirichlet", shares=[50, 30, 20], sd=0.1).concentration == pytest.approx(
        [12, 7.2, 4.8]
    )
    prior = ps.elicit("dirichlet", mean=[0.2, 0.8], interval=(0.1, 0.3), mass=0.9)
    assert np.diff(stats.beta(*prior.concentration).cdf([0.1, 0.3])) == pytest.approx(0.9)


def test_an_lkj_holds_a_correlation_in_its_range(capsys):
    words = "elicit lkj --dimension 4 --interval -0.5 0.5 --mass 0.9"
    assert main([*words.split(), "--json"]) == 0
    shape = json.loads(capsys.readouterr().out)["parameters"]["eta"] + 1
    assert np.diff(stats.beta(shape, shape, -1, 2).cdf([-0.5, 0.5])) == pytest.approx(0.9)
    assert main(words.split()) == 0 and capsys.readouterr().out.startswith("LKJ(dimension=4")


@pytest.mark.parametrize(
    ("family", "judgements", "message"),
    [
        ("gamma", {"mode": 5, "mean": 3}, "no gamma prior has"),
        ("gamma", {"mode": 0, "mean": 3}, "strictly inside"),
        ("normal", {"mode": 1}, "alone"),
        ("exponential", {"mode": 1}, "out of its reach"),
        ("half-normal", {"mode": 1, "sd": 1}, "out of its reach"),
        ("beta", {"mode": 0.2, "sd": 0.35}, "no beta prior has"),
        ("normal", {"median": 1, "quantiles": {0.5: 2}}, "twice"),
        ("dirichlet", {"shares": [0.5, 0.2], "sd": 0.1}, "sum to 1"),
        ("dirichlet", {"shares": [0.5, 0.5]}, "how far the first share"),
        ("lkj", {"sd": 0.3}, "dimension"),
        ("lkj", {"dimension": 30, "interval": (-0.5, 0.5), "mass": 0.5}, "at least 99"),
        ("normal", {"mean": 0, "sd": 1, "dimension": 2}, "for lkj"),
    ],
)
def test_what_cannot_be_met_is_refused(family, judgements, message):
    with pytest.raises(ps.InputError, match=message):
        ps.elicit(family, **judgements)


@pytest.mark.parametrize("language", ["pymc", "numpyro", "stan", "brms"])
def test_elicited_shares_and_correlations_export_as_typed_ones_do(language):
    for prior in (ps.elicit(shares=[0.5, 0.5], sd=0.1), ps.elicit("lkj", dimension=3, sd=0.3)):
        assert ps.export(prior, language) == ps.export(prior.plain, language)

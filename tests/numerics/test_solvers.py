"""Each solver, on problems whose answers are known."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from priorsmith.numerics.maxima import maximise
from priorsmith.numerics.mixture_weights import solve_weights
from priorsmith.numerics.newton import Taylor, ascend, inverse_root
from priorsmith.numerics.quadrature import ladder, panel_rule, resolve
from priorsmith.numerics.roots import first_integer, solve_increasing
from priorsmith.numerics.special import log_beta_kernel, log_poisson, mills_ratio


def test_roots_are_found_from_far_off_where_newton_alone_would_diverge():
    roots = np.array([-1e6, -3, 0.0, 0.25, 4e3])

    def evaluate(x, which):
        return np.arctan(x - roots[which]), 1 / (1 + (x - roots[which]) ** 2)

    found = solve_increasing(evaluate, np.zeros(5), np.ones(5))
    assert found == pytest.approx(roots, abs=1e-9)


def test_the_first_integer_is_found_on_either_side_of_the_guess():
    answers = np.array([-17.0, 0, 5, 10**12])
    assert first_integer(lambda k: k >= answers, np.zeros(4), np.ones(4)).tolist() == list(answers)


def test_the_higher_of_two_maxima_wins_though_the_grid_prefers_the_other():
    def humps(x, which):
        return np.maximum(-((x + 2) ** 2), 0.1 - 9 * np.abs(x - 2.45))

    height, place, _ = maximise(humps, np.linspace(-5, 5, 21)[:, None])
    assert (height[0], place[0]) == pytest.approx((0.1, 2.45), abs=1e-6)


def test_a_peak_found_to_a_nat_has_the_place_and_width_of_its_bell():
    centres, sds = np.array([0.3, -700, 5e4, 1]), np.array([1e-6, 0.01, 3, 50])
    grid = ladder(np.zeros(4), 1, 10.0 ** np.arange(7)).T
    peak = maximise(lambda x, own: stats.norm.logpdf(x, centres[own], sds[own]), grid, floor=1)
    assert (np.abs(peak.place - centres) < sds).all()
    assert peak.width == pytest.approx(sds, rel=1e-3)


def test_a_peak_at_the_end_of_the_grid_is_as_wide_as_a_fall_of_one_nat():
    peak = maximise(lambda x, _: -x / 4, np.array([[0.0], [100], [200]]), floor=1)
    assert (peak.place[0], peak.width[0]) == pytest.approx((0, 4))


def test_newtons_method_stops_at_a_bound_or_else_at_the_top():
    tops = np.array([[1.0, -2], [9, 3]])

    def local(point):
        gap, eye = point - tops, np.eye(2)
        bend = -eye / np.cosh(gap)[..., None] ** 2
        return Taylor(-np.log(np.cosh(gap)).sum(-1), -np.tanh(gap), bend, eye + 0 * bend)

    assert ascend(local, np.zeros((2, 2)), high=5).point == pytest.approx(np.minimum(tops, 5))


def test_an_inverse_root_inverts():
    factors = np.random.default_rng(0).normal(size=(6, 4, 4))
    root = inverse_root(matrices := factors @ factors.mT)
    assert root.mT @ root == pytest.approx(np.linalg.inv(matrices), rel=1e-6)


def test_mixture_weights_meet_the_conditions_for_an_optimum():
    rng = np.random.default_rng(0)
    x = rng.normal(rng.choice([-2, 3], 500), 1)
    logs = stats.norm.logpdf(x, np.linspace(-6, 6, 80)[:, None])
    found = solve_weights(logs.copy(), np.ones(500), 1e-6)
    marginal = found.weights @ np.exp(logs[found.columns])
    assert found.log_likelihood == pytest.approx(np.log(marginal).sum())
    assert (np.exp(logs) / marginal).mean(axis=1).max() < 1 + 1e-8


def test_panels_are_split_until_they_resolve_a_cliff_far_from_the_peak():
    slopes = np.array([[0.02], [0.3], [30.0]])

    def log_f(x, which=slice(None)):
        return slopes[which] * x - np.exp(np.minimum(x, 700))

    grid = ladder(np.zeros(3), 1, 3.0 ** np.arange(6)).T
    peak = maximise(lambda at, own: log_f(at.T, own).T, grid, floor=1).place
    edges, values = resolve(log_f, ladder(peak, 1, np.array([3.0, 30, 2000])))
    integrals = (panel_rule(edges)[1] * np.exp(values)).sum(axis=(1, 2))
    assert integrals == pytest.approx(special.gamma(slopes[:, 0]), rel=1e-7)


def test_special_functions_keep_their_digits_at_huge_arguments():
    with mp.workdps(50):
        k, mean = mp.mpf(10**15), mp.mpf(10**15 + 10**7)
        poisson = k * mp.log(mean) - mean - mp.loggamma(k + 1)
        beta = k * mp.log(0.25) + 3 * k * mp.log(0.75) - mp.log(mp.beta(k, 3 * k))
    assert log_poisson(np.array(1e15), np.array(1e15 + 1e7)) == pytest.approx(float(poisson), 1e-8)
    assert log_beta_kernel(1e15, 3e15, 0.25, 0.75) == pytest.approx(float(beta), 1e-10)


def test_the_quick_normal_tail_has_six_digits():
    z = np.r_[0, np.geomspace(1e-3, 1e3, 500)].astype(np.float32)
    assert mills_ratio(z) == pytest.approx(special.erfcx(z.astype(float) / 2**0.5) / 2, rel=3e-6)

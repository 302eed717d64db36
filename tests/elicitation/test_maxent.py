"""Maximum entropy, against closed forms, published values and independent quadrature."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import priorsmith as ps

POSITIVE = (0, np.inf)
DIE = range(1, 7)
QUARTILES = {0.25: -1, 0.5: 0, 0.75: 1}


@pytest.mark.parametrize(
    ("statements", "entropy", "multipliers"),
    [
        ({"support": POSITIVE, "integers": True, "mean": 5}, 2.7033672532, [-0.18232155679]),
        ({"points": DIE, "mean": 4.5}, 1.6135810982, [0.37104893808]),
        ({"support": (0, 1), "mean": 0.3}, -0.252845563, [-2.6721038553]),
        ({"mean": 3, "variance": 2}, 1.7655121235, [1.5, -0.25]),
        ({"expectations": [("x", 3), ("x^2", 11)]}, 1.7655121235, [1.5, -0.25]),
        ({"mean": 1, "reference": stats.norm()}, -0.5, [1]),
        ({"support": POSITIVE, "mean": 4}, 1 + np.log(4), [-0.25]),
        (
            {"support": POSITIVE, "mean": 1, "variance": 0.5},
            0.92447294001,
            [0.36503095756, -0.45501031919],
        ),
        ({"support": POSITIVE, "mean": 1, "variance": 1}, 1, [-1, 0]),
        ({"support": (-5, 5), "quantiles": QUARTILES}, 2.0794415417, np.log([0.25, 1, 4])),
        ({"quantiles": QUARTILES, "reference": ps.Normal(0, 2)}, -0.028193276805, None),
        ({"mean": 0, "variance": 1, "reference": ps.Normal(0, 2)}, -0.31814718056, [0, -0.375]),
    ],
)
def test_check_values(statements, entropy, multipliers):
    prior = ps.maxent(**statements)
    assert prior.entropy == pytest.approx(entropy, rel=1e-8)
    assert multipliers is None or prior.multipliers == pytest.approx(
        multipliers, rel=1e-8, abs=1e-10
    )
    assert all(row.achieved == pytest.approx(row.asked, abs=1e-9) for row in prior.statements)
    assert f"{entropy:.6g}"[:-1] in str(prior)


def test_jaynes_die():
    masses = [
        0.054353167826,
        0.078771545633,
        0.11415997723,
        0.16544680311,
        0.23977444043,
        0.34749406577,
    ]
    assert ps.maxent(points=DIE, mean=4.5).pmf(np.array(DIE)) == pytest.approx(masses, rel=1e-8)


@pytest.mark.parametrize("statements", [{"mean": 5}, {"expectations": [(lambda k: k, 5)]}])
def test_whole_numbers_with_a_mean_are_geometric_from_zero(statements):
    prior, truth = ps.maxent(POSITIVE, integers=True, **statements), stats.geom(1 / 6, loc=-1)
    k, levels = np.array([-1, 0, 2.5, 3, 2000]), [0.01, 1 / 6, 0.5, 0.999]
    assert str(prior).startswith("Geometric")
    for method in ("pmf", "cdf", "sf"):
        assert getattr(prior, method)(k) == pytest.approx(
            getattr(truth, method)(k), rel=1e-8, abs=0
        )
    assert (prior.mean(), prior.var()) == pytest.approx((5, 30))
    assert prior.ppf(levels).tolist() == [0, 0, 3, 37]


def test_quantiles_rescale_the_reference():
    flat = ps.maxent((-5, 5), quantiles=QUARTILES)
    assert flat.pdf([-3, -1, 0, 1, 3]) == pytest.approx([1 / 16, 1 / 16, 1 / 4, 1 / 4, 1 / 16])
    x = np.array([-30, -2, 0, 0.5, 2])
    ratio = ps.maxent(quantiles=QUARTILES, reference=ps.Normal(0, 2)).pdf(x) / stats.norm.pdf(
        x, 0, 2
    )
    assert ratio == pytest.approx(np.where(abs(x) < 1, 1.3057389858, 0.81027417614), rel=1e-8)
    assert ps.maxent((-1, 3), quantiles={0.5: 0}).pdf(0) == pytest.approx(1 / 2)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ({"support": (2, 3)}, ps.Uniform(2, 3)),
        ({"mean": 1e9, "variance": 1e-6}, ps.Normal(1e9, 1e-3)),
        ({"mean": 500, "reference": ps.Normal()}, ps.Normal(500, 1)),
        ({"support": POSITIVE, "mean": 1e-12}, ps.Gamma(1, rate=1e12)),
        ({"support": POSITIVE, "expectations": [(np.square, 4)]}, ps.HalfNormal(2)),
        ({"expectations": [(abs, 2)]}, ps.Laplace(0, 2)),
        (
            {
                "support": POSITIVE,
                "mean": 2,
                "expectations": [(math.log, special.psi(0.3) - np.log(0.15))],
            },
            ps.Gamma(0.3, rate=0.15),
        ),
        ({"support": POSITIVE, "mean": 3, "reference": stats.gamma(2)}, ps.Gamma(2, rate=2 / 3)),
        (
            {"support": POSITIVE, "mean": 3, "reference": lambda x: x**-0.5},
            ps.Gamma(0.5, rate=1 / 6),
        ),
        ({"support": POSITIVE, "expectations": [("log", 1), ("log^2", 5)]}, ps.LogNormal(1, 2)),
        (
            {
                "support": POSITIVE,
                "expectations": [("log", np.log(2) - special.psi(3)), ("1/x", 1.5)],
            },
            ps.InverseGamma(3, 2),
        ),
        (
            {"support": (0, 1), "expectations": [("log", -13 / 12), ("log(1-x)", -7 / 12)]},
            ps.Beta(2, 3),
        ),
    ],
)
def test_a_named_distribution_comes_back_as_itself(statements, expected):
    prior = ps.maxent(**statements)
    assert isinstance(prior, type(expected))
    assert prior.parameters == pytest.approx(expected.parameters, rel=1e-8)


def test_a_piece_from_far_in_the_references_tail_keeps_its_digits():
    stated = {0.25: 0.1, 0.75: 0.41, 0.99: 0.96}
    prior = ps.maxent((0, 1), mean=0.19, quantiles=stated, reference=ps.Gamma(2, rate=1))
    assert (prior.mean(), prior.cdf(prior.ppf(0.995))) == pytest.approx((0.19, 0.995), rel=1e-8)


def test_heavy_tails_are_solved_and_claim_no_moments():
    cauchy = ps.maxent(expectations=[("log(1+x^2)", np.log(4))])
    x = np.array([-1e4, -1, 0.3, 50])
    assert cauchy.cdf(x) == pytest.approx(stats.cauchy.cdf(x), abs=1e-9)
    assert np.isnan(cauchy.mean()) and cauchy.var() == np.inf
    pareto = ps.maxent((1, None), expectations=[("log", 1 / 1.5)])
    assert (pareto.mean(), pareto.var()) == pytest.approx((3, np.inf))


def test_discrete_references_and_endless_integers():
    assert ps.maxent(mean=40, reference=stats.poisson(3)).pmf(35) == pytest.approx(
        stats.poisson.pmf(35, 40)
    )
    assert ps.maxent(points=[0, 1, 5], reference=[1, 2, 1]).pmf(1) == pytest.approx(0.5)
    both_ways = ps.maxent(integers=True, mean=0.3, variance=4)
    assert both_ways.pmf(-2) == pytest.approx(stats.norm.pdf(-2, 0.3, 2))


def test_a_reference_keeps_its_point_mass():
    prior = ps.maxent(mean=1, reference=ps.Mixture([0.5, 0.5], [ps.Point(0), ps.Normal()]))
    [tilt] = prior.multipliers
    assert (prior.mean(), prior.pmf(0)) == pytest.approx((1, 1 / (1 + np.exp(tilt**2 / 2))))


@pytest.mark.parametrize("seed", range(12))
def test_an_exponential_family_member_is_recovered_from_its_expectations(seed):
    generator = np.random.default_rng(seed)
    low, high = [(-2, 3), (0, np.inf), (-np.inf, np.inf), (-np.inf, 1)][seed % 4]
    corner, step = generator.uniform(0.1, 0.9, 2)
    functions = [np.sin, lambda x: abs(x - corner), lambda x: x > step, lambda x: x**4]
    multipliers = np.append(generator.normal(size=3), -generator.uniform(0.05, 1))

    def kernel(x):
        return np.exp(sum(m * g(x) for m, g in zip(multipliers, functions, strict=True)))

    def total(g):
        ends = max(low, -12), min(high, 12)
        return integrate.quad(
            lambda x: g(x) * kernel(x), *ends, points=[corner, step], epsabs=1e-12, epsrel=1e-12
        )[0]

    whole = total(lambda x: 1)
    prior = ps.maxent((low, high), expectations=[(g, total(g) / whole) for g in functions])
    x = np.array([0.05, corner + 0.01, step - 1e-3, 0.95])
    assert prior.multipliers == pytest.approx(multipliers, abs=1e-6)
    assert prior.pdf(x) == pytest.approx(kernel(x) / whole, rel=1e-6)


def test_the_edge_of_what_is_possible_is_solved_on_points():
    assert ps.maxent(points=DIE, mean=6).pmf(6) == 1
    assert ps.maxent(POSITIVE, integers=True, mean=0).pmf(0) == 1
    assert ps.maxent(points=DIE, mean=3.5, variance=6.25).pmf([1, 2, 6]) == pytest.approx(
        [0.5, 0, 0.5]
    )
    assert ps.maxent(points=DIE, mean=6 - 1e-9).pmf(5) == pytest.approx(1e-9, rel=1e-4)


def test_a_repeated_statement_does_no_harm():
    once = ps.maxent((0, 3), integers=True, mean=1)
    twice = ps.maxent((0, 3), integers=True, mean=1, expectations=[("x", 1), (lambda x: 2 * x, 2)])
    assert twice.weights == pytest.approx(once.weights)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ({}, "improper"),
        ({"mean": 1}, "mean of 1 alone.*improper.*Add a variance"),
        ({"mean": 1, "integers": True}, "improper"),
        ({"quantiles": QUARTILES}, "improper.*both limits"),
        ({"support": POSITIVE, "quantiles": {0.5: 2}}, "improper.*Add a mean, an upper limit"),
        (
            {"support": POSITIVE, "mean": 1, "variance": 2},
            "not attained: the variance of 2.*would be 1",
        ),
        ({"support": POSITIVE, "mean": 1, "variance": 1.001}, "not attained"),
        (
            {"support": POSITIVE, "mean": 2, "variance": 20, "integers": True},
            "not attained.*would be 6",
        ),
        (
            {"mean": 0, "variance": 1, "expectations": [("x^4", 4)]},
            r"not attained: E\[x\^4\].*would be 3",
        ),
        ({"mean": 1, "reference": ps.StudentT(4)}, "not attained: the mean"),
        ({"points": DIE, "mean": 7}, "mean of 7 is infeasible.*at most 6"),
        ({"support": (0, 3), "integers": True, "mean": 4}, "mean of 4 is infeasible"),
        ({"support": (0, 3), "mean": 4}, "mean of 4 is outside the support"),
        ({"support": (0, 1), "mean": 0.5, "variance": 0.3}, "variance 0.25"),
        ({"support": (0, 1), "expectations": [("x^2", 2)]}, "infeasible.*at most 1"),
        ({"support": POSITIVE, "mean": 1, "quantiles": {0.5: 3}}, "mean of at least 1.5"),
        (
            {"support": (0, 9), "mean": 1, "quantiles": {0.5: 1}, "expectations": [("x", 2)]},
            r"infeasible: the mean of 1 and E\[x\] = 2",
        ),
        ({"support": (0, 9), "expectations": [(lambda x: x > 3, 0)]}, "ruling values out"),
        ({"variance": 1}, "state the mean"),
        ({"mean": 0, "variance": 0}, "Point"),
        ({"expectations": [("log", 1)]}, "no finite value"),
        ({"expectations": [("2 * x", 1)]}, "unknown function"),
        ({"support": (-2, -1), "reference": ps.Gamma(1, rate=1)}, "holds no value"),
        ({"points": []}, "one or more"),
        ({"integers": True, "mean": 0, "variance": 1e14}, "2,000,000 integers"),
    ],
)
def test_no_solution_is_explained_and_never_faked(statements, message):
    with pytest.raises(ps.InputError, match=message):
        ps.maxent(**statements)


def test_moments_that_only_just_contradict_each_other_are_called_infeasible():
    with pytest.raises(ps.InputError, match="infeasible"):  # E[x^3] is at least 42.9 here
        ps.maxent(support=(0, None), expectations=[("x^2", 12.26), ("x^3", 38.12)])

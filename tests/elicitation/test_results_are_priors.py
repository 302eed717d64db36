"""Whatever `elicit` and `maxent` return is a distribution like any other."""

import numpy as np
import pytest
from scipy import stats

import priorsmith as ps

POSITIVE = (0, None)
UNIT = {
    "cut normal": ps.elicit("normal", mean=0.3, sd=0.2, support=(0, 1)),
    "cut weibull": ps.elicit("weibull", mean=0.3, sd=0.2, support=(0, 1)),
    "cut scipy": ps.elicit("logistic", mean=0.3, sd=0.2, support=(0, 1)),
    "stretched beta": ps.elicit("beta", mean=0.3, sd=0.05, support=(0.1, 0.6)),
    "rising exponential": ps.maxent((0, 1), mean=0.7),
    "bowl with a jump": ps.maxent((0, 1), mean=0.5, variance=0.15, quantiles={0.3: 0.25}),
}
HALF_LINE = {
    "weibull": ps.elicit("weibull", mean=3, sd=2),
    "half-t": ps.elicit("half-student-t", quantiles={0.9: 3}, fixed={"df": 8}),
    "spliced": ps.maxent(POSITIVE, mean=1, quantiles={0.3: 0.2, 0.99: 3}),
    "cubic": ps.maxent(POSITIVE, mean=1, expectations=[("x^3", 3)]),
}
LINE = {
    "spliced normal": ps.maxent(quantiles={0.25: -1, 0.5: 0, 0.9: 1}, reference=ps.Normal(0, 2)),
    "two modes": ps.maxent(mean=0, variance=1, expectations=[("x^4", 1.1)]),
}
ALL = UNIT | HALF_LINE | LINE
DATA = [
    (ps.Estimates(0.8, 0.4), lambda x: stats.norm.pdf(0.8, x, 0.4), ALL),
    (ps.Estimates(5, 2, df=3), lambda x: stats.t.pdf(5, 3, x, 2), ALL),
    (ps.Counts(3, 2), lambda x: stats.poisson.pmf(3, 2 * x), UNIT | HALF_LINE),
    (ps.Variances(0.5, 6), lambda x: stats.gamma.pdf(0.5, 3, scale=x / 3), UNIT | HALF_LINE),
    (ps.Proportions(3, 10), lambda x: stats.binom.pmf(3, 10, x), UNIT),
]


def midpoints(prior):
    """A plain rule whose cells end at every jump above."""
    low, high = prior.support()
    x = np.arange(max(low, -20) + 1e-4, min(high, 60), 2e-4)
    return x, prior.pdf(x) * 2e-4


@pytest.mark.parametrize("name", ALL)
def test_summaries_and_posteriors_agree_with_the_density(name):
    prior = ALL[name]
    x, mass = midpoints(prior)
    mean, levels = mass @ x, np.array([1e-4, 0.2, 0.5, 0.999])
    assert (1, prior.mean(), prior.var()) == pytest.approx(
        (mass.sum(), mean, mass @ (x - mean) ** 2), abs=2e-5
    )
    assert prior.cdf(0.4) == pytest.approx(mass[x < 0.4].sum(), abs=1e-5)
    assert prior.cdf(prior.ppf(levels)) == pytest.approx(levels)
    assert stats.kstest(prior.rvs(300, random_state=1), prior.cdf).pvalue > 1e-3
    for data, likelihood, suitable in DATA:
        if name in suitable:
            joint = mass * likelihood(x)
            assert ps.log_marginal(data, prior) == pytest.approx([np.log(joint.sum())], abs=1e-5)
            assert ps.posterior(data, prior).mean() == pytest.approx(
                [joint @ x / joint.sum()], abs=1e-5
            )


def test_a_geometric_prior_meets_data_and_mixes():
    prior, k = ps.maxent(POSITIVE, integers=True, mean=5), np.arange(200)
    joint = (5 / 6) ** k * stats.poisson.pmf(9, k)
    assert ps.posterior(ps.Counts(9), prior).mean() == pytest.approx([joint @ k / joint.sum()])
    assert ps.Mixture([0.5, 0.5], [prior, ps.Normal(1, 1)]).mean() == pytest.approx(3)


def test_a_table_keeps_its_tail_for_surprising_data():
    prior = LINE["two modes"]
    _, second, fourth = prior.multipliers
    x = np.linspace(0, 12, 200001)
    mode = x[np.argmax(second * x**2 + fourth * x**4 - (x - 10) ** 2 / (2 * 0.01**2))]
    assert ps.posterior(ps.Estimates(10, 0.01), prior).mean() == pytest.approx([mode], abs=1e-3)

import numpy as np
import pytest
from scipy import integrate, stats

import priorsmith as ps
from priorsmith.bayes.rule import mixture_log_marginal
from priorsmith.likelihoods.selected import Selected, SelectionRule
from priorsmith.numerics.special import t_to_z, z_to_t

PRIORS = [
    ps.Normal(0.5, 2),
    ps.Laplace(-0.3, 0.8),
    ps.Uniform(-1, 4),
    ps.StudentT(3, 0.2, 1),
    ps.Mixture([0.9, 0.1], [ps.Point(0), ps.Normal(1, 3)]),
]
ERRORS = {"normal": {}, "t": {"df": 6}, "laplace": {"noise": "laplace"}}


@pytest.mark.parametrize("rule", [(-2, 2, 0), (-np.inf, 3.3, 0), (-1.6, 2.6, 0.1)])
@pytest.mark.parametrize(
    ("prior", "errors"),
    [*((prior, "normal") for prior in PRIORS), (PRIORS[0], "t"), (PRIORS[4], "laplace")],
)
def test_a_selected_marginal_integrates_to_one_over_what_can_be_seen(prior, errors, rule):
    rule = SelectionRule(*rule)

    def rows(x):
        return Selected.by(rule, ps.Estimates(x, 1.3, **ERRORS[errors]))

    def mass(start, stop):
        x = np.sinh(np.linspace(*np.arcsinh(np.clip([start, stop], -3e3, 3e3)), 601))
        density = np.exp(mixture_log_marginal(rows(x), ps.Mixture.lift(prior, 1)))
        return integrate.simpson(density, x=x) if stop > start else 0

    low, high = rows(0.0).low[0], rows(0.0).high[0]
    total = mass(-np.inf, low) + rule.chance * mass(low, high) + mass(high, np.inf)
    assert total == pytest.approx(1, abs=2e-4)


def test_any_prior_has_a_chance_of_being_seen():
    rows = Selected.by(SelectionRule(-np.inf, 2.0), ps.Estimates(3.0, 1))
    expected = stats.gamma(2).expect(lambda theta: stats.norm.sf(2 - theta))
    assert rows.chance_seen(ps.Gamma(2, rate=1)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("df", [3, 8, 30, 1e12])
def test_t_statistics_and_z_scores_share_their_p_values(df):
    z, df = np.array([-5.45, -1.96, 0.3, 1.64, 3.5]), np.full(5, df)
    t = np.sign(z) * stats.t.isf(stats.norm.sf(np.abs(z)), df)
    assert z_to_t(z, df) == pytest.approx(t, rel=1e-6)
    assert t_to_z(t, df) == pytest.approx(z, rel=0.01 if df[0] < 8 else 1e-4)

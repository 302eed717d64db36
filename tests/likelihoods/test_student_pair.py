import numpy as np
import pytest
from scipy import stats

import priorsmith as ps
from priorsmith.likelihoods.student_pair import StudentPair

ESTIMATES = np.array([0, 0.5, 1.5, 2.5, 4, 10, 30])


@pytest.mark.parametrize("scale", [0.02, 1, 5])
@pytest.mark.parametrize(("prior_df", "df"), [(1, 8), (2.5, 3), (6, 50), (100, 5), (3, 1e12)])
def test_a_t_prior_and_a_t_error_agree_with_a_fine_grid_even_for_outliers(prior_df, df, scale):
    steps = np.linspace(-12, 12, 40_001)[:, None]
    theta, widths = scale * np.sinh(steps), scale * np.cosh(steps) * (steps[1] - steps[0])
    masses = ps.StudentT(prior_df, 0, scale).pdf(theta) * widths
    joint = masses * ps.StudentT(min(df, 1e8), 0, 1).pdf(ESTIMATES - theta)
    marginal = joint.sum(axis=0)
    mean = (joint * theta).sum(axis=0) / marginal
    sd = np.sqrt((joint * (theta - mean) ** 2).sum(axis=0) / marginal)

    pair = StudentPair(ps.StudentT(df, ESTIMATES, 1), ps.StudentT(prior_df, 0, scale))
    log_marginal, posterior = pair.update()
    assert log_marginal == pytest.approx(np.log(marginal), abs=0.005)
    assert pair.log_marginal() == pytest.approx(log_marginal)
    assert (np.abs(posterior.mean() - mean) < 0.003 * sd).all()
    assert posterior.std() == pytest.approx(sd, rel=0.005)
    below = (joint * (theta < posterior.ppf(0.025))).sum(axis=0) / marginal
    assert below == pytest.approx(0.025, abs=0.001)
    beyond = (masses[::10] * stats.t.sf(ESTIMATES - theta[::10], df)).sum(axis=0) * 10
    assert pair.predict().sf(ESTIMATES) == pytest.approx(beyond, rel=0.05)


@pytest.mark.parametrize("prior_df", [5, 30, 1e14])
def test_the_marginal_sums_to_one_or_a_large_table_would_misjudge_the_df(prior_df):
    x = np.linspace(-60, 60, 1201)
    pair = StudentPair(ps.StudentT(8, x, 1), ps.StudentT(prior_df, 0, 1), moments=False)
    assert np.trapezoid(np.exp(pair.log_marginal()), x) == pytest.approx(1, abs=1e-6)

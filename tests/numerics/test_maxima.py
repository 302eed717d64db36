import numpy as np
import pytest
from scipy import stats

from priorsmith.numerics.maxima import maximise
from priorsmith.numerics.quadrature import ladder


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

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from priorsmith.numerics.special import log_beta_kernel, log_poisson, mills_ratio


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

"""The slips of someone who comes from another package get an error that shows the way."""

import numpy as np
import pytest

import priorsmith as ps

X, SE = np.array([1.0, 2.0, 3.0]), np.ones(3)


def test_bare_arrays_are_pointed_to_estimates():
    with pytest.raises(ps.InputError, match=r"ps\.Estimates\(estimate, se\)"):
        ps.fit(X, SE)
    with pytest.raises(ps.InputError, match=r"ps\.Estimates\(estimate, se\)"):
        ps.fit(X, se=SE)


def test_a_misspelt_option_is_matched():
    with pytest.raises(ps.InputError, match="Did you mean 'covariates'"):
        ps.fit({"estimate": X, "se": SE, "dose": X}, covariate="dose")

import numpy as np
import pytest

from priorsmith.numerics.roots import first_integer, solve_increasing


def test_roots_are_found_from_far_off_where_newton_alone_would_diverge():
    roots = np.array([-1e6, -3, 0.0, 0.25, 4e3])

    def evaluate(x, which):
        return np.arctan(x - roots[which]), 1 / (1 + (x - roots[which]) ** 2)

    found = solve_increasing(evaluate, np.zeros(5), np.ones(5))
    assert found == pytest.approx(roots, abs=1e-9)


def test_the_first_integer_is_found_on_either_side_of_the_guess():
    answers = np.array([-17.0, 0, 5, 10**12])
    assert first_integer(lambda k: k >= answers, np.zeros(4), np.ones(4)).tolist() == list(answers)


def test_a_jump_is_found_by_bisection_where_there_is_no_slope():
    jumps = np.array([-0.3, 0.1, 7.0])

    def evaluate(x, which):
        return np.where(x < jumps[which], -1.0, 1.0), 0 * x

    assert solve_increasing(evaluate, np.zeros(3), np.ones(3)) == pytest.approx(jumps, rel=1e-13)

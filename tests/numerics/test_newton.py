import numpy as np
import pytest

from priorsmith.numerics.newton import Taylor, ascend, inverse_root, newton_step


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


@pytest.mark.parametrize("size", [2, 12])
def test_a_step_is_newtons_on_a_hill_and_still_uphill_at_a_saddle(size):
    rng = np.random.default_rng(0)
    factors, gradient = rng.normal(size=(4, size, size)), rng.normal(size=(4, size))
    bend, free = factors @ factors.mT + np.eye(size), np.ones((4, size), bool)
    assert np.matvec(bend, newton_step(gradient, -bend, free)) == pytest.approx(gradient)
    assert (np.vecdot(newton_step(gradient, factors + factors.mT, free), gradient) > 0).all()

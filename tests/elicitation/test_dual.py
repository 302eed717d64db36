"""The dual of maximum entropy, on Jaynes's die."""

import numpy as np
import pytest

from priorsmith.elicitation.entropy.dual import minimise_dual

FACES = np.arange(1.0, 7)[None]


def test_a_mean_inside_the_faces_gives_the_known_chances():
    dual = minimise_dual(FACES - 4.5, np.zeros(6))
    assert dual.status == "solved"
    assert dual.mass == pytest.approx([0.0544, 0.0788, 0.1142, 0.1654, 0.2398, 0.3475], abs=1e-4)


def test_a_mean_on_the_last_face_is_a_limit_and_one_beyond_it_is_infeasible():
    edge = minimise_dual(FACES - 6, np.zeros(6))
    assert (edge.status, edge.face.tolist()) == ("edge", [False] * 5 + [True])
    assert minimise_dual(FACES - 6.1, np.zeros(6)).status == "infeasible"

"""The polynomial through a few values, with which everything is interpolated.

Nodes, values and coefficients lie along the first axis, and the other axes broadcast.
"""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from .arrays import FloatArray


def powers_through(nodes: FloatArray, values: FloatArray) -> FloatArray:
    """Its coefficients from the constant up, by divided differences (Björck and Pereyra 1970)."""
    nodes = nodes.reshape(nodes.shape + (1,) * (values.ndim - nodes.ndim))
    terms = values + np.zeros(nodes.shape)
    for k in range(1, len(nodes)):
        terms[k:] = (terms[k:] - terms[k - 1 : -1]) / (nodes[k:] - nodes[:-k])
    for k in reversed(range(len(nodes) - 1)):
        terms[k:-1] -= nodes[k] * terms[k + 1 :]
    return terms


def series_through(nodes: FloatArray, values: FloatArray) -> FloatArray:
    """Its Chebyshev coefficients, for one set of nodes in [-1, 1]. The last show its error."""
    return np.tensordot(np.linalg.inv(chebvander(nodes, len(nodes) - 1)), values, 1)


def polynomial_at(powers: FloatArray, t: FloatArray) -> FloatArray:
    total = powers[-1] + 0 * t
    for power in powers[-2::-1]:
        total *= t
        total += power
    return total

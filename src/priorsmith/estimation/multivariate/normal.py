"""One normal for all rows."""

import numpy as np

from ...numerics.arrays import FloatArray
from ...numerics.gaussian import square_root
from .fisher_scoring import Components, improve, score, thickened
from .standardised import Standardised

ONE = np.ones(1)


def fit_normal(
    sample: Standardised, mean: FloatArray | None, regular: bool, steps: int = 30
) -> Components:
    """Scoring, from the rows' own spread. `mean`, if given, is fixed."""
    own, spread = sample.moments
    centre = own if mean is None else mean
    start = thickened(spread + np.outer(own - centre, own - centre))[None]
    fitted = Components(centre[None], start, ONE, start, ONE)
    for _ in range(steps):
        before, found = fitted, score(sample, fitted.means, fitted.covariances, ONE)
        fitted = improve(sample, fitted, found, mean, fixed=True, regular=regular)
        change = found.precision[0] @ (fitted.covariances - before.covariances)[0] / sample.count
        if abs(np.trace(change @ change)) < 1e-7 / sample.count:
            break
    return fitted


def likeliest_normal(sample: Standardised, mean: FloatArray | None) -> Components:
    """The likeliest mean and covariance, which may be singular, by quasi-Newton on its root."""
    from scipy.optimize import minimize

    start, size = fit_normal(sample, mean, regular=False, steps=10), sample.outcomes
    if sample.rows.shared:
        return start
    # In these coordinates the likelihood is nearly round.
    frame = square_root(start.spreads[0])
    whitened = np.linalg.solve(frame, np.linalg.solve(frame, start.covariances[0]).T)

    def unpack(point: FloatArray) -> tuple[FloatArray, FloatArray]:
        shift = frame @ point[:size] * (mean is None)
        return start.means + shift, frame @ point[size:].reshape(size, size)

    def loss(point: FloatArray) -> tuple[float, FloatArray]:
        means, root = unpack(point)
        found = score(sample, means, (root @ root.T)[None], ONE)
        of_mean = frame.T @ found.first[0] * (mean is None)
        of_root = frame.T @ (found.second - found.precision)[0] @ root
        value = found.log_densities[0] @ sample.weights
        return -value / sample.count, -np.r_[of_mean, of_root.ravel()] / sample.count

    # A root of 0 is a stationary point, so start a little off the boundary.
    first = np.r_[np.zeros(size), square_root(whitened + 0.01 * np.eye(size)).ravel()]
    options = {"ftol": 1e-15, "gtol": 1e-10, "maxcor": 30, "maxiter": 2000}
    means, root = unpack(minimize(loss, first, jac=True, method="L-BFGS-B", options=options).x)
    turn, lengths, _ = np.linalg.svd(np.linalg.solve(frame, root))
    root = frame @ turn * np.where(lengths > 1e-5, lengths, 0)
    return start._replace(means=means, covariances=(root @ root.T)[None])

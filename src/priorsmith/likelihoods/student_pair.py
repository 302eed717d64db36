"""A Student-t error that meets a Student-t prior, as in the Behrens-Fisher problem.

Each is a normal with a gamma precision. Given the ratio of the two precisions, the marginal and the
posterior are Student's too, with the df of both. So only that ratio needs the trapezoid rule, which
is as rough as that of moderated errors.
"""

from functools import cache

import numpy as np

from ..distributions import Mixture, Normal, StudentT
from ..numerics.arrays import FloatArray, Floats, log_sum_exp, normalise
from ..numerics.quadrature import gauss_rule
from ..numerics.special import LOG_ROOT_2PI
from .scale_mixtures import among_copies, t_scales

_NORMAL_DF = 2e4  # more would change nothing but the rounding error
_LOG_DFS = np.linspace(0, np.log(3 * _NORMAL_DF), 100)
_MOST_RATIOS = 200
_NORMALS = 4  # for the t that is left at each ratio
PAIR_COST = 20 * _NORMALS  # about how many components a posterior has


class StudentPair:
    """The ratios lie along a new first axis. The error is centred on the observation."""

    def __init__(self, error: StudentT, prior: StudentT, moments: bool = True) -> None:
        self.error, self.prior = error, prior
        self.half_square = 0.5 * (error.loc - prior.loc) ** 2
        rank = self.half_square.ndim
        # The shapes of the prior's gamma and of the error's.
        a, b = (np.array(np.minimum(t.df, _NORMAL_DF) / 2, ndmin=rank) for t in (prior, error))
        # How far each log variance must rise to explain the row, unless the other does far better.
        up = np.log1p((self.half_square + error.scale**2) / (a * prior.scale**2))
        down = np.log1p(self.half_square / (b * error.scale**2))
        up = np.minimum(up, ((b + 0.5) * down + 5) / np.maximum(a - moments, 0.01))
        down = np.minimum(down, (a * up + 5) / b)
        up, down = among_copies(up, prior), among_copies(down, prior)
        if a.shape[-1] == 1 and (b == b[..., :1]).all():  # rows that share their df share the rule
            b, up, down = (np.fmax.reduce(v, axis=-1, keepdims=True) for v in (b, up, down))
        first, last = -_reach(b, a, down), _reach(a, b, up)
        step = (0.55 + 0.38 * a * b / (a + b)) ** -0.5
        count = min(int(np.nanmax((last - first) / step)) + 2, _MOST_RATIOS)
        step = np.maximum(step, (last - first) / (_MOST_RATIOS - 1))
        # In full, since NumPy is slow to broadcast along short axes.
        full = np.broadcast_arrays(first, step, a, b, prior.scale**2, error.scale**2)
        first, step, a, b, prior_square, error_square = map(np.ascontiguousarray, full)
        log_ratio = np.multiply.outer(np.arange(count), step)
        log_ratio += first
        ratio, self.shape = np.exp(log_ratio), a + b
        # At each ratio, a factor on the error's squared scale, and the marginal's squared scale.
        self.factor = (a / self.shape) / ratio + b / self.shape
        self.variance = (prior_square * ratio + error_square) * self.factor
        self.ratio, self.log_weights = ratio, -a * log_ratio - self.shape * np.log(self.factor)

    def log_marginal(self) -> FloatArray:
        log_joint, constant, _ = self._given_row()
        return log_sum_exp(log_joint) + constant

    def update(self) -> tuple[FloatArray, Mixture]:
        error, prior, df = self.error, self.prior, 2 * self.shape
        log_joint, constant, surprise = self._given_row()
        weights, total = normalise(log_joint)
        trust = prior.scale**2 * self.ratio * self.factor / self.variance
        surprise *= trust * self.factor * (df / (df + 1) * error.scale**2)
        loc = prior.loc + trust * (error.loc - prior.loc)
        return total + constant, _as_normals(weights, df + 1, loc, np.sqrt(surprise))

    def predict(self) -> Mixture:
        """The marginal, whose tails hold at least as far out as the observation."""
        weights, _ = normalise(self.log_weights)
        return _as_normals(weights, 2 * self.shape, self.prior.loc, np.sqrt(self.variance))

    def _given_row(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each ratio's log joint density, less a constant; that constant; and 1 + z**2 / df.

        The weights are made to sum to 1, or the rule's error would add up over a fit's rows.
        """
        surprise = np.ascontiguousarray(self.half_square / self.shape) / self.variance
        surprise += 1
        log_joint, shape = np.log(surprise), self.shape
        log_joint *= -(shape + 0.5)
        log_joint += self.log_weights - 0.5 * np.log(self.variance)
        height = (1 / (192 * shape**2) - 1 / 8) / shape - LOG_ROOT_2PI  # a t's, by its series
        return log_joint, height - log_sum_exp(self.log_weights), surprise


def _reach(own: FloatArray, other: FloatArray, outlier: FloatArray) -> FloatArray:
    """How far one log variance may lie above the other, given their gammas' shapes."""
    body = np.sqrt(12 / own + np.log1p(4 / other + np.sqrt(8 / other)) ** 2)
    return body + np.maximum(6 / own, outlier)


def _as_normals(weights: FloatArray, df: FloatArray, loc: Floats, scale: FloatArray) -> Mixture:
    """A mixture of t's, each as a few normals."""
    log_df = np.log(df) + np.zeros((1,) * scale.ndim)
    shares, factors = (np.array([np.interp(log_df, _LOG_DFS, v) for v in own]) for own in _rules())
    sds = scale * factors
    return Mixture.of(shares, Normal.of(np.array(loc, ndmin=sds.ndim), sds)).flattened(weights)


@cache
def _rules() -> tuple[FloatArray, FloatArray]:
    """Gauss's rule in a t's log variance: the weights and sds at each of `_LOG_DFS`."""
    log_weights, factors = t_scales(np.exp(_LOG_DFS), np.zeros(1), rough=False)
    weights = np.exp(log_weights)
    nodes, shares = gauss_rule(np.log(factors), weights, _NORMALS)
    return (shares * weights).sum(axis=1), np.exp(nodes)

"""One outcome of rows that have several, in the form that all the scalar machinery takes."""

from functools import partial

import numpy as np

from ..distributions import Mixture
from ..distributions.multivariate import normals
from ..likelihoods import Likelihood
from ..numerics.arrays import FloatArray, IntArray
from .vectors import Update, VectorPosteriors


class OutcomePriors:
    """A weighted sum of the outcomes: its marginal priors, and its posteriors given them all."""

    shared = False

    def __init__(self, joint: VectorPosteriors, weights: FloatArray) -> None:
        self.joint, self.weights, self.data = joint, weights, joint.data.combined(weights)
        before, after = joint.gathered(self._before_and_after, 3)
        # A row that lacks the outcome has only what its others say, and that is its prior.
        before = np.where(self.data.silent, after, before)
        self._priors, self._posteriors = (Mixture.lift(normals(*own), 1) for own in (before, after))

    def _before_and_after(self, block: Update) -> FloatArray:
        return np.array([block.prior_of(self.weights), block.contrast(self.weights)])

    def prior(self, rows: IntArray, data: Likelihood | None = None) -> Mixture:
        return self._priors[rows]

    def posterior(self, data: Likelihood, rows: IntArray) -> Mixture:
        return self._posteriors[rows]

    def cost(self, data: Likelihood, row: IntArray) -> int:
        return len(self._posteriors.weights)

    def shared_variances(self, counts: FloatArray) -> dict[int, float]:
        """What a learnt prior's error adds to the variance of a sum with `counts` of each row.

        They are by the first row that has the prior. This is the delta method, on each component's
        weight, mean and covariance.
        """
        found = {}
        for rows, priors in self.joint.segments:
            if priors.error is None or not counts[rows].any():
                continue
            own = VectorPosteriors(self.joint.data, [(rows, priors)])
            blocks = own.each(partial(self._slopes, counts))
            of_weight, information, of_mean, of_cov = (
                np.sum(own, axis=0) for own in zip(*blocks, strict=True)
            )
            sizes, spreads = (array[~own.axial(priors)] for array in priors.error)
            moved = (of_cov + of_cov.mT) @ spreads
            each = np.einsum("ki,kij,kj->k", of_mean, spreads, of_mean)
            each += np.einsum("kij,kji->k", moved, moved) / 2
            weights = of_weight @ np.linalg.solve(information + np.eye(len(of_weight)), of_weight)
            found[int(rows[0])] = float(weights + each @ (1 / (sizes + 1)))
        return found

    def _slopes(self, counts: FloatArray, block: Update) -> tuple[FloatArray, ...]:
        """The sum's slopes in the log weights, with their information; in means; in covariances."""
        shares, means, _ = np.nan_to_num(block.contrast(self.weights))
        chosen = shares * counts[block.index]
        of_weight = (chosen * (means - (shares * means).sum(axis=0))).sum(axis=1)
        frequencies = self.joint.data.weights
        units = shares.sum(axis=0) * (1 if frequencies is None else frequencies[block.index])
        scores = shares - block.prior.weights[block.order]
        information = (scores * np.nan_to_num(units)) @ scores.T
        root, pulled = block.full.root, block.covariances[:, 0] @ self.weights
        turned = np.einsum("kljn,kl->kjn", root, pulled)
        kept = self.weights[:, None] - np.einsum("kijn,kjn->kin", root, turned)
        kept = kept * chosen[: len(kept), None]
        return of_weight, information, kept.sum(axis=2), kept @ block.full.score.mT

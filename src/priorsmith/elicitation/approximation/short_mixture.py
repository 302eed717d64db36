"""Maximum likelihood for a mixture of a few components, grown one component at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...distributions import Distribution, Mixture
from ...distributions.registry import names
from ...numerics.arrays import FloatArray, normalise
from ...numerics.newton import Taylor, ascend, stencil

# The families that a short mixture may be made of.
KERNELS = {
    name: entry.coordinates
    for name, entry in names().items()
    if entry.coordinates and entry.coordinates.mixes
}
_NUDGE = 1e-3
_DAMPING = 0.08  # times the gradient's length


@dataclass(frozen=True)
class MixtureFitter:
    """Weighted points to fit. A state is (3, components): log weight, centre and log width."""

    family: str
    position: FloatArray  # sorted, on the link scale
    mass: FloatArray  # sums to 1
    narrowest: float = 0.0
    draws: float = np.inf  # how many independent values the points stand for
    bounded_density: bool = False  # whether gammas and betas must keep their shapes at 1 or more

    def mixture(self, state: FloatArray) -> Mixture:
        log_weights, centre, log_width = state[:, np.argsort(-state[0], kind="stable")]
        centre[np.abs(centre) < 1e-6 * np.exp(log_width)] = 0  # not 3e-15 in print
        return Mixture.of(normalise(log_weights)[0], self._components(centre, log_width))

    def grown(self) -> Iterator[tuple[float, FloatArray]]:
        """The mean log density and the state of the best mixture of 1, 2, 3, ... components."""
        [(height, state)] = self._ascend([self._sliced(1)], 200, 1e-14)
        overall = state[2, 0]
        while True:
            yield height, state
            for _, start in self._ascend(list(self._starts(state)), 8):
                [(height, state)] = self._ascend([start], 150)
                if not np.any(self._on_few_points(state) & (state[2] < overall)):
                    break
            else:
                return

    def _on_few_points(self, state: FloatArray) -> FloatArray:
        """A narrow bump on a few stray points raises the likelihood, and means nothing."""
        held = self._shares(state)[0] * self.mass
        weights = held.sum(1)
        lumpy = (weights**2 < 4 * (held**2).sum(1)) & (weights < 0.05)
        return lumpy | (weights < 5 / self.draws)

    def _components(self, centre: FloatArray, log_width: FloatArray) -> Distribution:
        width = np.exp(log_width)
        if self.bounded_density and self.family == "beta":  # log width 0 then gives a shape of 1
            width = width * np.sqrt(1 + np.exp(-np.abs(centre)))
        return KERNELS[self.family].member(centre, width)

    def _log_densities(self, centre: FloatArray, log_width: FloatArray) -> FloatArray:
        values = KERNELS[self.family].link.inverse(self.position)
        return self._components(centre[..., None], log_width[..., None]).logpdf(values)

    def _shares(self, state: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each component's share of each point, and each point's log density."""
        log_weights = state[0] - normalise(state[0])[1]
        return normalise(log_weights[..., None] + self._log_densities(state[1], state[2]))

    def _sliced(self, count: int) -> FloatArray:
        """A component on each of `count` slices of equal mass."""
        top = np.cumsum(self.mass)
        cuts = np.arange(count + 1)[:, None] / count
        shares = np.diff(np.clip(cuts, top - self.mass, top), axis=0) * count
        centre = shares @ self.position
        width = np.sqrt((shares * (self.position - centre[:, None]) ** 2).sum(1))
        return np.stack([np.zeros(count), centre, np.log(np.maximum(width, self.narrowest))])

    def _starts(self, state: FloatArray) -> Iterator[FloatArray]:
        """To add a component: start afresh, or split one side by side or into core and tail."""
        yield self._sliced(state.shape[1] + 1)
        if self.bounded_density:  # no split of such narrow components reaches a far tail
            worst = np.argmin(self.mass * self._shares(state)[1])
            share = min(self.mass[: worst + 1].sum(), self.mass[worst:].sum())
            added = [normalise(state[0])[1] + np.log(share), self.position[worst], state[2].max()]
            yield np.column_stack([state, added])
        for k, (_, _, log_width) in enumerate(state.T):
            apart = 0.8 * np.exp(log_width)
            for change in (
                [[-0.7, -0.7], [-apart, apart], [-0.5, -0.5]],
                [[-0.4, -1.1], [0, 0], [-0.5, 0.5]],
            ):
                yield np.hstack([np.delete(state, k, 1), state[:, [k]] + np.array(change)])

    @np.errstate(all="ignore")
    def _ascend(
        self, starts: list[FloatArray], steps: int, tolerance: float = 1e-8
    ) -> list[tuple[float, FloatArray]]:
        """The height and state reached from each start, the highest first."""
        low, high = np.full(starts[0].shape, -np.inf), np.full(starts[0].shape, np.inf)
        low[2] = np.log(self.narrowest)
        if self.bounded_density and self.family in ("gamma", "beta"):
            high[2] = -1e-12  # so that rounding leaves no shape just under 1
        points = np.reshape(starts, (len(starts), -1))
        found = ascend(self._local, points, low.ravel(), high.ravel(), tolerance, steps)
        return [(found.value[i], found.point[i].reshape(3, -1)) for i in np.argsort(-found.value)]

    def _local(self, points: FloatArray) -> Taylor:
        """For Fisher scoring, which takes tens of steps where EM takes thousands."""
        log_weights, centre, log_width = points.reshape(len(points), 3, -1).transpose(1, 2, 0)
        weights, width = normalise(log_weights)[0], np.exp(log_width)
        nudges = _NUDGE * stencil(2)[0][:5].T[..., None, None]
        logs = self._log_densities(centre + nudges[0] * width, log_width + nudges[1])
        shares, log_density = normalise(np.log(weights)[..., None] + logs[0])
        slopes = np.where(shares > 0, (logs[1:3] - logs[3:]) * (shares / (2 * _NUDGE)), 0)
        scores = np.concatenate([shares - weights[..., None], *slopes]).swapaxes(0, 1)
        information = (scores * self.mass) @ scores.mT
        if len(width) == 1:  # stray points swamp the scores' product; the model's is known
            information[:] = np.diag([1.0, 1, 2])
        # Overlapping components leave it nearly singular, so it is damped until the top is near.
        gradient, sizes = scores @ self.mass, np.tile(weights.T, 3) + 1e-12
        damping = _DAMPING * np.sqrt((gradient**2 / sizes).sum(1, keepdims=True)) + 1e-9
        identity = np.eye(points.shape[1])
        information += (damping * sizes)[..., None] * identity
        # So far each centre was measured in its own width.
        unit = np.vstack([np.ones(width.shape), width, np.ones(width.shape)]).T
        squares = unit[..., None] * unit[:, None]
        height = np.fmax(log_density @ self.mass, -np.inf)
        return Taylor(height, gradient / unit, -information / squares, identity / (4 * squares))

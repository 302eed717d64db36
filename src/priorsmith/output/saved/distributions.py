"""A distribution's record in a saved file."""

from typing import Any, Self

import numpy as np
from msgspec import field
from msgspec.structs import replace

from ...distributions import Distribution, Mixture, Scipy, Truncated, registry
from ...errors import InputError
from ...numerics.arrays import FloatArray
from .records import ArrayRecord, Number, Record, pack, require, unpack


class DistributionRecord(Record):
    kind: str
    parameters: dict[str, Number | ArrayRecord]
    parts: "list[DistributionRecord]" = field(default_factory=list)
    scipy: str | None = None

    @classmethod
    def of(cls, prior: Any) -> Self:
        if isinstance(prior, Mixture):
            return cls("Mixture", {"weights": pack(prior.weights)}, [*map(cls.of, prior.parts)])
        entry, tag = registry.entry_of(prior), registry.tag_of(prior)
        if entry is None or tag is None:
            raise InputError(f"a {type(prior).__name__} cannot be saved; save the prior behind it")
        names = [name for name in entry.arguments if name not in ("family", "whole")]
        packed = {name: pack(getattr(prior, name)) for name in names}
        record = cls(
            tag, {name: own if own.shape else own.values[0] for name, own in packed.items()}
        )
        if isinstance(prior, Truncated):
            whole = cls.of(prior.whole)
            record.parameters, record.scipy = whole.parameters | record.parameters, whole.scipy
        if isinstance(prior, Scipy):
            if type(_scipy_family(prior.family.name)) is not type(prior.family):
                raise InputError("only the families that scipy.stats itself defines can be saved")
            record.scipy = prior.family.name
        return record

    def restored(self) -> Distribution:
        values = {name: unpack(value) for name, value in self.parameters.items()}
        if self.kind == "Mixture":
            parts = [part.restored() for part in self.parts]
            return _mixture(np.asarray(values.get("weights", ())), parts)
        if self.kind == "Scipy":
            family = _scipy_family(self.scipy or "")
            shapes = tuple(np.ravel(values.pop("shapes", ())).tolist())
            require(
                not np.isnan(family.support(*shapes)).any(), f"{family.name}'s shapes are valid"
            )
            return Scipy(family, shapes, **values)
        if self.kind.startswith(registry.TRUNCATED):
            own = {k: v for k, v in self.parameters.items() if k not in ("low", "high")}
            require(len(values) == len(own) + 2, "a truncated distribution has a low and a high")
            whole = replace(self, kind=self.kind.removeprefix(registry.TRUNCATED), parameters=own)
            return Truncated(whole.restored(), values["low"], values["high"])
        if (entry := registry.tagged(self.kind)) is None:
            raise InputError(f"there is no distribution {self.kind!r}")
        return entry.build(**values)


def _mixture(weights: FloatArray, parts: list[Distribution]) -> Mixture:
    require(all(isinstance(part, Distribution) for part in parts), "parts are distributions")
    ranks = {len(part.batch_shape) for part in parts}
    require(ranks == {weights.ndim} and weights.ndim > 0, "a mixture's parts match its weights")
    require(sum(p.batch_shape[0] for p in parts) == len(weights), "each component has a weight")
    require((weights >= 0).all() and np.allclose(weights.sum(axis=0), 1), "weights sum to 1")
    mixture = Mixture.of(weights, *parts)
    require(len(mixture.batch_shape) == weights.ndim - 1, "a mixture's parts broadcast")
    return mixture


def _scipy_family(name: str) -> Any:
    from scipy import stats

    family = vars(stats).get(name)
    if not isinstance(family, stats.rv_continuous):
        raise InputError(f"scipy.stats has no continuous family {name!r}")
    return family

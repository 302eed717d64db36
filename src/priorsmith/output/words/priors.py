"""A prior as the command line prints it: in a few lines, or as JSON."""

from typing import Any

from ...distributions import Distribution, Mixture, Scipy, Tabulated
from ...distributions.geometric import Geometric
from ...distributions.joint import JointPrior
from ...distributions.registry import tag_of


def summary(prior: Any) -> list[str]:
    lines = str(prior).splitlines()
    if isinstance(prior, Distribution) and not prior.event_shape:
        low, median, high = prior.ppf([0.025, 0.5, 0.975])
        spread = f"Mean {prior.mean():.4g}, sd {prior.std():.4g}, median {median:.4g}"
        lines.insert(1, f"{spread}; 95% between {low:.4g} and {high:.4g}.")
    return lines


def facts(prior: Any) -> dict[str, Any]:
    found = {"prior": str(prior).splitlines()[0], **_description(prior)}
    if hasattr(prior, "ppf"):
        found |= {"mean": prior.mean(), "sd": prior.std()}
        found["quantiles"] = {str(p): prior.ppf(p) for p in (0.025, 0.25, 0.5, 0.75, 0.975)}
    found |= vars(prior.account) if hasattr(prior, "account") else {}
    if "ranking" in found:
        found["ranking"] = [
            {**ranked._asdict(), "prior": str(ranked.prior).splitlines()[0]}
            for ranked in prior.ranking
        ]
    return found


def _description(prior: Any) -> dict[str, Any]:
    """The kind and parameters of a named distribution, or of each part of a short mixture."""

    kind = {"kind": tag_of(prior) or type(prior).__name__}
    match prior:
        case JointPrior():
            own = {"names": prior.names, "shapes": prior.shapes, "supports": prior.supports}
            return kind | own | {"weights": prior.mixture.weights}
        case Geometric():
            return kind | {"parameters": {"p": prior.p, "low": prior.low}}
        case Mixture() if len(prior.weights) <= 1000:
            return kind | {
                "weights": prior.weights,
                "components": [*map(_description, prior.components)],
            }
        case Mixture() | Tabulated():
            return kind
        case Scipy():
            return {
                "kind": prior.family.name,
                "parameters": {"shapes": prior.shapes, **prior.parameters},
            }
    return kind | {"parameters": prior.parameters}

"""Posterior draws, or a long prior, as a short mixture."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..columns.draws import Draws, has_names, read_draws
from ..elicitation.approximation.joint import approximate_jointly
from ..elicitation.approximation.univariate import (
    approximate_draws,
    approximate_prior,
    check_options,
)
from ..errors import InputError
from ..progress import working


@working("Approximating")
def approximate(
    prior_or_draws: Any,
    family: str | None = None,
    components: int | None = None,
    *,
    support: Mapping[str, tuple[float | None, float | None]] | None = None,
    parameters: str | Iterable[str] | None = None,
    weights: Any = None,
    tolerance: float = 5e-4,
    width: float | None = None,
) -> Any:
    """The shortest mixture that fits posterior draws or a prior, with its error.

    Parameters
    ----------
    prior_or_draws
        Named draws give one joint prior: a dict of arrays whose first axis counts the draws, a
        frame, InferenceData or a DataTree, or the paths of netCDF, CmdStan's or other CSV files.
        One number's bare draws, or a prior, give a distribution.
    family
        For one number: "normal", "gamma" or "beta" (by default, whichever suits the range),
        "log-normal", "logit-normal" or "inverse-gamma".
    components
        How many; for a joint prior, the most. By default, as many as the draws support, or as a
        prior needs to come within `tolerance`.
    support
        Each parameter's (low, high), with None for an open end. By default a limit at 0 or 1 is
        assumed only where the draws show one.
    parameters
        The names to keep. By default all, but for the sampler's own bookkeeping.
    weights
        The draws' importance weights, or the name of a column that holds them.
    tolerance
        The KL divergence from a prior to get under, in nats.
    width
        The sd that a prior's point masses are first spread to.

    Returns
    -------
    JointPrior or Distribution
        With `kl`, `cdf_gap` and `notes`, which it also prints.

    Examples
    --------
    >>> a, noise = np.random.default_rng(0).normal(size=(2, 4000))
    >>> prior = ps.approximate({"a": a, "b": 0.6 * noise - 0.8 * a})
    >>> again = prior.rvs(4000, random_state=1)
    >>> print(f"{np.corrcoef(again['a'], again['b'])[0, 1]:.1f}")
    -0.8
    """
    check_options(family, components, tolerance, width)
    data, kind = prior_or_draws, type(prior_or_draws)
    is_prior = hasattr(kind, "rvs") or hasattr(kind, "as_distribution")
    if is_prior or not (isinstance(data, Draws) or has_names(data)):
        if support is not None or parameters is not None or (is_prior and weights is not None):
            raise InputError("support, parameters and weights go with named draws, as in a dict")
        if is_prior:
            return approximate_prior(data, family, components, tolerance, width)
        return approximate_draws(data, weights, family, components, tolerance)
    draws = data if isinstance(data, Draws) else read_draws(data, parameters, weights)
    (name, first), *others = draws.values.items()
    if not (others or first.ndim > 1 or support) and (draws.files or family):
        with draws.blaming(name):
            return approximate_draws(first, draws.weights, family, components, tolerance)
    if family not in (None, "normal"):
        raise InputError("a joint prior is of normals on the unconstrained scale: give no family")
    return approximate_jointly(draws.values, support, components, draws.weights)

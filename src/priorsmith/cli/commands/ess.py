from math import isfinite, isnan

import priorsmith as ps

from ..outputs import print_json
from ..parsing import (
    parse_distribution,
)


def ess(
    prior: str,
    /,
    *,
    se: float | None = None,
    trials: float | None = None,
    exposure: float | None = None,
    df: float | None = None,
    json: bool = False,
) -> None:
    """Say how many observations a prior is worth: its effective sample size.

    Example: priorsmith ess "normal(0, 0.5)" --se 2

    Parameters
    ----------
    prior
        A saved file, or a prior typed as in "beta(12, 28)".
    se
        For an effect, the sd of one observation.
    trials
        For a proportion, the trials in one observation; by default 1.
    exposure
        For a rate, the exposure of one observation; by default 1.
    df
        For a variance, the degrees of freedom of one observation; by default 1.
    json
        Print JSON in place of the summary.
    """

    size = ps.effective_sample_size(
        parse_distribution(prior), se, trials=trials, exposure=exposure, df=df
    )
    if json:
        print_json(size._asdict())
        return
    moments, elir = ("undefined" if isnan(value) else f"{value:.4g}" for value in size[:2])
    print(f"Effective sample size, in {size.unit}:")
    print(f"  {moments} by moments, from the prior's mean and variance")
    print(f"  {elir} by ELIR, the expected local information ratio")
    if not isfinite(size.elir):
        print("ELIR needs a smooth prior with no very vague part; ps.approximate makes one.")

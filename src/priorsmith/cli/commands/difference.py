from typing import Any

import priorsmith as ps

from ...errors import InputError
from ..outputs import print_json
from ..parsing import parse_distribution

Pair = tuple[float, float] | None


def difference(
    a: str,
    b: str,
    /,
    *,
    estimate: Pair = None,
    se: Pair = None,
    successes: Pair = None,
    trials: Pair = None,
    count: Pair = None,
    exposure: Pair = None,
    threshold: float = 0.0,
    level: float = 0.95,
    json: bool = False,
) -> None:
    """Give the distribution of A less B: as they are, or after each arm has seen its data.

    Example: priorsmith difference "beta(1, 1)" "beta(11, 32)" --successes 14 1 --trials 24 6

    Parameters
    ----------
    a
        The first arm: a saved file, or a distribution such as "beta(15, 11)".
    b
        The second arm, which is independent of the first.
    estimate
        The two arms' estimates, with --se.
    se
        Their standard errors.
    successes
        The two arms' successes, with --trials.
    trials
        Their numbers of trials.
    count
        The two arms' counts, with --exposure.
    exposure
        Their exposures.
    threshold
        The difference that matters.
    level
        The probability inside the interval.
    json
        Print JSON in place of the summary.
    """
    from ...distributions.atoms import single

    arms = [single(parse_distribution(text)) for text in (a, b)]
    kinds: dict[Any, tuple[Pair, Pair]] = {
        ps.Estimates: (estimate, se),
        ps.Proportions: (successes, trials),
        ps.Counts: (count, exposure),
    }
    seen = {kind: columns for kind, columns in kinds.items() if any(columns)}
    if len(seen) > 1 or not all(map(all, seen.values())):
        raise InputError(
            "data are --estimate with --se, --successes with --trials, or --count with --exposure"
        )
    for kind, columns in seen.items():
        data = kind(*columns)
        arms = [ps.posterior(data[i], prior)[0] for i, prior in enumerate(arms)]
    gap = ps.difference(*arms)
    lower, upper = gap.interval(level)
    found: dict[str, Any] = {"mean": gap.mean(), "sd": gap.std(), "median": gap.median()}
    found |= {"lower": lower, "upper": upper, "level": level, "threshold": threshold}
    found |= {"prob_above": gap.sf(threshold), "prob_below": gap.below(threshold)}
    if json:
        print_json(found)
        return
    print(f"The first less the second has mean {found['mean']:.4g} and sd {found['sd']:.4g}.")
    print(f"Its {100 * level:g}% interval is {lower:.4g} to {upper:.4g}.")
    above, below = found["prob_above"], found["prob_below"]
    print(f"It is above {threshold:g} with chance {above:.4g}, and below with chance {below:.4g}.")

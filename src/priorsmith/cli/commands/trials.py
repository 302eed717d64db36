"""Commands for the next trial: its prior, its size, and the comparison of its arms."""

from typing import Any

import priorsmith as ps

from ...display import aligned
from ...errors import InputError
from ..inputs import ColumnOptions
from ..outputs import PriorOutput, check_outputs, print_json
from ..parsing import File, Out, Several, parse_distribution, parse_numbers

Pair = tuple[float, float] | None
_HEADINGS = {
    "prob_success": "success",
    "prob_false_success": "false successes",
    "expected_gain": "expected gain",
}


def historical(
    file: File,
    /,
    *,
    heterogeneity: str | None = None,
    mean: str | None = None,
    components: int | None = None,
    robust: float = 0.0,
    result: PriorOutput = PriorOutput(),
    columns: ColumnOptions = ColumnOptions(),
) -> None:
    """Turn past trials' counts into a short prior for the next trial.

    Example: priorsmith historical examples/bcg.csv --successes events_ctrl --trials n_ctrl

    Parameters
    ----------
    file
        A row for each past trial; - reads standard input. Counts are preferred to estimates.
    heterogeneity
        The hyperprior on the sd of the trials' log odds or log rates: 'half-normal(1)'. For
        estimates, which have units, the default is that of fit.
    mean
        The hyperprior on their mean. For counts, normal about the pooled value with sd 4.
    components
        How many betas or gammas. By default, the fewest that fit.
    robust
        The weight of a vague component to add, such as 0.2.
    """
    table = columns.read(file)
    if result.save:
        table.protect(result.save)
    sd, centre = parse_distribution(heterogeneity), parse_distribution(mean)
    result.deliver(ps.historical_prior(table, sd, centre, components, robust, **columns.keywords()))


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


def plan(
    prior: str,
    /,
    *,
    se: Several = None,
    trials: Several = None,
    exposure: Several = None,
    df: Several = None,
    threshold: float = 0.0,
    level: float = 0.95,
    below: bool = False,
    truth: Several = None,
    control: str | None = None,
    control_size: Several = None,
    control_truth: Several = None,
    out: Out = None,
    json: bool = False,
) -> None:
    """Before a study: its chance of success, and what a success would be worth, at each size.

    Example: priorsmith plan "normal(0, 1)" --se 1 0.5 0.25

    Parameters
    ----------
    prior
        The prior that the study will be analysed with: a saved file, or as in "beta(2, 30)".
    se
        For an estimate, the standard errors to compare.
    trials
        For a proportion, the numbers of trials to compare.
    exposure
        For a rate, the exposures to compare.
    df
        For a variance, the degrees of freedom to compare.
    threshold
        The value to pass.
    level
        A study succeeds if its posterior puts this much beyond the threshold.
    below
        Success lies below the threshold.
    truth
        What is really so: values, for the type I error and the power, or a distribution.
    control
        The prior for a control arm. The question is then about the first arm less this one.
    control_size
        The control arm's sizes; by default the same.
    control_truth
        What is really so in the control arm, paired with --truth; by default its prior.
    out
        Write the table here; - prints it as CSV.
    json
        Print JSON in place of the summary.
    """
    from ...io.reading import read_table
    from ...io.writing import write

    check_outputs(out, json)
    stated = parse_distribution(prior)
    frame = ps.plan(
        stated,
        se=parse_numbers(se, "--se"),
        trials=parse_numbers(trials, "--trials"),
        exposure=parse_numbers(exposure, "--exposure"),
        df=parse_numbers(df, "--df"),
        threshold=threshold,
        level=level,
        below=below,
        truth=_parse_truth(truth, "--truth"),
        control=parse_distribution(control),
        control_size=parse_numbers(control_size, "--control-size"),
        control_truth=_parse_truth(control_truth, "--control-truth"),
    )
    if out:
        write(read_table(frame.fill_nan(None)), out)
    if json:
        print_json(frame.to_dicts())
    elif out != "-":
        scale = getattr(stated, "effect_scale", None)  # of a saved fit, and so of the errors
        truth_of = f"the true {scale}" if scale and scale.effect else "the truth"
        subject = "the difference from the control" if control else truth_of
        side = "below" if below else "above"
        print(f"Success is a chance of {100 * level:g}% that {subject} is {side} {threshold:g}.\n")
        headings = [_HEADINGS.get(name, name.replace("_", " ")) for name in frame.columns]
        rows = [[*map(_cell, frame.columns, row)] for row in frame.rows()]
        print(*aligned([headings, *rows], indent=""), sep="\n")
        print("\nFalse successes are a share of the successes. Exaggeration is their average")
        print("estimate over their average truth. Gain counts 0 for a study that fails.")


def _parse_truth(texts: list[str] | None, flag: str) -> Any:
    """Numbers, or else one distribution."""
    try:
        return parse_numbers(texts, flag)
    except InputError:
        if texts is None or len(texts) > 1:
            raise
        return parse_distribution(texts[0])


def _cell(name: str, value: float) -> str:
    if value != value:
        return "-"
    if name.startswith("prob_"):
        return f"{value:.1%}"
    return f"{value:.3g}" if name in ("exaggeration", "expected_gain") else f"{value:,.10g}"

"""`priorsmith plan`: what a study of each size is likely to conclude."""

from typing import Annotated, Any

from cyclopts import Parameter

from ...errors import InputError
from ..parsing import parse_distribution, parse_number, split_commas
from ..results import Several, print_json

_HEADINGS = {
    "prob_success": "success",
    "prob_false_success": "false successes",
    "expected_gain": "expected gain",
}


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
    out: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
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
    from ...decisions import planning
    from ...io.reading import table_of
    from ...io.writing import write

    if out == "-" and json:
        raise InputError("--out - and --json both print, so choose one")
    given = {"se": se, "trials": trials, "exposure": exposure, "df": df}
    sizes: dict[str, Any] = {
        name: _numbers(texts, name)
        for name, texts in {**given, "control_size": control_size}.items()
    }
    frame = planning.plan(
        parse_distribution(prior),
        threshold=threshold,
        level=level,
        below=below,
        truth=_truth(truth, "truth"),
        control=control and parse_distribution(control),
        control_truth=_truth(control_truth, "control_truth"),
        **sizes,
    )
    if out:
        write(table_of({cells.name: cells.to_numpy() for cells in frame}), out)
    if json:
        print_json(frame.to_dicts())
    elif out != "-":
        subject = "the difference from the control" if control else "the truth"
        side = "below" if below else "above"
        print(f"Success is a chance of {100 * level:g}% that {subject} is {side} {threshold:g}.\n")
        print(_aligned(frame.to_dict(as_series=False)))
        print("\nFalse successes are a share of the successes. Exaggeration is their average")
        print("estimate over their average truth. Gain counts 0 for a study that fails.")


def _numbers(texts: list[str] | None, name: str) -> list[float] | None:
    flag = f"each of --{name.replace('_', '-')}"
    return [parse_number(text, flag) for text in split_commas(texts)] or None


def _truth(texts: list[str] | None, name: str) -> Any:
    """Numbers, or else one distribution."""
    try:
        return _numbers(texts, name)
    except InputError:
        if texts is None or len(texts) > 1:
            raise
        return parse_distribution(texts[0])


def _aligned(columns: dict[str, list[float]]) -> str:
    def cell(name: str, value: float) -> str:
        if value != value:
            return "-"
        if name.startswith("prob_"):
            return f"{value:.1%}"
        return f"{value:.3g}" if name in ("exaggeration", "expected_gain") else f"{value:,.10g}"

    texts = [
        [_HEADINGS.get(name, name.replace("_", " ")), *(cell(name, value) for value in values)]
        for name, values in columns.items()
    ]
    padded = [[text.rjust(max(map(len, own))) for text in own] for own in texts]
    return "\n".join("  ".join(line) for line in zip(*padded, strict=True))

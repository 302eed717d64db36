"""Commands for one column of raw values."""

import re
import sys
from typing import Any, Literal

import priorsmith as ps

from ...errors import InputError
from ..inputs import FileFormat
from ..outputs import check_outputs, print_json
from ..parsing import File, Out, parse_number

_LABELS = {
    "mu": "Mean",
    "sigma": "Standard deviation",
    "sigma2": "Variance",
    "predictive": "The next value",
    "prior_predictive": "A value, before the data",
}


def sample(
    file: File,
    /,
    *,
    column: str | None = None,
    prior: str = "reference",
    level: float = 0.95,
    json: bool = False,
    keep_totals: bool = False,
    file_format: FileFormat = FileFormat(),
) -> None:
    """Infer the mean, the spread and the next value from a column of normal measurements.

    Example: priorsmith sample examples/efron_morris.csv --column hits

    Parameters
    ----------
    file
        CSV, TSV, Parquet or Excel; - reads standard input.
    column
        The values. It is needed if several columns hold numbers.
    prior
        reference (which gives the classical t interval), flat-sd, jeffreys, or the conjugate
        "normal-inverse-gamma(m, k, a, b)".
    level
        The probability inside each interval.
    json
        Print JSON in place of the summary.
    keep_totals
        Use a row that looks like a total or a mean of the others, which is left out by default.
    """
    from ...bayes.describe import check_reporting
    from ...columns.one_column import read_sample
    from ...output.words.numbers import figures

    check_reporting(level, 0)
    stated, table = _parse_prior(prior), file_format.read(file)
    name, values, notes = read_sample(table, column, keep_totals)
    with table.blaming(name):
        posterior = ps.normal_posterior(values, stated)
    shown = {"mu": posterior.mu, "sigma2": posterior.sigma2, "predictive": posterior.predictive}
    if not isinstance(stated, str):
        shown["prior_predictive"] = posterior.prior_predictive
    found = {
        key: [float(v) for v in (own.median(), *own.interval(level))] for key, own in shown.items()
    }
    found["sigma"] = [value**0.5 for value in found["sigma2"]]
    notes += posterior.notes
    if json:
        facts = {"column": name, "rows": len(table), "count": posterior.count, "prior": prior}
        facts |= {
            k: dict(zip(("median", "lower", "upper"), v, strict=True)) for k, v in found.items()
        }
        facts["posterior"] = {key: getattr(posterior, key) for key in "mkab"}
        print_json(
            {**facts, "level": level, "log_marginal": posterior.log_marginal, "notes": notes}
        )
        return
    print(f"Read {posterior.count:,} values of {name!r}, under the {prior} prior.\n")
    print(f"{'':<24}{'median':>14}  {100 * level:g}% interval")
    for key, label in _LABELS.items():
        if key in found:
            median, low, high = figures(found[key], key.startswith("sigma"), digits=3)
            print(f"{label:<24}{median:>14}  {low} to {high}")
    for note in notes:
        print(f"Note: {note.rstrip('.')}.")


def _parse_prior(text: str) -> Any:
    from ...bayes.normal_sample import POWERS, NormalInverseGamma

    if text in POWERS:
        return text
    call = re.fullmatch(r"\s*normal.?inverse.?gamma\s*\((.*)\)\s*", text, re.IGNORECASE)
    if call is None or call[1].count(",") != 3:
        raise InputError(
            f"--prior is {', '.join(POWERS)} or 'normal-inverse-gamma(m, k, a, b)'; got {text!r}"
        )
    values = (parse_number(value, f"in {text!r}, each value") for value in call[1].split(","))
    return NormalInverseGamma(*values)


def denoise(
    file: File,
    /,
    *,
    column: str | None = None,
    method: Literal["auto", "bams"] = "auto",
    noise_sd: float | None = None,
    level: float = 0.95,
    out: Out = None,
    json: bool = False,
    file_format: FileFormat = FileFormat(),
) -> None:
    """Remove white noise from a signal, with priors on its wavelet coefficients.

    Example: priorsmith denoise trace.csv --column voltage --out clean.csv

    Parameters
    ----------
    file
        A table with a row for each sample, in order and evenly spaced, or - for standard input.
    column
        The signal. Not needed where it is the only column of numbers beside times or an index.
    method
        auto learns its priors from the signal; bams is the published rule, for periodic signals.
    noise_sd
        The noise's standard deviation, if known. Otherwise it is estimated.
    level
        The probability that the band holds at each sample.
    out
        Write the input, plus posterior_mean (the denoised signal), posterior_sd, posterior_lower
        and posterior_upper. - prints them as CSV.
    json
        Print the summary as JSON.
    """
    from ...columns.one_column import read_signal
    from ...io.writing import write

    check_outputs(out, json)
    table = file_format.read(file)
    if out:
        table.protect(out)
    name, samples, notes = read_signal(table, column)
    with table.blaming(name):
        result = ps.denoise_with_band(samples, method, noise_sd=noise_sd)
    lower, upper = result.band(level)
    notes += result.notes
    if out is not None:
        columns = {"mean": result.signal, "sd": result.sd, "lower": lower, "upper": upper}
        named = {f"posterior_{key}": cells for key, cells in columns.items()}
        write(table.with_results(named), out)
    if json:
        facts = {"column": name, "method": method, "rows": len(table), "noise_sd": result.noise_sd}
        print_json({**facts, "weights": result.weights, "notes": notes})
        return
    if out != "-":
        print(f"Denoised {len(table):,} samples of {name!r} by {method}.")
        print(_summary(result, level, given=noise_sd is not None), end="")
        print("Add --out FILE to keep the result." if out is None else f"Wrote {out}.")
    for note in notes:
        print(f"Note: {note}", file=sys.stderr if out == "-" else sys.stdout)


def _summary(result: "ps.Denoised", level: float, given: bool) -> str:
    if not result.weights:
        return ""
    half = result.band(level)[1] - result.signal
    ranked = sorted(result.weights.items(), key=lambda pair: -pair[1])
    weights = ", ".join(f"{name} {weight:.0%}" for name, weight in ranked if weight >= 0.005)
    return (
        f"  Noise sd    {result.noise_sd:.4g} ({'given' if given else 'estimated'})\n"
        f"  Wavelets    {weights}\n"
        f"  {f'{100 * level:g}% band':<11} +/- {half.mean():.3g} on average, "
        f"from {half.min():.3g} to {half.max():.3g}\n"
    )

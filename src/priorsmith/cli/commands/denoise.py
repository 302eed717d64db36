import sys
from typing import Literal

import priorsmith as ps

from ...progress import working
from ..inputs import FileFormat
from ..outputs import check_outputs, print_json
from ..parsing import File, Out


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
    with table.blaming(name), working("Denoising"):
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

"""`priorsmith denoise`: remove noise from a column of evenly spaced samples."""

import sys
from json import dumps
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

if TYPE_CHECKING:
    from ...io.table import Table
    from ...wavelets import Denoised

_CLOCKS = {"time", "t", "timestamp", "date", "datetime", "seconds", "wavelength", "wavenumber"}
_COUNTERS = {"", "index", "id", "sample", "row", "year", "month", "day", "hour"}


def denoise(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    column: str | None = None,
    method: Literal["auto", "bams"] = "auto",
    noise_sd: float | None = None,
    level: float = 0.95,
    out: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    json: bool = False,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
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
    sheet
        The sheet of an Excel workbook, by name or by number from 1.
    decimal
        The decimal mark, where numbers such as 1,234 could be read two ways.
    """
    from ...errors import InputError
    from ...io.reading import read_table
    from ...io.writing import output_format, write
    from ...wavelets import denoise_with_band

    if out == "-" and json:
        raise InputError("--json and --out - both print; choose one")
    table = read_table(file, sheet=sheet, decimal=decimal)
    if out not in (None, "-"):
        output_format(out)
        table.protect(out)
    name = _signal_column(table) if column is None else table.cells(column).name
    samples, notes = table.numbers(name), [*table.remarks, *_spacing_notes(table, name)]
    try:
        result = denoise_with_band(samples, method, noise_sd=noise_sd)
    except InputError as error:
        raise table.error(error.problem, error.row, name) from None
    lower, upper = result.band(level)
    notes += result.notes
    if out is not None:
        columns = {"mean": result.signal, "sd": result.sd, "lower": lower, "upper": upper}
        named = {f"posterior_{key}": cells for key, cells in columns.items()}
        write(table.with_results(named), out)

    if json:
        noise = result.noise_sd if result.noise_sd >= 0 else None
        facts = {"column": name, "method": method, "rows": len(table), "noise_sd": noise}
        print(dumps({**facts, "weights": result.weights, "notes": notes}, indent=2))
        return
    if out != "-":
        print(f"Denoised {len(table):,} samples of {name!r} by {method}.")
        print(_summary(result, level, given=noise_sd is not None), end="")
        print("Add --out FILE to keep the result." if out is None else f"Wrote {out}.")
    for note in notes:
        print(f"Note: {note}", file=sys.stderr if out == "-" else sys.stdout)


def _summary(result: "Denoised", level: float, given: bool) -> str:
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


def _signal_column(table: "Table") -> str:
    """The one column of numbers that does not merely say which sample a row is."""
    from ...columns.matching.names import plain

    numeric = [name for name in table.columns if table.is_numeric(name)]
    if not numeric:
        raise table.error(f"there is no column of numbers; it has {table.listing()}")
    signals = [name for name in numeric if plain(name) not in _CLOCKS | _COUNTERS]
    if len(signals) > 1:
        signals = [name for name in signals if not _steps_evenly(table, name)]
    if len(signals) != 1:
        raise table.error(f"say which column is the signal with --column, of {table.listing()}")
    return signals[0]


def _steps_evenly(table: "Table", name: str) -> bool:
    """As an axis does, or a constant label."""
    steps, usual = _steps(table, name)
    return bool((abs(steps - usual) <= 0.5 * abs(usual)).all())


def _spacing_notes(table: "Table", signal: str) -> list[str]:
    """Rows are taken in the file's order, so refuse times that are not, and remark on gaps."""
    from ...columns.matching.names import plain

    clocks = [name for name in table.columns if name != signal and plain(name) in _CLOCKS]
    if not clocks:
        return []
    clock = clocks[0]
    steps, usual = _steps(table, clock)
    if (steps > 0).any() and (steps < 0).any():
        row = int((steps * (usual or 1) < 0).argmax()) + 1
        raise table.error("the rows are out of order; sort them, one signal to a file", row, clock)
    uneven = abs(steps - usual) > 0.5 * abs(usual)
    if not uneven.any():
        return []
    return [
        f"{clock!r} steps unevenly at {uneven.sum():,} of its rows, first at row "
        f"{uneven.argmax() + 2:,}. The samples were treated as evenly spaced."
    ]


def _steps(table: "Table", name: str) -> tuple[Any, float]:
    """The differences between a column's successive rows, and the usual one."""
    import numpy as np
    import polars as pl

    if table.is_numeric(name):
        values = table.numbers(name)
    else:  # only ISO dates have one reading; any other text gives no steps
        text = table.cells(name).cast(pl.String, strict=False).str.replace("T", " ")
        formats = ["%F %T%.f", "%F %R", "%F"]
        times = pl.coalesce(text.str.to_datetime(form, strict=False) for form in formats)
        values = pl.select(times.dt.epoch().cast(pl.Float64)).to_series().to_numpy()
    steps = np.diff(values)
    known = steps[np.isfinite(steps)]
    return steps, float(np.median(known)) if len(known) else 0.0

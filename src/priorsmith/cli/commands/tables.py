"""Commands that give each row of a table its posterior."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

import priorsmith as ps

from ...errors import InputError
from ...progress import working
from ..inputs import ColumnOptions, Grouping, OutcomeColumns
from ..outputs import Output, ReportedOutput, check_outputs, print_json
from ..parsing import (
    File,
    Several,
    parse_bounds,
    parse_distribution,
    parse_numbers,
    parse_pairs,
    split_commas,
)


def fit(
    file: File,
    /,
    *,
    family: str = "auto",
    method: str | None = None,
    fixed: Several = None,
    free: Several = None,
    bounds: Several = None,
    hyperprior: Several = None,
    points: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    grouping: Grouping = Grouping(),
    follow_precision: Annotated[bool, Parameter(negative="--no-follow-precision")] = True,
    selection: str | None = None,
    symmetric: Annotated[bool | None, Parameter(negative="--no-symmetric")] = None,
    independent: bool = False,
    inflation: str | None = None,
    controls: str | None = None,
    groups: str | None = None,
    save: str | None = None,
    cluster: str | None = None,
    output: ReportedOutput = ReportedOutput(),
    columns: OutcomeColumns = OutcomeColumns(),
) -> None:
    """Learn the prior behind a table of noisy numbers, and give each row its posterior.

    Example: priorsmith fit examples/bcg.csv --out shrunk.csv

    Parameters
    ----------
    file
        CSV, TSV, Parquet or Excel, or a folder of them, of any size; - reads standard input.
    family
        auto or nonparametric for any data. Estimates: normal, laplace, student-t, horseshoe,
        point-normal, point-laplace, scale-mixture, unimodal. Counts: gamma, log-normal.
        Proportions: beta, logit-normal. Variances: inverse-gamma, log-normal. Several outcomes:
        auto, normal, mixture.
    method
        hierarchical (the default), ml2 or moments; for the normal family also reml,
        dersimonian-laird and paule-mandel.
    fixed
        Hold hyperparameters, as in mean=0.
    free
        Estimate a centre that is held at 0 by default: mean.
    bounds
        Limit hyperparameters, as in mean=0: or sd=0.1:2.
    hyperprior
        As in 'sd=half-normal(0.5)', 'mean=normal(0, 4)' or mean=flat.
    points
        The support of the nonparametric family, as in 0,0.5,1.
    follow_precision
        Whether the default may let the prior follow each row's se, size, exposure or trials.
    selection
        Only rows with a two-sided p value under this were kept, as in 0.05; or none. By default it
        is learnt.
    symmetric
        Signs are arbitrary, so the prior is symmetric about 0. The default for a genome-wide scan.
    independent
        The rows share no error, so even a small centre is believed.
    inflation
        A factor on every standard error; or estimate, if nearly all effects are 0.
    controls
        A yes-or-no column that marks rows known to be null, to learn the inflation from.
    groups
        Write the posterior of each group of --within here, as a table.
    save
        Save the prior as JSON, for apply and export.
    cluster
        The address of a Dask scheduler, whose workers see the same files.
    """
    from ...io.reading import read_table
    from ...io.writing import rehearse, write

    output.check(file, save, groups)
    if groups is not None:
        if not grouping.within or groups == "-":
            raise InputError("--groups names a file for the groups of --within, so it needs both")
        rehearse(groups)
    with working("Working"):
        result = ps.fit(
            file,
            family,
            method,
            fixed=parse_pairs(split_commas(fixed), "--fixed", "mean=0"),
            free=split_commas(free),
            bounds=parse_pairs(bounds, "--bounds", "sd=0.1:2", parse_bounds),
            hyperprior=parse_pairs(hyperprior, "--hyperprior", "mean=flat", _parse_hyperprior),
            points=parse_numbers(points, "--points"),
            follow_precision=follow_precision,
            cluster=cluster,
            selection=selection,
            symmetric=symmetric,
            independent=independent,
            inflation=inflation,
            controls=controls,
            **grouping.keywords(),
            **columns.keywords(),
        )
    if groups is not None:
        result.protect(groups)
        write(read_table(result.groups(output.level)), groups)
    output.deliver_all(result, save, groups)


def _parse_hyperprior(text: str) -> Any:
    return text if text in ("flat", "log-flat") else parse_distribution(text)


def apply(
    prior: str,
    file: File,
    /,
    *,
    cluster: str | None = None,
    output: ReportedOutput = ReportedOutput(),
    columns: OutcomeColumns = OutcomeColumns(),
) -> None:
    """Give each row of a table its posterior under a saved or stated prior.

    Example: priorsmith apply "normal(0, 0.5)" examples/bcg.csv --out shrunk.csv

    Parameters
    ----------
    prior
        A file from --save, or a distribution such as "beta(2, 30)".
    file
        The new rows, with the columns of any groups and covariates that the prior was fitted with.
    cluster
        The address of a Dask scheduler, whose workers see the same files.
    """
    output.check(file, prior)
    with working("Working"):
        result = ps.apply(parse_distribution(prior), file, cluster=cluster, **columns.keywords())
    output.deliver_all(result)


def compare(
    file: File,
    /,
    *,
    families: Several = None,
    method: str | None = None,
    folds: int | None = None,
    grouping: Grouping = Grouping(),
    json: bool = False,
    columns: ColumnOptions = ColumnOptions(),
) -> None:
    """Rank families by how well each predicts rows that it did not see.

    Example: priorsmith compare examples/bcg.csv --families auto normal point-normal

    Parameters
    ----------
    file
        CSV, TSV, Parquet or Excel; - reads standard input.
    families
        By default, all that suit the data.
    method
        By default, each family's own.
    folds
        By default 5, or one for each of up to 20 rows.
    json
        Print JSON in place of the table.
    """

    named, options = split_commas(families) or None, grouping.keywords() | columns.keywords()
    ranking = ps.compare(file, named, method, folds, **options).to_dicts()
    if json:
        return print_json(ranking)
    print(f"Held-out log score for each of {ranking[0]['rows']:,} rows; higher is better.\n")
    print(f"{'family':<15}{'score':>10}{'se':>9}{'behind':>10}{'se':>9}")
    for row in ranking:
        gap, se = -row["difference"] + 0.0, row["difference_se"]
        verdict = "best" if row is ranking[0] else "about as good" if gap <= 2 * se else "worse"
        figures = f"{row['log_score']:>10.4f}{row['se']:>9.4f}{gap:>10.4f}{se:>9.4f}"
        print(f"{row['family']:<15}{figures}  {verdict}")


def predict(
    file: File,
    /,
    *,
    next: str | None = None,
    prior: str | None = None,
    family: str = "auto",
    grouping: Grouping = Grouping(),
    level: float = 0.95,
    out: File = "-",
    columns: ColumnOptions = ColumnOptions(),
) -> None:
    """Predict each row's next count, with an interval.

    Example: priorsmith predict examples/efron_morris.csv --next at_bats_next

    Parameters
    ----------
    file
        CSV, TSV, Parquet or Excel; - reads standard input.
    next
        The next period's trials or exposure: a column, or one number. By default, as before.
    prior
        A saved or stated prior. By default one is fitted to the file.
    family
        The family to fit, as for fit.
    level
        The probability inside each interval.
    out
        Where the table goes; - prints it as CSV.
    """
    from ...io.writing import write
    from ...results.forecasts import forecast

    if prior is not None and family != "auto":
        raise InputError("--prior is used as it is, so it cannot go with --family")
    table, options = columns.read(file), grouping.keywords() | columns.keywords()
    is_number = next is not None and not table.find(next) and next.replace(".", "", 1).isdigit()
    size = float(next or 0) if is_number else next
    with working("Working"):
        result = (
            ps.fit(table, family, **options)
            if prior is None
            else ps.apply(parse_distribution(prior), table, **options)
        )
        predicted = forecast(result.source, result.posterior, size, level, {})
        output = result.output(level).with_results(predicted)
    write(output, out)
    if out != "-":
        print(f"Wrote {out}.")


def robust(
    file: File,
    /,
    *,
    prior: str | None = None,
    parameter: str | None = None,
    epsilon: float = 0.1,
    shape: Literal["any", "unimodal", "symmetric"] = "any",
    mode: float | None = None,
    between: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    pooled: bool = False,
    grouping: Grouping = Grouping(),
    ml2: Annotated[bool, Parameter(name="--ml2")] = False,
    save: str | None = None,
    output: Output = Output(),
    columns: ColumnOptions = ColumnOptions(),
) -> None:
    """Ask what if the prior is wrong: bound each row's result, and find the doubt that flips it.

    Example: priorsmith robust examples/bcg.csv --prior "normal(0, 0.5)" --epsilon 0.2

    A row is decided if it passes --threshold with the probability --level.

    Parameters
    ----------
    file
        CSV, TSV, Parquet or Excel; - reads standard input.
    prior
        A file from --save, or a distribution such as "beta(2, 30)". By default one is fitted.
    parameter
        The file holds a finished fit's draws, as for approximate, and this parameter had --prior.
    epsilon
        The share of the prior that may be wrong.
    shape
        What may replace that share: any distribution, one with a single peak, or a symmetric one.
    mode
        Where that peak is. By default it is the prior's own.
    between
        Also bound the probability of an interval, as in -0.1:0.1.
    pooled
        All rows measure one parameter.
    ml2
        In place of bounds, fit the member of the class that makes the data likeliest.
    save
        With --ml2, save that prior as JSON.
    """
    check_outputs(output.out, output.json, save, prior, file if ml2 else None)
    base, options = parse_distribution(prior), grouping.keywords() | columns.keywords()
    if save and not ml2:
        raise InputError("bounds have no one prior to save; add --ml2 for the likeliest")
    if ml2 and (base is None or between or parameter):
        raise InputError("--ml2 needs --prior, and takes no --between or --parameter")
    result: ps.Result
    with working("Working"):
        if ml2:
            family = ps.Contaminated(base, epsilon, shape, mode)
            result = ps.fit(file, family, pooled=pooled, **options)
        else:
            interval = None if between is None else parse_bounds(between)
            options |= {"between": interval, "pooled": pooled, "parameter": parameter}
            result = ps.sensitivity(file, base, epsilon, shape, mode=mode, **options)
    output.deliver(result, save)

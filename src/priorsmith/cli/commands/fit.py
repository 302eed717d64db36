from typing import Annotated, Any

from cyclopts import Parameter

import priorsmith as ps

from ...errors import InputError
from ...progress import working
from ..inputs import Grouping, OutcomeColumns
from ..outputs import ReportedOutput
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

from typing import Annotated

from cyclopts import Parameter

from ..parsing import parse_distribution
from ..reporting import ReportedOutput
from ..vectors import OutcomeColumns


def apply(
    prior: str,
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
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
    import priorsmith as ps

    output.check_input(file, prior)
    with output.working():
        result = ps.apply(parse_distribution(prior), file, cluster=cluster, **columns.keywords())
    output.on_scale_of(result).deliver(result)

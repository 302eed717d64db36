import priorsmith as ps

from ...progress import working
from ..inputs import OutcomeColumns
from ..outputs import ReportedOutput
from ..parsing import File, parse_distribution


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

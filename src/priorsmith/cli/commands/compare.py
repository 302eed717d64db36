from typing import Annotated

from cyclopts import Parameter

from ..columns import Columns
from ..parsing import split_commas
from ..results import Several, print_json


def compare(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    families: Several = None,
    method: str | None = None,
    folds: int | None = None,
    by: Several = None,
    covariates: Several = None,
    within: Several = None,
    json: bool = False,
    columns: Columns = Columns(),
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
    by
        Columns that name groups; each gets its own prior.
    covariates
        Columns that move the prior's centre.
    within
        Columns that name groups which borrow from each other.
    json
        Print JSON in place of the table.
    """
    import priorsmith as ps

    named = split_commas(families) or None
    ranking = ps.compare(
        file, named, method, folds, covariates, by, within=within, **columns.keywords()
    ).to_dicts()
    if json:
        return print_json(ranking)
    print(f"Held-out log score for each of {ranking[0]['rows']:,} rows; higher is better.\n")
    print(f"{'family':<15}{'score':>10}{'se':>9}{'behind':>10}{'se':>9}")
    for row in ranking:
        gap, se = -row["difference"] + 0.0, row["difference_se"]
        verdict = "best" if row is ranking[0] else "about as good" if gap <= 2 * se else "worse"
        figures = f"{row['log_score']:>10.4f}{row['se']:>9.4f}{gap:>10.4f}{se:>9.4f}"
        print(f"{row['family']:<15}{figures}  {verdict}")

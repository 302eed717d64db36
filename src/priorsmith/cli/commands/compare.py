import priorsmith as ps

from ..inputs import Columns, Grouping
from ..outputs import print_json
from ..parsing import File, Several, split_commas


def compare(
    file: File,
    /,
    *,
    families: Several = None,
    method: str | None = None,
    folds: int | None = None,
    grouping: Grouping = Grouping(),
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

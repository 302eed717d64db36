"""What a table's labels say about its rows: which measure, which experiment, which arm."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ...errors import listed
from ...io.labels import folded, is_constant
from ...io.table import Table, frame_of
from ...numerics.arrays import BoolArray, IntArray
from ..matching.names import plain

# Each may end in id, name or the like. The earlier of two is preferred.
_MEASURES = (
    "outcome metric endpoint measure kpi trait phenotype criterion term contrast comparison "
    "coefficient parameter variable var1 var2 component effect"
)
_EXPERIMENTS = (
    "study studlab paper article publication trial experiment exp abtest test campaign "
    "fullcitation citation sample author authors"
)
_ARMS = "arm variant variation treatment trt condition bucket cell group intervention int"
_TIMES = (
    "look interim analysis date day days ds dt week time timestamp timesincestart daysrunning "
    "dayssincestart analysisdate asof asofdate snapshot snapshotdate"
)
_ENDINGS = ("", "id", "name", "key", "label", "number", "no")
# An "outcome" of won or lost follows from the estimate, so groups by it would mislead.
_VERDICTS = re.compile(
    r"(?i)w[io]n(ner)?|los[st]|loser|flat|neutral|inconclusive|(not ?|in|non-?)?sig(nificant)?"
    r"|positive|negative|success|fail(ed|ure)?|ship(ped)?|yes|no|true|false|up|down|null"
)
_ALLELES = re.compile(r"a[012]|allele[012]?|ref|alt|ea|nea|oa|(effect|other|noneffect|risk)allele")
_VARIANTS = re.compile(r"(snp|rs|variant|marker)?(id|name)?|pos(ition)?|genpos|bp|basepairlocation")
_WITH_ALLELE = re.compile(r".+[:_/][ACGT]+(_b3\d)?")  # rs123_A, chr1:123:A:G
_HEAD = 20_000  # rows
FEWEST_ROWS = 5  # of each measure, for it to get its own prior
_FEWEST_VARIANTS = 1000


class Labels(NamedTuple):
    """The columns whose names say what they label."""

    measures: tuple[str, ...] = ()
    experiment: str | None = None
    arm: str | None = None
    time: str | None = None


def find_labels(table: Table, used: Collection[str | float]) -> Labels:
    free = {plain(name): name for name in reversed(table.columns) if name not in used}

    def named(words: str, endings: Sequence[str] = _ENDINGS) -> list[str]:
        """The columns with these names that are not empty, in the order of the words."""
        ranks = {word + end: rank for rank, word in enumerate(words.split()) for end in endings}
        keys = sorted(filter(ranks.__contains__, free), key=ranks.__getitem__)
        return [free[key] for key in keys if table.sample(free[key])]

    experiments, measures = named(_EXPERIMENTS), named(_MEASURES, ("type", *_ENDINGS))
    # PLINK's TEST is a term of the model, and so is any "test" beside a study.
    is_term = has_alleles(table) or any(plain(name) in ("study", "studyid") for name in experiments)
    if is_term and (test := free.get("test")) in experiments:
        experiments.remove(str(test))
        measures.append(str(test))
    measures = [name for name in measures if _names_measures(table, name)]
    arm, time = (next(iter(own), None) for own in (named(_ARMS), named(_TIMES, [""])))
    if arm or "treat1" in free:
        experiments += named("id", [""])
    return Labels(tuple(measures), next(iter(experiments), None), arm, time)


def _names_measures(table: Table, column: str) -> bool:
    if table.is_numeric(column):  # numbers are codes only where the name says so
        coded = plain(column).endswith(("id", "metric", "contrast"))
        return coded and all(
            cell.strip().removesuffix(".0").isdigit() for cell in table.sample(column)
        )
    return not all(_VERDICTS.fullmatch(cell.strip()) for cell in set(table.sample(column)))


def cells_of(table: Table, columns: Sequence[str]) -> pl.DataFrame:
    """Folded labels, under names that a query cannot misread."""
    each = (folded(table.label_text(name)) for name in columns)
    return frame_of(cells.alias(str(i)) for i, cells in enumerate(each))


def codes_of(table: Table, columns: Sequence[str]) -> IntArray:
    """A number for each row, from 0, which rows with the same labels share."""
    if not columns:
        return np.zeros(len(table), np.intp)
    return np.unique(cells_of(table, columns).hash_rows().to_numpy(), return_inverse=True)[1]


def count_of(table: Table, columns: Sequence[str]) -> int:
    """How many combinations of labels there are."""
    return cells_of(table, columns).hash_rows().n_unique() if columns else 1


def key_for(
    table: Table, key: Sequence[str], last: str, used: Collection[object]
) -> list[str] | None:
    """`key`, with any other labels, such as a segment, that leave `last` to tell its rows apart."""
    key = list(key)
    spare = [name for name in table.columns[:30] if name not in {*used, *key, last}]
    for name in [None, *(n for n in spare if not table.is_numeric(n) or plain(n).endswith("id"))]:
        if name is not None:
            adds = count_of(table, [*key, last, name]) > count_of(table, [*key, last])
            if not adds or 2 * count_of(table, [*key, name]) > 1.5 * len(table):
                continue
            key.append(name)
        if count_of(table, [*key, last]) == len(table):
            return key
    return None


def count_measures(table: Table, measures: Sequence[str], rows: BoolArray) -> Counter[tuple]:
    """How many of these rows have each combination of the measures' labels."""
    if not measures:
        return Counter()
    cells = frame_of(table.label_text(name).alias(str(i)) for i, name in enumerate(measures))
    if all(map(is_constant, cells)):
        counts = cells.head(1).with_columns(len=int(rows.sum()))
    else:
        counts = cells.filter(pl.Series(rows)).group_by(cells.columns).len()
    if len(counts) > _HEAD:  # names of rows, such as terms of an ontology
        return Counter({(None,) * len(measures): 1})
    found = Counter[tuple]()
    for *labels, count in zip(*map(folded, counts[:, :-1]), counts["len"], strict=True):
        found[tuple(labels)] += count
    return found


def split_by(measures: Sequence[str], counts: Mapping[tuple, int]) -> tuple[tuple[str, ...], str]:
    """The measures that get their own priors, and what to say of them."""
    varied = [i for i in range(len(measures)) if len({labels[i] for labels in counts} - {None}) > 1]
    for chosen in [varied] * bool(varied) + [[i] for i in varied]:
        sizes = Counter[tuple]()
        for labels, count in counts.items():
            sizes[tuple(labels[i] for i in chosen)] += count
        names = tuple(measures[i] for i in chosen)
        known = [size for labels, size in sizes.items() if all(labels)]
        # A stray row with no label gets a note; many would be a measure of their own.
        is_labelled = sum(sizes.values()) - sum(known) <= max(1, 0.02 * sum(known))
        if len(known) > 1 and min(known) >= FEWEST_ROWS and is_labelled:
            said = f"{listed([*map(repr, names)])} show{'s' * (len(names) == 1)} {len(known):,}"
            return (
                names,
                f"{said} different measures, so each has its own prior (--flat gives one).",
            )
    if not varied or sum(counts.values()) < 2 * len(counts):
        return (), ""
    few = f"some have under {FEWEST_ROWS} rows or no label, so all share a prior (see --by)"
    return (), f"{measures[varied[0]]!r} shows different measures, but {few}."


def repeats(table: Table, experiment: str, by: Sequence[str]) -> bool:
    """Whether experiments have several rows of one measure."""
    apart = [name for name in table.columns if plain(name) == "year"]  # one author, two studies
    extra = len(table) - count_of(table, [experiment, *by, *apart])
    return extra >= 2 and count_of(table, [experiment]) >= 3


def has_alleles(table: Table) -> bool:
    named = (name for name in table.columns if _ALLELES.fullmatch(plain(name)))
    return any(not table.is_numeric(name) for name in named)


def is_scan(table: Table) -> bool:
    """Whether the rows are many variants, whose signs follow an arbitrary choice of allele."""
    if len(table) < _FEWEST_VARIANTS:
        return False
    head = table.head(_HEAD)
    variants = [name for name in table.columns if _VARIANTS.fullmatch(plain(name))]
    samples = (head.sample(name) for name in variants)
    named = any(cells and all(map(_WITH_ALLELE.fullmatch, cells)) for cells in samples)
    if not (named or has_alleles(head)):
        return False
    return any(head.cells(name).n_unique() >= _FEWEST_VARIANTS for name in variants)

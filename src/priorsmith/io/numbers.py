"""Numbers as people write them. A cell that could mean two things is an error, never a guess."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..errors import InputError
from ..numerics.arrays import FloatArray

MISSING = frozenset(
    {"", ".", "..", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "nd"}
    | {"n.d.", "nr", "null", "none", "missing", "\\n", "#na", "#n/a", "#div/0!", "#value!"}
    | {"#num!", "#ref!", "#name?", "#null!", "#nv"}
)

_PLAIN_FORMS = {
    **dict.fromkeys("−–—‐‑‒﹣", "-"),
    **dict.fromkeys("\u00a0\u2009\u202f'’", " "),
    **dict.fromkeys("$€£¥\u200b\ufeff", ""),
    **{chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+-%"},  # full-width forms
    "∞": "inf",
}
_TRANSLATION = str.maketrans(_PLAIN_FORMS)
_REWRITES = {
    r"^\((.*)\)$": "-${1}",  # an accountant's negative
    r"^([0-9][0-9., ]*)-$": "-${1}",
    r"^([+-]) +": "${1}",
    r"([0-9]) ?(?:[x×*] ?10\^|d)([+-]?[0-9]+)$": "${1}e${2}",
}


def _grammar(decimal: str, thousands: str) -> str:
    """Numbers with this decimal mark, grouped in threes or in the Indian way."""
    groups = rf"[1-9][0-9]{{0,2}}(?:[{thousands} ][0-9]{{3}})+"
    lakhs = rf"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}"
    digits = rf"(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[+-]?[0-9]+)?"
    return rf"^[+-]?(?:{digits}|(?:{groups}|{lakhs})(?:[{decimal}][0-9]*)?|inf|infinity)$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_MATCHERS = {mark: re.compile(grammar).match for mark, grammar in _GRAMMARS.items()}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def possible_marks(cell: str) -> list[str]:
    """The decimal marks under which a cell is a number: none for a word."""
    bare = cell.translate(_TRANSLATION).strip(" \t()%-").lower()
    return [mark for mark, matches in _MATCHERS.items() if matches(bare)]


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not possible_marks(cell)


@dataclass(frozen=True)
class NumberStyle:
    """What the rest of a file says about a column whose own cells, like 1,234, leave doubt."""

    decimal: str | None = None  # the mark that the file's head uses, if it shows just one
    stated: bool = False  # by the user, so that cells cannot overrule it
    semicolons: bool = False  # in such a file a point may well mark thousands
    workbook: bool = False  # its number cells come with a point, whatever its text cells use

    @classmethod
    def of(
        cls, columns: Iterable[Sequence[str]], decimal: str | None, semicolons: bool = False
    ) -> "NumberStyle":
        """The style that the user stated, or else the one shown by the first cells of columns."""
        if decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', got {decimal!r}")
        if decimal is not None:
            return cls(decimal, stated=True)
        shown = set()
        for cells in columns:
            marks = [possible_marks(cell) for cell in cells if not is_missing(cell)]
            if 2 * sum(map(bool, marks)) > len(marks):
                shown |= {mark[0] for mark in marks if len(mark) == 1}
        return cls(shown.pop() if len(shown) == 1 else None, semicolons=semicolons)

    @property
    def point_is_decimal(self) -> bool:
        return self.decimal == "." or (self.decimal is None and not self.semicolons)


def parse_numbers(cells: pl.Series, style: NumberStyle, whole: bool = False) -> FloatArray:
    """Text cells as floats, NaN where missing. `whole` says that they are counts."""
    if style.point_is_decimal and not (whole and cells.str.contains(r"\.[0-9]{3}$").any()):
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count():
            return values.to_numpy()
        if _tidy(cells.filter(values.is_null()).unique()).is_null().all():
            return values.to_numpy()
    text, percent = _standard_text(cells, style, whole)
    return text.cast(pl.Float64).to_numpy() / (100 if percent else 1)


def parse_logs(cells: pl.Series, style: NumberStyle) -> FloatArray:
    """Natural logs of text cells, which holds p-values like 1e-400 that a float cannot."""
    values = parse_numbers(cells, style)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(values)
        tiny = np.flatnonzero(np.abs(values) < 1e-300)
        if tiny.size:
            parts = _standard_text(cells[tiny], style, False)[0].str.split_exact("e", 1).struct
            digits, power = (part.cast(pl.Float64).fill_null(0) for part in parts.unnest())
            logs[tiny] = np.log(digits.to_numpy()) + power.to_numpy() * np.log(10)
    return logs


def _tidy(cells: pl.Series) -> pl.Series:
    """Lower case, plain signs and digits, and null where missing."""
    text = pl.first().str.strip_chars().str.to_lowercase()
    plain = text.str.replace_many(_PLAIN_FORMS).str.strip_chars()
    return cells.to_frame().select(pl.when(~text.is_in(MISSING)).then(plain)).to_series()


def _standard_text(cells: pl.Series, style: NumberStyle, whole: bool) -> tuple[pl.Series, bool]:
    """Cells as Polars parses them, and whether they are percentages."""
    text = _tidy(cells)
    if text.str.contains(r"[()dx×*]|-$|^[+-] ").any():
        for pattern, plain in _REWRITES.items():
            text = text.str.replace(pattern, plain)
    percent = text.str.ends_with("%")
    text = text.str.strip_suffix("%").str.strip_chars_end()
    fits = {mark: text.str.contains(grammar) for mark, grammar in _GRAMMARS.items()}
    if (words := ~(fits["."] | fits[","])).any():
        bound = cells.filter(words)[0].strip().startswith(tuple("<>≤≥"))
        problem = "is a bound, not a number" if bound else "is not a number"
        units = words[0] and words.sum() == 1 and not re.search("[0-9]", cells[0])
        raise _fault(cells, words, problem + "; if this is a row of units, delete it" * bool(units))
    if percent.any() and (bare := ~percent & text.str.contains("[1-9]")).any():
        raise _fault(cells, bare, "has no % sign, unlike other cells of the column")
    mark = _decimal_mark(cells, text, fits, style, whole)
    if (misfits := ~fits[mark]).any():
        source = "--decimal gives" if style.stated else "other cells of the column use"
        raise _fault(cells, misfits, f"does not fit the decimal mark {mark!r} that {source}")
    thousands = "," if mark == "." else "."
    return text.str.replace_many({thousands: "", " ": "", mark: "."}), bool(percent.any())


def _decimal_mark(
    cells: pl.Series, text: pl.Series, fits: dict[str, pl.Series], style: NumberStyle, whole: bool
) -> str:
    """The user's word, else the column's own evidence, else the file's."""
    if style.stated and style.decimal:
        return style.decimal
    has_point, has_comma = (text.str.contains(mark, literal=True) for mark in ".,")
    points, commas = (~fits[","] & (has_comma | (not style.workbook))).sum(), (~fits["."]).sum()
    if points or commas:
        return "." if points >= commas else ","
    if style.decimal:
        return style.decimal
    marked = has_point.any() + has_comma.any()
    fractional = whole and marked == 1 and text.str.contains("[.,]0*[1-9]").any()
    if not marked or (style.point_is_decimal and not has_comma.any() and not fractional):
        return "."
    if fractional and (has_comma.any() or style.semicolons):
        return "," if has_point.any() else "."  # counts have no fractions
    problem = "could have a decimal mark or a thousands mark: pass --decimal . or --decimal ,"
    raise _fault(cells, has_comma if has_comma.any() else has_point, problem)


def _fault(cells: pl.Series, bad: pl.Series, problem: str) -> InputError:
    rows = bad.arg_true()
    cell = cells[rows[0]]
    shown = cell if len(cell) <= 40 else cell[:40] + "…"
    others = f" ({len(rows):,} rows in all)" if len(rows) > 1 else ""
    return InputError(f"{shown!r} {problem}{others}", rows[0])


def typed(cells: pl.Series, style: NumberStyle) -> pl.Series:
    """A text column as integers or floats if that loses nothing: 001 and 1e-400 stay text."""
    mark = "," if style.decimal == "," else "."
    plain = rf"^-?(?:0|[1-9][0-9]*)(?:[{mark}][0-9]+)?(?:e[+-]?[0-9]+)?$|^-?inf$"
    # Most text shows itself in the first few cells.
    for part in (cells.head(100), cells) if len(cells) > 1000 else (cells,):
        odd = part.filter(~part.str.contains(plain)).unique()
        if len(odd) and (
            odd.str.contains("[$€£¥]").any() or not _tidy(odd).str.contains(plain).all()
        ):
            return cells
    text = _tidy(cells) if len(odd) else cells
    if text.null_count() == len(text):
        return cells
    if not any(own.str.contains(r"[.,]|e[+-]|inf").any() for own in (text.head(100), text)):
        integers = text.cast(pl.Int64, strict=False)  # fails on long ids and on ids like 12e3
        return integers if integers.null_count() == text.null_count() else cells
    if mark == "." and not style.point_is_decimal:
        return cells
    values = as_numbers(text, pl.Float64())
    if text.filter((values == 0) | values.is_infinite()).str.contains("^[^e]*[1-9]").any():
        return cells  # out of a float's range
    # Sections 1.1 and 1.10 are two labels but one number.
    padded = text.filter(text.str.ends_with("0")).str.contains(r"[.,][0-9]*[1-9]0+$").any()
    return cells if padded and values.n_unique() != text.n_unique() else values


def as_numbers(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A text column that `typed` has been seen to accept, without its checks."""
    values = cells.cast(dtype, strict=False)
    if values.null_count() > cells.null_count():
        values = _tidy(cells).str.replace(",", ".", literal=True).cast(dtype)
    return values.fill_nan(None) if dtype.is_float() else values

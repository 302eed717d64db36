"""Cells to data: which columns hold what, and the likelihood that they make.

`deciding.py` takes a table's first rows through three stages:

1. `matching/` gives each role a column, by the columns' names.
2. `consistency/` checks those columns against the rest, which settles the scale, df and level.
3. `structure/` finds what the rows' labels show: arms, interim looks, measures and totals.

The outcome is a `Reading`, which turns each batch into a likelihood with the formulas of
`effects/`. A stage that cannot tell raises `Unclear`, with the flags that would settle it.
"""

"""A table that is too large to hold: cut, scanned, summarised, ranked and written in batches."""

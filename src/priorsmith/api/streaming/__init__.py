"""`fit` and `apply` for tables too large for memory, a batch at a time, here or on a cluster.

Each batch meets the same code as a table in memory. What spans batches is found by merging:
`survey` reads them, `learning` summarises them, and `scoring` and `results` report on them.
"""

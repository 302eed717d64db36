"""Where work on batches runs: in memory, through temporary files, or on Dask."""

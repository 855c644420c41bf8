"""Where tasks run: supervised processes, on this machine or on Dask's workers."""

"""Work that outlives its caller: the queue, the run store and Dask."""

"""The passes over a table that comes in partitions, which Dask and batches share."""

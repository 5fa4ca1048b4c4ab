"""Tables that are read batch by batch: Polars LazyFrames, Arrow datasets and DuckDB relations."""

"""Working on Dask collections. Dask is imported only once an estimator is given one."""

"""LINE on a Dask cluster."""

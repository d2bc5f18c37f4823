"""Tables in Dask's chunks: summing over them, sampling them, and answering them lazily."""

"""Where the rows of the logs and of the models live: in DuckDB, or in Spark's warehouse."""

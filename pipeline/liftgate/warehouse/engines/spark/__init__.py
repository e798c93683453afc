"""The Spark engine. Only this package imports pyspark."""

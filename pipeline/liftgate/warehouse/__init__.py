"""The only code that opens DuckDB or calls dbt."""

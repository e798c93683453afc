"""liftgate.duckdb: writing it whole, and reading it whoever has it open."""

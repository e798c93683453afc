"""What commands and Dagster assets both call: run, evaluate, backtest and forget."""

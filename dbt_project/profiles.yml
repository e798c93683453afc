liftgate:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      path: "{{ var('warehouse_path', 'work.duckdb') }}"
      threads: 1
      keep_open: false
      config_options: "{{ var('duckdb_config', {}) | as_native }}"

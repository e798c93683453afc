liftgate:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      # The file's stem is the database's name in the parsed manifest, so it must be `work` on every run.
      path: "{{ var('warehouse_path', 'work.duckdb') }}"
      threads: 1
      # Closing checkpoints the database, and would otherwise follow every model. Liftgate closes it after the last.
      keep_open: true
      config_options: "{{ var('duckdb_config', {}) | as_native }}"
    spark:
      type: spark
      # The session is the one that Liftgate has started, with the project's settings.
      method: session
      host: unused
      schema: main
      threads: 4

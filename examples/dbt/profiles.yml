bicycles:
  target: lake
  outputs:
    lake:
      type: duckdb
      database: lake
      schema: bicycles
      threads: 4
      remote:
        host: 127.0.0.1
        port: "{{ env_var('TARN_SQL_PORT', '5439') | as_number }}"
        user: "{{ env_var('TARN_CLIENT_ID') }}"
        password: "{{ env_var('DBT_ENV_SECRET_TARN') }}"

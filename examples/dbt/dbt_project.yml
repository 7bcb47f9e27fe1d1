# The trips of a bicycle hire, with one model of each kind. docs/dbt.md says how to run it.
name: bicycles
profile: bicycles

flags:
  send_anonymous_usage_stats: false

on-run-start:
  - create schema if not exists {{ target.schema }}
  - create table if not exists {{ target.schema }}.build_log (model text, built_at timestamptz)

seeds:
  # Sends the rows. By default dbt-duckdb names a file for the server to read, which Tarn refuses.
  +fast: false
  bicycles:
    trips:
      +column_types:
        fare: decimal(8, 2)

models:
  bicycles:
    +persist_docs:
      relation: true
      columns: true
    # Runs in the model's transaction, so a model that fails leaves no line.
    +post-hook: insert into {{ target.schema }}.build_log values ('{{ this.name }}', now())

snapshots:
  - name: station_history
    relation: ref('stations')
    config:
      unique_key: station_id
      strategy: check
      check_cols: [name, docks]
      hard_deletes: invalidate

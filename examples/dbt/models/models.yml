models:
  - name: station_trips
    description: Each trip, with the station where it began.
  - name: district_revenue
    description: What each district's stations have earned.
    columns:
      - name: district
        data_tests: [unique, not_null]
      - name: revenue
        description: The sum of the fares.
  - name: fare_changes
    description: Every fare that a build has seen for a trip.
  - name: current_fares
    description: The latest fare of each trip.
    columns:
      - name: trip_id
        data_tests:
          - unique
          - relationships:
              arguments: {to: ref('trips'), field: trip_id}
  - name: daily_trips
    columns:
      - name: day
        data_tests: [unique]

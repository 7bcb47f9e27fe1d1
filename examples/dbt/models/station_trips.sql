{{ config(materialized='view') }}

select trip_id, name as station, district, started_at, fare
from {{ ref('real_trips') }}
join {{ ref('stations') }} using (station_id)

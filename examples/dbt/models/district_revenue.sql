{{ config(materialized='table') }}

select district, count(*) as trips, sum(fare) as revenue
from {{ ref('station_trips') }}
group by district

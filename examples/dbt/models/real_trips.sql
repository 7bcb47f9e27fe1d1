{{ config(materialized='ephemeral') }}

-- A bicycle that goes straight back into its dock made no trip.
select * from {{ ref('trips') }} where minutes > 0

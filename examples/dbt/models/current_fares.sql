{{ config(materialized='incremental', incremental_strategy='merge', unique_key='trip_id') }}

select trip_id, fare, updated_at
from {{ ref('real_trips') }}
{% if is_incremental() %}
where updated_at > (select max(updated_at) from {{ this }})
{% endif %}

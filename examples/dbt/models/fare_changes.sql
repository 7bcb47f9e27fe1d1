{{ config(materialized='incremental', incremental_strategy='append') }}

select trip_id, fare, updated_at
from {{ ref('real_trips') }}
{% if is_incremental() %}
where updated_at > (select max(updated_at) from {{ this }})
{% endif %}

{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='day') }}

select started_at::date as day, count(*) as trips
from {{ ref('real_trips') }}
{% if is_incremental() %}
-- The last day may have been built before it was over.
where started_at >= (select max(day) from {{ this }})
{% endif %}
group by day

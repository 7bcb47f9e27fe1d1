select *
from (select sum(revenue) as by_district from {{ ref('district_revenue') }}),
     (select sum(fare) as by_trip from {{ ref('current_fares') }})
where by_district <> by_trip

-- job=daily_revenue
--  period=1d
--  defaultStart=2024-03-01
--  schedule=@daily

-- Each run covers one day. Its bounds are in the two DATA_RANGE variables.

-- step=orders
-- source=csv
--  filePath=input/orders.csv
-- target=temp
--  tableName=orders
select * from input
where paid_at >= '${DATA_RANGE_START}' and paid_at < '${DATA_RANGE_END}';

-- step=revenue
-- target=csv
--  filePath=output/revenue-${YEAR}-${MONTH}-${DAY}.csv
select paid_at::date as day, region, count(*) as orders, sum(total) as revenue
from orders
group by all
order by region;

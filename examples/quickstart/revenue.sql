-- job=revenue

-- step=customers
-- source=csv
--  filePath=data/customers.csv
-- target=temp
--  tableName=customers

-- step=revenue by day and region
-- source=csv
--  filePath=data/orders-*.csv
-- target=temp
--  tableName=revenue
select paid_at::date as day, region, count(*) as orders, sum(total) as total
from input join customers on customers.id = input.customer_id
where status = 'paid'
group by all;

-- step=archive
-- target=parquet
--  filePath=out/revenue.parquet
select * from revenue order by day, region;

-- step=load
-- target=sqlite
--  filePath=out/mart.db
--  tableName=revenue
--  primaryKeys=day, region
-- writeMode=upsert
select * from revenue;

-- step=show
-- target=console
select region, sum(orders)::int as orders, sum(total) as total
from revenue group by region order by total desc;

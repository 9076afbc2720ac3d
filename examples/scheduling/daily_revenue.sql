-- job=daily_revenue
--  period=1d
--  defaultStart=2024-03-01
--  dependsOn=load_orders

-- step=sum
-- source=sqlite
--  filePath=out/mart.db
-- target=temp
--  tableName=sums
select day, region, sum(cents) as cents from orders
where day = '${YEAR}-${MONTH}-${DAY}' group by day, region;

-- step=publish
-- target=sqlite
--  filePath=out/mart.db
--  tableName=revenue
--  windowColumn=day
-- writeMode=replace
select day::date as day, region, cents::bigint as cents from sums;

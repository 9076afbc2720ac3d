-- job=load_orders
--  period=1d
--  defaultStart=2024-03-01
--  schedule=10 0 * * *

-- step=load
-- source=csv
--  filePath=data/orders.csv
-- target=sqlite
--  filePath=out/mart.db
--  tableName=orders
-- writeMode=append
select id, paid_at::date::text as day, region, (total * 100)::bigint as cents from input
where paid_at >= '${DATA_RANGE_START}' and paid_at < '${DATA_RANGE_END}';

-- step=export
-- source=sqlite
--  filePath=out/mart.db
-- target=csv
--  filePath=out/export/orders-${YEAR}-${MONTH}-${DAY}.csv
select * from orders where day = '${YEAR}-${MONTH}-${DAY}';

-- job=spark_group_by
--  dialect=spark
-- step=1
-- source=parquet
--  filePath=lineitem.parquet
-- target=temp
--  tableName=lineitem
-- step=2
-- target=parquet
--  filePath=out/result.parquet
select l_returnflag, l_linestatus, sum(l_quantity) as quantity, sum(l_extendedprice) as price, count(*) as items
from lineitem
group by l_returnflag, l_linestatus;

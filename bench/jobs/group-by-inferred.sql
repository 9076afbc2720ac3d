-- step=1
-- source=csv
--  filePath=lineitem.csv
-- target=parquet
--  filePath=out/result.parquet
select l_returnflag, l_linestatus,
       sum(cast(l_quantity as decimal(15,2))) as quantity,
       sum(cast(l_extendedprice as decimal(15,2))) as price,
       count(*) as items
from input
group by l_returnflag, l_linestatus;

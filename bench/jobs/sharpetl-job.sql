-- workflow=sharpetl-job
--  loadType=full

-- step=database
-- target=hive
create database if not exists mart;

-- step=table
-- target=hive
create table if not exists mart.totals (l_linestatus string, quantity decimal(38,2), price decimal(38,2), items bigint, l_returnflag string)
using parquet partitioned by (l_returnflag);

-- step=read
-- source=csv
--  filePaths=lineitem.csv
-- target=temp
--  tableName=lineitem

-- step=clean
-- target=temp
--  tableName=cleaned
select `l_orderkey`, l_returnflag, l_linestatus,
       concat_ws("/", lower(nvl(l_shipmode, "none")), date_format(to_date(l_shipdate, 'yyyy-MM-dd'), 'yyyyMM')) as lane,
       cast(l_quantity as decimal(15,2)) as quantity,
       cast(l_extendedprice as decimal(15,2)) as price,
       datediff(l_receiptdate, l_commitdate) > 0 as late
from lineitem;

-- step=lanes
-- target=temp
--  tableName=lanes
select l_returnflag, l_linestatus, lane, late, sum(quantity) as quantity, sum(price) as price, count(*) as items
from cleaned
group by l_returnflag, l_linestatus, lane, late;

-- step=rank
-- target=temp
--  tableName=ranked
select *, row_number() over (partition by split(lane, '/')[0] order by price desc) as place
from lanes;

-- step=load
-- target=hive
--  dbName=mart
--  tableName=totals
-- writeMode=overwrite
select l_linestatus, sum(quantity) as quantity, sum(price) as price, sum(if(place > 0, items, 0)) as items, l_returnflag
from ranked
group by l_returnflag, l_linestatus;

-- step=1
-- source=csv
--  filePath=lineitem.csv
--  columns=l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber bigint, l_quantity decimal(15,2), l_extendedprice decimal(15,2), l_discount decimal(15,2), l_tax decimal(15,2), l_returnflag text, l_linestatus text, l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct text, l_shipmode text, l_comment text
-- target=parquet
--  filePath=out/result.parquet
select * from input order by l_comment;

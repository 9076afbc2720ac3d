-- job=minutely
--  period=1m
--  defaultStart=2023-01-01

-- step=1
-- source=postgres
--  connectionName=source
-- target=postgres
--  connectionName=target
--  tableName=daily
--  primaryKeys=id
-- writeMode=upsert
select * from events where at >= '${DATA_RANGE_START}' and at < '${DATA_RANGE_END}';

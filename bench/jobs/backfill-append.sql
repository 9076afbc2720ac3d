-- job=backfill
--  period=1d
--  defaultStart=2023-01-01

-- step=1
-- source=postgres
--  connectionName=source
-- target=postgres
--  connectionName=target
--  tableName=daily
-- writeMode=append
select * from events where at >= '${DATA_RANGE_START}' and at < '${DATA_RANGE_END}';

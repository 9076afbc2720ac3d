-- job=events_postgres_databroker

-- step=events
-- source=flow
--  filePath=events/postgres-databroker.yaml

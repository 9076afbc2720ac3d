-- job=events_file_databroker

-- step=events
-- source=flow
--  filePath=events/file-databroker.yaml

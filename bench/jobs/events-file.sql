-- job=events_file

-- step=events
-- source=flow
--  filePath=events/file.conf

-- job=events_kafka

-- step=events
-- source=flow
--  filePath=events/kafka.conf

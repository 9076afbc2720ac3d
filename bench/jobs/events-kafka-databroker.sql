-- job=events_kafka_databroker

-- step=events
-- source=flow
--  filePath=events/kafka-databroker.yaml

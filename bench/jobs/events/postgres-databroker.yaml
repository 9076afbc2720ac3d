namespace: events
source:
  - type: kafka
    config: { topic: '${INPUT_TOPIC}', properties: { bootstrap.servers: '${BROKERS}', group.id: '${GROUP}' } }
sink:
  - type: postgresql
    config:
      properties:
        host: '${ETL_CONN_TARGET}'
        sql: >-
          INSERT INTO events (event_id, user_id, kind, sku, quantity, price, country, created_ms)
          VALUES (%{event_id}, %{user_id}, %{kind}, %{sku}, %{quantity}, %{price}, %{country}, %{created_ms})
    filter: "ctx.kind != 'test'"
    mapping:
      - { name: event_id, type: long, source: id }
      - { name: user_id, type: long, source: user }
      - { name: kind, type: string, source: type }
      - { name: sku, type: string, source: item }
      - { name: quantity, type: integer, source: count }
      - { name: price, type: decimal }
      - { name: country, type: string }
      - { name: created_ms, type: long, source: ts }

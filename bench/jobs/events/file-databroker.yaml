namespace: events
source:
  - type: file
    config: { path: ../events.jsonl }
sink:
  - type: file
    config: { path: ../out }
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

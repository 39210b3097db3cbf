owner: shop
namespaces:
  - empty
  - {name: eu, quotas: {queues: 10, stored_bytes: 1GiB, publish_rate: 100/s}, schemas: {compatibility: full}}
roles:
  worker: {consume: [billing], subscribe: {except: ["orders/#"]}, quotas: {connections: 5}}
users:
  - {name: ana, role: admin, password: "${PASSWORD_ANA}"}
  - {name: robot, role: worker}
topics:
  - {name: orders, partitions: 6, retention: 0, retention_bytes: 10GiB, compression: lz4}
  - {name: users, namespace: eu, cleanup: compact}
queues:
  - {name: billing, filters: ["orders/#", "!orders/test", "orders/#"], match_headers: {v: 2}, max_attempts: 0, dead_letter: {queue: "007"}}
  - {name: "007", order: key, on_failure: skip, backoff: {initial: 10m}, max_bytes: 0, where: "region = 'é $${HOME}'"}
  - name: hooks
    namespace: eu
    push: {url: "http://127.0.0.1:1/", secret: "${PUSH_SECRET_EU__HOOKS}", headers: {Authorization: "${PUSH_HEADER_EU__HOOKS__AUTHORIZATION}"}}
  - {name: tasks, kind: classic, ttl: 1m, amqp: {arguments: {x-message-ttl: 60000}}}
exchanges:
  - name: logs
    type: headers
    bindings:
      - {queue: tasks, arguments: {x-match: any, pages: 2, code: "2", any: null}}
      - {exchange: amq.fanout}
  - amq.fanout
schedules:
  - {name: nightly, cron: "@yearly", message: {queue: tasks, value: "  two\n\nlines $${PASSWORD_ANA} \n", headers: {"on": "no"}}}
  - {name: bytes, cron: "0 0 1 1 *", timezone: Europe/Berlin, message: {topic: ticks, value_base64: /w==, headers: [{key: a, value: b}, {key: a, value: c}]}}
  - {name: tombstone, cron: "@yearly", message: {topic: ticks, key: k, value: null}}
schemas:
  - {name: place, type: AVRO, schema: '{"type": "record", "name": "Place", "fields": []}'}
  - name: shipment-value
    type: AVRO
    references: [{name: Place, subject: place, version: 1}]
    schema: |
      {"type": "record", "name": "Address",
       "fields": [{"name": "place", "type": "Place"}]}
  - name: orders
    validate: true
    versions:
      - schema: {type: string}
      - schema: {type: object}

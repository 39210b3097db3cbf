# A cluster of three on one machine, with logins and TLS. docs/deploy.md has the steps.
name: fanlog

x-node: &node
  image: fanlog
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 60s
  mem_limit: 2g
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: {nofile: 65536}
  env_file: [secrets/admin.env]
  secrets: [tls.pem, tls.key, tls-ca.pem, raft.pem, raft.key, raft-ca.pem]
  healthcheck:
    test: [CMD, /usr/local/bin/fanlog, ready]
    interval: 5s
    timeout: 5s
    start_period: 5m

x-environment: &environment
  FANLOG_PEERS: fanlog-0=fanlog-0:7000,fanlog-1=fanlog-1:7000,fanlog-2=fanlog-2:7000
  FANLOG_RAFT: "7000"
  FANLOG_RAFT_CERT: /run/secrets/raft.pem
  FANLOG_RAFT_KEY: /run/secrets/raft.key
  FANLOG_RAFT_CA: /run/secrets/raft-ca.pem
  FANLOG_TLS_CERT: /run/secrets/tls.pem
  FANLOG_TLS_KEY: /run/secrets/tls.key
  FANLOG_AMQP: "5672"
  # For the health check, and for other commands in the container.
  FANLOG_SERVER: https://localhost:8080
  FANLOG_CA: /run/secrets/tls-ca.pem

services:
  fanlog-0:
    <<: *node
    environment:
      <<: *environment
      FANLOG_NODE: fanlog-0
      FANLOG_KAFKA_ADVERTISE: 127.0.0.1:9091
    ports: ["127.0.0.1:8081:8080", "127.0.0.1:9001:9001", "127.0.0.1:1881:1883", "127.0.0.1:9091:9092", "127.0.0.1:5671:5672"]
    volumes: ["data-0:/data"]

  fanlog-1:
    <<: *node
    environment:
      <<: *environment
      FANLOG_NODE: fanlog-1
      FANLOG_KAFKA_ADVERTISE: 127.0.0.1:9092
    ports: ["127.0.0.1:8082:8080", "127.0.0.1:9002:9001", "127.0.0.1:1882:1883", "127.0.0.1:9092:9092", "127.0.0.1:5672:5672"]
    volumes: ["data-1:/data"]

  fanlog-2:
    <<: *node
    environment:
      <<: *environment
      FANLOG_NODE: fanlog-2
      FANLOG_KAFKA_ADVERTISE: 127.0.0.1:9093
    ports: ["127.0.0.1:8083:8080", "127.0.0.1:9003:9001", "127.0.0.1:1883:1883", "127.0.0.1:9093:9092", "127.0.0.1:5673:5672"]
    volumes: ["data-2:/data"]

volumes:
  data-0:
  data-1:
  data-2:

secrets:
  tls.pem: {file: secrets/tls.pem}
  tls.key: {file: secrets/tls.key}
  tls-ca.pem: {file: secrets/tls-ca.pem}
  raft.pem: {file: secrets/raft.pem}
  raft.key: {file: secrets/raft.key}
  raft-ca.pem: {file: secrets/raft-ca.pem}

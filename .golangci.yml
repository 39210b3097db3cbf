version: "2"

run:
  relative-path-mode: cfg

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  exclusions:
    presets:
      - std-error-handling
    rules:
      - {linters: [forbidigo], path-except: '^internal/machine/'}
  settings:
    misspell:
      ignore-rules: [mosquitto]
    staticcheck:
      # QF1008 would have m.meta.code written as m.code, which hides what is coded.
      checks: [all, -QF1008]
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$', msg: "the machine's time comes from its entries"}
    depguard:
      rules:
        # The standard library alone.
        work:
          list-mode: strict
          files: ["${base-path}/work/*.go", "!$test"]
          allow: [$gostd]
        # What every layer shares.
        api:
          list-mode: lax
          files: ["${base-path}/api/*.go", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}
          allow:
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/delivery/lease
        # Plumbing knows nothing of messages.
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/internal/base
        # Storage knows nothing of queues or routing.
        storage:
          list-mode: lax
          files: ["**/internal/storage/**", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/internal/base
            - github.com/fanlog/fanlog/internal/storage
        # What the client and the broker both use links no storage.
        rules:
          list-mode: lax
          files: ["**/internal/rules/**", "**/internal/delivery/**", "**/internal/protocol/**", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/base
            - github.com/fanlog/fanlog/internal/delivery
            - github.com/fanlog/fanlog/internal/protocol
            - github.com/fanlog/fanlog/internal/rules
        # Neither do the clients.
        client:
          list-mode: lax
          files: ["${base-path}/client/*.go", "${base-path}/hub/*.go", "**/internal/cli/remote/**", "**/internal/cli/demo/**", "**/internal/cli/load/**", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/base
            - github.com/fanlog/fanlog/internal/delivery
            - github.com/fanlog/fanlog/internal/protocol
            - github.com/fanlog/fanlog/internal/rules
        # The machine is deterministic. It reaches storage only through the stores that it is handed.
        machine:
          list-mode: lax
          files: ["**/internal/machine/**", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}
            - {pkg: context, desc: "the machine decides, and its shard acts"}
            - {pkg: log, desc: "the machine decides, and its shard acts"}
            - {pkg: math/rand, desc: "the machine decides, and its shard acts"}
            - {pkg: crypto/rand, desc: "the machine decides, and its shard acts"}
            - {pkg: net, desc: "the machine decides, and its shard acts"}
            - {pkg: os, desc: "the machine decides, and its shard acts"}
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/internal/base
            - github.com/fanlog/fanlog/internal/machine
            - github.com/fanlog/fanlog/internal/protocol/amqpform
            - github.com/fanlog/fanlog/internal/rules
            - github.com/fanlog/fanlog/internal/storage/codec
            - github.com/fanlog/fanlog/internal/storage/envelope
            - github.com/fanlog/fanlog/internal/storage/format
            - github.com/fanlog/fanlog/internal/storage/log
            - github.com/fanlog/fanlog/internal/storage/journal
            - github.com/fanlog/fanlog/internal/storage/record
            - github.com/fanlog/fanlog/internal/storage/state
        # A shard knows nothing of callers.
        shard:
          list-mode: lax
          files: ["**/internal/shard/**", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/internal/base
            - github.com/fanlog/fanlog/internal/delivery
            - github.com/fanlog/fanlog/internal/machine
            - github.com/fanlog/fanlog/internal/rules
            - github.com/fanlog/fanlog/internal/shard
            - github.com/fanlog/fanlog/internal/storage
        # The broker knows no door.
        broker:
          list-mode: lax
          files: ["**/internal/broker/**", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/internal/base
            - github.com/fanlog/fanlog/internal/broker
            - github.com/fanlog/fanlog/internal/delivery
            - github.com/fanlog/fanlog/internal/machine
            - github.com/fanlog/fanlog/internal/protocol/amqpform
            - github.com/fanlog/fanlog/internal/protocol/jsonform
            - github.com/fanlog/fanlog/internal/protocol/wire
            - github.com/fanlog/fanlog/internal/rules
            - github.com/fanlog/fanlog/internal/shard
            - github.com/fanlog/fanlog/internal/storage
        # The embedded broker links no door.
        root:
          list-mode: lax
          files: ["${base-path}/*.go", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/broker
            - github.com/fanlog/fanlog/internal/shard
        # Doors reach storage through the broker.
        doors:
          list-mode: lax
          files: ["**/internal/door/**", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/internal/base
            - github.com/fanlog/fanlog/internal/broker
            - github.com/fanlog/fanlog/internal/delivery
            - github.com/fanlog/fanlog/internal/door
            - github.com/fanlog/fanlog/internal/machine$
            - github.com/fanlog/fanlog/internal/machine/group
            - github.com/fanlog/fanlog/internal/machine/table/dedup
            - github.com/fanlog/fanlog/internal/protocol
            - github.com/fanlog/fanlog/internal/rules
            - github.com/fanlog/fanlog/internal/shard$
            - github.com/fanlog/fanlog/internal/storage/envelope
            - github.com/fanlog/fanlog/internal/storage/format
            - github.com/fanlog/fanlog/internal/storage/record
        # The server runs without the command line.
        server:
          list-mode: lax
          files: ["${base-path}/server/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog/internal/cli, desc: "imports point down: see docs/architecture.md"}]
        # Only the cluster knows Raft.
        raft:
          list-mode: lax
          files: ["$all", "!**/internal/cluster/*.go"]
          deny: [{pkg: github.com/hashicorp, desc: "only internal/cluster speaks to Raft"}]
        # Only those who run a server pay for Prometheus.
        prometheus:
          list-mode: lax
          files: ["$all", "!**/internal/door/metrics/*.go"]
          deny: [{pkg: github.com/prometheus, desc: "count in the broker, and export in internal/door/metrics"}]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/fanlog/fanlog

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
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  exclusions:
    presets:
      - std-error-handling
  settings:
    misspell:
      ignore-rules: [mosquitto]
    staticcheck:
      # QF1008 would have m.meta.code written as m.code, which hides what is coded.
      checks: [all, -QF1008]
    depguard:
      rules:
        # The standard library alone.
        leaves:
          list-mode: strict
          files: ["${base-path}/work/*.go", "**/internal/backoff/*.go", "**/internal/lease/*.go", "**/internal/format/*.go", "**/internal/codec/*.go", "**/internal/lock/*.go", "!$test"]
          allow: [$gostd, github.com/fanlog/fanlog/internal/backoff, github.com/fanlog/fanlog/internal/format]
        # What every layer shares.
        api:
          list-mode: lax
          files: ["${base-path}/api/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/lease
        # Codecs, pure logic and the disk.
        base:
          list-mode: lax
          files: ["**/internal/disk/*.go", "**/internal/record/*.go", "**/internal/envelope/*.go", "**/internal/route/*.go", "**/internal/schema/*.go", "**/internal/group/*.go", "**/internal/jsonform/*.go", "**/internal/wire/*.go", "**/internal/budget/*.go", "**/internal/pemfile/*.go", "**/internal/setting/*.go", "**/internal/usertext/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/internal/budget
            - github.com/fanlog/fanlog/internal/setting
            - github.com/fanlog/fanlog/internal/usertext
            - github.com/fanlog/fanlog/api
        # Storage knows nothing of queues or routing.
        storage:
          list-mode: lax
          files: ["**/internal/state/*.go", "**/internal/journal/*.go", "**/internal/log/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/internal/codec
            - github.com/fanlog/fanlog/internal/disk
            - github.com/fanlog/fanlog/internal/format
            - github.com/fanlog/fanlog/internal/lock
            - github.com/fanlog/fanlog/internal/record
            - github.com/fanlog/fanlog/internal/state
        # Messaging logic does no I/O of its own.
        logic:
          list-mode: lax
          files: ["**/internal/queue/*.go", "**/internal/access/*.go", "**/internal/live/*.go", "**/internal/consume/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/backoff
            - github.com/fanlog/fanlog/internal/budget
            - github.com/fanlog/fanlog/internal/codec
            - github.com/fanlog/fanlog/internal/format
            - github.com/fanlog/fanlog/internal/lease
            - github.com/fanlog/fanlog/internal/record
            - github.com/fanlog/fanlog/internal/route
            - github.com/fanlog/fanlog/internal/setting
            - github.com/fanlog/fanlog/internal/state
        # These link no storage.
        client:
          list-mode: lax
          files: ["**/internal/admin/*.go", "${base-path}/client/*.go", "${base-path}/hub/*.go", "**/internal/cli/remote/*.go", "**/internal/demo/*.go", "**/internal/load/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/admin
            - github.com/fanlog/fanlog/internal/backoff
            - github.com/fanlog/fanlog/internal/consume
            - github.com/fanlog/fanlog/internal/jsonform
            - github.com/fanlog/fanlog/internal/live
            - github.com/fanlog/fanlog/internal/loss
            - github.com/fanlog/fanlog/internal/usertext
            - github.com/fanlog/fanlog/internal/wire
        # The broker knows no door.
        broker:
          list-mode: lax
          files: ["**/internal/broker/*.go", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog$, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/client, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/hub, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/server, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/cli, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/door, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/wire, desc: "imports point down: see docs/architecture.md"}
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
        # The embedded broker links no door.
        root:
          list-mode: lax
          files: ["${base-path}/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/broker
        # Doors reach storage through the broker.
        doors:
          list-mode: lax
          files: ["**/internal/door/**/*.go", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog$, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/server, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/cli, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/disk, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/journal, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/log, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/queue, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/state, desc: "imports point down: see docs/architecture.md"}
        # The server runs without the command line.
        server:
          list-mode: lax
          files: ["${base-path}/server/*.go", "!$test"]
          deny:
            - {pkg: github.com/fanlog/fanlog/internal/cli, desc: "imports point down: see docs/architecture.md"}

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/fanlog/fanlog

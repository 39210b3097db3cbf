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
          files: ["${base-path}/work/*.go", "**/internal/base/backoff/*.go", "**/internal/delivery/lease/*.go", "**/internal/storage/format/*.go", "**/internal/storage/codec/*.go", "**/internal/base/lock/*.go", "!$test"]
          allow: [$gostd, github.com/fanlog/fanlog/internal/base/backoff, github.com/fanlog/fanlog/internal/storage/format]
        # What every layer shares.
        api:
          list-mode: lax
          files: ["${base-path}/api/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/delivery/lease
        # Codecs, pure logic and the disk.
        base:
          list-mode: lax
          files: ["**/internal/storage/disk/*.go", "**/internal/storage/record/*.go", "**/internal/storage/envelope/*.go", "**/internal/rules/route/*.go", "**/internal/rules/schema/*.go", "**/internal/machine/group/*.go", "**/internal/protocol/jsonform/*.go", "**/internal/protocol/wire/*.go", "**/internal/base/budget/*.go", "**/internal/base/pemfile/*.go", "**/internal/rules/setting/*.go", "**/internal/base/usertext/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/internal/base/budget
            - github.com/fanlog/fanlog/internal/rules/setting
            - github.com/fanlog/fanlog/internal/base/usertext
            - github.com/fanlog/fanlog/api
        # Storage knows nothing of queues or routing.
        storage:
          list-mode: lax
          files: ["**/internal/storage/state/*.go", "**/internal/storage/journal/*.go", "**/internal/storage/log/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/internal/storage/codec
            - github.com/fanlog/fanlog/internal/storage/disk
            - github.com/fanlog/fanlog/internal/storage/format
            - github.com/fanlog/fanlog/internal/base/lock
            - github.com/fanlog/fanlog/internal/storage/record
            - github.com/fanlog/fanlog/internal/storage/state
        # Messaging logic does no I/O of its own.
        logic:
          list-mode: lax
          files: ["**/internal/machine/queue/*.go", "**/internal/rules/access/*.go", "**/internal/delivery/live/*.go", "**/internal/delivery/consume/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/base/backoff
            - github.com/fanlog/fanlog/internal/base/budget
            - github.com/fanlog/fanlog/internal/storage/codec
            - github.com/fanlog/fanlog/internal/storage/format
            - github.com/fanlog/fanlog/internal/delivery/lease
            - github.com/fanlog/fanlog/internal/storage/record
            - github.com/fanlog/fanlog/internal/rules/route
            - github.com/fanlog/fanlog/internal/rules/setting
            - github.com/fanlog/fanlog/internal/storage/state
        # These link no storage.
        client:
          list-mode: lax
          files: ["**/internal/protocol/admin/*.go", "${base-path}/client/*.go", "${base-path}/hub/*.go", "**/internal/cli/remote/*.go", "**/internal/cli/demo/*.go", "**/internal/cli/load/*.go", "!$test"]
          deny: [{pkg: github.com/fanlog/fanlog, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/fanlog/fanlog/api
            - github.com/fanlog/fanlog/work
            - github.com/fanlog/fanlog/internal/protocol/admin
            - github.com/fanlog/fanlog/internal/base/backoff
            - github.com/fanlog/fanlog/internal/delivery/consume
            - github.com/fanlog/fanlog/internal/protocol/jsonform
            - github.com/fanlog/fanlog/internal/delivery/live
            - github.com/fanlog/fanlog/internal/rules/loss
            - github.com/fanlog/fanlog/internal/base/usertext
            - github.com/fanlog/fanlog/internal/protocol/wire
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
            - {pkg: github.com/fanlog/fanlog/internal/protocol/wire, desc: "imports point down: see docs/architecture.md"}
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
            - {pkg: github.com/fanlog/fanlog/internal/storage/disk, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/storage/journal, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/storage/log, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/machine/queue, desc: "imports point down: see docs/architecture.md"}
            - {pkg: github.com/fanlog/fanlog/internal/storage/state, desc: "imports point down: see docs/architecture.md"}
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

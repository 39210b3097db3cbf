# Alerts for Prometheus. docs/operations.md says what to do about each.
groups:
  - name: fanlog
    rules:
      - alert: FanlogDown
        expr: up{job="fanlog"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: FanlogNoLeader
        expr: fanlog_cluster_has_leader == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} knows of no leader, and refuses clients."

      - alert: FanlogShardWithoutLeader
        expr: fanlog_shards_without_leader > 0 unless fanlog_cluster_has_leader == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} knows of shards that no node serves: see fanlog cluster status."

      - alert: FanlogNodeUnreachable
        expr: fanlog_cluster_members{state="unreachable"} > 0 and ignoring(state) fanlog_cluster_is_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader {{ $labels.instance }} cannot reach {{ $value }} of its nodes."

      - alert: FanlogNodeInTrouble
        expr: fanlog_cluster_members_in_trouble > 0 and fanlog_cluster_is_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the nodes that {{ $labels.instance }} leads are full, hung or copying data: see fanlog cluster status."

      - alert: FanlogRefusingPublishes
        expr: fanlog_disk_free_bytes < fanlog_disk_min_free_bytes
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses publishes: its disk is below the reserve."

      - alert: FanlogDiskFilling
        expr: >-
          fanlog_disk_free_bytes < 4 * fanlog_disk_min_free_bytes
          or predict_linear(fanlog_disk_free_bytes[1h], 6 * 3600) < fanlog_disk_min_free_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full, or will be in six hours."

      - alert: FanlogQueueNearlyFull
        expr: fanlog_queue_fill_ratio >= 0.9
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Queue {{ $labels.queue }} is near the limit at which it refuses publishes."

      - alert: FanlogSessionAbandoned
        expr: fanlog_queue_abandoned == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.queue }} fills while its MQTT clients stay away, and refuses publishes once it is full.
            If none will come back, end it with: fanlog queue delete '{{ reReplaceAll "'" "'\\''" $labels.queue }}'

      - alert: FanlogQueueStuck
        expr: >-
          fanlog_queue_oldest_pending_age_seconds > 300
          and rate(fanlog_queue_completed_messages_total[5m]) == 0
          and fanlog_queue_paused == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} has old messages, and completes none."

      # This and the next go by namespace, which covers the queues that have no series of their own.
      - alert: FanlogMessagesFailed
        expr: fanlog_namespace_messages{state="failed"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages in namespace {{ $labels.ns }} are out of attempts."

      - alert: FanlogMessagesDropped
        expr: increase(fanlog_namespace_discarded_messages_total{reason="dropped"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A full queue in namespace {{ $labels.ns }} is dropping messages."

      - alert: FanlogGroupFallingBehind
        expr: fanlog_group_lag_messages > 10000 and deriv(fanlog_group_lag_messages[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is far behind, and its lag grows."

      - alert: FanlogGroupMissedMessages
        expr: increase(fanlog_group_missed_messages_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Retention is removing messages that group {{ $labels.group }} has not committed."

      - alert: FanlogSlowDisk
        expr: histogram_quantile(0.99, rate(fanlog_fsync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One fsync in a hundred on {{ $labels.instance }} takes over 250 ms."

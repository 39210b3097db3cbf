# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a broker that is down
    interval: 1m
    input_series:
      - {series: 'up{job="fanlog", instance="a"}', values: 0x30}
      - {series: 'up{job="fanlog", instance="b"}', values: 1x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogDown
        exp_alerts:
          - exp_labels: {job: fanlog, instance: a, severity: critical}
            exp_annotations: {summary: "a cannot be scraped."}

  - name: a disk below its reserve
    interval: 1m
    input_series:
      - {series: 'fanlog_disk_free_bytes{instance="a"}', values: 99x30}
      - {series: 'fanlog_disk_min_free_bytes{instance="a"}', values: 100x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogRefusingPublishes
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a refuses publishes: its disk is below the reserve."}

  - name: a disk that fills, beside a steady one
    interval: 1m
    input_series:
      - {series: 'fanlog_disk_free_bytes{instance="a"}', values: 10000-100x30}
      - {series: 'fanlog_disk_min_free_bytes{instance="a"}', values: 100x30}
      - {series: 'fanlog_disk_free_bytes{instance="b"}', values: 10000x30}
      - {series: 'fanlog_disk_min_free_bytes{instance="b"}', values: 100x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogDiskFilling
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "The disk of a is nearly full, or will be in six hours."}

  - name: a nearly full queue
    interval: 1m
    input_series:
      - {series: 'fanlog_queue_fill_ratio{queue="a"}', values: 0.95x30}
      - {series: 'fanlog_queue_fill_ratio{queue="b"}', values: 0.5x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogQueueNearlyFull
        exp_alerts:
          - exp_labels: {queue: a, severity: critical}
            exp_annotations: {summary: "Queue a is near the limit at which it refuses publishes."}

  - name: a stuck queue, beside one that is only behind
    interval: 1m
    input_series:
      - {series: 'fanlog_queue_oldest_pending_age_seconds{queue="a"}', values: 0+60x30}
      - {series: 'fanlog_queue_completed_messages_total{queue="a"}', values: 5x30}
      - {series: 'fanlog_queue_paused{queue="a"}', values: 0x30}
      - {series: 'fanlog_queue_oldest_pending_age_seconds{queue="b"}', values: 0+60x30}
      - {series: 'fanlog_queue_completed_messages_total{queue="b"}', values: 5+1x30}
      - {series: 'fanlog_queue_paused{queue="b"}', values: 0x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogQueueStuck
        exp_alerts:
          - exp_labels: {queue: a, severity: warning}
            exp_annotations: {summary: "Queue a has old messages, and completes none."}

  - name: failed messages
    interval: 1m
    input_series:
      - {series: 'fanlog_namespace_messages{ns="a", state="failed"}', values: 2x30}
      - {series: 'fanlog_namespace_messages{ns="a", state="pending"}', values: 9x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogMessagesFailed
        exp_alerts:
          - exp_labels: {ns: a, state: failed, severity: warning}
            exp_annotations: {summary: "2 messages in namespace a are out of attempts."}

  - name: drops, but not purges
    interval: 1m
    input_series:
      - {series: 'fanlog_namespace_discarded_messages_total{ns="a", reason="dropped"}', values: 0+1x30}
      - {series: 'fanlog_namespace_discarded_messages_total{ns="a", reason="purged"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogMessagesDropped
        exp_alerts:
          - exp_labels: {ns: a, reason: dropped, severity: warning}
            exp_annotations: {summary: "A full queue in namespace a is dropping messages."}

  - name: a lag that grows, beside one that shrinks
    interval: 1m
    input_series:
      - {series: 'fanlog_group_lag_messages{group="a"}', values: 20000+10x30}
      - {series: 'fanlog_group_lag_messages{group="b"}', values: 20000-10x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogGroupFallingBehind
        exp_alerts:
          - exp_labels: {group: a, severity: warning}
            exp_annotations: {summary: "Group a is far behind, and its lag grows."}

  - name: a group that retention passes, beside one that it passed long ago
    interval: 1m
    input_series:
      - {series: 'fanlog_group_missed_messages_total{group="a"}', values: 0+10x30}
      - {series: 'fanlog_group_missed_messages_total{group="b"}', values: 50x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogGroupMissedMessages
        exp_alerts:
          - exp_labels: {group: a, severity: critical}
            exp_annotations: {summary: "Retention is removing messages that group a has not committed."}

  - name: slow syncs
    interval: 1m
    input_series:
      - {series: 'fanlog_fsync_duration_seconds_bucket{instance="a", le="0.2048"}', values: 0+90x30}
      - {series: 'fanlog_fsync_duration_seconds_bucket{instance="a", le="0.4096"}', values: 0+100x30}
      - {series: 'fanlog_fsync_duration_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogSlowDisk
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "One fsync in a hundred on a takes over 250 ms."}

  - name: a node that is cut off from its cluster
    interval: 1m
    input_series:
      - {series: 'fanlog_cluster_has_leader{instance="a"}', values: 1x30}
      - {series: 'fanlog_cluster_is_leader{instance="a"}', values: 1x30}
      - {series: 'fanlog_cluster_members{instance="a", state="unreachable"}', values: 1x30}
      - {series: 'fanlog_cluster_members_in_trouble{instance="a"}', values: 1x30}
      - {series: 'fanlog_cluster_has_leader{instance="c"}', values: 0x30}
      - {series: 'fanlog_shards_without_leader{instance="a"}', values: 1x30}
      - {series: 'fanlog_shards_without_leader{instance="c"}', values: 2x30}
      - {series: 'fanlog_cluster_is_leader{instance="c"}', values: 0x30}
      - {series: 'fanlog_cluster_members{instance="c", state="unreachable"}', values: 2x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogNoLeader
        exp_alerts:
          - exp_labels: {instance: c, severity: critical}
            exp_annotations: {summary: "c knows of no leader, and refuses clients."}
      - eval_time: 25m
        alertname: FanlogShardWithoutLeader
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a knows of shards that no node serves: see fanlog cluster status."}
      - eval_time: 25m
        alertname: FanlogNodeInTrouble
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "1 of the nodes that a leads are full, hung or copying data: see fanlog cluster status."}
      - eval_time: 25m
        alertname: FanlogNodeUnreachable
        exp_alerts:
          - exp_labels: {instance: a, state: unreachable, severity: warning}
            exp_annotations: {summary: "The leader a cannot reach 1 of its nodes."}

  - name: an abandoned MQTT session
    interval: 1m
    input_series:
      - {series: 'fanlog_queue_abandoned{ns="default", queue="mqtt:d1"}', values: 1x30}
      - {series: 'fanlog_queue_abandoned{ns="default", queue="mqtt:d2"}', values: 0x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: FanlogSessionAbandoned
        exp_alerts:
          - exp_labels: {ns: default, queue: "mqtt:d1", severity: warning}
            exp_annotations:
              summary: >-
                mqtt:d1 fills while its MQTT clients stay away, and refuses publishes once it is full.
                If none will come back, end it with: fanlog queue delete 'mqtt:d1'

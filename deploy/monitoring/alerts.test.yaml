# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: one ready replica is enough, and none is not
    interval: 1m
    input_series:
      - {series: 'moorage_ready{instance="a"}', values: 0x30}
      - {series: 'moorage_ready{instance="b"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 10m, alertname: MoorageNotReady}
      - {eval_time: 14m, alertname: MoorageNotReady}
      - eval_time: 20m
        alertname: MoorageNotReady
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Moorage is ready, so its pods are not being scheduled. /readyz says what it waits for.

  - name: a full cluster is no stall, but a line that does not move is
    interval: 1m
    input_series:
      - {series: 'moorage_waiting_pods{reason="nodes"}', values: 50x60}
      - {series: 'moorage_waiting_pods{reason="turn"}', values: 0x30 5x30}
      - {series: 'moorage_time_to_bind_seconds_count', values: 7x60}
    alert_rule_test:
      - {eval_time: 30m, alertname: MoorageNotBinding}
      - eval_time: 50m
        alertname: MoorageNotBinding
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Pods are due to be bound, and none has been. Read their Warning Events.

  - name: a mismatch that lasts
    interval: 1m
    input_series:
      - {series: 'moorage_audit_mismatches', values: 0x10 2x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: MoorageAuditMismatch}
      - eval_time: 20m
        alertname: MoorageAuditMismatch
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The scheduler's totals are wrong. Save /ws/v1/scheduler/healthcheck for a bug report, and restart it.

  - name: a refused configuration is one alert, however many replicas see it
    interval: 1m
    input_series:
      - {series: 'moorage_configuration_refused{instance="a"}', values: 1x10 0x10}
      - {series: 'moorage_configuration_refused{instance="b"}', values: 1x10 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: MoorageConfigurationRefused}
      - {eval_time: 15m, alertname: MoorageConfigurationRefused}
      - eval_time: 8m
        alertname: MoorageConfigurationRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Part of the configuration is refused, and not in force. The ConfigMap's Events say which.

  - name: a few rollbacks are ordinary
    interval: 1m
    input_series:
      - {series: 'moorage_rollbacks_total{cause="PodBindFailure"}', values: 0+1x30 50+20x30}
      - {series: 'moorage_time_to_bind_seconds_count', values: 0+100x61}
    alert_rule_test:
      - {eval_time: 30m, alertname: MoorageRollbacks}
      - eval_time: 55m
        alertname: MoorageRollbacks
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than one placement is undone for every ten that are bound. Look at admission webhooks and storage.

  - name: conflicts are ordinary, and server errors are not
    interval: 1m
    input_series:
      - {series: 'moorage_api_requests_total{result="conflict"}', values: 0+75x61}
      - {series: 'moorage_api_requests_total{result="server_error"}', values: 0x30 25+25x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: MoorageApiErrors}
      - eval_time: 50m
        alertname: MoorageApiErrors
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The API server fails, throttles or ignores 25% of the requests.

  - name: a watch may expire, but not keep failing
    interval: 1m
    input_series:
      - {series: 'moorage_watch_restarts_total{kind="Node", cause="expired"}', values: 0+2x61}
      - {series: 'moorage_watch_restarts_total{kind="Pod", cause="failed"}', values: 0x30 2+2x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: MoorageWatchFailing}
      - eval_time: 50m
        alertname: MoorageWatchFailing
        exp_alerts:
          - exp_labels: {severity: warning, kind: Pod, cause: failed}
            exp_annotations:
              summary: The Pod watch keeps failing, so the scheduler's view may be stale. Its log says why.

  - name: a loop that falls behind
    interval: 1m
    input_series:
      - {series: 'moorage_event_loop_lag_seconds_bucket{le="0.01"}', values: 0+600x30 18000x30}
      - {series: 'moorage_event_loop_lag_seconds_bucket{le="1"}', values: 0+600x30 18060+60x30}
      - {series: 'moorage_event_loop_lag_seconds_bucket{le="+Inf"}', values: 0+600x30 18060+60x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: MoorageEventLoopLag}
      - eval_time: 55m
        alertname: MoorageEventLoopLag
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The scheduler's event loop runs over half a second late. Give it a whole core.

  - name: only a queue that both waits and is below its guarantee is starved
    interval: 1m
    input_series:
      - {series: 'yunikorn_queue_resource{queue="root.starved", resource="vcore", state="guaranteed"}', values: 4000x40}
      - {series: 'yunikorn_queue_resource{queue="root.starved", resource="vcore", state="allocated"}', values: 1000x40}
      - {series: 'yunikorn_queue_resource{queue="root.starved", resource="vcore", state="pending"}', values: 1000x40}
      - {series: 'yunikorn_queue_resource{queue="root.idle", resource="vcore", state="guaranteed"}', values: 4000x40}
      - {series: 'yunikorn_queue_resource{queue="root.idle", resource="vcore", state="allocated"}', values: 0x40}
      - {series: 'yunikorn_queue_resource{queue="root.idle", resource="vcore", state="pending"}', values: 0x40}
      - {series: 'yunikorn_queue_resource{queue="root.greedy", resource="vcore", state="guaranteed"}', values: 4000x40}
      - {series: 'yunikorn_queue_resource{queue="root.greedy", resource="vcore", state="allocated"}', values: 4000x40}
      - {series: 'yunikorn_queue_resource{queue="root.greedy", resource="vcore", state="pending"}', values: 9000x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: MoorageQueueStarved}
      - eval_time: 35m
        alertname: MoorageQueueStarved
        exp_alerts:
          - exp_labels: {severity: warning, queue: root.starved, resource: vcore, state: pending}
            exp_annotations:
              summary: root.starved waits for vcore while below its guarantee. Run `moorage explain`.

  - name: an Event lost now and then is no news
    interval: 1m
    input_series:
      - {series: 'moorage_dropped_events_total', values: 0+1x20 500x10}
    alert_rule_test:
      - {eval_time: 20m, alertname: MoorageEventsDropped}
      - eval_time: 25m
        alertname: MoorageEventsDropped
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: Kubernetes Events are being dropped. Scheduling is not affected.

  - name: a single missed wake-up is reported
    interval: 1m
    input_series:
      - {series: 'moorage_rescued_wakeups_total', values: 0x10 1x80}
    alert_rule_test:
      - {eval_time: 10m, alertname: MoorageMissedWakeup}
      - {eval_time: 80m, alertname: MoorageMissedWakeup}
      - eval_time: 20m
        alertname: MoorageMissedWakeup
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: A pod that fitted waited for the periodic flush. This is a bug in Moorage; please report the log's warning.

  - name: a restart of the history's database passes, and a longer outage is reported
    interval: 1m
    input_series:
      - {series: 'moorage_history_failing', values: 1x2 0x7 1x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: MoorageHistoryFailing}
      - eval_time: 20m
        alertname: MoorageHistoryFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Jobs wait in memory, since the history's database takes none. The health check and the log say why.

  - name: a few failed writes of usage pass, and a lasting fault is reported
    interval: 1m
    input_series:
      - {series: 'moorage_usage_record_failing', values: 1x4 0x7 1x15}
    alert_rule_test:
      - {eval_time: 11m, alertname: MoorageUsageRecordFailing}
      - eval_time: 25m
        alertname: MoorageUsageRecordFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Usage cannot be stored or read, so a restart may lose some. The health check and the log say why.

  - name: a budget is reported from four fifths on, unless it is one of nothing
    interval: 1m
    input_series:
      - {series: 'moorage_queue_budget_resource_seconds{queue="root.a", resource="vcore", state="used"}', values: 79x10 90x10}
      - {series: 'moorage_queue_budget_resource_seconds{queue="root.a", resource="vcore", state="limit"}', values: 100x21}
      - {series: 'moorage_queue_budget_resource_seconds{queue="root.b", resource="vcore", state="used"}', values: 5x21}
      - {series: 'moorage_queue_budget_resource_seconds{queue="root.b", resource="vcore", state="limit"}', values: 0x21}
    alert_rule_test:
      - {eval_time: 10m, alertname: MoorageBudgetNearlySpent}
      - eval_time: 20m
        alertname: MoorageBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: info, queue: root.a, resource: vcore}
            exp_annotations:
              summary: root.a has used 90% of its vcore budget.

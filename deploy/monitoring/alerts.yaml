# Prometheus alert rules for Moorage. For the Prometheus Operator, this file is the `spec` of a PrometheusRule.
groups:
  - name: moorage
    rules:
      - alert: MoorageNotReady
        expr: absent(moorage_ready == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Moorage is ready, so its pods are not being scheduled. /readyz says what it waits for.

      - alert: MoorageNotBinding
        # Pods that wait for nodes or quota are no fault of the scheduler's.
        expr: >-
          sum by (job) (moorage_waiting_pods{reason=~"turn|binding|retry"}) > 0
          and sum by (job) (rate(moorage_time_to_bind_seconds_count[5m])) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Pods are due to be bound, and none has been. Read their Warning Events.

      - alert: MoorageAuditMismatch
        expr: moorage_audit_mismatches > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The scheduler's totals are wrong. Save /ws/v1/scheduler/healthcheck for a bug report, and restart it.

      - alert: MoorageConfigurationRefused
        expr: max by (job) (moorage_configuration_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Part of the configuration is refused, and not in force. The ConfigMap's Events say which.

      - alert: MoorageRollbacks
        expr: >-
          sum by (job) (rate(moorage_rollbacks_total[5m]))
          > 0.1 * sum by (job) (rate(moorage_time_to_bind_seconds_count[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than one placement is undone for every ten that are bound. Look at admission webhooks and storage.

      - alert: MoorageApiErrors
        expr: >-
          sum by (job, instance) (rate(moorage_api_requests_total{result=~"server_error|throttled|unanswered"}[5m]))
          / sum by (job, instance) (rate(moorage_api_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server fails, throttles or ignores {{ $value | humanizePercentage }} of the requests.

      - alert: MoorageWatchFailing
        expr: increase(moorage_watch_restarts_total{cause="failed"}[10m]) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.kind }} watch keeps failing, so the scheduler's view may be stale. Its log says why.

      - alert: MoorageEventLoopLag
        expr: histogram_quantile(0.99, rate(moorage_event_loop_lag_seconds_bucket[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The scheduler's event loop runs over half a second late. Give it a whole core.

      - alert: MoorageQueueStarved
        expr: >-
          yunikorn_queue_resource{state="pending"} > 0
          and ignoring (state) (
            yunikorn_queue_resource{state="allocated"} < ignoring (state) 0.9 * yunikorn_queue_resource{state="guaranteed"}
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} waits for {{ $labels.resource }} while below its guarantee. Run `moorage explain`."

      - alert: MoorageHistoryFailing
        expr: moorage_history_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait in memory, since the history's database takes none. The health check and the log say why.

      - alert: MoorageUsageRecordFailing
        expr: moorage_usage_record_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Usage cannot be stored or read, so a restart may lose some. The health check and the log say why.

      - alert: MoorageBudgetNearlySpent
        expr: >-
          moorage_queue_budget_resource_seconds{state="used"}
          / ignoring (state) (moorage_queue_budget_resource_seconds{state="limit"} > 0) >= 0.8
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.queue }} has used {{ $value | humanizePercentage }} of its {{ $labels.resource }} budget."

      - alert: MoorageEventsDropped
        expr: increase(moorage_dropped_events_total[15m]) > 100
        labels: {severity: info}
        annotations:
          summary: Kubernetes Events are being dropped. Scheduling is not affected.

      - alert: MoorageMissedWakeup
        expr: increase(moorage_rescued_wakeups_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: A pod that fitted waited for the periodic flush. This is a bug in Moorage; please report the log's warning.

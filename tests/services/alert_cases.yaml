# For `promtool test rules`. Each series has a value a minute.
rule_files: [../../dashboards/prometheus/alerts.yaml]
tests:
  - name: findings in production fire, last through a restart and resolve
    interval: 1m
    input_series:
      - {series: 'rca_finding_open{service="shop", environment="prod", detector="failure_spike", subject="pay"}', values: 1 1 stale 1 stale}
      - {series: 'rca_finding_open{service="shop", environment="qa", detector="new_problem", subject="pay"}', values: 1 1 stale 1 stale}
      - {series: 'rca_finding_open{detector="schema_drift", subject="track"}', values: 1x9}
      - {series: 'rca_finding_open{environment="qa", detector="schema_drift", subject="track"}', values: 1 1 stale 1 stale}
      - {series: 'rca_environment_is_production{environment="prod"}', values: 1 1 stale 1 stale}
      - {series: 'rca_environment_is_production{environment="qa"}', values: 0 0 stale 0 stale}
    alert_rule_test:
      - eval_time: 2m
        alertname: ToolIncident
        exp_alerts:
          - exp_labels: {severity: critical, service: shop, environment: prod, detector: failure_spike, subject: pay}
            exp_annotations: {summary: pay has an unresolved failure_spike incident}
      - {eval_time: 6m, alertname: ToolIncident}
      - eval_time: 2m
        alertname: ToolFindingToReview
        exp_alerts:
          - exp_labels: {severity: info, detector: schema_drift, subject: track}
            exp_annotations: {summary: track has an unresolved schema_drift finding}

  - name: only a busy real tool in production is mostly failing
    interval: 1m
    input_series:
      - {series: 'rca_tool_calls_total{environment="prod", tool="pay", outcome="failed"}', values: 0+6x20}
      - {series: 'rca_tool_calls_total{environment="prod", tool="pay", outcome="ok"}', values: 0+2x20}
      - {series: 'rca_tool_calls_total{environment="prod", tool="pay", outcome="unknown"}', values: 0+50x20}
      - {series: 'rca_tool_calls_total{environment="prod", tool="search", outcome="failed"}', values: 0+6x20}
      - {series: 'rca_tool_calls_total{environment="prod", tool="search", outcome="ok"}', values: 0+60x20}
      - {series: 'rca_tool_calls_total{environment="prod", tool="rare", outcome="failed"}', values: 0+1x20}
      - {series: 'rca_tool_calls_total{environment="prod", tool="(made up)", outcome="failed"}', values: 0+9x20}
      - {series: 'rca_tool_calls_total{environment="qa", tool="pay", outcome="failed"}', values: 0+9x20}
      - {series: 'rca_environment_is_production{environment="qa"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: ToolMostlyFailing}
      - eval_time: 15m
        alertname: ToolMostlyFailing
        exp_alerts:
          - exp_labels: {severity: warning, environment: prod, tool: pay}
            exp_annotations: {summary: 75% of the calls to pay fail}

  - name: a process that is healthy for 20 minutes and then is not
    interval: 1m
    input_series:
      - {series: 'rca_buckets_owned{instance="a"}', values: 16x20 stale}
      - {series: 'rca_buckets_owned{instance="api"}', values: 0x40}
      - {series: 'rca_worker_stalled{instance="a"}', values: 0x20 1x20}
      - {series: 'rca_storage_up{instance="a"}', values: 1x20 0x20}
      - {series: 'rca_worker_lag_seconds{instance="a"}', values: 1x20 600x20}
      - {series: 'rca_exports_refused_total{instance="a", reason="busy"}', values: 3x20 4+1x20}
      - {series: 'rca_set_aside{instance="a"}', values: 0x20 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m}
    alert_rule_test:
      - eval_time: 40m
        alertname: ToolrcaNotReporting
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No working toolrca worker is being scraped, so the alerts about tools cannot fire"}
      - eval_time: 40m
        alertname: ToolrcaNotStoring
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a cannot store or read traces; see its /healthz}
      - eval_time: 40m
        alertname: ToolrcaFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a is 10m 0s behind its input}
      - eval_time: 40m
        alertname: ToolrcaRefusingSpans
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a keeps refusing requests or spans}
      - eval_time: 40m
        alertname: ToolrcaNeedsAttention
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has a failing part, input set aside or another problem; run rca status"}

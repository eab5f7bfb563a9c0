# Prometheus alert rules. docs/guides/metrics.md says how to load them.
groups:
  # Environments named like staging are left out. Looking back two minutes keeps an alert firing through a restart.
  - name: toolrca-tools
    rules:
      - alert: ToolIncident
        expr: |
          max by (service, environment, detector, subject) (
            max_over_time(rca_finding_open{detector=~"failure_spike|new_problem|latency_regression"}[2m])
          )
          unless on (environment) max_over_time(rca_environment_is_production[2m]) == 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.subject }} has an unresolved {{ $labels.detector }} incident"

      - alert: ToolFindingToReview
        expr: |
          max by (service, environment, detector, subject) (
            max_over_time(rca_finding_open{detector!~"failure_spike|new_problem|latency_regression"}[2m])
          )
          unless on (environment) max_over_time(rca_environment_is_production[2m]) == 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.subject }} has an unresolved {{ $labels.detector }} finding"

      # This needs no baseline, so it goes on firing for a tool that has always been broken.
      - alert: ToolMostlyFailing
        expr: |
          (
            sum by (service, environment, tool) (increase(rca_tool_calls_total{outcome="failed", tool!="(made up)"}[10m]))
            /
            (sum by (service, environment, tool) (increase(rca_tool_calls_total{outcome=~"ok|failed"}[10m])) >= 20)
          ) > 0.5
          unless on (environment) max_over_time(rca_environment_is_production[10m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.tool }} fail"

  - name: toolrca-service
    rules:
      - alert: ToolrcaNotReporting
        expr: absent(rca_buckets_owned > 0)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No working toolrca worker is being scraped, so the alerts about tools cannot fire

      - alert: ToolrcaNotStoring
        expr: rca_worker_stalled == 1 or rca_storage_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot store or read traces; see its /healthz"

      - alert: ToolrcaFallingBehind
        expr: rca_worker_lag_seconds > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind its input"

      - alert: ToolrcaRefusingSpans
        expr: |
          sum by (job, instance) (rate(rca_exports_refused_total[5m])) > 0
          or sum by (job, instance) (rate(rca_spans_received_total{result="rejected"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests or spans"

      - alert: ToolrcaNeedsAttention
        expr: rca_failing > 0 or rca_set_aside > 0 or rca_problems > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has a failing part, input set aside or another problem; run rca status"

# Writes traces to otel.otel_traces, which toolrca follows, and forwards logs to toolrca's receiver.
# Set the three CLICKHOUSE_ variables, RCA_URL and RCA_INGEST_TOKEN.
# Needs version 0.130 or later of the Collector's contrib distribution.
extensions:
  bearertokenauth:
    token: ${env:RCA_INGEST_TOKEN}

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
        max_recv_msg_size_mib: 28
        auth: {authenticator: bearertokenauth}
      http:
        endpoint: 0.0.0.0:4318
        max_request_body_size: 29360128
        auth: {authenticator: bearertokenauth}

exporters:
  clickhouse:
    endpoint: ${env:CLICKHOUSE_ENDPOINT}
    username: ${env:CLICKHOUSE_USER}
    password: ${env:CLICKHOUSE_PASSWORD}
    database: otel
    traces_table_name: otel_traces
    timeout: 60s
    sending_queue:
      sizer: bytes
      queue_size: 536870912
      batch:
        # Some versions do not take this over from the queue, and would count spans.
        sizer: bytes
        flush_timeout: 1s
        min_size: 8388608
        # Keep it above the receivers' limits: a span that fits in no batch is dropped.
        max_size: 31457280
    retry_on_failure:
      # This outlasts an outage, and still lets go of a batch that will never be taken.
      max_elapsed_time: 1h
  otlphttp:
    endpoint: ${env:RCA_URL}
    headers:
      Authorization: Bearer ${env:RCA_INGEST_TOKEN}
    timeout: 60s
    sending_queue:
      sizer: bytes
      queue_size: 536870912
      batch:
        # Some versions do not take this over from the queue, and would count spans.
        sizer: bytes
        flush_timeout: 200ms
        min_size: 1048576
        # Keep it above the receivers' limits: a span that fits in no batch is dropped.
        max_size: 31457280
    retry_on_failure:
      # This outlasts an outage, and still lets go of a batch that will never be taken.
      max_elapsed_time: 1h
  nop: {}

service:
  extensions: [bearertokenauth]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [clickhouse]
    logs:
      receivers: [otlp]
      exporters: [otlphttp]
    # Without this pipeline, an agent that also exports metrics would log an error every minute.
    metrics:
      receivers: [otlp]
      exporters: [nop]

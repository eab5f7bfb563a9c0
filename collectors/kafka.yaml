# Writes traces and logs to the topic that toolrca's workers consume. Set KAFKA_BROKER and RCA_INGEST_TOKEN.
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
  kafka:
    brokers: ["${env:KAFKA_BROKER}"]
    traces:
      topic: otlp_spans
      encoding: otlp_proto
    logs:
      # The workers tell the two apart by their content.
      topic: otlp_spans
      encoding: otlp_proto
    producer:
      required_acks: -1
      # The topic must allow as much (max.message.bytes): model messages make spans large.
      max_message_bytes: 33000000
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
      exporters: [kafka]
    logs:
      receivers: [otlp]
      exporters: [kafka]
    # Without this pipeline, an agent that also exports metrics would log an error every minute.
    metrics:
      receivers: [otlp]
      exporters: [nop]

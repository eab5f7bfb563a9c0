# agent -> Collector -> Kafka -> toolrca -> ClickHouse and PostgreSQL. docs/guides/deploy.md has the steps.
name: toolrca

x-checked: &checked
  interval: 10s
  timeout: 10s
  retries: 12

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.140.1
    command: [--config, /etc/collector.yaml]
    restart: unless-stopped
    environment:
      KAFKA_BROKER: kafka:9092
      RCA_INGEST_TOKEN: ${RCA_INGEST_TOKEN:?set it in .env}
    volumes:
      - ./collectors/kafka.yaml:/etc/collector.yaml:ro
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:14318:4318
    healthcheck:
      <<: *checked
      # The image has no shell or HTTP client to probe the listener with.
      test: [CMD, /otelcol-contrib, validate, --config, /etc/collector.yaml]
    depends_on:
      kafka: {condition: service_healthy}

  kafka:
    image: apache/kafka:3.9.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_NUM_PARTITIONS: 8
      KAFKA_MESSAGE_MAX_BYTES: 33554432
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # Spans wait here before their credentials are masked, so they should not stay long.
      KAFKA_LOG_RETENTION_HOURS: 48
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *checked
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    restart: unless-stopped
    environment:
      CLICKHOUSE_DB: rca
      CLICKHOUSE_USER: rca
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?set it in .env}
    ulimits:
      nofile: 262144
    volumes:
      - clickhouse:/var/lib/clickhouse
    healthcheck:
      <<: *checked
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]

  postgres:
    image: postgres:17.6
    restart: unless-stopped
    environment:
      POSTGRES_USER: rca
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rca]

  toolrca:
    build: .
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      RCA_HOST: 0.0.0.0
      RCA_PUBLIC_URL: ${RCA_PUBLIC_URL:-http://127.0.0.1:8080}
      RCA_CLICKHOUSE_URL: http://rca:${CLICKHOUSE_PASSWORD}@clickhouse:8123/rca
      RCA_STATE_URL: postgresql://rca:${POSTGRES_PASSWORD}@postgres/rca
      RCA_KAFKA_BROKERS: kafka:9092
      RCA_ADMIN_TOKENS: ${RCA_ADMIN_TOKEN:?set it in .env}
      RCA_READ_TOKENS: ${RCA_READ_TOKEN:?set it in .env}
      RCA_INGEST_TOKENS: ${RCA_INGEST_TOKEN:?set it in .env}
    volumes:
      - toolrca:/data
    ports:
      # The SDK and the commands look for the API here. Spans that are sent here go to Kafka too.
      - 127.0.0.1:4318:4318
      - 127.0.0.1:8080:4318
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4318/healthz')"]
    depends_on:
      clickhouse: {condition: service_healthy}
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

volumes:
  clickhouse:
  kafka:
  postgres:
  toolrca:

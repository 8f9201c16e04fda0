# An example to try trueup with: see docs/compose.md. Its passwords are public, so its ports are on loopback alone.
name: trueup

x-service: &service
  restart: unless-stopped
  logging: { driver: local }

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 2m

services:
  kafka:
    <<: *service
    image: apache/kafka:4.1.1
    # With any of these set, the image drops its own server.properties.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: 'false'
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_HEAP_OPTS: -Xms256m -Xmx512m
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *health
      # The broker opens its port once it can serve. Kafka's own tools would start a JVM for each check.
      test: [CMD, bash, -c, ': </dev/tcp/127.0.0.1/9092']

  postgres:
    <<: *service
    image: &postgres postgres:15.19-bookworm
    environment:
      POSTGRES_USER: trueup
      POSTGRES_PASSWORD: trueup
      POSTGRES_DB: trueup
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      # By TCP, since the image first runs a passing server that has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=trueup]

  clickhouse:
    <<: *service
    image: clickhouse:26.7.5.10
    # With CLICKHOUSE_DB the image would first run a passing server, which answers the health check.
    environment:
      CLICKHOUSE_USER: trueup
      CLICKHOUSE_PASSWORD: trueup
    volumes:
      - clickhouse:/var/lib/clickhouse
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:8123/ping']

  producer:
    <<: *service
    build: .
    init: true
    # kafkajs draws that harmless warning from newer Nodes.
    entrypoint: [node, --disable-warning=TimeoutNegativeWarning, /opt/trueup/example/producer.mjs]
    environment: &topics
      KAFKA: kafka:9092
      PREFIX: example
    volumes:
      # Within the package, where it finds kafkajs.
      - ./examples/compose:/opt/trueup/example:ro
    depends_on:
      kafka: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'find /tmp/caught-up -mmin -1 | grep -q .']

  trueup:
    <<: *service
    build: .
    init: true
    environment:
      <<: *topics
      DATABASE_URL: postgres://trueup:trueup@postgres:5432/trueup
      CLICKHOUSE_URL: http://trueup:trueup@clickhouse:8123/default
      LISTEN: 0.0.0.0:9464
      TOKEN: trueup-example-token
    volumes:
      - ./examples/compose/trueup.yaml:/data/trueup.yaml:ro
    ports:
      - 127.0.0.1:${TRUEUP_PORT:-9464}:9464
    depends_on:
      postgres: { condition: service_healthy }
      clickhouse: { condition: service_healthy }
      # It creates the topics.
      producer: { condition: service_healthy }
    healthcheck:
      <<: *health
      # The image has neither curl nor wget.
      test: [CMD, node, -e, "http.get('http://127.0.0.1:9464/readyz', (it) => process.exit(it.statusCode === 200 ? 0 : 1))"]

  # Makes Grafana's read-only role, once trueup has made the views, and ends.
  reader:
    image: *postgres
    user: postgres
    entrypoint: [psql, -v, ON_ERROR_STOP=1, -f, /reader.sql, -c, "ALTER ROLE trueup_reader PASSWORD 'reader'"]
    environment:
      PGHOST: postgres
      PGUSER: trueup
      PGPASSWORD: trueup
      PGDATABASE: trueup
    volumes:
      - ./dashboards/reader.sql:/reader.sql:ro
    depends_on:
      trueup: { condition: service_healthy }

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.2
    volumes:
      - ./dashboards/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:9090/-/ready']

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: 'true'
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/correctness.json
      TRUEUP_PROMETHEUS_URL: http://prometheus:9090
      TRUEUP_LEDGER_HOST: postgres:5432
      TRUEUP_LEDGER_DATABASE: trueup
      TRUEUP_LEDGER_SSLMODE: disable
      TRUEUP_READER_PASSWORD: reader
    volumes:
      - ./dashboards/grafana:/etc/grafana/provisioning:ro
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    depends_on:
      prometheus: { condition: service_healthy }
      reader: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:3000/api/health']

volumes:
  kafka:
  postgres:
  clickhouse:
  prometheus:

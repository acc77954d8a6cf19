# Kafka, one worker, Prometheus and Grafana, with the demo replaying. Nothing has a password:
# Grafana only shows, and flowgauge's tokens are made at the first start.
name: flowgauge

x-flowgauge: &flowgauge
  build: { context: .., dockerfile: deploy/Dockerfile }
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  secrets:
    <<: *flowgauge
    entrypoint: [sh, /make-secrets, /secrets, /scraping]
    volumes: ["./make-secrets:/make-secrets:ro", "secrets:/secrets", "scraping:/scraping"]

  flowgauge:
    <<: *flowgauge
    restart: unless-stopped
    command: [serve, --listen, "0.0.0.0:8470", --kafka, "kafka:19092"]
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["secrets:/secrets:ro", "state:/state"]
    environment:
      FLOWGAUGE_CONFIG: /secrets/flowgauge.toml
      FLOWGAUGE_ALLOWED_HOSTS: '["flowgauge"]'
    stop_grace_period: 30s
    depends_on:
      kafka: { condition: service_started }
      secrets: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/readyz')"]
      interval: 5s
      start_period: 120s

  demo:
    <<: *flowgauge
    restart: unless-stopped # each time as a new run
    command:
      - replay
      - /source/service/data/demo.pcap.xz
      - --labels=/source/service/data/demo-labels.csv
      - --kafka=kafka:19092
      - --sensor=demo
      - --speed=4
    depends_on:
      flowgauge: { condition: service_healthy }

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/in-compose.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "scraping:/scraping:ro", "prometheus:/prometheus"]
    depends_on:
      secrets: { condition: service_completed_successfully }

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/dashboards:ro
    environment:
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/hosts.json
    depends_on: [prometheus]

volumes:
  kafka:
  prometheus:
  scraping:
  secrets:
  state:

# The whole monitor on one machine, fed by the synthetic demo. See docs/deployment.md.
#
# Folders are mounted, never single files: an editor saves by renaming, and a file's mount keeps the old one.
name: moodwire

x-container: &container
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # Unlike the default, it rotates.

x-check: &check
  interval: 10s
  timeout: 5s
  start_period: 2m

x-settings: &settings
  MOODWIRE_KAFKA: kafka:19092
  MOODWIRE_REDIS: redis://redis:6379
  MOODWIRE_HOST: 0.0.0.0
  MOODWIRE_METRICS_PORT: 9464

x-moodwire: &moodwire
  <<: *container
  build: .
  user: "10001"
  init: true
  stop_grace_period: 30s
  environment: *settings
  healthcheck:
    <<: *check
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]

x-worker: &worker
  <<: *moodwire
  volumes: ["./deploy/topics:/etc/moodwire:ro"]
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }

x-prometheus-image: &prometheus-image
  image: prom/prometheus:v3.5.2
  user: nobody

services:
  ingest:
    <<: *moodwire
    # For real posts, replace `demo`: [ingest, bluesky, "mastodon:SERVER/tags/NAME", "https://HOST/feed"]
    command: [ingest, demo]
    environment:
      <<: *settings
      MOODWIRE_STATE_DIR: /var/lib/moodwire
      MOODWIRE_MASTODON_TOKEN: # From your shell or .env, if it is set there.
    volumes: ["ingest:/var/lib/moodwire"]
    depends_on:
      kafka: { condition: service_healthy }

  worker:
    <<: *worker
    command: [worker, --topics, /etc/moodwire/topics.toml, --device, cpu]
    deploy:
      replicas: 2

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args: { EXTRA: cuda }
    command: [worker, --topics, /etc/moodwire/topics.toml, --device, cuda]
    networks:
      default:
        aliases: [worker] # The name by which Prometheus finds workers.
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu, compute, utility] }

  keep:
    <<: *moodwire
    command: [keep, --history, /var/lib/moodwire/history]
    volumes: ["history:/var/lib/moodwire"]
    depends_on:
      kafka: { condition: service_healthy }

  serve:
    <<: *moodwire
    command: [serve, --port, "8000", --history, /var/lib/moodwire/history, --topics, /etc/moodwire/topics.toml]
    environment:
      <<: *settings
      # From your shell or .env, if they are set there.
      MOODWIRE_TOKEN:
      MOODWIRE_NOTIFY:
      MOODWIRE_DIGEST:
      MOODWIRE_PUBLIC_URL:
      MOODWIRE_HOST_NAME:
    volumes: ["history:/var/lib/moodwire", "./deploy/topics:/etc/moodwire:ro"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
    depends_on:
      redis: { condition: service_healthy }

  kafka:
    <<: *container
    image: apache/kafka:4.1.1
    user: appuser
    stop_grace_period: 1m
    environment:
      CLUSTER_ID: bW9vZHdpcmUtY29tcG9zZQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://127.0.0.1:19093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 168 # How far back the workers can rebuild a lost store.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false" # Such a topic would have one partition, so one worker.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *check
      # Kafka's own tools would start a JVM at every check.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]

  redis:
    <<: *container
    image: redis:7.4.7-alpine
    user: redis
    # When it is full the workers wait, and nothing is lost while Kafka holds the posts.
    command: [redis-server, --dir, /data, --appendonly, "yes", --maxmemory, 2gb, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *check
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  prometheus:
    <<: [*container, *prometheus-image]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      # Limited by size alone: a limit on age would delete a replayed past as soon as it was loaded.
      - --storage.tsdb.retention.time=100y
      - --storage.tsdb.retention.size=20GB
      - --web.external-url=http://localhost:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  # docker compose run --rm -v "$PWD/out:/replay:ro" load-replay
  load-replay:
    <<: [*container, *prometheus-image]
    profiles: [tools]
    restart: "no"
    network_mode: none
    entrypoint: [promtool, tsdb, create-blocks-from, openmetrics]
    # promtool reads the whole file again for each block, and by default a block is two hours.
    command: [--max-block-duration=1458h, /replay/metrics.om, /prometheus]
    volumes: ["prometheus:/prometheus"]

  alertmanager:
    <<: *container
    image: prom/alertmanager:v0.28.1
    user: nobody
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://localhost:9093
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./deploy/alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *container
    image: grafana/grafana:12.3.3
    user: "472"
    environment:
      # Read-only, with no account and so no password.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/sentiment.json
      # Each of these would call a server on the internet.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  ingest:
  history:
  kafka:
  redis:
  prometheus:
  alertmanager:

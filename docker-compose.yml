# Mosquitto, planish, simulated sensors, Prometheus and Grafana. See docs/operations.md.
# Nothing here has a secret password, so every port is published on loopback only.
name: planish

services:
  mosquitto:
    image: eclipse-mosquitto:2.0
    restart: unless-stopped
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./config/mosquitto/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - mosquitto:/mosquitto/data

  planish:
    build: .
    restart: unless-stopped
    depends_on: [mosquitto]
    command: [run, --broker, "mqtt://mosquitto:1883"]
    environment:
      PLANISH_HTTP__PUBLIC: "true" # to the other containers
      PLANISH_HTTP__HOSTS: '["planish"]'
    ports: ["127.0.0.1:9883:9883"]
    volumes: ["planish:/var/lib/planish"]

  simulator:
    build: .
    restart: unless-stopped
    depends_on: [mosquitto]
    command: [simulate, --broker, "mqtt://mosquitto:1883"]
    healthcheck: { disable: true }

  prometheus:
    image: prom/prometheus:v2.53.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./config/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    depends_on: [prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/planish.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./config/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./config/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro

  # `docker compose up worker` starts Mosquitto, three NATS servers and two workers instead. See docs/cluster.md.
  nats-1: &nats
    profiles: [cluster]
    image: nats:2.15.1
    restart: unless-stopped
    command: [--config, /etc/nats/nats.conf]
    networks: { default: { aliases: [nats] } }
    environment: &nats-environment
      NATS_NAME: nats-1
      NATS_USER: planish
      NATS_PASSWORD: example
      NATS_ROUTES: >-
        ["nats://planish:example@nats-1:6222", "nats://planish:example@nats-2:6222", "nats://planish:example@nats-3:6222"]
    ports: ["127.0.0.1:1884:1883"]
    volumes: ["./config/nats:/etc/nats:ro", "nats-1:/data"]

  nats-2:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats-2 }
    ports: ["127.0.0.1:1885:1883"]
    volumes: ["./config/nats:/etc/nats:ro", "nats-2:/data"]

  nats-3:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats-3 }
    ports: ["127.0.0.1:1886:1883"]
    volumes: ["./config/nats:/etc/nats:ro", "nats-3:/data"]

  streams: &cluster-client
    profiles: [cluster]
    build: .
    depends_on: [mosquitto, nats-1, nats-2, nats-3]
    command: [cluster]
    environment:
      PLANISH_CONFIG: /etc/nats/planish.toml
      PLANISH_BROKER__URL: mqtt://mosquitto:1883
      PLANISH_CLUSTER__URL: nats://planish:example@nats:4222
      PLANISH_HTTP__PUBLIC: "true"
    volumes: ["./config/nats:/etc/nats:ro"]

  worker:
    <<: *cluster-client
    restart: unless-stopped
    depends_on: { streams: { condition: service_completed_successfully } }
    command: [run]
    deploy: { replicas: 2 }
    ports: ["127.0.0.1::9883"]

volumes:
  nats-1:
  nats-2:
  nats-3:
  mosquitto:
  planish:
  prometheus:

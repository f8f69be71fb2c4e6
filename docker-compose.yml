# Mosquitto, planish, simulated sensors, Prometheus and Grafana. See docs/operations.md.
# Nothing here has a password, so every port is published on loopback only.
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
      PLANISH_HTTP__LISTEN: 0.0.0.0:9883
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

volumes:
  mosquitto:
  planish:
  prometheus:

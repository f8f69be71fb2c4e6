apiVersion: 1

providers:
  - name: planish
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards

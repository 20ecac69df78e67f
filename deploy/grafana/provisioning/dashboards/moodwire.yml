apiVersion: 1
providers:
  - name: moodwire
    type: file
    options:
      path: /etc/grafana/dashboards

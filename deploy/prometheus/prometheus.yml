global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

# Docker answers a service's name with the addresses of all its running containers.
# The rules and dashboards rely on these job names.
scrape_configs:
  - job_name: moodwire
    dns_sd_configs:
      - { names: [serve], type: A, port: 8000, refresh_interval: 10s }
  - job_name: moodwire-worker
    dns_sd_configs:
      - { names: [worker], type: A, port: 9464, refresh_interval: 10s }
  - job_name: moodwire-ingest
    dns_sd_configs:
      - { names: [ingest], type: A, port: 9464, refresh_interval: 10s }
  - job_name: moodwire-keep
    dns_sd_configs:
      - { names: [keep], type: A, port: 9464, refresh_interval: 10s }

# A whole configuration for one host. To add cachelens to your own, take the job and the rule files.
global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files:
  - alerts.yml
  - recordings.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: cachelens # the rules and dashboards rely on this name
    static_configs:
      - targets: ["127.0.0.1:9742"]

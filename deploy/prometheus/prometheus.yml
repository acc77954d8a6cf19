# For a `flowgauge serve` on this machine: prometheus --config.file=deploy/prometheus/prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: flowgauge
    # For `host_risk`, or if tokens are set, put one with the `read` right in a file:
    # authorization: { credentials_file: /etc/prometheus/flowgauge-token }
    static_configs:
      - targets: ["127.0.0.1:8470"]

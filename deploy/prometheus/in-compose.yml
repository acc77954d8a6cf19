global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: flowgauge
    authorization: { credentials_file: /scraping/token }
    static_configs:
      - targets: ["flowgauge:8470"]

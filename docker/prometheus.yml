scrape_configs:
  - job_name: hushnet
    scrape_interval: 2s
    static_configs:
      - targets: [coordinator:8000]

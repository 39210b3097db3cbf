rule_files: [alerts.yml]

scrape_configs:
  - job_name: fanlog
    static_configs:
      - targets: ["127.0.0.1:8080"]
    # Once the broker has users, the metrics need the token of a role that has monitor:
    # authorization: {credentials_file: /etc/prometheus/fanlog.token}

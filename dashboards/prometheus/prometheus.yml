global:
  scrape_interval: 15s
  evaluation_interval: 15s
  # Where you have published docs/. The alerts' runbook_url starts with it.
  # external_labels: { trueup_docs: https://git.example.com/trueup/blob/main/docs }

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard find the workers by this name.
  - job_name: trueup
    static_configs:
      # Each worker's http.listen. Behind a load balancer their counters would be mixed up.
      - targets: [trueup:9464]

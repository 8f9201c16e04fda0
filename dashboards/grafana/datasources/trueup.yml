# Grafana fills in the variables. They have no braces, since it would then expand a $ in the password again.
apiVersion: 1
datasources:
  - name: trueup audit log
    uid: trueup-ledger
    type: grafana-postgresql-datasource
    url: $TRUEUP_LEDGER_HOST
    user: trueup_reader
    secureJsonData:
      password: $TRUEUP_READER_PASSWORD
    jsonData:
      database: $TRUEUP_LEDGER_DATABASE
      sslmode: $TRUEUP_LEDGER_SSLMODE
      postgresVersion: 1500
      maxOpenConns: 4
      maxIdleConns: 2

  - name: trueup metrics
    uid: trueup-prometheus
    type: prometheus
    access: proxy
    url: $TRUEUP_PROMETHEUS_URL
    jsonData:
      # Prometheus's scrape_interval. A shorter one leaves gaps in the rates.
      timeInterval: 15s

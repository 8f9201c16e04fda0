# Every worker reports the ledger's figures, so rules take their max. With last_over_time, a restart or a missed scrape
# neither resolves an alert nor starts its wait again. The three alerts on what is down fire before that runs out.
groups:
  - name: trueup
    rules:
      - alert: TrueupDrift
        expr: max by (pipeline) (last_over_time(trueup_audit_verdict{verdict="drift"}[5m])) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.pipeline }} has wrong rows'
          description: '"trueup findings {{ $labels.pipeline }}" shows them, and "trueup repair {{ $labels.pipeline }}" the fix.'
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueupdrift'

      - alert: TrueupAuditsStopped
        expr: |
          max by (pipeline) (last_over_time(trueup_audit_overdue_seconds[5m]))
            > clamp(max by (pipeline) (last_over_time(trueup_audit_interval_seconds[5m])), 600, 3600)
          or
          max by (pipeline) (last_over_time(trueup_last_verdict_age_seconds[5m])) > 2 * 86400
            unless on (pipeline) last_over_time(trueup_audit_interval_seconds[5m])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.pipeline }} has no recent verdict'
          description: '"trueup log {{ $labels.pipeline }}" shows whether its audits fail, hang or do not start.'
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueupauditsstopped'

      - alert: TrueupAuditsInconclusive
        expr: max by (pipeline) (last_over_time(trueup_audit_verdict{verdict="inconclusive"}[5m])) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.pipeline }} stays inconclusive'
          description: 'Its rows may be wrong. "trueup log {{ $labels.pipeline }}" gives the reason, and what to do.'
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueupauditsinconclusive'

      - alert: TrueupDeadLetters
        expr: max by (pipeline) (last_over_time(trueup_dead_letters[5m])) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.pipeline }} has rejected records'
          description: 'Open dead letters: {{ $value }}. "trueup dead-letters {{ $labels.pipeline }}" says why.'
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueupdeadletters'

      - alert: TrueupHalted
        expr: max by (pipeline) (last_over_time(trueup_halted[5m])) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.pipeline }} has halted'
          description: 'It will not go on by itself. "trueup status {{ $labels.pipeline }}" gives the reason and the fix.'
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueuphalted'

      # Offsets for a topic, and bytes for a file. It is only compared with itself and with zero.
      - record: pipeline:trueup_consumer_lag:max
        expr: max by (pipeline) (trueup_consumer_lag_offsets or trueup_consumer_lag_bytes)

      # The least lag now is above the most before, which a lag that rises and falls with each batch never is.
      - alert: TrueupLagGrowing
        expr: |
          min_over_time(pipeline:trueup_consumer_lag:max[5m]) > max_over_time(pipeline:trueup_consumer_lag:max[5m] offset 10m)
          unless on (pipeline) trueup_halted == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.pipeline }} is falling behind'
          description: '"trueup status {{ $labels.pipeline }}" shows the lag and the outbox.'
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueuplaggrowing'

      - alert: TrueupStalled
        expr: |
          (min_over_time(pipeline:trueup_consumer_lag:max[5m]) > 0 or max by (pipeline) (min_over_time(trueup_outbox_blocks[5m])) > 0)
          unless on (pipeline) rate(trueup_records_total[5m]) > 0
          unless on (pipeline) trueup_halted == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.pipeline }} has records waiting and applies none'
          description: "The worker's log says what it waits for."
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueupstalled'

      - alert: TrueupRetractionLag
        expr: |
          histogram_quantile(0.99, sum by (pipeline, le) (rate(trueup_retraction_lag_seconds_bucket[5m])))
            > max by (pipeline) (last_over_time(trueup_window_size_seconds[5m])) / 2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}'s retractions take over half a window to show"
          description: 'The slowest 1% take {{ $value | humanizeDuration }} or so. Until then, readers see the old rows.'
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueupretractionlag'

      # The average catches a worker that is restarted again and again, and answers now and then.
      - alert: TrueupDown
        expr: avg_over_time(up{job="trueup"}[2m]) < 0.75 and up{job="trueup"} or absent(up{job="trueup"})
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: '{{ with $labels.instance }}trueup at {{ . }} does not answer{{ else }}Prometheus knows of no trueup{{ end }}'
          description: 'With no worker the other alerts are blind. "trueup status" shows whether its pipelines have halted.'
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueupdown'

      - alert: TrueupLedgerDown
        expr: trueup_ledger_up == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: 'trueup at {{ $labels.instance }} cannot read its ledger'
          description: 'The other alerts are blind meanwhile. "trueup check" tests the connection to Postgres.'
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueupledgerdown'

      - alert: TrueupInputDown
        expr: min by (pipeline) (trueup_input_up) == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }}'s input does not answer"
          description: 'Its lag is not known. "trueup check {{ $labels.pipeline }}" tests the topic or file.'
          runbook_url: '{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#trueupinputdown'

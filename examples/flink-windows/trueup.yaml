postgres: ${DATABASE_URL}
clickhouse: ${CLICKHOUSE_URL}
kafka:
  brokers: ['${KAFKA}']
  group: ${PREFIX}.trueup-windows

pipelines:
  # A late firing holds the window's whole result.
  minutes: &minutes
    from:
      topic: ${PREFIX}.minutes
    format: json
    changelog: upsert
    key: [page, window_start, window_end]
    window: { start: window_start, end: window_end, size: 1m, lateness: 2m }
    columns:
      page: STRING NOT NULL
      window_start: TIMESTAMP_LTZ(3) NOT NULL
      window_end: TIMESTAMP_LTZ(3) NOT NULL
      clicks: BIGINT NOT NULL
      paid: DECIMAL(38, 2) NOT NULL
    into: { engine: postgres, table: minutes }
    audit:
      # Longer than the job lags. The default is 2m.
      patience: 2s
      late:
        topic: ${PREFIX}.minutes-late
      source: &by_minute
        events: &clicks
          from:
            topic: ${PREFIX}.clicks
          columns:
            id: BIGINT NOT NULL
            visitor: STRING NOT NULL
            page: STRING NOT NULL
            paid: DECIMAL(10, 2) NOT NULL
            ts: TIMESTAMP_LTZ(3) NOT NULL
        query: >
          SELECT page, date_trunc('minute', ts) AS window_start, date_trunc('minute', ts) + INTERVAL '1 minute' AS window_end,
            count(*) AS clicks, sum(paid) AS paid
          FROM events GROUP BY 1, 2, 3

  # The trigger purges, so a late firing holds only what is new.
  deltas:
    <<: *minutes
    from:
      topic: ${PREFIX}.deltas
    changelog: delta
    sum: [clicks, paid]
    into: { engine: clickhouse, table: deltas }
    audit:
      patience: 2s
      late:
        topic: ${PREFIX}.deltas-late
      source: *by_minute

  # A late click can extend or join sessions that have fired, and Flink retracts none of them.
  visits:
    from:
      topic: ${PREFIX}.visits
    format: json
    changelog: upsert
    key: [visitor, window_start, window_end]
    window: { start: window_start, end: window_end, merging: true, lateness: 2m }
    columns:
      visitor: STRING NOT NULL
      window_start: TIMESTAMP_LTZ(3) NOT NULL
      window_end: TIMESTAMP_LTZ(3) NOT NULL
      clicks: BIGINT NOT NULL
      paid: DECIMAL(38, 2) NOT NULL
    into: { engine: postgres, table: visits }
    audit:
      patience: 2s
      late:
        topic: ${PREFIX}.visits-late
      source:
        events: *clicks
        # A session ends one gap after its last click.
        query: >
          WITH gaps AS (SELECT *, ts - lag(ts) OVER (PARTITION BY visitor ORDER BY ts) AS gap FROM events),
            numbered AS (SELECT *, count(*) FILTER (WHERE gap > '30s') OVER (PARTITION BY visitor ORDER BY ts) AS visit FROM gaps)
          SELECT visitor, min(ts) AS window_start, max(ts) + '30s' AS window_end, count(*) AS clicks, sum(paid) AS paid
          FROM numbered GROUP BY visitor, visit

postgres: ${DATABASE_URL}
clickhouse: ${CLICKHOUSE_URL}
kafka:
  brokers: ['${KAFKA}']
  group: ${PREFIX}.trueup-sessions

pipelines:
  sessions_postgres: &sessions
    from:
      topic: ${PREFIX}.sessions
    format: { type: kafka-streams, key: string, value: long, windowed: session }
    changelog: upsert
    key: [visitor, window_start, window_end]
    # Tombstones remove the sessions that merge, so merging is not needed.
    # A session ends at its last click, so it stays open for the gap as well as the grace period.
    window: { start: window_start, end: window_end, lateness: 150s }
    columns:
      visitor: STRING NOT NULL
      window_start: TIMESTAMP_LTZ(3) NOT NULL
      window_end: TIMESTAMP_LTZ(3) NOT NULL
      clicks: BIGINT NOT NULL
    into: { engine: postgres, table: sessions }
    audit:
      # Longer than the job lags. The default is 2m.
      patience: 2s
      source:
        events: &clicks
          from:
            topic: ${PREFIX}.clicks
          columns:
            visitor: STRING NOT NULL
            ts: TIMESTAMP_LTZ(3) NOT NULL
        query: >
          WITH gaps AS (SELECT *, ts - lag(ts) OVER (PARTITION BY visitor ORDER BY ts) AS gap FROM events),
            numbered AS (SELECT *, count(*) FILTER (WHERE gap > '30s') OVER (PARTITION BY visitor ORDER BY ts) AS visit FROM gaps)
          SELECT visitor, min(ts) AS window_start, max(ts) AS window_end, count(*) AS clicks
          FROM numbered GROUP BY visitor, visit

  sessions_clickhouse:
    <<: *sessions
    into: { engine: clickhouse, table: sessions }
    audit:
      patience: 2s
      source:
        events: *clicks
        query: >
          SELECT visitor, visit[1] AS window_start, visit[-1] AS window_end, length(visit) AS clicks
          FROM (SELECT visitor, arraySort(groupArray(ts)) AS times FROM events GROUP BY visitor)
          ARRAY JOIN arraySplit((ts, previous) -> ts > previous + INTERVAL 30 SECOND, times, arrayShiftRight(times, 1)) AS visit

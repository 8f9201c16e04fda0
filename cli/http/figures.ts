/** Each metric that a pipeline has, and where its figures come from. */
import { LAG_EDGES_SECONDS, type Meter } from '../../connector/meter.js';
import { CAUSES } from '../../store/ledger/audit-log.js';
import { intervalMs, overdueMs } from './due.js';
import type { Standing } from './standings.js';

export interface Sample {
  /** What a histogram's series have after its name. */
  readonly suffix?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly value: number;
}

export interface Metric {
  readonly name: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  readonly help: string;
  /** Null or undefined if it is not known, or does not apply. */
  read(standing: Standing): number | boolean | readonly Sample[] | null | undefined;
}

const ofType =
  (type: Metric['type']) =>
  (name: string, help: string, read: Metric['read']): Metric => ({ name: `trueup_${name}`, type, help, read });
const [counter, gauge, histogram] = [ofType('counter'), ofType('gauge'), ofType('histogram')];

const seconds = (ms?: number | null): number | undefined => (typeof ms === 'number' ? ms / 1000 : undefined);

function lagSamples({ lagCounts, lagSumSeconds }: Meter): Sample[] {
  let count = 0;
  const edges = [...LAG_EDGES_SECONDS.map(String), '+Inf'];
  const buckets = edges.map((le, b) => ({ suffix: '_bucket', labels: { le }, value: (count += lagCounts[b]) }));
  return [...buckets, { suffix: '_sum', value: lagSumSeconds }, { suffix: '_count', value: count }];
}

/** In seconds. */
export function overdue({ pipeline: { audit }, gauges }: Standing): number | undefined {
  const [age, now] = [gauges?.judged?.ageSeconds ?? gauges?.ageSeconds, Date.now()];
  return audit.schedule && typeof age === 'number' ? overdueMs(audit.schedule, now - age * 1000, now) / 1000 : undefined;
}

const WORKER = [
  counter('records_total', 'Records that this worker has committed.', (it) => it.meter?.records),
  counter('adds_total', 'Rows added by the records that this worker has committed.', (it) => it.meter?.adds),
  counter('retractions_total', 'Rows retracted by the records that this worker has committed.', (it) => it.meter?.retractions),
  histogram('retraction_lag_seconds', "From a retraction's record time to its being visible.", ({ pipeline, meter }) =>
    meter && pipeline.from.kind !== 'file' ? lagSamples(meter) : undefined,
  ),
];

const PIPELINE = [
  gauge('pipeline_info', 'A pipeline that this worker has. Always 1.', ({ pipeline: { definition, from } }) => [
    { labels: { engine: definition.into.engine, input: from.kind }, value: 1 },
  ]),
  gauge('halted', 'Whether the pipeline has halted, or has stopped in this worker.', (it) => it.isHalted),
  gauge('input_up', 'Whether the input told its end in time.', ({ gauges, lag }) => gauges && lag !== undefined),
  gauge('consumer_lag_offsets', 'Offsets of the topic that are not committed yet.', ({ pipeline, lag }) =>
    pipeline.from.kind === 'topic' ? lag : undefined,
  ),
  gauge('consumer_lag_bytes', 'Bytes of the file that are not committed yet.', ({ pipeline, lag }) =>
    pipeline.from.kind === 'topic' ? undefined : lag,
  ),
  gauge('outbox_blocks', 'Blocks that are committed and not yet delivered to ClickHouse.', ({ pipeline, gauges }) =>
    pipeline.definition.into.engine === 'clickhouse' ? gauges?.outbox : undefined,
  ),
  gauge('dead_letters', 'Open dead letters.', (it) => it.gauges?.deadLetters),
  gauge('corrections', 'Corrections in force.', (it) => it.gauges?.corrections),
  gauge('window_size_seconds', "The length of the pipeline's windows.", (it) => seconds(it.pipeline.window?.sizeMs)),
  gauge('event_time_seconds', 'Event time, since the epoch.', (it) => seconds(it.gauges?.windows?.eventTimeMs)),
  counter('revisions_total', 'Firings of a window after its first.', (it) => it.gauges?.windows?.revisions),
  counter('revisions_after_final_total', 'Revisions of windows that were final.', (it) => it.gauges?.windows?.tooLate),
  counter('late_events_total', "Events of the job's side output that the audit log has taken.", ({ pipeline, gauges }) => {
    const { source } = pipeline.audit;
    return source && 'events' in source && source.events.late ? gauges?.lateEvents : undefined;
  }),
];

const AUDIT = [
  gauge('audit_verdict', 'Whether this is the latest verdict.', ({ gauges }) => {
    const judged = gauges?.judged;
    const verdicts = ['match', 'drift', 'inconclusive'];
    return judged && verdicts.map((verdict) => ({ labels: { verdict }, value: Number(verdict === judged.verdict) }));
  }),
  gauge('wrong_keys', 'Wrong keys at the latest verdict.', ({ gauges }) => {
    const judged = gauges?.judged;
    return judged && CAUSES.map((cause) => ({ labels: { cause }, value: judged[cause] }));
  }),
  gauge('unsettled_keys', 'Keys that were still changing at the latest verdict.', (it) => it.gauges?.judged?.unsettled),
  gauge('key_conflicts', 'Keys with several live rows at the latest verdict.', (it) => it.gauges?.judged?.conflicts),
  gauge(
    'unmatched_retractions',
    'Keys with a retraction of a row that was never added, at the latest verdict.',
    (it) => it.gauges?.judged?.unmatchedRetractions,
  ),
  gauge('last_verdict_age_seconds', 'Since the latest audit with a verdict ended.', (it) => it.gauges?.judged?.ageSeconds),
  gauge('last_match_age_seconds', 'Since the latest clean audit ended.', (it) => it.gauges?.matchAgeSeconds),
  gauge('last_audit_failed', 'Whether the latest audit ended in an error or crashed.', (it) => it.gauges?.hasAuditFailed),
  gauge('audit_interval_seconds', 'How often an audit is due.', ({ pipeline: { audit } }) =>
    seconds(audit.schedule && intervalMs(audit.schedule, Date.now())),
  ),
  gauge('audit_overdue_seconds', 'How long the next verdict has been due.', overdue),
];

export const METRICS: readonly Metric[] = [...WORKER, ...PIPELINE, ...AUDIT];

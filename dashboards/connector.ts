/** Are the tables up to date? It reads the metrics of docs/metrics.md. */
import { RowBuilder } from '@grafana/grafana-foundation-sdk/dashboard';
import { board, toWrongRows } from './board.js';
import { lines, looks, table, tiles } from './panels.js';
import { overTime, present, presentRows, PROMETHEUS } from './queries.js';

const chosen = (metric: string) => `trueup_${metric}{pipeline=~"$pipeline"}`;
const rate = (metric: string) => `rate(${chosen(metric)}[$__rate_interval])`;
/** Each worker counts its own. */
const ofWorkers = (metric: string, by = 'pipeline') => `sum by (${by}) (${rate(metric)})`;
/** Every worker reports the same, so a sum would multiply it. */
const ofLedger = (expr: string, by = 'pipeline') => `max by (${by}) (${expr})`;

const INFO = chosen('pipeline_info');
// The first that holds is shown.
const STATES = [
  { text: 'halted', color: 'red', when: `${chosen('halted')} == 1` },
  { text: 'ledger away', color: 'red', when: `${INFO} and on (instance) trueup_ledger_up == 0` },
  { text: 'input away', color: 'red', when: `${chosen('input_up')} == 0` },
  { text: 'running', color: 'green', when: chosen('records_total') },
  { text: 'no connector', color: 'orange', when: INFO },
  { text: 'no worker', color: 'red', when: `last_over_time(${INFO}[$__range])` },
];

const pipelines = tiles(
  'Pipelines',
  'One that no worker reports any more stays for as long as the time range has it. A running one may still lag.',
  present(STATES.map(({ when }, code) => `${code} * group by (pipeline) (${when})`).join('\nor ')),
)
  .span(16)
  .mappings(looks(Object.fromEntries(STATES.map(({ text, color }, code) => [code, { text, color }]))))
  .noValue('No pipeline is reported')
  .dataLinks(toWrongRows('__field.labels.pipeline'));

const workers = tiles('Workers', 'Whether Prometheus could scrape each.', present('up{job="trueup"}', '{{instance}}'))
  .span(8)
  .mappings(looks({ 0: { text: 'down', color: 'red' }, 1: { text: 'up', color: 'green' } }))
  .noValue('No job named trueup');

const lastClean = tiles(
  'Since the last clean audit',
  'The time since a verdict of match. There may have been drift since.',
  present(
    `${ofLedger(chosen('last_match_age_seconds'))} or -group by (pipeline) (${INFO} and on (instance) trueup_ledger_up == 1)`,
  ),
)
  .span(16)
  .unit('s')
  .mappings(looks({ '-1': { text: 'never', color: 'orange' } }))
  .noValue('Not known')
  .dataLinks(toWrongRows('__field.labels.pipeline'));

const alerts = table(
  'Firing alerts',
  'docs/alerts.md says what to do about each. It is empty too if Prometheus has not loaded the rules.',
  presentRows(`
    group by (alertname, pipeline, instance) (ALERTS{alertname=~"Trueup.+", alertstate="firing", pipeline=~"$pipeline|"})`),
)
  .span(8)
  .height(5)
  .withTransformation({ id: 'organize', options: { excludeByName: { Time: true, Value: true } } });

const gauge = (title: string, help: string, metric: string, unit = 'short') =>
  lines(title, help, unit, overTime(ofLedger(chosen(metric))));

const changes = lines(
  'Adds and retractions',
  'Rows a second, once committed.',
  'rowsps',
  overTime(ofWorkers('adds_total'), '{{pipeline}} adds'),
  overTime(ofWorkers('retractions_total'), '{{pipeline}} retractions'),
);

const lag = lines(
  'Consumer lag',
  'What is not committed yet: offsets of a topic, or bytes of a file.',
  'short',
  overTime(ofLedger(chosen('consumer_lag_offsets')), '{{pipeline}} offsets'),
  overTime(ofLedger(chosen('consumer_lag_bytes')), '{{pipeline}} bytes'),
);

const quantile = (share: number) => `histogram_quantile(${share}, ${ofWorkers('retraction_lag_seconds_bucket', 'pipeline, le')})`;
const retractionLag = lines(
  'Retraction lag',
  "From a retraction's record time to its being visible. There is a gap while none becomes visible.",
  's',
  overTime(quantile(0.5), '{{pipeline}} p50'),
  overTime(quantile(0.99), '{{pipeline}} p99'),
  overTime(`${ofLedger(chosen('window_size_seconds'))} / 2`, '{{pipeline}} half a window'),
).overrideByQuery('C', [{ id: 'custom.lineStyle', value: { fill: 'dash', dash: [10, 10] } }]);

const wrongKeys = lines(
  'Wrong keys by cause',
  'As of the latest verdict.',
  'short',
  overTime(ofLedger(chosen('wrong_keys'), 'pipeline, cause'), '{{pipeline}} {{cause}}'),
);

const revisions = lines(
  'Revisions',
  'Firings a second of windows that had fired. Any of a final window mean that window.lateness is too short.',
  'cps',
  overTime(ofLedger(rate('revisions_total'))),
  overTime(ofLedger(rate('revisions_after_final_total')), '{{pipeline}} after final'),
);

const lateEvents = overTime(ofLedger(rate('late_events_total')));
const memory = overTime('process_resident_memory_bytes{job="trueup"}', '{{instance}}');
const cpu = overTime('rate(process_cpu_seconds_total{job="trueup"}[$__rate_interval])', '{{instance}}');

export const connector = board('Connector', PROMETHEUS, 'label_values(trueup_pipeline_info, pipeline)')
  .withPanel(pipelines)
  .withPanel(workers)
  .withPanel(lastClean)
  .withPanel(alerts)
  .withRow(new RowBuilder('Flow'))
  .withPanel(changes)
  .withPanel(lag)
  .withPanel(retractionLag)
  .withPanel(gauge('Outbox', 'Blocks that ClickHouse has yet to take. Reading waits at 4.', 'outbox_blocks'))
  .withPanel(revisions)
  .withPanel(lines('Late events', 'Events of audit.late a second, as audits read them.', 'cps', lateEvents))
  .withRow(new RowBuilder('Faults'))
  .withPanel(wrongKeys.span(6))
  .withPanel(gauge('Dead letters', 'Open ones. "trueup dead-letters NAME" says why.', 'dead_letters').span(6))
  .withPanel(
    gauge(
      'Unmatched retractions',
      'Keys that retract a row never added, as of the latest verdict.',
      'unmatched_retractions',
    ).span(6),
  )
  .withPanel(gauge('Key conflicts', 'Keys with several live rows, as of the latest verdict.', 'key_conflicts').span(6))
  .withRow(new RowBuilder('Processes'))
  .withPanel(lines('Memory', "Each worker's resident memory.", 'bytes', memory).span(12))
  .withPanel(lines('CPU', "Each worker's, as a share of one core.", 'percentunit', cpu).span(12));

/** The answer to a scrape. */
import { AggregatorRegistry, collectDefaultMetrics, Registry } from 'prom-client';
import { METRICS, type Metric, type Sample } from './figures.js';
import type { Answer } from './server.js';
import type { Standing } from './standings.js';

const LEDGER_UP = { name: 'trueup_ledger_up', type: 'gauge', help: 'Whether the ledger answered this worker in time.' };

// There is one for the process, since its collectors cannot be stopped. The global one is the embedding program's.
const ofProcess = new Registry();
collectDefaultMetrics({ register: ofProcess });
// These are gauges with a counter's name.
for (const kind of ['handles', 'requests', 'resources']) ofProcess.removeSingleMetric(`nodejs_active_${kind}_total`);

function samplesOf(metric: Metric, standing: Standing): readonly Sample[] {
  const found = metric.read(standing) ?? [];
  return typeof found === 'object' ? found : [{ value: Number(found) }];
}

function seriesOf(metric: Metric, standing: Standing): object[] {
  return samplesOf(metric, standing).map(({ suffix = '', labels, value }) => ({
    metricName: metric.name + suffix,
    labels: { pipeline: standing.pipeline.name, ...labels },
    value,
  }));
}

export async function scrape(standings: readonly Standing[]): Promise<Answer> {
  const families = [
    { ...LEDGER_UP, values: [{ labels: {}, value: Number(standings.some(({ gauges }) => gauges)) }] },
    ...METRICS.map((metric) => ({ ...metric, values: standings.flatMap((it) => seriesOf(metric, it)) })),
  ];
  // A registry made from plain figures keeps none from an earlier scrape, and takes a histogram's buckets whole.
  const known = families.filter(({ values }) => values.length > 0).map((it) => ({ ...it, aggregator: 'first' }));
  const texts = await Promise.all([AggregatorRegistry.aggregate([known]).metrics(), ofProcess.metrics()]);
  return { headers: { 'content-type': ofProcess.contentType }, body: texts.join('\n') };
}

export interface Case {
  name: string;
  /** In promtool's notation, with a sample a minute. `1x9` is ten samples, and `_x9` is nine gaps. */
  series: Record<string, string>;
  /** By minute, all the alerts that fire then. Each fires once, however many workers there are. */
  firing: Record<number, string[]>;
}

const ofOne = (metric: string, values: string, labels = '', worker = 'a') => ({
  [`trueup_${metric}{pipeline="p",instance="${worker}"${labels}}`]: values,
});
const ofTwo = (metric: string, values: string, labels = '') => ({
  ...ofOne(metric, values, labels),
  ...ofOne(metric, values, labels, 'b'),
});
const verdict = (name: string, values: string) => ofTwo('audit_verdict', values, `,verdict="${name}"`);
const BUSY = ofOne('records_total', '0+600x200');
const UP = 'up{job="trueup",instance="a"}';

/** For 30 minutes a tenth of the retractions take 30 to 60 s, and the rest, as do all later ones, 15 to 30 s. */
const retractions = (windowSeconds: number) => ({
  ...ofTwo('window_size_seconds', `${windowSeconds}x60`),
  ...ofTwo('retraction_lag_seconds_bucket', '0x60', ',le="15"'),
  ...ofTwo('retraction_lag_seconds_bucket', '0+90x30 2800+100x29', ',le="30"'),
  ...ofTwo('retraction_lag_seconds_bucket', '0+100x60', ',le="60"'),
  ...ofTwo('retraction_lag_seconds_bucket', '0+100x60', ',le="+Inf"'),
});

export const CASES: Case[] = [
  {
    name: 'drift fires until a match, and through a restart',
    series: { ...verdict('drift', '0x4 1x9 stale _x2 1x9 0x9'), ...verdict('match', '1x4 0x9 stale _x2 0x9 1x9') },
    firing: { 4: [], 6: ['TrueupDrift'], 17: ['TrueupDrift'], 29: [] },
  },
  {
    name: 'audits have stopped once they are overdue by their interval',
    series: { ...ofTwo('audit_interval_seconds', '900x60'), ...ofTwo('audit_overdue_seconds', '0+60x30 0x9') },
    firing: { 20: [], 21: ['TrueupAuditsStopped'], 32: [] },
  },
  {
    name: 'a frequent audit may take ten minutes',
    series: { ...ofTwo('audit_interval_seconds', '10x60'), ...ofTwo('audit_overdue_seconds', '0+60x30') },
    firing: { 15: [], 16: ['TrueupAuditsStopped'] },
  },
  {
    name: 'a weekly audit is missed after an hour, and not for its age',
    series: {
      ...ofTwo('audit_interval_seconds', '604800x90'),
      ...ofTwo('audit_overdue_seconds', '0+60x90'),
      ...ofTwo('last_verdict_age_seconds', '604800+60x90'),
    },
    firing: { 65: [], 66: ['TrueupAuditsStopped'] },
  },
  {
    name: 'audits with no schedule have stopped after two days',
    series: ofTwo('last_verdict_age_seconds', '172200+60x30 0+60x9'),
    firing: { 15: [], 16: ['TrueupAuditsStopped'], 32: [] },
  },
  {
    name: 'an hour of inconclusive audits fires, though some scrapes had no ledger',
    series: verdict('inconclusive', '1x29 stale _x1 1x39 0x9'),
    firing: { 59: [], 60: ['TrueupAuditsInconclusive'], 73: [] },
  },
  {
    name: 'dead letters fire until they are closed',
    series: ofTwo('dead_letters', '0x4 2x9 0x9'),
    firing: { 4: [], 6: ['TrueupDeadLetters'], 15: [] },
  },
  {
    name: 'a pipeline that has stopped in one worker fires, and not for its lag too',
    series: {
      ...ofOne('halted', '0x4 1x39 0x9'),
      ...ofOne('halted', '0x60', '', 'b'),
      ...ofTwo('consumer_lag_offsets', '0x4 100+100x39 0x9'),
    },
    firing: { 4: [], 6: ['TrueupHalted'], 44: ['TrueupHalted'], 45: [] },
  },
  ...['offsets', 'bytes'].map((unit) => ({
    name: `a lag in ${unit} fires while it grows, and clears while it is worked off`,
    series: { ...BUSY, ...ofTwo(`consumer_lag_${unit}`, '0x9 1000+1000x39 38000-2000x18') },
    firing: { 25: [], 35: ['TrueupLagGrowing'], 58: [] },
  })),
  {
    name: 'a lag that rises and falls is no alert',
    series: { ...BUSY, ...ofTwo('consumer_lag_offsets', '100+300x3 '.repeat(20).trim()) },
    firing: { 30: [], 45: [], 62: [] },
  },
  {
    name: 'records that wait while none is applied fire, however few',
    series: { ...ofOne('records_total', '7x24 9x9'), ...ofTwo('consumer_lag_offsets', '0x4 2x19 0x9') },
    firing: { 15: [], 22: ['TrueupStalled'], 26: [] },
  },
  {
    name: 'so does a block that ClickHouse does not take',
    series: { ...ofTwo('consumer_lag_offsets', '0x40'), ...ofTwo('outbox_blocks', '0x4 1x19 0x9') },
    firing: { 15: [], 22: ['TrueupStalled'], 26: [] },
  },
  {
    name: 'an idle pipeline is no alert',
    series: { ...ofOne('records_total', '7x40'), ...ofTwo('consumer_lag_offsets', '0x40'), ...ofTwo('outbox_blocks', '0x40') },
    firing: { 40: [] },
  },
  {
    name: 'retractions fire while over 1% take more than half a window',
    series: retractions(60),
    firing: { 9: [], 12: ['TrueupRetractionLag'], 37: [] },
  },
  { name: 'the same retractions are in time for a longer window', series: retractions(120), firing: { 12: [], 30: [] } },
  {
    name: 'a worker that is down fires, and one missed scrape does not',
    series: { [UP]: '1x4 0 1x9 0x9 1x9' },
    firing: { 6: [], 7: [], 8: [], 19: ['TrueupDown'], 28: [] },
  },
  { name: 'a worker that answers now and then fires', series: { [UP]: '0 1 '.repeat(9).trim() }, firing: { 9: ['TrueupDown'] } },
  {
    name: 'having no worker at all fires',
    series: { [UP]: '_x10 1x9' },
    firing: { 5: ['TrueupDown'], 11: [] },
  },
  {
    name: 'a ledger that cannot be read fires before the drift that it hides has cleared',
    series: { 'trueup_ledger_up{instance="a"}': '1x4 0x14 1x9', ...verdict('drift', '1x4 stale') },
    firing: { 7: ['TrueupDrift'], 8: ['TrueupDrift', 'TrueupLedgerDown'], 15: ['TrueupLedgerDown'], 20: [] },
  },
  {
    name: 'an input that does not answer fires',
    series: ofTwo('input_up', '1x4 0x9 1x9'),
    firing: { 7: [], 8: ['TrueupInputDown'], 15: [] },
  },
];

import { expect, test } from 'vitest';
import { intervalMs, overdueMs } from '../../cli/http/due.js';
import { load, refusal, yamlWith } from '../config/loading.js';

const HOUR = 3_600_000;

test.each([
  [undefined, '127.0.0.1', 9464],
  [8080, '127.0.0.1', 8080],
  ['${PORT}', '127.0.0.1', 81],
  ['0.0.0.0:9000', '0.0.0.0', 9000],
  ['localhost:0', 'localhost', 0],
  ['[::1]:65535', '::1', 65_535],
])('listen: %s is %s, port %d', (listen, host, port) => {
  expect(load(yamlWith({}, { http: { listen } }), { PORT: '81' }).http).toMatchObject({ host, port });
});

test.each([':9464', 'localhost', 'http://localhost:9464', '::1:9464', 65_536, -1, 80.5, true, [80]])(
  'listen: %j is refused',
  (listen) => {
    expect(refusal(yamlWith({}, { http: { listen } }))).toMatch(
      /^trueup.yaml:2: http.listen must be HOST:PORT, such as 0.0.0.0:9464/,
    );
  },
);

test('an empty http says what to write', () => {
  expect(refusal(`http:\n${yamlWith({})}`)).toMatch(/^trueup.yaml:1: http is empty. .*Write \{\} for 127.0.0.1:9464/);
});

test.each(['token: hunter2', 'token: hunter2 with spaces in it', 'token: 0123456789abcdef,hunter2'])(
  '%s is refused, and not quoted',
  (setting) => {
    const message = refusal(`http: { ${setting} }\n${yamlWith({})}`);
    expect(message).toMatch(/^trueup.yaml:1: http/);
    expect(message).not.toContain('hunter2');
  },
);

test('a cron pattern is not overdue in the hours that it leaves out', () => {
  const schedule = { cron: '0 9-17 * * 1-5', zone: 'Europe/Berlin' };
  const friday = Date.parse('2026-01-09T17:00:30+01:00');
  const monday = Date.parse('2026-01-12T09:00:00+01:00');
  expect([friday + HOUR, monday, monday + HOUR].map((now) => overdueMs(schedule, friday, now))).toEqual([0, 0, HOUR]);
  const gaps = [friday - HOUR, friday, monday, monday + 1, monday + HOUR].map((now) => intervalMs(schedule, now) / HOUR);
  expect(gaps).toEqual([1, 64, 64, 64, 1]);
  expect([HOUR / 2, 3 * HOUR].map((now) => overdueMs({ everyMs: HOUR }, 0, now))).toEqual([0, 2 * HOUR]);
});

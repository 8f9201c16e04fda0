import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { filesNamed, read } from './manual.js';

// A ledger that has a migration never runs it again, so an edit would reach new ledgers only. Add a file, and its line here.
const RELEASED = {
  'migrations/001-ledger.sql': '246829a5b810d291',
  'migrations/002-folds.sql': 'd8a8e6dfac8ae1c4',
  'migrations/003-audit-log.sql': '2c64ed6de9dcda98',
  'migrations/004-suspects.sql': 'dff85befd4816b3d',
  'migrations/005-corrections.sql': 'e62abc5327327b18',
  'migrations/006-events.sql': 'cb36271069d74aab',
  'migrations/007-schedules.sql': '4b00cbddfc60cdac',
  'migrations/008-sessions.sql': '4a588ed2c24e7060',
  'migrations/009-windows.sql': '1c37a2e6b7f1e590',
  'migrations/010-late-events.sql': '73e9c0e4680dbe79',
  'migrations/011-gauges.sql': '173a3db6ca9f86e6',
};

const checksumOf = (file: string) => createHash('sha256').update(read(file).replaceAll('\r\n', '\n')).digest('hex').slice(0, 16);

test('no released migration is edited, renamed or removed', () => {
  const files = filesNamed(/\.sql$/, 'migrations');
  expect(Object.fromEntries(files.map((file) => [file, checksumOf(file)]))).toEqual(RELEASED);
});

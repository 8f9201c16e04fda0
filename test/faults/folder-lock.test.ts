import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SILENT } from '../../runtime/log.js';
import { whyNoChdb } from '../../store/clickhouse/chdb.js';
import { openEmbeddedClickHouse } from '../../store/clickhouse/embedded.js';
import { openLocked } from '../../store/folder-lock.js';
import { openEmbeddedPostgres } from '../../store/postgres/embedded.js';
import { temporaryFolder } from '../servers/cleanup.js';

const isFree = (folder: string) => openLocked(folder, 'engine', (unlock) => Promise.resolve((unlock(), true)));

test('an embedded Postgres that fails to open leaves its folder free', async () => {
  const folder = join(temporaryFolder('embedded'), 'postgres');
  writeFileSync(folder, '');
  await expect(openEmbeddedPostgres(folder, SILENT)).rejects.toBeDefined();
  expect(await isFree(folder)).toBe(true);
});

test.skipIf(await whyNoChdb())('an embedded ClickHouse that fails to open leaves its folder free', async () => {
  const folder = join(temporaryFolder('embedded'), 'clickhouse');
  writeFileSync(folder, '');
  await expect(openEmbeddedClickHouse(folder)).rejects.toThrow('EEXIST');
  expect(await isFree(folder)).toBe(true);
});

import { repairPipeline, type RepairOrder } from '../../auditor/repair.js';
import type { InProcess } from '../product/in-process.js';
import type { Engine, Project } from '../product/project.js';
import { SINKS } from '../product/sinks.js';

/** Every way from a changelog to a table. */
export const PATHS = [
  ...(['retract', 'upsert'] as const).flatMap((changelog) => SINKS.map((sink) => ({ ...sink, changelog, isKeyed: true }))),
  ...SINKS.filter(({ mode }) => mode === 'sign').map((sink) => ({ ...sink, changelog: 'retract' as const, isKeyed: false })),
];

export const repair = (trueup: InProcess, order: Partial<RepairOrder> = {}, name = 'p') =>
  repairPipeline(trueup.context, trueup.pipeline(name), { causes: ['sink', 'job', 'late'], trigger: 'manual', ...order });

/** Changes the table `p` behind trueup's back. */
export function vandal(project: Project, engine: Engine) {
  const run = (postgres: string, clickhouse: string) =>
    project.query(engine, engine === 'postgres' ? postgres : `ALTER TABLE p ${clickhouse} SETTINGS mutations_sync = 2`);
  return {
    remove: (where: string) => run(`DELETE FROM p WHERE ${where}`, `DELETE WHERE ${where}`),
    edit: (set: string, where: string) => run(`UPDATE p SET ${set} WHERE ${where}`, `UPDATE ${set} WHERE ${where}`),
    /** With a hash that is no row's, or a version that no batch will reach. */
    insert(mode: string, columns: string, values: string) {
      const [names, own] = {
        'postgres upsert': ['', ''],
        'postgres sign': [', _sign, _row_hash', ', 1, gen_random_uuid()'],
        'clickhouse upsert': [', _version, _deleted', ', 9000000000000000000, 0'],
        'clickhouse sign': [', _sign, _row_hash', ', 1, rand64()'],
      }[`${engine} ${mode}`]!;
      return project.query(engine, `INSERT INTO p (${columns}${names}) SELECT ${values}${own}`);
    },
  };
}

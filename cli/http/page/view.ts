/** What is being looked at. It is all in the query, so that links hold under any prefix that a proxy gives the page. */
import { FINDING_CAUSES, type Finding } from '../../../store/ledger/audit-log.js';

export interface View {
  /** Without one, all of them. */
  readonly pipeline?: string;
  /** Without one, the latest verdict. */
  readonly run?: number;
  readonly cause?: Finding['cause'];
  /** Of the cause's findings, from 1. */
  readonly page?: number;
  readonly paused?: true;
  /** Has the browser ask for the token. */
  readonly login?: true;
}

/** Undefined if no link of the page could have led there. */
export function viewOf(query: URLSearchParams): View | undefined {
  const numberOf = (name: string): number | undefined =>
    query.has(name) ? Number(/^[1-9]\d{0,13}$/.exec(query.get(name) ?? '')?.[0]) : undefined;
  const [run, page] = [numberOf('run'), numberOf('page')];
  const cause = FINDING_CAUSES.find((it) => it === query.get('cause'));
  if ([run, page].includes(NaN) || (query.has('cause') && !cause)) return undefined;
  const [paused, login] = ['paused', 'login'].map((name) => query.has(name) || undefined);
  const pipeline = query.get('pipeline');
  return pipeline === null ? { paused, login } : { pipeline, run, cause, page: cause && page, paused, login };
}

export function linkTo(view: View): string {
  const given = Object.entries(view).filter(([, value]) => value !== undefined);
  const parts = given.map(([name, value]) => (value === true ? name : `${name}=${encodeURIComponent(String(value))}`));
  return parts.length > 0 ? `?${parts.join('&')}` : './';
}

/** What trueup relies on, whatever the user's profile says. A server is sent only the settings that its release knows. */
import type { Guard } from './clickhouse.js';
import { literal } from './quote.js';

export type Settings = Readonly<Record<string, string | number>>;

const NO_LIMIT = 2 ** 40;

/** A result is whole and fresh, and its values print one way. */
const READING: Settings = {
  ...Object.fromEntries(
    ['read', 'group_by', 'sort', 'result', 'timeout', 'distinct'].map((step) => [`${step}_overflow_mode`, 'throw']),
  ),
  limit: 0,
  offset: 0,
  extremes: 0,
  use_query_cache: 0,
  select_sequential_consistency: 1,
  date_time_output_format: 'simple',
  precise_float_parsing: 1,
  output_format_json_quote_64bit_integers: 0,
  output_format_tsv_crlf_end_of_line: 0,
  // The SQL that renders a row grows with every column, and every field of a nested one.
  max_query_size: 64 << 20,
  max_ast_elements: NO_LIMIT,
  max_expanded_ast_elements: NO_LIMIT,
};

export const SOURCE_SETTINGS: Settings = READING;

export function guardSettings({ timeoutMs, isUtc }: Guard): Settings {
  return {
    ...(isUtc && { session_timezone: 'UTC' }),
    // Without it, a subquery would look for `events` among the database's tables.
    enable_global_with_statement: 1,
    max_execution_time: timeoutMs / 1000,
    // Otherwise a query may be ended on a mere estimate.
    timeout_before_checking_execution_speed: 0,
    cancel_http_readonly_queries_on_client_close: 1,
    // Under 1 the query could have no SETTINGS of its own.
    readonly: 2,
  };
}

/** A user's statement has taken effect by the time that it returns. */
export const USER_SETTINGS: Settings = { async_insert: 0, mutations_sync: 2 };

export const TARGET_SETTINGS: Settings = {
  ...READING,
  ...USER_SETTINGS,
  // An audit drops its copy of the table, however large.
  max_table_size_to_drop: 0,
  final: 0,
  // Under these an empty aggregate would be NULL, or no row at all, and a fence that is NULL throws nothing.
  aggregate_functions_null_for_empty: 0,
  empty_result_for_aggregation_by_empty_set: 0,
  data_type_default_nullable: 0,
  enable_time_time64_type: 1,
  enable_variant_type: 1,
};

export const BLOCK_SETTINGS: Settings = {
  insert_deduplicate: 1,
  deduplicate_insert: 'enable',
  deduplicate_insert_select: 'enable_even_for_bad_queries',
  deduplicate_blocks_in_dependent_materialized_views: 1,
  materialized_views_ignore_errors: 0,
  insert_null_as_default: 0,
  // A partition key is worked out in the server's zone.
  session_timezone: '',
  // A block is sent a bounded number of partitions at a time.
  max_partitions_per_insert_block: 0,
  replace_running_query: 0,
  // A token stands for one block. Split another way on a retry, some of the rows would land twice.
  max_insert_block_size: NO_LIMIT,
  max_insert_block_size_bytes: 0,
  min_insert_block_size_rows: NO_LIMIT,
  min_insert_block_size_bytes: NO_LIMIT,
  max_insert_threads: 1,
  // The block is netted already.
  optimize_on_insert: 0,
};

/** Which of the settings a server has, and which this user may change. It gives one row, since the profile may set a `limit`. */
export function knownSettingsQuery(...all: Settings[]): string {
  const names = all.flatMap((settings) => Object.keys(settings));
  return `SELECT groupArray(name) AS known, groupArrayIf(name, NOT readonly) AS changeable FROM system.settings WHERE name IN (${names.map(literal).join(', ')})`;
}

export function only(settings: Settings, names: readonly string[]): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => names.includes(name)));
}

export function assignments(settings: Settings): string {
  return Object.entries(settings)
    .map(([name, value]) => `${name} = ${typeof value === 'string' ? literal(value) : value}`)
    .join(', ');
}

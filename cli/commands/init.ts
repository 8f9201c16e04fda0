import { dirname, parse, relative, resolve } from 'node:path';
import { isAvro } from '../../changelog/format.js';
import type { Engine, Input } from '../../changelog/pipeline.js';
import { Refusal } from '../../runtime/faults.js';
import type { Log } from '../../runtime/log.js';
import { counted } from '../../runtime/words.js';
import { limitsOf } from '../../store/tables.js';
import { loadConfig, type Config } from '../config/load.js';
import { judgePipelineName } from '../config/names.js';
import { choose } from '../context.js';
import { EXIT, type Exit } from '../exit.js';
import { openConfigFile } from '../init/config-file.js';
import { readDdl, type Ddl } from '../init/ddl.js';
import { bareName, draftOfDdl, draftsOf, type TableDraft } from '../init/drafts.js';
import { lookAt, tryOut } from '../init/look.js';
import { GUESS, renderPipeline, spellInput } from '../init/render.js';
import { kafkaSection, registrySection, type Section } from '../init/servers.js';
import { harmless, print } from '../output.js';

export interface InitOptions {
  readonly topic?: string;
  readonly brokers?: string;
  readonly file?: string;
  readonly kcat?: string;
  readonly ddl?: string;
  readonly table?: string;
  readonly engine: Engine;
  readonly registry?: string;
  readonly sample: number;
}

const PROBE = 'trueup_init';

function inputOf({ topic, file, kcat }: InitOptions, ddl: Ddl | undefined, folder: string): Input {
  const path = file ?? kcat;
  if ([topic, file, kcat].filter((it) => it !== undefined).length > 1)
    throw new Refusal('Give only one of --topic, --file and --kcat.');
  if (path !== undefined) {
    const near = relative(folder, path);
    return { kind: file === undefined ? 'kcat' : 'file', path: near.startsWith('../..') ? resolve(path) : near };
  }
  const name = topic ?? ddl?.table.options.get('topic');
  if (name !== undefined && (topic !== undefined || /^[\w.-]+$/.test(name))) return { kind: 'topic', topic: name };
  const lack = ddl ? `${ddl.place}: The table does not name one topic. ` : '';
  throw new Refusal(
    `${lack}Say what to read: --topic TOPIC --brokers HOST:PORT, --file FILE or --kcat FILE${ddl ? '' : ', or --ddl FILE'}.`,
  );
}

function namesOf(drafts: readonly TableDraft[], given: string | undefined, fallback: string): string[] {
  const bare = drafts.map(({ table }) => table && bareName(table));
  return drafts.map(({ table }, d) => {
    if (given !== undefined && drafts.length === 1) return given;
    const own = bare.filter((name) => name === bare[d]).length > 1 ? table : bare[d];
    return ([given, own].filter(Boolean).join('_') || fallback).replace(/\W/g, '_').slice(0, 48) || 'pipeline';
  });
}

export async function init(file: string, name: string | undefined, options: InitOptions, log: Log): Promise<Exit> {
  const { engine, sample: size } = options;
  const problem = name === undefined ? undefined : judgePipelineName(name);
  if (problem) throw new Refusal(`The pipeline ${problem}.`);
  const existing = openConfigFile(file);
  const ddl = options.ddl === undefined ? undefined : readDdl(options.ddl, options.table, options.topic);
  const input = inputOf(options, ddl, dirname(resolve(file)));
  // A DDL's own brokers are often those of production, or of a network that is out of reach here.
  const isSampled = [options.topic, options.brokers, options.file, options.kcat].some((it) => it !== undefined);

  const settings = ddl?.table.options ?? new Map<string, string>();
  const kafka = input.kind === 'topic' && !existing.has('kafka') ? kafkaSection(options.brokers, settings) : undefined;
  const registry = existing.has('schema_registry') ? undefined : registrySection(options.registry, settings);
  if (input.kind === 'topic' && !kafka && !existing.has('kafka'))
    throw new Refusal('Say where the topic is, with --brokers HOST:PORT.');
  const present = (...sections: (Section | undefined)[]): Section[] => sections.filter((it) => it !== undefined);
  const variables = present(kafka, registry).flatMap((section) => Object.entries(section.variables));
  const standIn = (variable: string): string => (kafka && variable in kafka.variables ? 'unset:1' : 'http://unset');
  const env = {
    ...Object.fromEntries(variables.map(([key, value]) => [key, value ?? (isSampled ? undefined : standIn(key))])),
    ...process.env,
  };

  function load(text: string): Config {
    const config = loadConfig(file, env, text);
    const hostOf = (address: string): string => address.trim().replace(/^\w+:\/\/(.*@)?|\/.*$/g, '');
    const isOther = (given: string | undefined, own: readonly string[] | undefined): boolean =>
      given !== undefined && own !== undefined && !given.split(/[,;]/).some((it) => own.map(hostOf).includes(hostOf(it)));
    if (!kafka && isOther(options.brokers, config.kafka?.brokers)) {
      throw new Refusal(`${file} has other brokers. Leave --brokers out to use them, or name another file with --config.`);
    }
    if (!registry && isOther(options.registry, config.registry && [config.registry.url])) {
      throw new Refusal(
        `${file} has another schema registry. Leave --registry out to use it, or name another file with --config.`,
      );
    }
    return config;
  }

  const probeLines = `{ from: ${spellInput(input)}, format: json, changelog: retract, columns: { c: STRING }, into: { engine: ${engine}, table: ${PROBE} } }`;
  const probing = load(existing.with(present(kafka, registry), [`${PROBE}: ${probeLines}`]));
  const look = isSampled ? await lookAt(probing, choose(probing, [PROBE])[0], input, size, log) : undefined;
  const seen = look?.sample.records.length ? look : undefined;
  const drafts = seen
    ? draftsOf(seen, ddl, options.table, limitsOf({ engine, table: '', mode: 'sign' }))
    : ddl && [draftOfDdl(ddl)];
  if (!drafts)
    throw new Refusal("The input has no records yet. Run init when it has, or give the job's CREATE TABLE with --ddl FILE.");

  const names = namesOf(drafts, name, ddl?.table.name ?? (input.kind === 'topic' ? input.topic : parse(input.path).name));
  const taken = names.find((it) => existing.has('pipelines', it));
  if (taken) throw new Refusal(`${file} already has a pipeline ${taken}, which is left as it is. Give init another name.`);
  const lines = drafts.flatMap(({ draft }, d) => {
    const from =
      seen?.isLate && draft.changelog.value !== 'upsert' ? { ...seen.from, start: 'earliest' as const } : (seen?.from ?? input);
    return [...(d > 0 ? [''] : []), ...renderPipeline(names[d], from, draft, engine)];
  });
  const needsRegistry = drafts.some(({ draft }) => isAvro(draft.format.value));
  if (needsRegistry && !probing.registry)
    throw new Refusal('The format is Avro, whose schemas are in a registry. Name it with --registry URL.');
  const sections = present(kafka, needsRegistry ? registry : undefined);
  const text = existing.with(sections, lines);
  const config = load(text);
  for (const pipeline of seen ? choose(config, names) : []) {
    for (const warning of await tryOut(config, pipeline, size, log)) log.child({ pipeline: pipeline.name }).warn(warning);
  }
  existing.save(text);

  const unset = sections.flatMap((section) => Object.keys(section.variables)).filter((key) => !process.env[key]);
  const guesses = lines.filter((line) => line.includes(`# ${GUESS}`)).length;
  const summaries = drafts.flatMap(({ draft: { format, changelog, key, columns, notes } }, d) => [
    `  ${names[d]}: ${format.value.type}, ${changelog.value}, ${counted(columns.length, 'column')}, key [${key.value.join(', ')}]`,
    ...notes.filter((note) => note.startsWith('WARNING')).map((note) => `  ${note}`),
  ]);
  await print(
    [
      `${existing.isNew ? 'Wrote' : 'Added to'} ${file}, from ${seen ? counted(seen.sample.records.length, 'record') : 'the DDL alone'}:`,
      ...summaries,
      ...(guesses > 0 ? [`Check the ${counted(guesses, 'line')} marked ${GUESS}.`] : []),
      ...(unset.length > 0 ? [`Set ${unset.join(', ')} in the environment.`] : []),
      `Then: trueup run --once${file === 'trueup.yaml' ? '' : ` --config ${file}`}`,
    ].map(harmless),
  );
  return EXIT.done;
}

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadConfig } from '../../cli/config/load.js';
import { COMPOSE } from '../servers/compose.js';

interface Service {
  image?: string;
  build?: { context: string };
  entrypoint?: string[];
  environment: Record<string, string>;
  healthcheck?: { test: string[] };
  depends_on?: Record<string, { condition: string }>;
  ports?: { host_ip?: string; published: string; target: number }[];
  volumes?: { type: string; source: string; target: string; read_only?: boolean }[];
}

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PINNED = /^[a-z]+(\/[a-z]+)?:v?\d+\.\d+/;
const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');

function resolved(env: Record<string, string> = {}): Record<string, Service> {
  const [program, ...args] = COMPOSE!;
  const options = { cwd: ROOT, env: { PATH: process.env.PATH, HOME: process.env.HOME, ...env }, encoding: 'utf8' } as const;
  const file = ['--file=docker-compose.yml', '--env-file=/dev/null'];
  return JSON.parse(execFileSync(program, [...args, ...file, 'config', '--format=json'], options)).services;
}

const bindsOf = ({ volumes = [] }: Service) => volumes.filter(({ type }) => type === 'bind');

/** The text of each mounted file, by its path in the container. */
function filesOf(service: Service): Map<string, string> {
  const files = new Map<string, string>();
  for (const { source, target } of bindsOf(service)) {
    const names = statSync(source).isFile() ? [''] : readdirSync(source, { recursive: true, encoding: 'utf8' });
    for (const name of names.filter((it) => statSync(join(source, it)).isFile()))
      files.set(join(target, name), readFileSync(join(source, name), 'utf8'));
  }
  return files;
}

const portsOf = (services: Record<string, Service>) =>
  Object.entries(services).flatMap(([name, { ports = [] }]) => ports.map((it) => `${name} ${it.host_ip}:${it.published}`));

describe.runIf(COMPOSE)('docker-compose.yml, as Compose resolves it', () => {
  let services: Record<string, Service>;
  beforeAll(() => void (services = resolved()));

  test('every image is pinned, or built here', () => {
    for (const [name, { image, build }] of Object.entries(services)) {
      if (['trueup', 'producer'].includes(name)) expect([image, relative(ROOT, build!.context)]).toEqual([undefined, '']);
      else expect(image).toMatch(PINNED);
    }
  });

  test('every service that keeps running has a health check, and none starts before what it needs is ready', () => {
    expect(Object.keys(services).filter((name) => !services[name].healthcheck?.test)).toEqual(['reader']);
    const waits = Object.entries(services).flatMap(([name, { depends_on = {} }]) =>
      Object.entries(depends_on).map(([other, { condition }]) => `${name} ${other} ${condition}`),
    );
    expect(waits.sort()).toEqual([
      'grafana prometheus service_healthy',
      'grafana reader service_completed_successfully',
      'producer kafka service_healthy',
      'reader trueup service_healthy',
      'trueup clickhouse service_healthy',
      'trueup postgres service_healthy',
      'trueup producer service_healthy',
    ]);
  });

  test('ports are on loopback, also when they are moved', () => {
    expect(portsOf(services)).toEqual(['grafana 127.0.0.1:3000', 'prometheus 127.0.0.1:9090', 'trueup 127.0.0.1:9464']);
    const moved = resolved({ GRAFANA_PORT: '1', PROMETHEUS_PORT: '2', TRUEUP_PORT: '3' });
    expect(portsOf(moved)).toEqual(['grafana 127.0.0.1:1', 'prometheus 127.0.0.1:2', 'trueup 127.0.0.1:3']);
  });

  test('the input, the ledger and the tables are all kept, since the loss of one would halt the pipelines', () => {
    const kept = (name: string) => services[name].volumes?.find(({ type }) => type === 'volume')?.target;
    expect(['kafka', 'postgres', 'clickhouse'].map(kept)).toEqual([
      services.kafka.environment.KAFKA_LOG_DIRS,
      '/var/lib/postgresql/data',
      '/var/lib/clickhouse',
    ]);
  });

  test('what is mounted exists and is read-only, and each file that a service names is mounted', () => {
    expect(Object.values(services).flatMap(bindsOf)).toEqual(Array(5).fill(expect.objectContaining({ read_only: true })));
    const named = {
      producer: services.producer.entrypoint!.at(-1),
      trueup: join([...read('Dockerfile').matchAll(/^WORKDIR (.*)/gm)].at(-1)![1], 'trueup.yaml'),
      reader: services.reader.entrypoint!.find((it) => it.endsWith('.sql')),
      prometheus: '/etc/prometheus/prometheus.yml',
      grafana: services.grafana.environment.GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH,
    };
    for (const [name, path] of Object.entries(named)) expect([...filesOf(services[name]).keys()]).toContain(path);
  });

  test("trueup takes its configuration with the service's variables, and Prometheus and the health check find it", () => {
    const { trueup, producer, kafka, prometheus } = services;
    const { stores, http, pipelines, ...config } = loadConfig(bindsOf(trueup)[0].source, trueup.environment);
    const { POSTGRES_USER, POSTGRES_PASSWORD, POSTGRES_DB } = services.postgres.environment;
    const { CLICKHOUSE_USER, CLICKHOUSE_PASSWORD } = services.clickhouse.environment;
    expect(stores.postgres).toBe(`postgres://${POSTGRES_USER}:${POSTGRES_PASSWORD}@postgres:5432/${POSTGRES_DB}`);
    expect(stores.clickhouse).toBe(`http://${CLICKHOUSE_USER}:${CLICKHOUSE_PASSWORD}@clickhouse:8123/default`);
    expect(config.kafka?.brokers).toEqual([producer.environment.KAFKA]);
    expect(kafka.environment.KAFKA_ADVERTISED_LISTENERS).toBe(`PLAINTEXT://${producer.environment.KAFKA}`);
    expect(pipelines[0].from).toMatchObject({ topic: `${producer.environment.PREFIX}.shop-sales` });

    expect(http).toMatchObject({ host: '0.0.0.0', port: trueup.ports![0].target });
    expect(read('docs/compose.md')).toContain(`\`${http!.token}\``);
    expect(trueup.healthcheck!.test.join(' ')).toContain(`:${http!.port}/readyz`);
    const [job] = parse(filesOf(prometheus).get('/etc/prometheus/prometheus.yml')!).scrape_configs;
    expect(job.static_configs).toEqual([{ targets: [`trueup:${http!.port}`] }]);
  });

  test("Grafana has every variable that its data sources use, and logs in where the reader's role is made", () => {
    const { grafana, reader } = services;
    const text = filesOf(grafana).get('/etc/grafana/provisioning/datasources/trueup.yml')!;
    const used = new Set(text.match(/(?<=\$\{?)[A-Z_]+/g));
    expect(used).toEqual(new Set(Object.keys(grafana.environment).filter((name) => !name.startsWith('GF_'))));

    const { PGHOST, PGUSER, PGPASSWORD, PGDATABASE } = reader.environment;
    expect(services.trueup.environment.DATABASE_URL).toBe(`postgres://${PGUSER}:${PGPASSWORD}@${PGHOST}:5432/${PGDATABASE}`);
    expect(grafana.environment).toMatchObject({ TRUEUP_LEDGER_HOST: `${PGHOST}:5432`, TRUEUP_LEDGER_DATABASE: PGDATABASE });
    expect(reader.entrypoint).toContain(`ALTER ROLE trueup_reader PASSWORD '${grafana.environment.TRUEUP_READER_PASSWORD}'`);
  });
});

test("the image has one pinned Node, does not run as root, and has the producer's library", () => {
  const dockerfile = read('Dockerfile');
  const { bin, dependencies } = JSON.parse(read('package.json'));
  expect(dockerfile.match(/(?<=^FROM )\S+/gm)).toEqual([expect.stringMatching(PINNED), 'base', 'base']);
  const last = dockerfile.slice(dockerfile.lastIndexOf('\nFROM '));
  expect(last.match(/^USER .*/gm)).toEqual(['USER 1000:1000']);
  expect(last).toContain(`/opt/trueup/${bin.trueup} `);
  expect(dependencies).toHaveProperty('kafkajs');
});

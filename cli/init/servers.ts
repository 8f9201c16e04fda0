/** The settings for Kafka and the registry, from the flags and the DDL. A secret goes into a variable, never into the text. */
import { unescape } from 'node:querystring';
import { yamlList, yamlText } from '../../changelog/sample/settings.js';
import { Refusal } from '../../runtime/faults.js';
import { registryRoot } from '../../source/registry/settings.js';

export interface Section {
  readonly name: 'kafka' | 'schema_registry';
  readonly lines: readonly string[];
  /** The variables that the lines name, with their values as far as they are known. */
  readonly variables: Readonly<Record<string, string | undefined>>;
}

type Options = ReadonlyMap<string, string>;

/** Jobs are often templates, and their variables serve here too. */
const variableIn = (text: string): string | undefined => /^\$\{([A-Za-z_]\w*)\}$/.exec(text)?.[1];

export function kafkaSection(given: string | undefined, options: Options): Section | undefined {
  const brokers = given ?? options.get('properties.bootstrap.servers');
  if (brokers === undefined) return undefined;
  const variable = variableIn(brokers);
  const addresses = brokers.split(/[,;]/).map((address) => address.trim().replace(/^\w+:\/\//, ''));
  const lines = [`brokers: ${variable ? brokers : yamlList(addresses)}`];
  const variables: Record<string, string | undefined> = variable ? { [variable]: undefined } : {};
  const protocol = options.get('properties.security.protocol')?.toUpperCase() ?? '';
  if (protocol.endsWith('SSL')) lines.push('tls: true # for an authority or a certificate of your own: { ca, cert, key }');
  if (protocol.startsWith('SASL')) {
    const mechanism = options.get('properties.sasl.mechanism') ?? 'GSSAPI';
    lines.push('sasl:', `  mechanism: ${yamlText(mechanism.toLowerCase())}`);
    for (const part of ['username', 'password']) {
      const name = `KAFKA_${part.toUpperCase()}`;
      const value = new RegExp(`\\b${part}\\s*=\\s*"([^"\\\\]+)"`).exec(options.get('properties.sasl.jaas.config') ?? '')?.[1];
      lines.push(`  ${part}: \${${name}}`);
      variables[name] = value && !variableIn(value) ? value : undefined;
    }
  }
  return { name: 'kafka', lines, variables };
}

export function registrySection(given: string | undefined, options: Options): Section | undefined {
  const option = (name: RegExp): string | undefined =>
    [...options].find(([key]) => key.includes('avro-confluent.') && name.test(key))?.[1];
  const written = given ?? option(/\.url$/);
  if (written === undefined) return undefined;
  const variable = variableIn(written);
  const url = URL.canParse(written) ? new URL(written) : undefined;
  const root = url && /^https?:$/.test(url.protocol) ? registryRoot(url) : undefined;
  if (!variable && root === undefined) {
    throw new Refusal('Give --registry a URL such as http://localhost:8081, with any password percent-encoded.');
  }
  const lines = [`url: ${root === undefined ? written : yamlText(root)}`];
  const variables: Record<string, string | undefined> = variable ? { [variable]: undefined } : {};
  const [name, ...secret] = url?.username
    ? [url.username, url.password].map(unescape)
    : (option(/\.user-info$/)?.split(':') ?? []);
  const token = option(/\.token$/);
  const login = name ? { username: name, password: secret.join(':') } : token ? { token } : {};
  for (const [part, value] of Object.entries<string | undefined>(login)) {
    lines.push(`${part}: \${REGISTRY_${part.toUpperCase()}}`);
    variables[`REGISTRY_${part.toUpperCase()}`] = value && !variableIn(value) ? value : undefined;
  }
  return { name: 'schema_registry', lines, variables };
}

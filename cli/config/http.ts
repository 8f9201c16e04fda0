/** The settings of the server that `run` starts. */
import * as z from 'zod';
import { section } from './sections.js';

const LOOPBACK = '127.0.0.1';
const DEFAULT_PORT = 9464;
const SHORTEST_TOKEN = 16;
const ADDRESS = /^(?:([\w.-]+):|\[([\da-f:.]+)\]:)?(\d{1,5})$/i;
const LISTEN = `must be HOST:PORT, such as 0.0.0.0:${DEFAULT_PORT} for every interface, or only a port for loopback`;
const TOKEN = `must be at least ${SHORTEST_TOKEN} characters of ASCII with no space, such as "openssl rand -hex 16" prints`;

export interface HttpSettings {
  /** An IPv6 address has no brackets. */
  readonly host: string;
  readonly port: number;
  readonly token?: string;
  /** Where `listen` is written, as "trueup.yaml:9". */
  readonly whereIs: string;
}

const listen = z.union([z.string(), z.number()], LISTEN).transform((given, context) => {
  const [, name, ipv6, port]: (string | undefined)[] = ADDRESS.exec(String(given)) ?? [];
  if (Number(port) <= 65_535) return { host: name ?? ipv6 ?? LOOPBACK, port: Number(port) };
  context.addIssue({ code: 'custom', message: LISTEN });
  return z.NEVER;
});

export const HTTP = section({
  listen: listen.prefault(`${LOOPBACK}:${DEFAULT_PORT}`).describe('Where to listen: HOST:PORT, or a port on loopback'),
  token: z
    .string(TOKEN)
    .regex(new RegExp(`^[!-~]{${SHORTEST_TOKEN},}$`), TOKEN)
    .optional()
    .describe("What the status page asks for before it shows rows' values, best given as ${VAR}"),
});

export interface RegistrySettings {
  /** With no credentials in it, and no slash at its end. */
  readonly url: string;
  /** The value of the Authorization header. */
  readonly authorization?: string;
  readonly requestTimeoutMs: number;
}

/** The URL as `RegistrySettings` has it. Undefined if it is a list, has a query, or could show a part of its password. */
export function registryRoot({ origin, host, pathname, search, hash }: URL): string | undefined {
  // A / ? or # in a password ends the host there, and the rest of the password would be shown as a path.
  if (search || hash || /[@,]/.test(host + pathname)) return undefined;
  return origin + pathname.replace(/\/+$/, '');
}

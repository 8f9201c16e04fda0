export interface RegistrySettings {
  /** With no credentials in it, and no slash at its end. */
  readonly url: string;
  /** The value of the Authorization header. */
  readonly authorization?: string;
  readonly requestTimeoutMs: number;
}

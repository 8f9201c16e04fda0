// The parts of kafkajs 2.2.4 that its public types leave out. They are why its version is pinned.

declare module 'kafkajs/src/protocol/requests/index.js' {
  export type Versions = Record<number, { minVersion: number; maxVersion: number } | undefined>;

  export interface Exchange<Answer> {
    request: { apiKey: number; apiVersion: number; apiName: string; encode(): Promise<unknown> };
    /** `parse` is where kafkajs throws for an answer's error codes. */
    response: { decode(payload: Buffer): Answer | Promise<Answer>; parse(answer: Answer): Answer };
  }

  interface Coded {
    errorCode: number;
  }
  interface Member {
    groupId: string;
    memberId: string;
  }

  /** For each request, its arguments and its answer. 64-bit integers come back as strings. */
  export interface Requests {
    ApiVersions: [object, Coded & { apiVersions: { apiKey: number; minVersion: number; maxVersion: number }[] }];
    SaslHandshake: [{ mechanism: string }, Coded & { enabledMechanisms: string[] }];
    ListOffsets: [
      { isolationLevel: number; topics: { topic: string; partitions: { partition: number; timestamp: number }[] }[] },
      { responses: { partitions: (Coded & { partition: number; offset: string })[] }[] },
    ];
    DescribeConfigs: [
      { resources: { type: number; name: string; configNames: string[] }[] },
      { resources: (Coded & { configEntries: { configName: string; configValue: string | null }[] })[] },
    ];
    GroupCoordinator: [{ groupId: string; coordinatorType: number }, Coded & { coordinator: { host: string; port: number } }];
    JoinGroup: [
      Member & {
        sessionTimeout: number;
        rebalanceTimeout: number;
        protocolType: string;
        groupProtocols: { name: string; metadata: Buffer }[];
      },
      Coded & {
        generationId: number;
        leaderId: string;
        memberId: string;
        members: { memberId: string; memberMetadata: Buffer }[];
      },
    ];
    SyncGroup: [
      Member & { generationId: number; groupAssignment: { memberId: string; memberAssignment: Buffer }[] },
      Coded & { memberAssignment: Buffer },
    ];
    Heartbeat: [Member & { groupGenerationId: number }, Coded];
    LeaveGroup: [Member, Coded];
    OffsetCommit: [
      Member & { groupGenerationId: number; topics: { topic: string; partitions: { partition: number; offset: number }[] }[] },
      { responses: { partitions: Coded[] }[] },
    ];
  }

  const protocol: {
    requests: {
      [Name in keyof Requests]: {
        versions: string[];
        protocol(choice: { version: number }): (args: Requests[Name][0]) => Exchange<Requests[Name][1]>;
      };
    };
  };
  export default protocol;
}

declare module 'kafkajs/src/protocol/requests/apiKeys.js' {
  import type { Requests } from 'kafkajs/src/protocol/requests/index.js';

  const apiKeys: Record<keyof Requests | 'Fetch' | 'Metadata', number>;
  export default apiKeys;
}

declare module 'kafkajs/src/protocol/encoder.js' {
  export default class Encoder {
    writeBuffer(bytes: Buffer): this;
  }
}

declare module 'kafkajs/src/protocol/error.js' {
  const errors: { errorCodes: { type: string; code: number; retriable: boolean; message: string }[] };
  export default errors;
}

declare module 'kafkajs/src/consumer/assignerProtocol.js' {
  const consumerProtocol: Pick<typeof import('kafkajs').AssignerProtocol, 'MemberMetadata' | 'MemberAssignment'>;
  export default consumerProtocol;
}

declare module 'kafkajs/src/network/connection.js' {
  import type { Exchange, Versions } from 'kafkajs/src/protocol/requests/index.js';
  import type { Socket } from 'node:net';

  export default class Connection {
    constructor(options: {
      host: string;
      port: number;
      clientId: string;
      logger: object;
      sasl: object | undefined;
      socketFactory: (options: { onConnect: () => void }) => Socket;
      connectionTimeout: number;
      requestTimeout: number;
      enforceRequestTimeout: boolean;
    });
    requestQueue: {
      pending: unknown[];
      scheduleCheckPendingRequests: () => void;
      fulfillRequest(response: { correlationId: number; payload: Buffer; size: number }): void;
      destroy(): void;
    };
    /** How long the broker honours a login, or 0 for ever, and how long before its end it is renewed. In milliseconds. */
    sessionLifetime: { toNumber(): number };
    reauthenticationThreshold: number;
    send: <Answer>(exchange: Exchange<Answer>) => Promise<Answer>;
    connect(): Promise<unknown>;
    authenticate(): Promise<void>;
    setVersions(versions: Versions): void;
    setSupportAuthenticationProtocol(isSupported: boolean): void;
  }
}

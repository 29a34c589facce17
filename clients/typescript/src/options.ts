import { Console } from "node:console";
import type { SecureContextOptions } from "node:tls";
import type { Callbacks } from "./notices.js";

/** A value of the sidecar's `--ordering`. */
export type Ordering = "partition" | "key" | "none";

/** `console` fits, and so do the loggers of pino and winston. */
export interface Logger {
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

export interface ConnectionOptions {
  /** The sidecar's `--grpc-listen`, as HOST:PORT or unix:PATH. Default: KAFKA_SIDECAR_ADDRESS, or 127.0.0.1:7070. */
  address?: string;
  /** Default: KAFKA_SIDECAR_SUBSCRIPTION, or the sidecar's only one, or "default". */
  subscription?: string;
  /**
   * A file whose first token the sidecar's `--api-token-file` holds too. It is read again for
   * each call. Default: KAFKA_SIDECAR_TOKEN_FILE.
   */
  tokenFile?: string;
  /** For a sidecar that serves TLS. `servername` is the name in its certificate, if the address has another. */
  tls?: SecureContextOptions & { servername?: string };
}

export interface ConsumeOptions extends ConnectionOptions, Callbacks {
  /** Aborting it lets running handlers finish, sends their verdicts, and gives back the other records. */
  signal?: AbortSignal;
  /** Gets failures, and changes of the connection. Default: standard error. */
  logger?: Logger;
  /** How many handlers may run at once. In partition order a partition never has more than one. Default: 16. */
  concurrency?: number;
  /** The weakest ordering that the handler works with. A sidecar with a weaker one is an error at once. */
  requireOrdering?: Ordering;
  /** The most records to hold, running or waiting. Default and ceiling: the sidecar's `--max-in-flight`. */
  maxInFlight?: number;
  /** The largest batch to accept. A record that is larger fails in the sidecar. Default: 1 GiB. */
  maxMessageBytes?: number;
  /**
   * The time for one record or callback, during which the client extends the sidecar's `--ack-deadline`.
   * After it the record's signal is aborted, and an error counts as an attempt. Default: one hour.
   */
  handlerTimeoutMs?: number;
  /** How long a stop waits for running handlers before it aborts their signals. Default: 20 seconds. */
  stopTimeoutMs?: number;
}

/** The options that are not about the connection, checked and with their defaults. */
export interface Settings {
  logger: Logger;
  concurrency: number;
  requireOrdering: Ordering | undefined;
  maxInFlight: number;
  maxMessageBytes: number;
  handlerTimeoutMs: number;
  stopTimeoutMs: number;
}

const MAX_INT32 = 2 ** 31 - 1;

export function settingsOf(options: ConsumeOptions): Settings {
  const { requireOrdering } = options;
  if (requireOrdering !== undefined && !["partition", "key", "none"].includes(requireOrdering)) {
    throw new RangeError(`requireOrdering is ${JSON.stringify(requireOrdering)}; give "partition", "key" or "none"`);
  }
  return {
    logger: options.logger ?? standardError(),
    requireOrdering,
    concurrency: count("concurrency", options.concurrency ?? 16, 1),
    maxInFlight: count("maxInFlight", options.maxInFlight ?? 0, 0),
    maxMessageBytes: count("maxMessageBytes", options.maxMessageBytes ?? 2 ** 30, 1024),
    handlerTimeoutMs: duration("handlerTimeoutMs", options.handlerTimeoutMs ?? 3_600_000),
    stopTimeoutMs: duration("stopTimeoutMs", options.stopTimeoutMs ?? 20_000),
  };
}

export function count(name: string, value: number, least: number): number {
  if (Number.isInteger(value) && value >= least && value <= MAX_INT32) return value;
  throw new RangeError(`${name} is ${describe(value)}; give a whole number from ${least} to ${MAX_INT32}`);
}

function duration(name: string, value: number): number {
  if (typeof value === "number" && value > 0) return value;
  throw new RangeError(`${name} is ${describe(value)}; give a number of milliseconds above 0`);
}

function describe(value: unknown): string {
  return typeof value === "number" ? String(value) : `of type ${typeof value}`;
}

function standardError(): Logger {
  const output = new Console(process.stderr);
  const write = (message: string): void => output.log("kafka-sidecar: %s", message);
  return { info: write, warn: write, error: write };
}

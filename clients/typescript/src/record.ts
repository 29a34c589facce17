import { types } from "node:util";
import type { Output } from "./output.js";

/**
 * Does the app's work on one record. Several run at once, as far as the sidecar's ordering allows.
 *
 * Returning, or resolving the returned promise, acknowledges the record. An error has it retried, and
 * `RejectError`, `RetryError` and `UnavailableError` ask for something else. The error's message is
 * logged, and shows in the sidecar's status and on a dead letter, so keep payloads and secrets out of it.
 */
export type Handler = (record: KafkaRecord) => unknown;

/**
 * One Kafka record. Its fields are getters that decode on demand, so `{ ...record }` copies none.
 * Its buffers share memory with the rest of their batch: copy one that you keep for long.
 */
export interface KafkaRecord {
  readonly topic: string;
  readonly partition: number;
  readonly offset: bigint;
  /** The idempotency key: the same on every attempt, pod and redrive. */
  readonly id: string;
  /** From 1. A crash or an outage spends no attempt, so 1 does not prove a first delivery. */
  readonly attempt: number;
  readonly timestamp: Date | undefined;
  /** Null differs from empty. */
  readonly key: Buffer | null;
  /** Null for a tombstone. */
  readonly value: Buffer | null;
  /** In the producer's order. A key may repeat. */
  readonly headers: readonly Header[];
  /** The W3C context of the sidecar's span for this delivery, or else the record's own header. */
  readonly traceparent: string | undefined;
  /** What the sidecar decoded the key by. The key is JSON then. */
  readonly keySchema: Schema | undefined;
  /** What the sidecar decoded the value by. The value is JSON then. */
  readonly valueSchema: Schema | undefined;
  /** Under `--undecodable pass`, why the key or the value is not decoded. */
  readonly decodeError: string | undefined;
  /** Whether `sidecar dlq redrive` has sent the record. */
  readonly redriven: boolean;
  /** Whether `sidecar replay` has sent the record. */
  readonly replayed: boolean;
  /** Aborted when the partition is gone, and at the handler time-out and the stop time-out. */
  readonly signal: AbortSignal;

  /** Returns the value of the last header with the key, or undefined if there is none. */
  header(key: string): Buffer | null | undefined;
  /** Parses the value, without checking it against `T`. The error quotes nothing of the value. */
  json<T = unknown>(): T;
  /**
   * Adds an output to the record's ack. It is written only if the handler succeeds, and the commit
   * passes the record only once it is durable. With the sidecar's `--exactly-once` it appears once.
   */
  emit(output: Output): void;
}

export interface Header {
  /** The name, with U+FFFD in place of bytes that are not UTF-8. */
  key: string;
  value: Buffer | null;
  /** The name's exact bytes, if they are not UTF-8. */
  rawKey?: Buffer;
}

/** A schema of the registry. */
export interface Schema {
  /** 0 if the record names the schema by GUID and the registry gives no id. */
  id: number;
  /** AVRO, PROTOBUF or JSON. */
  type: string;
  /** The full name of the Avro type or the Protobuf message, or the JSON Schema's title. */
  name: string;
  /** Empty unless the record names the schema by it. */
  guid: string;
}

export function checkHandler(handler: Handler): void {
  if (typeof handler !== "function") {
    throw new TypeError("the handler is no function; give it first, and the options second");
  }
  // Calling one runs none of its code, so every record would be acknowledged unhandled.
  if (types.isGeneratorFunction(handler)) {
    throw new TypeError("the handler is a generator; write a plain or async function, and use record.emit for outputs");
  }
}

import { types } from "node:util";
import { create } from "@bufbuild/protobuf";
import * as api from "./api.js";
import { count } from "./options.js";

/** A string stands for its UTF-8. Null differs from empty. */
export type Bytes = string | Uint8Array | null;

/** A list keeps its order and may repeat a key. A record's own `headers` fit. */
export type OutputHeaders = Record<string, Bytes> | readonly { key: string; value: Bytes; rawKey?: Uint8Array }[];

/** A record for the sidecar to write. It has a `value`, or `json` to make one from. */
export type Output = {
  /** One that the sidecar's `--publish-topic` allows. */
  topic: string;
  key?: Bytes;
  headers?: OutputHeaders;
  /** Default: the one that Java's producer picks for the key. */
  partition?: number;
} & ({ value: Bytes; json?: never } | { json: unknown; value?: never });

/** Checks an output, which may come from code without types. */
export function outputMessage(output: Output): api.OutputRecord {
  const { topic, key, headers, partition } = output;
  if (typeof topic !== "string" || topic === "") throw new TypeError("an output needs a topic");
  return create(api.OutputRecordSchema, {
    topic,
    key: bytesOf("key", key ?? null),
    value: bytesOf("value", valueOf(output)),
    headers: headerMessages(headers ?? []),
    partition: partition === undefined ? undefined : count("an output's partition", partition, 0),
  });
}

/** A value that is merely missing is refused, since a tombstone deletes its key. */
function valueOf({ value, json }: { value?: Bytes; json?: unknown }): Bytes {
  const text = JSON.stringify(json) as string | undefined;
  if (value !== undefined && text === undefined) return value;
  if (value === undefined && text !== undefined) return text;
  throw new TypeError("an output needs either a value or json; give value: null for a tombstone");
}

export function headerMessages(headers: OutputHeaders): api.Header[] {
  // Object.entries would find nothing in a Map, and so drop its headers.
  if (Symbol.iterator in headers) return Array.from(headers, headerMessage);
  return Object.entries(headers).map(([key, value]) => headerMessage({ key, value }));
}

function headerMessage({ key, value, rawKey }: { key: string; value: Bytes; rawKey?: Uint8Array }): api.Header {
  if (typeof key !== "string")
    throw new TypeError("an output's headers must be an object, or a list of { key, value }");
  return create(api.HeaderSchema, { key, value: bytesOf("header value", value), rawKey });
}

export function bytesOf(what: string, given: Bytes): Uint8Array | undefined {
  if (given === null) return undefined;
  if (typeof given === "string") return Buffer.from(given);
  if (types.isUint8Array(given)) return given;
  throw new TypeError(`the ${what} is of type ${typeof given}; give a string, bytes or null`);
}

/**
 * Gives a record's trace context to an output that has none. The sidecar does that only
 * for a call of one record, and records share calls.
 */
export function withTrace(
  output: api.OutputRecord,
  traceparent?: string,
  tracestate?: Buffer | null,
): api.OutputRecord {
  if (traceparent && !output.headers.some(({ key }) => key.toLowerCase() === "traceparent")) {
    output.headers.push(...headerMessages(tracestate?.length ? { traceparent, tracestate } : { traceparent }));
  }
  return output;
}

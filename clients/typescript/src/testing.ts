// Tests a handler alone, with no sidecar.

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { timestampFromDate } from "@bufbuild/protobuf/wkt";
import * as api from "./api.js";
import { Delivery, headerOf } from "./delivery.js";
import { failureOf } from "./failure.js";
import { type Bytes, bytesOf, headerMessages, type OutputHeaders } from "./output.js";
import { checkHandler, type Handler, type Header, type KafkaRecord } from "./record.js";
import { Batch } from "./wire/batch.js";

/** The fields of a record. Each has a default, and `json` makes the value. */
export type TestRecord = Partial<Omit<KafkaRecord, "key" | "value" | "headers" | "header" | "json" | "emit">> & {
  key?: Bytes;
  value?: Bytes;
  json?: unknown;
  headers?: OutputHeaders;
};

/** An output as the sidecar would get it. */
export interface EmittedOutput {
  topic: string;
  key: Buffer | null;
  value: Buffer | null;
  headers: Header[];
  partition: number | undefined;
}

/** What the sidecar would be told. */
export interface Outcome {
  verdict: "ack" | "retry" | "reject" | "unavailable";
  /** Empty unless the verdict is ack. */
  outputs: EmittedOutput[];
  /** What the handler threw. */
  error?: unknown;
  /** The delay of a `RetryError`. */
  delayMs?: number;
}

/** Calls the handler with one record, as `consume` would. */
export async function deliver(handler: Handler, fields: TestRecord = {}): Promise<Outcome> {
  checkHandler(handler);
  const record = new Delivery(batchOf(fields), 0, { signal: fields.signal ?? new AbortController().signal });
  try {
    await handler(record);
    return { verdict: "ack", outputs: record.finish()?.encoded.map(outputOf) ?? [] };
  } catch (error) {
    record.finish();
    const { reject, unavailable, delayMs } = failureOf(error);
    return { verdict: reject ? "reject" : unavailable ? "unavailable" : "retry", outputs: [], error, delayMs };
  }
}

function batchOf(fields: TestRecord): Batch {
  const {
    topic = "test",
    partition = 0,
    offset = 0n,
    json,
    value = json === undefined ? null : JSON.stringify(json),
  } = fields;
  const record = create(api.RecordSchema, {
    ...fields,
    id: fields.id ?? `test-${partition}-${offset}`,
    attempt: fields.attempt ?? 1,
    timestamp: timestampFromDate(fields.timestamp ?? new Date()),
    key: bytesOf("key", fields.key ?? null),
    value: bytesOf("value", value),
    headers: headerMessages(fields.headers ?? []),
  });
  return new Batch(
    Buffer.from(toBinary(api.BatchSchema, create(api.BatchSchema, { topic, partition, records: [record] }))),
  );
}

function outputOf(encoded: Uint8Array): EmittedOutput {
  const { topic, key, value, headers, partition } = fromBinary(api.OutputRecordSchema, encoded);
  return {
    topic,
    key: key ? Buffer.from(key) : null,
    value: value ? Buffer.from(value) : null,
    headers: headers.map(headerOf),
    partition,
  };
}

import { inspect } from "node:util";
import { timestampDate } from "@bufbuild/protobuf/wkt";
import type * as api from "./api.js";
import { type Output, outputMessage, withTrace } from "./output.js";
import type { Header, KafkaRecord, Schema } from "./record.js";
import { type Batch, RecordTag } from "./wire/batch.js";
import { OutputList } from "./wire/outputs.js";

/** One record, as one call of the handler sees it. */
export class Delivery implements KafkaRecord {
  readonly #batch: Batch;
  readonly #index: number;
  readonly #cancellation: { signal: AbortSignal };
  #key: Buffer | null | undefined;
  #value: Buffer | null | undefined;
  #headers: Header[] | undefined;
  #signal: AbortSignal | undefined;
  #decoded: api.Record | undefined;
  #outputs: OutputList | undefined;
  #finished = false;

  constructor(batch: Batch, index: number, cancellation: { signal: AbortSignal }) {
    this.#batch = batch;
    this.#index = index;
    this.#cancellation = cancellation;
  }

  get topic(): string {
    return this.#batch.topic;
  }

  get partition(): number {
    return this.#batch.partition;
  }

  get offset(): bigint {
    const offset = this.#batch.number(this.#index, RecordTag.offset);
    return Number.isSafeInteger(offset) ? BigInt(offset) : this.#message.offset;
  }

  get id(): string {
    return this.#batch.text(this.#index, RecordTag.id);
  }

  get attempt(): number {
    return this.#batch.number(this.#index, RecordTag.attempt);
  }

  get key(): Buffer | null {
    return (this.#key ??= this.#batch.bytes(this.#index, RecordTag.key));
  }

  get value(): Buffer | null {
    return (this.#value ??= this.#batch.bytes(this.#index, RecordTag.value));
  }

  get timestamp(): Date | undefined {
    const { timestamp } = this.#message;
    return timestamp && timestampDate(timestamp);
  }

  get headers(): readonly Header[] {
    return (this.#headers ??= this.#message.headers.map(headerOf));
  }

  get traceparent(): string | undefined {
    return this.#message.traceparent || this.header("traceparent")?.toString() || undefined;
  }

  get keySchema(): Schema | undefined {
    return schemaOf(this.#message.keySchema);
  }

  get valueSchema(): Schema | undefined {
    return schemaOf(this.#message.valueSchema);
  }

  get decodeError(): string | undefined {
    return this.#message.decodeError || undefined;
  }

  get redriven(): boolean {
    return this.#message.redriven;
  }

  get replayed(): boolean {
    return this.#message.replayed;
  }

  get signal(): AbortSignal {
    return (this.#signal ??= this.#cancellation.signal);
  }

  header(key: string): Buffer | null | undefined {
    return this.headers.findLast((header) => header.key === key)?.value;
  }

  json<T = unknown>(): T {
    if (this.value === null) throw new SyntaxError("the record's value is null, as a tombstone's is");
    try {
      return JSON.parse(this.value.toString()) as T;
    } catch {
      // The parser's own message quotes the value.
      throw new SyntaxError("the record's value is not JSON");
    }
  }

  emit(output: Output): void {
    if (this.#finished) throw new Error("emit came after the handler had returned; await the work that calls it");
    const message = withTrace(outputMessage(output), this.traceparent, this.header("tracestate"));
    (this.#outputs ??= new OutputList()).add(message);
  }

  /** Says that the handler has returned, and gives what it has emitted. */
  finish(): OutputList | undefined {
    this.#finished = true;
    return this.#outputs;
  }

  /** Names the record in `console.log`, without its payload. */
  [inspect.custom](): object {
    return this.toJSON();
  }

  toJSON(): object {
    const { topic, partition, id, attempt } = this;
    return { topic, partition, offset: String(this.offset), id, attempt };
  }

  /** The whole record, which costs far more than one of the common fields. */
  get #message(): api.Record {
    return (this.#decoded ??= this.#batch.decode(this.#index));
  }
}

export function headerOf({ key, value, rawKey }: api.Header): Header {
  return { key, value: value ? asBuffer(value) : null, ...(rawKey && { rawKey: asBuffer(rawKey) }) };
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function schemaOf(schema: api.Schema | undefined): Schema | undefined {
  return schema && { id: schema.id, type: schema.type, name: schema.name, guid: schema.guid };
}

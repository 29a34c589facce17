import { fromBinary } from "@bufbuild/protobuf";
import * as api from "../api.js";
import { delimitedTag, Fields, varintTag } from "./fields.js";

const batchField = api.BatchSchema.field;
const TOPIC = delimitedTag(batchField.topic.number);
const PARTITION = varintTag(batchField.partition.number);
const RECORDS = delimitedTag(batchField.records.number);
const ACK_ID = delimitedTag(batchField.ackId.number);
const LANE = delimitedTag(batchField.lane.number);
const FOLLOWS = varintTag(batchField.follows.number);

const recordField = api.RecordSchema.field;
/** The fields of a record that can be read alone. */
export const RecordTag = {
  id: delimitedTag(recordField.id.number),
  ackId: delimitedTag(recordField.ackId.number),
  offset: varintTag(recordField.offset.number),
  key: delimitedTag(recordField.key.number),
  value: delimitedTag(recordField.value.number),
  attempt: varintTag(recordField.attempt.number),
} as const;

/**
 * A batch whose records stay encoded. Generated code would make a dozen objects and strings
 * for each, of which a handler mostly wants two or three.
 */
export class Batch {
  readonly topic: string = "";
  readonly partition: number = 0;
  readonly ackId: string = "";
  readonly lane: string = "";
  readonly follows: boolean = false;
  readonly #data: Buffer;
  /** Where each record starts and ends. */
  readonly #bounds: number[] = [];

  constructor(data: Buffer) {
    this.#data = data;
    for (const fields = new Fields(data); fields.next();) {
      if (fields.tag === RECORDS) this.#bounds.push(fields.start, fields.end);
      else if (fields.tag === TOPIC) this.topic = fields.text();
      else if (fields.tag === PARTITION) this.partition = fields.number;
      else if (fields.tag === ACK_ID) this.ackId = fields.text();
      else if (fields.tag === LANE) this.lane = fields.text();
      else if (fields.tag === FOLLOWS) this.follows = fields.number !== 0;
    }
  }

  get length(): number {
    return this.#bounds.length / 2;
  }

  number(index: number, tag: number): number {
    const fields = this.#fields(index);
    return fields.find(tag) ? fields.number : 0;
  }

  text(index: number, tag: number): string {
    const fields = this.#fields(index);
    return fields.find(tag) ? fields.text() : "";
  }

  /** Returns a view into the message. */
  bytes(index: number, tag: number): Buffer | null {
    const fields = this.#fields(index);
    return fields.find(tag) ? fields.bytes() : null;
  }

  decode(index: number): api.Record {
    return fromBinary(api.RecordSchema, this.#data.subarray(this.#bounds[2 * index], this.#bounds[2 * index + 1]));
  }

  /** Names a record for the log. */
  describe(index: number): string {
    return `offset ${this.number(index, RecordTag.offset)} of ${this.topic}/${this.partition}`;
  }

  #fields(index: number): Fields {
    return new Fields(this.#data, this.#bounds[2 * index], this.#bounds[2 * index + 1]);
  }
}

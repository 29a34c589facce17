import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import * as api from "../api.js";
import type { Failure } from "../failure.js";

/** The kind of a verdict, by its field's name in ConsumeRequest. */
export type Verb = "ack" | "ackAndPublish" | "nack" | "reject" | "extend" | "release";

export interface Request {
  verb: Verb;
  ackIds: string[];
  /** Asks for a result. */
  id?: number;
  /** For ackAndPublish: encoded OutputRecords. */
  outputs?: Uint8Array[];
  /** For nack and reject. */
  failure?: Failure;
}

// What the sidecar takes in a verdict.
const MAX_REASON_LENGTH = 1024;
const MAX_DELAY_MS = 24 * 3_600_000;

export function encodeStart(start: MessageInitShape<typeof api.ConsumeStartSchema>): Uint8Array {
  return toBinary(
    api.ConsumeRequestSchema,
    create(api.ConsumeRequestSchema, { message: { case: "start", value: start } }),
  );
}

/** Encodes a verdict for Consume. */
export function encodeForStream(request: Request): Uint8Array {
  const { field } = api.ConsumeRequestSchema;
  const writer = new BinaryWriter()
    .tag(field[request.verb].number, WireType.LengthDelimited)
    .bytes(encodeForCall(request));
  if (request.id) writer.tag(field.verdictId.number, WireType.Varint).uint64(request.id);
  return writer.finish();
}

/** Encodes the request of the verb's own call. */
export function encodeForCall({ verb, ackIds, outputs = [], failure }: Request): Uint8Array {
  const reason = failure?.reason.slice(0, MAX_REASON_LENGTH);
  switch (verb) {
    case "nack": {
      const { delayMs, unavailable } = failure ?? {};
      const delay =
        delayMs === undefined ? undefined : durationFromMs(Math.min(Math.max(Math.ceil(delayMs), 0), MAX_DELAY_MS));
      return toBinary(api.NackRequestSchema, create(api.NackRequestSchema, { ackIds, reason, delay, unavailable }));
    }
    case "reject":
      return toBinary(api.RejectRequestSchema, create(api.RejectRequestSchema, { ackIds, reason }));
    default: {
      // The other requests have their ids in the same field.
      const ids = toBinary(api.AckRequestSchema, create(api.AckRequestSchema, { ackIds }));
      return appendOutputs(ids, api.AckAndPublishRequestSchema.field.records.number, outputs);
    }
  }
}

export function encodePublish(subscription: string, outputs: Uint8Array[]): Uint8Array {
  const head = toBinary(api.PublishRequestSchema, create(api.PublishRequestSchema, { subscription }));
  return appendOutputs(head, api.PublishRequestSchema.field.records.number, outputs);
}

function appendOutputs(head: Uint8Array, field: number, outputs: Uint8Array[]): Uint8Array {
  const writer = new BinaryWriter().raw(head);
  for (const output of outputs) writer.tag(field, WireType.LengthDelimited).bytes(output);
  return writer.finish();
}

// Makes the sidecar's messages.

import { create, toBinary } from "@bufbuild/protobuf";
import * as api from "../build/src/api.js";

export function encode(kind, value) {
  return Buffer.from(
    toBinary(api.ConsumeResponseSchema, create(api.ConsumeResponseSchema, { message: { case: kind, value } })),
  );
}

export function heartbeat({ ordered = true } = {}) {
  return encode("heartbeat", { maxOpenBatches: ordered ? 4 : 0, ackDeadline: { seconds: 30n } });
}

/** A batch's ack id is its name, and a record's is that name and its offset. */
export function batch(name, offsets, fields = {}) {
  const records = offsets.map((offset) => ({ ackId: `${name}${offset}`, offset: BigInt(offset) }));
  return encode("batch", { topic: "orders", ackId: name, lane: "live", records, ...fields });
}

export function notice(kind, ...numbers) {
  return encode(kind, { partitions: numbers.map((partition) => ({ topic: "orders", partition })) });
}

export function recordingLogger() {
  const lines = [];
  const write = (line) => lines.push(line);
  return { lines, info: write, warn: write, error: write };
}

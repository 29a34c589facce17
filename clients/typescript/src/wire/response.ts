import { fromBinary } from "@bufbuild/protobuf";
import * as api from "../api.js";
import { Batch } from "./batch.js";
import { delimitedTag, Fields } from "./fields.js";

/** A message of Consume or Receive. */
export type Response = { case: "batch"; value: Batch } | Exclude<api.ConsumeResponse["message"], { case: "batch" }>;

const BATCH = delimitedTag(api.ConsumeResponseSchema.field.batch.number);

export function decodeResponse(data: Buffer): Response {
  const fields = new Fields(data);
  if (fields.find(BATCH)) return { case: "batch", value: new Batch(fields.bytes()) };
  return fromBinary(api.ConsumeResponseSchema, data).message as Response;
}

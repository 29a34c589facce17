import { create, fromBinary } from "@bufbuild/protobuf";
import { status } from "@grpc/grpc-js";
import * as api from "../api.js";
import { encodeForCall, type Request } from "../wire/request.js";
import { type Connection, hasCode } from "./connection.js";

/** There is no call for a release, and this nack spends no attempt either. */
const RELEASE = { reason: "the app gave back records that it had not begun", unavailable: true };

/** Sends a verdict by a call of its own, and returns the result that Consume would give. */
export async function callVerdict(
  connection: Connection,
  request: Request,
  signal: AbortSignal,
): Promise<api.VerdictResult> {
  if (request.verb === "release")
    return callVerdict(connection, { ...request, verb: "nack", failure: RELEASE }, signal);
  const method = `ConsumerService/${api.ConsumerService.method[request.verb].name}`;
  try {
    const response = await connection.call(method, encodeForCall(request), signal);
    // The responses of all verdicts have the same field.
    return { ...resultOf(request), notAccepted: fromBinary(api.AckResponseSchema, response).notAccepted };
  } catch (error) {
    if (!hasCode(error, status.FAILED_PRECONDITION, status.INVALID_ARGUMENT, status.PERMISSION_DENIED)) throw error;
    return resultOf(request, error.code, error.message);
  }
}

export function resultOf({ id = 0 }: Request, errorCode = 0, errorMessage = ""): api.VerdictResult {
  return create(api.VerdictResultSchema, { verdictId: BigInt(id), errorCode, errorMessage });
}

// A sidecar of the first release has no Consume. A stream then uses Receive, and a call for each verdict.

import { status } from "@grpc/grpc-js";
import type * as api from "../api.js";
import { SidecarError } from "../errors.js";
import type { Ordering } from "../options.js";
import type { Request } from "../wire/request.js";
import type { Connection } from "./connection.js";
import { callVerdict, resultOf } from "./verdict-call.js";

export const CANNOT_PUBLISH = "this sidecar is of the first release, which cannot publish; upgrade it";

/** Checks what that release cannot be asked to check. */
export function checkOrdering({ maxOpenBatches }: api.Heartbeat, required: Ordering | undefined): void {
  if (maxOpenBatches > 1) {
    throw new SidecarError(
      "a sidecar of the first release cannot keep a partition's order for this client with " +
        `--max-open-batches ${maxOpenBatches}; set that to 1, or upgrade it`,
    );
  }
  if (maxOpenBatches === 0 && required === "partition") {
    throw new SidecarError(
      "the app requires partition ordering, and the sidecar's is weaker; start it with --ordering partition",
    );
  }
  if (maxOpenBatches === 0 && required === "key") {
    throw new SidecarError(
      "the app requires key ordering, which a sidecar of the first release cannot confirm; " +
        "start it with --ordering partition, or upgrade it",
    );
  }
}

/** Outputs are refused as unavailable, so their record is retried and not acknowledged. */
export async function sendToFirstRelease(
  connection: Connection,
  request: Request,
  signal: AbortSignal,
): Promise<api.VerdictResult> {
  if (request.verb === "ackAndPublish") return resultOf(request, status.UNAVAILABLE, CANNOT_PUBLISH);
  return callVerdict(connection, request, signal);
}

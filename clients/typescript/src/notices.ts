import { timestampDate } from "@bufbuild/protobuf/wkt";
import type * as api from "./api.js";
import { Callback } from "./schedule/task.js";
import type { Response } from "./wire/response.js";

/** A partition and where it stands. */
export interface Partition {
  topic: string;
  partition: number;
  /** The lowest offset that is not done. */
  offset: bigint;
}

/** A move of a partition's position for a reason other than an ack. What is not known is undefined. */
export interface Recovery {
  topic: string;
  partition: number;
  /** One that the sidecar's manual lists, such as offsets_expired. */
  cause: string;
  oldOffset: bigint | undefined;
  newOffset: bigint;
  /** How many offsets were passed without delivery. */
  offsetsLost: bigint | undefined;
  /** How many offsets are read a second time. */
  offsetsReplayed: bigint | undefined;
  /** What happened, for people. */
  detail: string;
  time: Date | undefined;
}

/**
 * Callbacks run one at a time and in order, while the handlers of other partitions go on. A promise
 * that one returns is awaited. An error from one stops the consumer, which throws it.
 * `signal` is aborted at the handler time-out and the stop time-out.
 */
export interface Callbacks {
  /** Runs before the partitions' first record. It runs again after a reconnect, and after a recovery. */
  onAssigned?: (notice: { partitions: Partition[]; signal: AbortSignal }) => unknown;
  /**
   * Runs once the partitions' handlers have returned, but not at the end of a stream. With `lost`, the
   * group took them without warning, and the records acknowledged since the last commit come again.
   */
  onRevoked?: (notice: { partitions: Partition[]; lost: boolean; signal: AbortSignal }) => unknown;
  onRecovery?: (notice: Recovery & { signal: AbortSignal }) => unknown;
}

/** Returns the call of the app's callback for a message, if it has one. */
export function callbackFor(response: Response, callbacks: Callbacks): Callback | undefined {
  const { onAssigned, onRevoked, onRecovery } = callbacks;
  if (response.case === "assigned" && onAssigned) {
    const partitions = response.value.partitions.map(partitionOf);
    return new Callback("onAssigned", response.value.partitions, (signal) => onAssigned({ partitions, signal }));
  }
  if (response.case === "revoked" && onRevoked) {
    const notice = { partitions: response.value.partitions.map(partitionOf), lost: response.value.lost };
    return new Callback("onRevoked", response.value.partitions, (signal) => onRevoked({ ...notice, signal }));
  }
  if (response.case === "recovery" && onRecovery) {
    const recovery = recoveryOf(response.value);
    return new Callback("onRecovery", [recovery], (signal) => onRecovery({ ...recovery, signal }));
  }
  return undefined;
}

function partitionOf({ topic, partition, offset }: api.PartitionOffset): Partition {
  return { topic, partition, offset };
}

function recoveryOf(message: api.Recovery): Recovery {
  const { topic, partition, cause, oldOffset, newOffset, offsetsLost, offsetsReplayed, detail } = message;
  const time = message.time && timestampDate(message.time);
  return { topic, partition, cause, oldOffset, newOffset, offsetsLost, offsetsReplayed, detail, time };
}

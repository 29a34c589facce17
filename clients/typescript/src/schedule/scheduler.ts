import { durationMs } from "@bufbuild/protobuf/wkt";
import type * as api from "../api.js";
import { SidecarError } from "../errors.js";
import { type Failure, quote } from "../failure.js";
import type { Settings } from "../options.js";
import type { Response } from "../wire/response.js";
import { CallbackQueue } from "./callbacks.js";
import type { Lane } from "./lane.js";
import { Lanes } from "./lanes.js";
import type { Outbox } from "./outbox.js";
import { type Partition, Partitions } from "./partition.js";
import { Callback, type Job } from "./task.js";

/** How often `tick` is due. An ack waits for at most two ticks. */
export const TICK_MS = 25;
/** How long a stop waits for a handler whose signal it has aborted. */
const ABORT_TIMEOUT_MS = 1000;
/** How long after the stop time-out the sidecar has to take the last verdicts. */
const CLOSE_TIMEOUT_MS = 5000;

/**
 * Decides which record is handled when, and what the sidecar is told of it. It reads no clock
 * and knows no connection: its owner tells it what happens, runs the tasks that `begin`
 * returns, and sends what appears in the outbox.
 */
export class Scheduler {
  /** Why it has stopped, unless the app asked for that. */
  fatal: { error: unknown } | undefined;
  readonly #partitions = new Partitions();
  readonly #callbacks = new CallbackQueue();
  readonly #lanes: Lanes;
  readonly #jobs = new Map<Job, Lane>();
  #ordered = false;
  /** 0 without a stream. */
  #ackDeadlineMs = 0;
  #extendedAt = -Infinity;
  #stoppedAt = Infinity;

  constructor(
    private readonly settings: Pick<Settings, "concurrency" | "handlerTimeoutMs" | "stopTimeoutMs" | "logger">,
    private readonly outbox: Outbox,
  ) {
    this.#lanes = new Lanes(outbox, settings.logger);
  }

  get stopping(): boolean {
    return this.#stoppedAt < Infinity;
  }

  /** Whether no handler runs and no callback waits. */
  get idle(): boolean {
    return this.#jobs.size === 0 && this.#callbacks.empty;
  }

  /** Whether it is idle, and has no verdict left to send or to hear of. */
  get settled(): boolean {
    return this.idle && this.outbox.empty;
  }

  /** False while the passing of time changes nothing. */
  get needsTicks(): boolean {
    return !this.idle || !this.#lanes.empty || this.stopping;
  }

  /** Takes a message of the stream, of which the first is a heartbeat. */
  receive({ case: kind, value }: Response): void {
    if (kind === "batch" && value.length > 0) this.#lanes.hold(value, this.#partitions.get(value), this.#ordered);
    else if (kind === "result") this.#takeResult(value);
    else if (kind === "heartbeat") this.#takeLimits(value);
    // Something is held then only after a reconnect, or a recovery that has moved the partition away from it.
    else if (kind === "assigned") this.#endAssignment(this.#partitions.setOf(value.partitions));
    else if (kind === "revoking") this.#lanes.close("release", this.#partitions.setOf(value.partitions));
    else if (kind === "revoked") this.#revoke(this.#partitions.setOf(value.partitions));
  }

  /** Has a callback run. If it fails, the scheduler stops. */
  call(callback: Callback): void {
    this.#callbacks.add(callback, [...this.#partitions.setOf(callback.partitions)]);
  }

  /** Says that the stream has ended, which takes back all that is held. Running handlers go on. */
  disconnect(): void {
    this.#ackDeadlineMs = 0;
    this.#lanes.close("drop");
    this.#lanes.forget();
    this.outbox.rewind();
  }

  /** Returns a task that is to run now. `finish` must follow when it has run. */
  begin(): Job | Callback | undefined {
    const callback = this.#callbacks.begin();
    if (callback) return callback;
    const lane = this.stopping || this.#full ? undefined : this.#lanes.next();
    if (!lane) return undefined;
    const job = lane.begin();
    this.#jobs.set(job, lane);
    this.#lanes.update(lane);
    return job;
  }

  /** It ignores a task that was abandoned. */
  finish(task: Job | Callback, now: number): void {
    if (task instanceof Callback) this.#finishCallback(task, now);
    else this.#finishJob(task);
  }

  /** Sends the acks that have waited, extends deadlines, and acts on tasks that take long. */
  tick(now: number): void {
    const othersWait = this.#full && this.#lanes.next() !== undefined;
    for (const [job, lane] of this.#jobs) {
      // A job that has only just begun may be about to acknowledge its batch whole.
      if (now - (job.beganAt ?? now) >= TICK_MS) {
        lane.collect(job);
        this.#lanes.update(lane);
        if (othersWait) job.halt(); // The rest of its batch waits for the lane's next turn.
      }
      this.#enforceTimeouts(job, now);
    }
    if (this.#callbacks.running) this.#enforceTimeouts(this.#callbacks.running, now);
    this.#lanes.flush();
    if (this.#ackDeadlineMs > 0 && now - this.#extendedAt >= this.#ackDeadlineMs / 3) {
      this.#extendedAt = now;
      this.outbox.add({ verb: "extend", ackIds: this.#lanes.batchIds() });
    }
  }

  /** Has no more records begun. */
  stop(now: number, fatal?: { error: unknown }): void {
    this.fatal ??= fatal;
    this.#stoppedAt = Math.min(this.#stoppedAt, now);
    for (const job of this.#jobs.keys()) job.halt();
    this.#lanes.flush();
  }

  /** Whether a stop should no longer wait for the sidecar. */
  stopOverdue(now: number): boolean {
    return now - this.#stoppedAt >= this.settings.stopTimeoutMs + CLOSE_TIMEOUT_MS;
  }

  /** Gives back every record that is not begun. */
  releaseAll(): void {
    this.#lanes.close("release");
  }

  get #full(): boolean {
    return this.#jobs.size >= this.settings.concurrency;
  }

  #takeLimits({ maxOpenBatches, ackDeadline }: api.Heartbeat): void {
    this.#ordered = maxOpenBatches > 0;
    this.#ackDeadlineMs = ackDeadline ? durationMs(ackDeadline) : 0;
  }

  #takeResult(result: api.VerdictResult): void {
    if (!this.outbox.confirm(result) && result.errorCode) {
      this.settings.logger.error(`the sidecar refused a verdict: ${quote(result.errorMessage)}`);
    }
  }

  /** It releases what is held, since the sidecar still waits for the redriven and replayed records among it. */
  #endAssignment(partitions: Set<Partition>): void {
    this.#lanes.close("release", partitions);
    for (const partition of partitions) partition.endAssignment();
  }

  #revoke(partitions: Set<Partition>): void {
    this.#endAssignment(partitions);
    this.#lanes.forget(partitions);
    for (const [job, lane] of this.#jobs) {
      if (partitions.has(lane.partition)) job.abort("revoked");
    }
  }

  #finishCallback(callback: Callback, now: number): void {
    if (callback !== this.#callbacks.running) return;
    this.#callbacks.finish();
    if (callback.thrown && callback.cause !== "stopTimeout") this.stop(now, callback.thrown);
  }

  #finishJob(job: Job): void {
    const lane = this.#jobs.get(job);
    if (!lane) return;
    this.#jobs.delete(job);
    const failure = this.#failureOf(job);
    if (failure) {
      this.settings.logger.warn(`${job.describe()} failed: ${quote(failure.reason)}${failure.frames ?? ""}`);
      // Earlier successes go first, since they show the sidecar that the app works.
      this.#lanes.flush();
    }
    lane.finish(job, failure);
    this.#lanes.update(lane);
    if (this.stopping || !this.#lanes.anyNeedsTurn) this.#lanes.flush();
  }

  /** After a revoke or at a stop the record is not at fault, and comes again without a verdict. */
  #failureOf({ failure, cause }: Job): Failure | undefined {
    if (!failure || !cause) return failure;
    if (cause !== "handlerTimeout") return undefined;
    return { reason: `the handler ran for longer than its time-out of ${this.settings.handlerTimeoutMs} ms` };
  }

  #enforceTimeouts(task: Job | Callback, now: number): void {
    const { handlerTimeoutMs, stopTimeoutMs, logger } = this.settings;
    if (task.callBeganAt === undefined) return;
    if (task.abandonAt !== undefined) {
      if (now >= task.abandonAt) this.#abandon(task, now);
    } else if (now - this.#stoppedAt >= stopTimeoutMs) {
      logger.warn(`aborting ${task.describe()}, which still runs at the stop time-out`);
      task.abandonAt = now + ABORT_TIMEOUT_MS;
      task.abort("stopTimeout");
    } else if (now - task.callBeganAt >= handlerTimeoutMs) {
      logger.error(`aborting ${task.describe()}, which has run for longer than its time-out`);
      task.abandonAt = now + stopTimeoutMs;
      task.abort("handlerTimeout");
    }
  }

  /** The call cannot be ended, and its record cannot be retried beside it, so only a new process can go on. */
  #abandon(task: Job | Callback, now: number): void {
    const error = new SidecarError(`${task.describe()} did not return after its signal was aborted`);
    this.stop(now, { error });
    if (!(task instanceof Callback)) task.fail({ reason: error.message });
    this.finish(task, now);
  }
}

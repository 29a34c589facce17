import type { Failure } from "../failure.js";
import type { OutputList } from "../wire/outputs.js";
import type { PartitionName } from "./partition.js";
import type { Span } from "./span.js";

/** Why a task's signal is aborted. */
export type Cause = "revoked" | "handlerTimeout" | "stopTimeout";

const ABORT_REASONS: Record<Cause, [message: string, name: string]> = {
  revoked: ["the record's partition was revoked", "AbortError"],
  handlerTimeout: ["the handler ran for longer than handlerTimeoutMs", "TimeoutError"],
  stopTimeout: ["the handler was still running at stopTimeoutMs", "TimeoutError"],
};

/** Calls of the app's code, for a worker to make. */
export abstract class Task {
  /** When the call that is running began. */
  callBeganAt: number | undefined;
  cause: Cause | undefined;
  /** When to give up on a call that ignores its signal. */
  abandonAt: number | undefined;
  /** It is made on demand, since it costs more than all else that a record needs. */
  protected controller: AbortController | undefined;

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.cause) this.abort(this.cause);
    return this.controller.signal;
  }

  /** The first cause stands. */
  abort(cause: Cause): void {
    this.cause ??= cause;
    this.controller?.abort(new DOMException(...ABORT_REASONS[this.cause]));
  }

  /** Names the call for the log. */
  abstract describe(): string;
}

/** One call of onAssigned, onRevoked or onRecovery. */
export class Callback extends Task {
  thrown: { error: unknown } | undefined;

  constructor(
    readonly name: string,
    /** Their handlers do not run beside it. */
    readonly partitions: readonly PartitionName[],
    readonly call: (signal: AbortSignal) => unknown,
  ) {
    super();
  }

  describe(): string {
    return this.name;
  }
}

/** Records to handle one after another, until one fails. */
export class Job extends Task {
  /** The index of the first record that has not succeeded. */
  next: number;
  /** That record's failure. */
  failure: Failure | undefined;
  /** When its first record was begun. */
  beganAt: number | undefined;
  #collected: number;
  #halted = false;

  constructor(readonly span: Span) {
    super();
    this.next = this.#collected = span.from;
  }

  get hasNext(): boolean {
    return this.next < this.span.to && !this.#halted;
  }

  /** Says that the handler is called for the next record. `succeed` or `fail` must follow. */
  begin(now: number): void {
    this.callBeganAt = now;
    this.beganAt ??= now;
  }

  succeed(outputs?: OutputList): void {
    if (outputs) this.span.outputs.set(this.next, outputs);
    this.next++;
    this.callBeganAt = this.controller = undefined;
  }

  fail(failure: Failure): void {
    this.failure = failure;
    this.halt();
  }

  /** Lets the job finish the record that it is on, and begin no other. */
  halt(): void {
    this.#halted = true;
  }

  override abort(cause: Cause): void {
    this.halt();
    super.abort(cause);
  }

  /** Returns the records that have succeeded since it was last called. */
  collect(): Span {
    const succeeded = this.span.range(this.#collected, this.next);
    this.#collected = this.next;
    return succeeded;
  }

  describe(): string {
    return `the handler of ${this.span.batch.describe(Math.min(this.next, this.span.to - 1))}`;
  }
}

import type { Failure } from "../failure.js";
import type { Batch } from "../wire/batch.js";
import type { Partition } from "./partition.js";
import { joinNeighbours, Span } from "./span.js";
import { Job } from "./task.js";
import type { Verdicts } from "./verdicts.js";

/** What becomes of the records that a closed lane has not begun. They are dropped if the sidecar has them again. */
export type Closing = "release" | "drop";

/**
 * In partition order, a batch and those that follow it, whose records are handled one after
 * another. In the other orders each batch is a lane, whose records do not wait for each other.
 */
export class Lane {
  #closing: Closing | undefined;
  /** The records that are not begun. */
  #waiting: Span[] = [];
  readonly #jobs = new Set<Job>();
  /** In the other orders, the successes that wait to share an ack. */
  #succeeded: Span[] = [];

  constructor(
    readonly partition: Partition,
    private readonly ordered: boolean,
    private readonly verdicts: Verdicts,
  ) {}

  /** Whether it has records to begin, as far as it alone can tell. */
  get needsTurn(): boolean {
    return this.#waiting.length > 0 && !this.#closing && !(this.ordered && this.#jobs.size > 0);
  }

  /** It is asked only while the lane needs a turn. */
  get canBegin(): boolean {
    return !this.verdicts.rejecting && this.partition.admits(this.#waiting[0]!, this.ordered);
  }

  get hasUnflushed(): boolean {
    return this.#succeeded.length > 0;
  }

  get empty(): boolean {
    return this.#waiting.length === 0 && this.#jobs.size === 0 && !this.hasUnflushed && this.verdicts.empty;
  }

  /** Returns the batches whose deadlines matter. */
  batches(): Batch[] {
    if (this.#closing === "drop") return [];
    const spans = [...Array.from(this.#jobs, (job) => job.span), ...this.#waiting];
    return [...this.verdicts.batches(), ...spans.map((span) => span.batch)];
  }

  add(batch: Batch): void {
    this.#waiting.push(new Span(batch));
  }

  /** Takes the rest of a batch in partition order, and otherwise one record. */
  begin(): Job {
    let span = this.#waiting[0]!;
    if (this.ordered || span.length === 1) {
      this.#waiting.shift();
    } else {
      this.#waiting[0] = span.range(span.from + 1, span.to);
      span = span.range(span.from, span.from + 1);
    }
    const job = new Job(span);
    this.#jobs.add(job);
    this.partition.begin(span);
    return job;
  }

  /** Takes the successes that the job has had so far. */
  collect(job: Job): void {
    const succeeded = job.collect();
    if (succeeded.length === 0) return;
    if (this.ordered) this.verdicts.succeed(succeeded);
    else if (this.#succeeded.push(succeeded) === succeeded.batch.length) this.flush();
  }

  /** Ends a job. The records that it did not get to wait again. */
  finish(job: Job, failure: Failure | undefined): void {
    const { span, next } = job;
    this.#jobs.delete(job);
    this.partition.finish(span);
    this.collect(job);
    if (failure) this.verdicts.fail(span.range(next, next + 1), failure);
    const rest = failure ? next + 1 : next;
    if (rest < span.to) this.#waiting.unshift(span.range(rest, span.to));
  }

  flush(): void {
    for (const span of joinNeighbours(this.#succeeded)) this.verdicts.succeed(span);
    this.#succeeded = [];
  }

  /** Has the lane begin no more records. */
  close(closing: Closing): void {
    if (this.#closing !== "drop") this.#closing = closing;
    for (const job of this.#jobs) job.halt();
  }

  /** Gives up the records that will not be begun. It must follow every change. */
  settle(): void {
    // A nack takes back what is behind it, but not if its own record was skipped meanwhile.
    // Releasing those records as well does no harm.
    if (this.verdicts.nacked) this.close("release");
    // A release would take back the running record's successors, and must follow its verdict.
    if (!this.#closing || (this.ordered && this.#jobs.size > 0)) return;
    if (this.#closing === "release") for (const span of this.#waiting) this.verdicts.release(span);
    this.#waiting = [];
  }
}

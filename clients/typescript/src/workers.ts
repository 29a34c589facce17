import { Delivery } from "./delivery.js";
import { failureOf } from "./failure.js";
import type { Handler } from "./record.js";
import type { Scheduler } from "./schedule/scheduler.js";
import { Callback, type Job } from "./schedule/task.js";
import { TimeSlice } from "./time-slice.js";

/** Runs the scheduler's tasks. It is the only code that calls the app's. */
export class Workers {
  readonly #slice = new TimeSlice();

  constructor(
    private readonly handler: Handler,
    private readonly tasks: Pick<Scheduler, "begin" | "finish">,
    private readonly afterTask: () => void,
  ) {}

  /** Starts a worker for each task that can begin, once the caller has returned. */
  start(): void {
    for (let task = this.tasks.begin(); task; task = this.tasks.begin()) {
      const first = task;
      queueMicrotask(() => void this.#work(first));
    }
  }

  /** A worker goes on to the next task by itself, so a handler that returns no promise costs none. */
  async #work(task: Job | Callback | undefined): Promise<void> {
    while (task) {
      if (task instanceof Callback) await call(task);
      else for (let wait = this.#handle(task); wait; wait = this.#handle(task)) await wait;
      this.tasks.finish(task, performance.now());
      task = this.tasks.begin();
      this.afterTask();
    }
  }

  /** Handles records until the job ends, or else returns what it has to wait for. */
  #handle(job: Job): Promise<void> | undefined {
    const { handler } = this;
    while (job.hasNext) {
      const now = performance.now();
      if (this.#slice.isOver(now)) return this.#slice.next();
      const record = new Delivery(job.span.batch, job.next, job);
      job.begin(now);
      try {
        const result = handler(record);
        if (isThenable(result)) return settle(job, record, result);
        job.succeed(record.finish());
      } catch (error) {
        fail(job, record, error);
      }
    }
    return undefined;
  }
}

async function call(callback: Callback): Promise<void> {
  callback.callBeganAt = performance.now();
  try {
    await callback.call(callback.signal);
  } catch (error) {
    callback.thrown = { error };
  }
}

async function settle(job: Job, record: Delivery, result: PromiseLike<unknown>): Promise<void> {
  try {
    await result;
    job.succeed(record.finish());
  } catch (error) {
    fail(job, record, error);
  }
}

function fail(job: Job, record: Delivery, error: unknown): void {
  record.finish();
  job.fail(failureOf(error));
}

/** Query builders are no promises, and do their work only when they are awaited. */
function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === "function";
}

import { quote } from "./failure.js";
import { callbackFor, type Callbacks } from "./notices.js";
import type { Settings } from "./options.js";
import type { Handler } from "./record.js";
import { Outbox } from "./schedule/outbox.js";
import { Scheduler, TICK_MS } from "./schedule/scheduler.js";
import { Connection, MAX_RECONNECT_MS, MIN_RECONNECT_MS } from "./transport/connection.js";
import type { Endpoint } from "./transport/endpoint.js";
import { isFatal, Stream } from "./transport/stream.js";
import { callVerdict } from "./transport/verdict-call.js";
import type { Response } from "./wire/response.js";
import { Workers } from "./workers.js";

/** A call with outputs can wait for the ack of a record that only a stream can bring. */
const RESEND_TIMEOUT_MS = 2000;
/** How long running handlers may put off a reconnect. */
const HANDLERS_WAIT_MS = 2000;
/** How often the log repeats that the sidecar is away. */
const REMIND_EVERY_MS = 60_000;

/** Tells the scheduler what the stream, the workers and the clock have to say, and does what it decides. */
export class Consumer {
  readonly #outbox = new Outbox();
  readonly #scheduler: Scheduler;
  readonly #workers: Workers;
  #stream: Stream | undefined;
  #tick: NodeJS.Timeout | undefined;
  /** Ends the wait of `#until`. */
  #wake: (() => void) | undefined;
  /** 0 unless the sidecar is known to be away. */
  #reconnectMs = 0;
  #warnedAt = -Infinity;
  #ended = false;

  constructor(
    handler: Handler,
    private readonly callbacks: Callbacks,
    private readonly endpoint: Endpoint,
    private readonly settings: Settings,
  ) {
    this.#scheduler = new Scheduler(settings, this.#outbox);
    this.#workers = new Workers(handler, this.#scheduler, () => this.#advance());
  }

  /** Opens one stream after another, until the scheduler has stopped. */
  async run(): Promise<void> {
    try {
      let closed = false;
      while (!this.#scheduler.stopping) {
        closed = await this.#serve();
        await this.#awaitReconnect();
        if (!this.#scheduler.stopping) await this.#resend();
      }
      await this.#until(() => this.#scheduler.idle);
      if (!closed) await this.#resend();
    } finally {
      this.#ended = true;
      clearTimeout(this.#tick);
    }
    if (this.#outbox.undelivered) {
      this.settings.logger.warn("stopping before the sidecar has taken every verdict, so some records may come again");
    }
    if (this.#scheduler.fatal) throw this.#scheduler.fatal.error;
  }

  stop(): void {
    this.#scheduler.stop(performance.now());
    // The app may call this from within a step of the scheduler, as in its logger.
    queueMicrotask(() => this.#advance());
  }

  /** Works with one stream until it ends, and tells whether the sidecar has taken every verdict. */
  async #serve(): Promise<boolean> {
    this.#stream = new Stream(this.endpoint, this.settings, {
      onResponse: (response): void => this.#receive(response),
      onSent: (): void => this.#advance(),
    });
    try {
      await this.#stream.run();
      return true;
    } catch (error) {
      if (isFatal(error)) this.#scheduler.stop(performance.now(), { error });
      else if (!this.#scheduler.stopping) this.#warnOfOutage(error as Error);
      return false;
    } finally {
      this.#stream = undefined;
      this.#scheduler.disconnect();
      this.#advance();
    }
  }

  #warnOfOutage(error: Error): void {
    const now = performance.now();
    if (this.#reconnectMs > 0 && now - this.#warnedAt < REMIND_EVERY_MS) return;
    this.#warnedAt = now;
    this.settings.logger.warn(`waiting for the sidecar at ${this.endpoint.address}: ${quote(error.message)}`);
  }

  #receive(response: Response): void {
    if (response.case === "heartbeat" && this.#reconnectMs > 0) {
      this.#reconnectMs = 0;
      this.settings.logger.info(`connected to the sidecar at ${this.endpoint.address}`);
    }
    this.#scheduler.receive(response);
    const callback = callbackFor(response, this.callbacks);
    if (callback) this.#scheduler.call(callback);
    this.#advance();
  }

  /**
   * Waits out the back-off. It also waits for running handlers, whose records the next stream
   * would bring again, but not for long, since the other partitions wait too.
   */
  async #awaitReconnect(): Promise<void> {
    this.#reconnectMs = Math.min(Math.max(2 * this.#reconnectMs, MIN_RECONNECT_MS), MAX_RECONNECT_MS);
    await this.#untilAtMost(() => this.#scheduler.stopping, this.#reconnectMs);
    await this.#untilAtMost(() => this.#scheduler.idle, HANDLERS_WAIT_MS);
  }

  /**
   * Sends by calls what the last stream may have lost. The next stream would bring those records
   * again before it took their verdicts. It gets the ones that fail here.
   */
  async #resend(): Promise<void> {
    if (!this.#outbox.next) return;
    const connection = new Connection(this.endpoint);
    const signal = AbortSignal.timeout(RESEND_TIMEOUT_MS);
    for (let request = this.#outbox.seal(); request; request = this.#outbox.seal()) {
      const result = await callVerdict(connection, request, signal).catch(() => undefined);
      if (!result) break;
      this.#outbox.markSent();
      this.#scheduler.receive({ case: "result", value: result });
    }
    connection.close();
  }

  /** It follows every event. */
  #advance(): void {
    if (this.#ended) return;
    this.#workers.start();
    if (this.#stream) this.#feed(this.#stream);
    if (!this.#tick && this.#scheduler.needsTicks) {
      this.#tick = setTimeout(() => {
        this.#tick = undefined;
        this.#scheduler.tick(performance.now());
        this.#advance();
      }, TICK_MS);
    }
    this.#wake?.();
  }

  /** Gives the stream its next verdict, or ends it for a stop. */
  #feed(stream: Stream): void {
    const scheduler = this.#scheduler;
    if (scheduler.stopping) {
      if (!stream.connected || scheduler.stopOverdue(performance.now())) return stream.cancel();
      // That release takes the end of a stream for a crash, and suspects the records that were held.
      if (stream.firstRelease && scheduler.settled) scheduler.releaseAll();
      if (stream.canSend && scheduler.settled) return stream.close();
    }
    const request = this.#outbox.next;
    if (request && stream.canSend) {
      this.#outbox.markSent();
      stream.send(request);
    }
  }

  async #untilAtMost(condition: () => boolean, limitMs: number): Promise<void> {
    let due = false;
    const timer = setTimeout(() => {
      due = true;
      this.#wake?.();
    }, limitMs);
    await this.#until(() => due || condition());
    clearTimeout(timer);
  }

  async #until(condition: () => boolean): Promise<void> {
    while (!condition()) await new Promise<void>((resolve) => (this.#wake = resolve));
    this.#wake = undefined;
  }
}

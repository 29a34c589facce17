import { status } from "@grpc/grpc-js";
import * as api from "../api.js";
import { type Failure, quote } from "../failure.js";
import type { Logger } from "../options.js";
import type { Batch } from "../wire/batch.js";
import type { Verb } from "../wire/request.js";
import type { Outbox } from "./outbox.js";
import type { Span } from "./span.js";

/** Bounds the outputs of records that share a call. So few bytes cannot hold more outputs or headers than a call may. */
const SHARED_CALL_BYTES = 384 * 1024;

interface Verdict {
  verb: Verb;
  span: Span;
  failure?: Failure;
}

/**
 * The verdicts of one lane, on their way to the outbox.
 *
 * A reject or outputs may be refused, and so become a nack. In partition order nothing passes
 * such a verdict until its result is here. In the other orders none waits: a call with outputs
 * can wait for memory that only the ack of an earlier record frees, and that may finish later.
 */
export class Verdicts {
  /** In partition order: a record has failed, so all behind it must come again. */
  nacked = false;
  /** In partition order: no record may begin, since the reject of an earlier one may become a nack. */
  rejecting = false;
  #queue: Verdict[] = [];
  readonly #awaited = new Set<Verdict>();

  constructor(
    private readonly ordered: boolean,
    private readonly outbox: Outbox,
    private readonly logger: Logger,
    private readonly afterResult: () => void,
  ) {}

  get empty(): boolean {
    return this.#queue.length === 0 && this.#awaited.size === 0;
  }

  /** Returns the batches whose records the sidecar may still wait for. */
  batches(): Batch[] {
    return [...this.#awaited, ...this.#queue].map(({ span }) => span.batch);
  }

  succeed(span: Span): void {
    this.#submit(this.nacked ? [{ verb: "release", span }] : acknowledgements(span));
  }

  fail(span: Span, failure: Failure): void {
    if (this.nacked) return this.release(span);
    if (failure.reject) this.rejecting = this.ordered;
    else this.nacked = this.ordered;
    this.#submit([{ verb: failure.reject ? "reject" : "nack", span, failure }]);
  }

  release(span: Span): void {
    this.#submit([{ verb: "release", span }]);
  }

  #submit(verdicts: Verdict[]): void {
    for (const verdict of verdicts) this.#queue.push(verdict);
    while (this.#queue.length > 0 && !(this.ordered && this.#awaited.size > 0)) this.#send(this.#queue.shift()!);
  }

  #send(verdict: Verdict): void {
    const { verb, span, failure } = verdict;
    const request = { verb, ackIds: span.ackIds(), failure };
    if (verb !== "ackAndPublish" && verb !== "reject") return this.outbox.add(request);
    this.#awaited.add(verdict);
    this.outbox.addAwaited({ ...request, outputs: span.encodedOutputs() }, (result) => {
      this.#applyResult(verdict, result);
      this.#submit([]);
      this.afterResult();
    });
  }

  #applyResult(verdict: Verdict, result: api.VerdictResult): void {
    this.#awaited.delete(verdict);
    if (verdict.verb === "reject") this.rejecting = false;
    const { errorCode, notAccepted } = result;
    const causes = notAccepted.map(({ cause }) => cause);
    // It counted, or else the sidecar has given up the whole batch.
    if (!errorCode && (causes.length === 0 || causes.includes(api.NotAccepted_Cause.STALE))) return;
    const expired = causes.includes(api.NotAccepted_Cause.EXPIRED);
    // The batch comes again. Late calls for its records would have the sidecar take back the next one too.
    if (expired && verdict.span.length === verdict.span.batch.length) return this.#retract();
    // A call counts for all its records or for none, so a call for each finds the one that is refused.
    if (verdict.span.length > 1) this.#queue = [...verdict.span.singles().flatMap(acknowledgements), ...this.#queue];
    else if (errorCode) this.#nackInstead(verdict, errorCode, result.errorMessage);
    else {
      this.#retract();
      // With another cause the record has its verdict already, but this delivery of it may still be open.
      if (!expired) this.#queue.unshift({ verb: "release", span: verdict.span });
    }
  }

  #nackInstead({ span, failure: rejection }: Verdict, code: status, message: string): void {
    const refused = rejection ? "to dead-letter" : "the outputs of";
    this.logger.error(
      `the sidecar refused ${refused} ${span.batch.describe(span.from)}, which will be retried: ${quote(message)}`,
    );
    const failure = rejection ?? {
      reason: `its outputs were refused: ${message}`,
      unavailable: code === status.UNAVAILABLE,
    };
    this.#retract();
    this.#queue.unshift({ verb: "nack", span, failure });
  }

  /** Gives back, in partition order, all that is behind a record which comes again. A later ack would pass it. */
  #retract(): void {
    if (!this.ordered) return;
    this.#queue = this.#queue.map((later) => ({ verb: "release", span: later.span }));
    this.nacked = true;
  }
}

/** Returns as few verdicts for records that have succeeded as their outputs fit in. */
function acknowledgements(span: Span): Verdict[] {
  const verdicts: Verdict[] = [];
  let from = span.from;
  let bytes = 0;
  const endAt = (to: number): void => {
    verdicts.push({ verb: bytes > 0 ? "ackAndPublish" : "ack", span: span.range(from, to) });
    [from, bytes] = [to, 0];
  };
  for (let index = span.from; index < span.to && span.outputs.size > 0; index++) {
    const size = span.outputs.get(index)?.bytes ?? 0;
    if (index > from && bytes + size > SHARED_CALL_BYTES) endAt(index);
    bytes += size;
  }
  endAt(span.to);
  return verdicts;
}

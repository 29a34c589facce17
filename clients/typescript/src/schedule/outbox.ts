import type * as api from "../api.js";
import type { Request } from "../wire/request.js";

/** Keeps a message well under what the sidecar takes, and serves at once. */
const MAX_ACK_IDS = 10_000;
/** After so many messages an ack or nack asks for a result, so that the earlier ones can be forgotten. */
const CONFIRM_EVERY = 32;

interface Message {
  request: Request;
  /** Rises in the order of sending. It is the request's id, if that has one. */
  number: number;
  /** It has been encoded, so no more ids may join it. */
  sealed: boolean;
  sent: boolean;
  /** Set if the verdict may be refused. */
  onResult?: (result: api.VerdictResult) => void;
}

/**
 * Holds verdicts until the sidecar is known to have them.
 *
 * A stream that breaks may lose the last that were sent. If later ones then counted, an
 * old record would come again after newer ones. So they are all sent again.
 */
export class Outbox {
  #lastNumber = 0;
  #lastAsked = 0;
  #ready: Message[] = [];
  /** By number, the messages that may be refused. */
  readonly #awaited = new Map<number, Message>();
  /** The acks and nacks that were sent after the last message that had a result. */
  #unconfirmed: Message[] = [];

  /** What is to be sent next. It may grow until `seal` or `markSent` is called. */
  get next(): Request | undefined {
    return this.#ready[0]?.request;
  }

  get empty(): boolean {
    return this.#ready.length === 0 && this.#awaited.size === 0;
  }

  /** Whether a verdict was never sent, or still waits for its result. */
  get undelivered(): boolean {
    return this.#awaited.size > 0 || this.#ready.some((message) => outlastsStream(message) && !message.sent);
  }

  /** Queues a verdict that cannot be refused. It joins the last message if it can. */
  add(request: Request): void {
    for (let from = 0; from < request.ackIds.length; from += MAX_ACK_IDS) {
      const ackIds = request.ackIds.slice(from, from + MAX_ACK_IDS);
      const last = this.#ready.at(-1);
      const joins = last?.request.verb === request.verb && request.verb !== "nack" && !last.sealed;
      if (joins && last.request.ackIds.length + ackIds.length <= MAX_ACK_IDS) {
        last.request.ackIds.push(...ackIds);
        continue;
      }
      const message = this.#push({ ...request, ackIds });
      if (outlastsStream(message) && message.number >= this.#lastAsked + CONFIRM_EVERY) {
        this.#lastAsked = message.request.id = message.number;
      }
    }
  }

  addAwaited(request: Request, onResult: (result: api.VerdictResult) => void): void {
    const message = this.#push(request);
    message.request.id = message.number;
    message.onResult = onResult;
    this.#awaited.set(message.number, message);
  }

  /** Returns `next` for a call, whose answer is its result. It stays next until `markSent` is called. */
  seal(): Request | undefined {
    const message = this.#ready[0];
    if (!message) return undefined;
    message.sealed = true;
    message.request.id = message.number;
    return message.request;
  }

  markSent(): void {
    const message = this.#ready.shift()!;
    message.sent = message.sealed = true;
    if (!message.onResult && outlastsStream(message)) this.#unconfirmed.push(message);
  }

  /** Takes a result, and tells whether it was awaited. Verdicts apply in order, so it confirms the earlier ones too. */
  confirm(result: api.VerdictResult): boolean {
    const number = Number(result.verdictId);
    this.#unconfirmed = this.#unconfirmed.filter((message) => message.number > number);
    const message = this.#awaited.get(number);
    this.#awaited.delete(number);
    message?.onResult?.(result);
    return message !== undefined;
  }

  /** Makes all that the sidecar may not have ready again. Each then asks for a result. */
  rewind(): void {
    const waiting = this.#ready.filter((message) => !message.onResult && outlastsStream(message));
    this.#ready = [...waiting, ...this.#unconfirmed, ...this.#awaited.values()].sort((a, b) => a.number - b.number);
    this.#unconfirmed = [];
    for (const message of this.#ready) message.request.id = message.number;
  }

  #push(request: Request): Message {
    const message = { request, number: ++this.#lastNumber, sealed: false, sent: false };
    this.#ready.push(message);
    return message;
  }
}

function outlastsStream({ request }: Message): boolean {
  return request.verb !== "extend" && request.verb !== "release";
}

const SLICE_MS = 5;

/**
 * Lets the event loop run between records. Handlers that never wait for I/O would otherwise keep
 * acks, deadlines, a revoke and SIGTERM waiting until they had been through all that is held.
 */
export class TimeSlice {
  #endsAt = 0;
  readonly #waiting: (() => void)[] = [];

  isOver(now: number): boolean {
    return now >= this.#endsAt;
  }

  /** Resolves at the start of a new slice. Callers get one each, in turn. */
  next(): Promise<void> {
    return new Promise((resolve) => {
      if (this.#waiting.push(resolve) === 1) setImmediate(this.#begin);
    });
  }

  readonly #begin = (): void => {
    this.#endsAt = performance.now() + SLICE_MS;
    this.#waiting.shift()!();
    if (this.#waiting.length > 0) setImmediate(this.#begin);
  };
}

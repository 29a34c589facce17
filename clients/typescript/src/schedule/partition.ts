import type { Span } from "./span.js";

export interface PartitionName {
  topic: string;
  partition: number;
}

/** Keeps apart what must not run side by side. It outlives its assignments and the stream, as a handler can. */
export class Partition {
  /** How many callbacks are to return before its next job. */
  callbacks = 0;
  /** The first offset of each of its jobs. */
  readonly #running = new Set<number>();
  /** Those jobs are of an earlier assignment. New ones wait for them, since they may have the same keys. */
  #draining = false;

  get idle(): boolean {
    return this.#running.size === 0;
  }

  admits(records: Span, ordered: boolean): boolean {
    if (this.callbacks > 0 || this.#draining) return false;
    // After a missed deadline a record comes again while its handler runs.
    return this.idle || (!ordered && !this.#running.has(records.firstOffset));
  }

  begin(records: Span): void {
    this.#running.add(records.firstOffset);
  }

  finish(records: Span): void {
    this.#running.delete(records.firstOffset);
    this.#draining &&= !this.idle;
  }

  endAssignment(): void {
    this.#draining = !this.idle;
  }
}

/** Has one Partition for each name. */
export class Partitions {
  readonly #byName = new Map<string, Partition>();

  get({ topic, partition }: PartitionName): Partition {
    const name = `${topic}/${partition}`;
    if (!this.#byName.has(name)) this.#byName.set(name, new Partition());
    return this.#byName.get(name)!;
  }

  setOf(names: readonly PartitionName[]): Set<Partition> {
    return new Set(names.map((name) => this.get(name)));
  }
}

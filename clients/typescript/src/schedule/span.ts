import { type Batch, RecordTag } from "../wire/batch.js";
import type { OutputList } from "../wire/outputs.js";

/** The records of a batch from one index up to, but not including, another. */
export class Span {
  constructor(
    readonly batch: Batch,
    readonly from = 0,
    readonly to = batch.length,
    /** By index, the outputs of the records that have succeeded. All spans of a batch share it. */
    readonly outputs = new Map<number, OutputList>(),
  ) {}

  get length(): number {
    return this.to - this.from;
  }

  get firstOffset(): number {
    return this.batch.number(this.from, RecordTag.offset);
  }

  /** Returns another span of the same batch. */
  range(from: number, to: number): Span {
    return new Span(this.batch, from, to, this.outputs);
  }

  /** Returns a span for each record. */
  singles(): Span[] {
    return Array.from({ length: this.length }, (_, i) => this.range(this.from + i, this.from + i + 1));
  }

  /** Names the records, by the batch's own id if they are all of it. */
  ackIds(): string[] {
    if (this.length > 1 && this.length === this.batch.length) return [this.batch.ackId];
    return Array.from({ length: this.length }, (_, i) => this.batch.text(this.from + i, RecordTag.ackId));
  }

  encodedOutputs(): Uint8Array[] {
    return Array.from({ length: this.length }, (_, i) => this.outputs.get(this.from + i)?.encoded ?? []).flat();
  }
}

/** Sorts spans of one batch, and joins those that are neighbours. */
export function joinNeighbours(spans: Span[]): Span[] {
  const joined: Span[] = [];
  for (const span of spans.toSorted((a, b) => a.from - b.from)) {
    const last = joined.at(-1);
    if (last?.to === span.from) joined[joined.length - 1] = last.range(last.from, span.to);
    else joined.push(span);
  }
  return joined;
}

import type { Logger } from "../options.js";
import { type Batch, RecordTag } from "../wire/batch.js";
import { type Closing, Lane } from "./lane.js";
import type { Outbox } from "./outbox.js";
import type { Partition } from "./partition.js";
import { Verdicts } from "./verdicts.js";

/** All lanes, and whose turn it is. */
export class Lanes {
  /** Those that hold records or wait for a result. */
  readonly #active = new Set<Lane>();
  /** Those that need a turn, in the order in which they get it. */
  readonly #queue = new Set<Lane>();
  readonly #unflushed = new Set<Lane>();
  /** By partition and name, those that a batch may follow. */
  readonly #named = new Map<Partition, Map<string, Lane>>();

  constructor(
    private readonly outbox: Outbox,
    private readonly logger: Logger,
  ) {}

  get empty(): boolean {
    return this.#active.size === 0;
  }

  get anyNeedsTurn(): boolean {
    return this.#queue.size > 0;
  }

  /** Returns the first lane that can begin a job now. */
  next(): Lane | undefined {
    for (const lane of this.#queue) {
      if (lane.canBegin) return lane;
    }
    return undefined;
  }

  /** Puts a batch that has arrived in its lane. */
  hold(batch: Batch, partition: Partition, ordered: boolean): void {
    // A record can have several dead letters, which would have each other released in turn.
    if (ordered && !batch.lane && !batch.decode(0).redriven) {
      this.#closeRepeated(partition, batch.number(0, RecordTag.offset));
    }
    const named = this.#named.get(partition) ?? new Map<string, Lane>();
    let lane = named.get(batch.lane);
    if (!lane || !batch.follows) {
      if (lane) this.#close(lane, "drop");
      lane = this.#create(partition, ordered);
      // What it follows was given back when the partition was revoked.
      if (ordered && batch.follows) lane.close("release");
      // Without a name, as in a redrive or from the first release, no batch follows this one.
      if (ordered && batch.lane) this.#named.set(partition, named.set(batch.lane, lane));
    }
    lane.add(batch);
    this.update(lane);
  }

  /** Closes the lanes of some partitions, or of all. */
  close(closing: Closing, partitions?: ReadonlySet<Partition>): void {
    this.flush();
    for (const lane of this.#active) {
      if (!partitions || partitions.has(lane.partition)) this.#close(lane, closing);
    }
  }

  /** Lets no batch follow in the present lanes of some partitions, or of all. */
  forget(partitions: Iterable<Partition> = this.#named.keys()): void {
    for (const partition of partitions) this.#named.delete(partition);
  }

  /** Acknowledges the successes that wait to share an ack. */
  flush(): void {
    for (const lane of this.#unflushed) {
      lane.flush();
      this.update(lane);
    }
  }

  /** Returns the ack ids of the batches whose deadlines matter. */
  batchIds(): string[] {
    return [...new Set([...this.#active].flatMap((lane) => lane.batches().map((batch) => batch.ackId)))];
  }

  /** It must follow every change of a lane. */
  update(lane: Lane): void {
    lane.settle();
    keepIf(!lane.empty, this.#active, lane);
    keepIf(lane.needsTurn, this.#queue, lane);
    keepIf(lane.hasUnflushed, this.#unflushed, lane);
  }

  #create(partition: Partition, ordered: boolean): Lane {
    const verdicts = new Verdicts(ordered, this.outbox, this.logger, () => this.update(lane));
    const lane = new Lane(partition, ordered, verdicts);
    return lane;
  }

  /**
   * Closes the lanes without a name that hold a record which has come again. Nothing else
   * shows that the first release has taken a batch back.
   */
  #closeRepeated(partition: Partition, offset: number): void {
    const holds = (batch: Batch): boolean =>
      !batch.lane && Array.from({ length: batch.length }, (_, i) => batch.number(i, RecordTag.offset)).includes(offset);
    for (const lane of this.#active) {
      if (lane.partition === partition && lane.batches().some(holds)) this.#close(lane, "release");
    }
  }

  #close(lane: Lane, closing: Closing): void {
    lane.close(closing);
    this.update(lane);
  }
}

function keepIf(condition: boolean, set: Set<Lane>, lane: Lane): void {
  if (condition) set.add(lane);
  else set.delete(lane);
}

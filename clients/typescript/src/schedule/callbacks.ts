import type { Partition } from "./partition.js";
import type { Callback } from "./task.js";

/** Has callbacks run one at a time and in order, each while no handler of its partitions does. */
export class CallbackQueue {
  /** The first may be running. */
  readonly #queue: { callback: Callback; partitions: Partition[] }[] = [];
  running: Callback | undefined;

  get empty(): boolean {
    return this.#queue.length === 0;
  }

  add(callback: Callback, partitions: Partition[]): void {
    for (const partition of partitions) partition.callbacks++;
    this.#queue.push({ callback, partitions });
  }

  begin(): Callback | undefined {
    const first = this.#queue[0];
    if (this.running || !first?.partitions.every((partition) => partition.idle)) return undefined;
    return (this.running = first.callback);
  }

  finish(): void {
    for (const partition of this.#queue.shift()!.partitions) partition.callbacks--;
    this.running = undefined;
  }
}

// The app that test/clients drives. Each record's value says what its handler does, and the
// handler prints when it starts and ends.

import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { type KafkaRecord, type Ordering, RejectError, RetryError, run } from "kafka-sidecar";

interface Script {
  sleepMs?: number;
  reject?: string;
  failUntilAttempt?: number;
  retryAfterMs?: number;
  outputs?: { topic: string; key?: string; json: unknown }[];
}

async function handle(record: KafkaRecord): Promise<void> {
  report("start", record);
  let ok = false;
  try {
    await follow(record.json<Script>(), record);
    ok = true;
  } finally {
    report("end", record, ok);
  }
}

async function follow(script: Script, record: KafkaRecord): Promise<void> {
  const { sleepMs, reject, failUntilAttempt = 0, retryAfterMs, outputs = [] } = script;
  if (sleepMs) await sleep(sleepMs, undefined, { signal: record.signal });
  if (reject !== undefined) throw new RejectError(reject);
  if (record.attempt < failUntilAttempt) {
    const message = `failing until attempt ${failUntilAttempt}`;
    throw retryAfterMs ? new RetryError(message, { delayMs: retryAfterMs }) : new Error(message);
  }
  for (const output of outputs) record.emit(output);
}

function report(event: string, { topic, partition, offset, key, attempt, id }: KafkaRecord, ok?: boolean): void {
  console.log(
    JSON.stringify({ event, topic, partition, offset: Number(offset), key: key?.toString() ?? null, attempt, id, ok }),
  );
}

const { values } = parseArgs({
  options: { concurrency: { type: "string", default: "16" }, "require-ordering": { type: "string" } },
});
await run(handle, { concurrency: Number(values.concurrency), requireOrdering: values["require-ordering"] as Ordering });

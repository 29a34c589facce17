// Takes orders from the sidecar at KAFKA_SIDECAR_ADDRESS, or else 127.0.0.1:7070.

import { setTimeout as sleep } from "node:timers/promises";
import { type KafkaRecord, run } from "kafka-sidecar";

/** Returning acknowledges, and an error retries. It must be safe to repeat for one record id. */
async function handle(record: KafkaRecord): Promise<void> {
  record.json();
  console.log("handling", record.id);
  await sleep(100); // Stands for a call to a database.
}

await run(handle);

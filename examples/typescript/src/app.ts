// Takes orders from the sidecar's gRPC stream: node dist/app.js [ADDRESS]

import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { credentials, loadPackageDefinition } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import type { ProtoGrpcType } from "./gen/consumer.js";
import type { AckRequest } from "./gen/kafkasidecar/v1/AckRequest.js";
import type { NackRequest } from "./gen/kafkasidecar/v1/NackRequest.js";
import type { ReceiveResponse__Output as Message } from "./gen/kafkasidecar/v1/ReceiveResponse.js";
import type { Record__Output as KafkaRecord } from "./gen/kafkasidecar/v1/Record.js";

/** The app's own work. It must be safe to repeat for one record id. */
async function handle(record: KafkaRecord): Promise<void> {
  JSON.parse(String(record.value));
  console.log("handling", record.id);
  await sleep(100); // Stands for a call to a database.
}

const proto = new URL("../../../api/proto/kafkasidecar/v1/consumer.proto", import.meta.url);
// The options must be those that package.json generates the types with.
const definition = loadSync(fileURLToPath(proto), { longs: String, defaults: true, oneofs: true });
const { ConsumerService } = (loadPackageDefinition(definition) as unknown as ProtoGrpcType).kafkasidecar.v1;

const client = new ConsumerService(process.argv[2] ?? "127.0.0.1:7070", credentials.createInsecure(), {
  "grpc.max_reconnect_backoff_ms": 1000,
});
const ack = promisify<AckRequest, unknown>(client.ack.bind(client));
const nack = promisify<NackRequest, unknown>(client.nack.bind(client));

async function work(records: KafkaRecord[], stop: AbortSignal): Promise<void> {
  for (const record of records) {
    if (stop.aborted) return;
    try {
      await handle(record);
    } catch (error) {
      await nack({ ackIds: [record.ackId], reason: String(error) });
      return; // The rest of the batch comes again, behind this record.
    }
    await ack({ ackIds: [record.ackId] });
  }
}

async function receive(stop: AbortSignal): Promise<void> {
  const stream = client.receive({});
  // A stop ends the stream, but the record in hand still gets its verdict.
  const close = (): void => stream.cancel();
  stop.addEventListener("abort", close);
  try {
    for await (const message of stream as AsyncIterable<Message>) {
      await work(message.batch?.records ?? [], stop);
    }
  } finally {
    stop.removeEventListener("abort", close);
    close();
  }
}

const stopper = new AbortController();
process.once("SIGTERM", () => stopper.abort());
process.once("SIGINT", () => stopper.abort());
while (!stopper.signal.aborted) {
  try {
    await receive(stopper.signal);
  } catch (error) {
    if (stopper.signal.aborted) break;
    console.error("reconnecting:", String(error));
    await sleep(1000);
  }
}
client.close();

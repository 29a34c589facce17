// The benchmark's Node apps: one on our client, one on KafkaJS and one on Confluent's client.
// Each gives every record's value to the same tally, and runs until SIGTERM.

import { once } from "node:events";
import { parseArgs } from "node:util";
import { Tally } from "./tally.mjs";

const roles = {
  async client({ addr }, tally) {
    const { run } = await import("kafka-sidecar");
    await run((record) => tally.count(record.value), { address: addr });
  },

  async kafkajs({ addr, group, topic }, tally) {
    const { Kafka, logLevel } = (await import("kafkajs")).default;
    const logCreator = () => (entry) => console.error(entry.log.message);
    const kafka = new Kafka({ brokers: addr.split(","), logLevel: logLevel.ERROR, logCreator });
    const consumer = kafka.consumer({ groupId: group, maxWaitTimeInMs: 100 });
    await consumeBatches(consumer, { topics: [topic], fromBeginning: true }, { autoCommitInterval: 1000 }, tally);
  },

  async confluent({ addr, group, topic }, tally) {
    const { Kafka, logLevel } = (await import("@confluentinc/kafka-javascript")).default.KafkaJS;
    const consumer = new Kafka().consumer({
      kafkaJS: { groupId: group, fromBeginning: true, autoCommitInterval: 1000, logLevel: logLevel.ERROR },
      "bootstrap.servers": addr,
      "fetch.queue.backoff.ms": 10,
      "fetch.wait.max.ms": 100,
      // As many as a batch of the sidecar has. The default is 32.
      "js.consumer.max.batch.size": 500,
    });
    await consumeBatches(consumer, { topics: [topic] }, {}, tally);
  },
};

/** At least once: both clients commit a batch only after eachBatch has returned. */
async function consumeBatches(consumer, subscription, options, tally) {
  const stopped = once(process, "SIGTERM");
  await consumer.connect();
  await consumer.subscribe(subscription);
  await consumer.run({
    ...options,
    async eachBatch({ batch }) {
      for (const message of batch.messages) tally.count(message.value);
    },
  });
  await stopped;
  await consumer.disconnect();
}

const flags = ["role", "addr", "records", "group", "topic"];
const { values } = parseArgs({ options: Object.fromEntries(flags.map((flag) => [flag, { type: "string" }])) });
if (!Object.hasOwn(roles, values.role)) throw new Error(`--role must be one of ${Object.keys(roles).join(", ")}`);
await roles[values.role](values, new Tally(Number(values.records)));

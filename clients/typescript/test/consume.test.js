// What test/clients cannot make the real sidecar or the conformance app do, against a scripted server.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Server, ServerCredentials, status } from "@grpc/grpc-js";
import { consume, Publisher, run } from "kafka-sidecar";
import * as api from "../build/src/api.js";
import { batch, encode, heartbeat, notice, recordingLogger } from "./messages.js";

/** Serves methods by their names in the generated code, and returns the options that reach them. */
async function serve(t, methods) {
  const server = new Server();
  for (const [name, handle] of Object.entries(methods)) {
    const method = api.ConsumerService.method[name] ?? api.ProducerService.method[name];
    const decode = (data) => fromBinary(method.input, data);
    const encode = (value) =>
      Buffer.isBuffer(value) ? value : Buffer.from(toBinary(method.output, create(method.output, value)));
    server.register(
      `/${method.parent.typeName}/${method.name}`,
      handle,
      encode,
      decode,
      name === "consume" ? "bidi" : "unary",
    );
  }
  const port = await promisify(server.bindAsync).call(server, "127.0.0.1:0", ServerCredentials.createInsecure());
  t.after(() => server.forceShutdown());
  return { address: `127.0.0.1:${port}`, logger: recordingLogger() };
}

/** Sends the messages, passes on the ids of each ack, and ends the stream when the client does. */
function play(call, messages, onAck = () => {}) {
  for (const message of [heartbeat(), ...messages]) call.write(message);
  call.on("data", ({ message }) => message.case === "ack" && onAck(message.value.ackIds));
  call.on("end", () => call.end());
}

for (const [kind, wrap] of Object.entries({ plain: (f) => f, async: (f) => async () => f() })) {
  test(`a ${kind} handler that never waits lets acks out and a stop in`, async (t) => {
    const [stopper, acked, offsets] = [new AbortController(), [], [...Array(5000).keys()]];
    const onAck = (ids) => {
      acked.push(...ids);
      stopper.abort();
    };
    const options = await serve(t, { consume: (call) => play(call, [batch("a", offsets)], onAck) });
    let handled = 0;
    const blocker = new Int32Array(new SharedArrayBuffer(4));
    const block = () => {
      Atomics.wait(blocker, 0, 0, 2);
      handled++;
    };
    await consume(wrap(block), { ...options, signal: stopper.signal });
    assert.ok(handled < offsets.length);
    assert.deepEqual(
      acked,
      offsets.slice(0, handled).map((offset) => `a${offset}`),
    );
  });
}

test("a thenable is awaited before its record is acknowledged", async (t) => {
  const [stopper, events] = [new AbortController(), []];
  const options = await serve(t, { consume: (call) => play(call, [batch("a", [0])], (ids) => events.push(...ids)) });
  const then = (resolve) => {
    events.push("query");
    stopper.abort();
    resolve();
  };
  const listeners = process.listenerCount("SIGTERM");
  await run(() => ({ then }), { ...options, signal: stopper.signal });
  assert.deepEqual(events, ["query", "a0"]);
  assert.equal(process.listenerCount("SIGTERM"), listeners);
});

test("an ack that a broken stream may have lost goes by a call, before the next stream", async (t) => {
  const [stopper, events] = [new AbortController(), []];
  const options = await serve(t, {
    consume(call) {
      if (events.push("stream") > 1) stopper.abort();
      else play(call, [batch("a", [0])], () => call.emit("error", { code: status.UNAVAILABLE, details: "gone" }));
    },
    ack({ request }, answer) {
      events.push(...request.ackIds);
      answer(null, {});
    },
  });
  await consume(() => {}, { ...options, signal: stopper.signal });
  assert.deepEqual(events, ["stream", "a0", "stream"]);
  assert.match(options.logger.lines[0], /waiting for the sidecar.*gone/);
});

test("a slow handler puts off the next stream only briefly, and an ack during a resend is kept", async (t) => {
  const [stopper, events, turns] = [new AbortController(), [], new EventEmitter()];
  const batches = ["a", "b", "c"].map((name, partition) => batch(name, [0], { partition }));
  const options = await serve(t, {
    consume(call) {
      if (events.push("stream") > 1) play(call, [batch("d", [0], { partition: 3 })], (ids) => events.push(...ids));
      else play(call, batches, () => call.emit("error", { code: status.UNAVAILABLE }));
    },
    async ack({ request }, answer) {
      events.push(...request.ackIds);
      turns.emit("resend");
      await setImmediate();
      answer(null, {});
    },
  });
  const handlers = [() => {}, () => once(turns, "resend"), () => once(stopper.signal, "abort"), () => stopper.abort()];
  await consume(({ partition }) => handlers[partition](), { ...options, signal: stopper.signal });
  assert.deepEqual(events, ["stream", "a0", "b0", "stream", "d0", "c0"]);
});

test("outputs that a resend finds forbidden fail their record before the next stream", async (t) => {
  const [stopper, events] = [new AbortController(), []];
  const options = await serve(t, {
    consume(call) {
      if (events.push("stream") > 1) return stopper.abort();
      play(call, [batch("a", [0])]);
      call.on("data", ({ verdictId }) => verdictId && call.emit("error", { code: status.UNAVAILABLE }));
    },
    ackAndPublish: (_, answer) => answer({ code: status.PERMISSION_DENIED, details: "not this topic" }),
    nack({ request }, answer) {
      events.push(request.reason);
      answer(null, {});
    },
  });
  await consume((record) => record.emit({ topic: "out", json: 1 }), { ...options, signal: stopper.signal });
  assert.deepEqual(events, ["stream", "its outputs were refused: not this topic", "stream"]);
});

test("a long outage is logged every minute", async (t) => {
  const stopper = new AbortController();
  let streams = 0;
  t.mock.method(performance, "now", () => streams * 30_000);
  const options = await serve(t, {
    consume: (call) => (++streams > 3 ? stopper.abort() : call.emit("error", { code: status.UNAVAILABLE })),
  });
  await consume(() => {}, { ...options, signal: stopper.signal });
  assert.equal(options.logger.lines.filter((line) => line.startsWith("waiting for the sidecar")).length, 2);
});

test("callbacks get their notices in order, and an error of one ends the consumer", async (t) => {
  const recovery = encode("recovery", { topic: "orders", cause: "offsets_expired", offsetsLost: 0n });
  let stream;
  const options = await serve(t, {
    consume: (call) => play((stream = call), [recovery, notice("assigned", 0), batch("a", [0])]),
  });
  const [events, failure] = [[], new Error("cannot save")];
  const handler = async ({ signal }) => {
    stream.write(notice("revoked", 0));
    await once(signal, "abort");
    events.push("handler");
  };
  const consuming = consume(handler, {
    ...options,
    onRecovery: ({ cause, offsetsLost, oldOffset }) => events.push([cause, offsetsLost, oldOffset]),
    onAssigned: ({ partitions }) => events.push(partitions),
    async onRevoked({ lost }) {
      events.push({ lost });
      throw failure;
    },
  });
  await assert.rejects(consuming, failure);
  const partitions = [{ topic: "orders", partition: 0, offset: 0n }];
  assert.deepEqual(events, [["offsets_expired", 0n, undefined], partitions, "handler", { lost: false }]);
});

test("a publisher returns offsets, and throws for a failed output, a failed call and an abort", async (t) => {
  const stopper = new AbortController();
  const options = await serve(t, {
    publish({ request: { records, subscription } }, answer) {
      const [{ topic }] = records;
      if (topic === "slow") return stopper.abort(new Error("enough"));
      if (topic === "forbidden") return answer({ code: status.PERMISSION_DENIED, details: `not in ${subscription}` });
      const results = records.map(({ topic }) =>
        topic === "out" ? { topic, offset: 7n } : { topic, failure: 99, error: "odd" },
      );
      answer(null, { results });
    },
  });
  const publisher = new Publisher({ ...options, subscription: "refunds" });
  t.after(() => publisher.close());
  const publish = (...topics) =>
    publisher.publish(
      topics.map((topic) => ({ topic, json: 1 })),
      { signal: stopper.signal },
    );

  const written = { topic: "out", partition: 0, offset: 7n };
  assert.deepEqual(await publish("out"), [written]);
  const results = [written, { topic: "other", failure: "unconfirmed", message: "odd" }];
  await assert.rejects(publish("out", "other"), { name: "PublishError", results });
  await assert.rejects(publish("forbidden"), {
    name: "SidecarError",
    code: status.PERMISSION_DENIED,
    message: "not in refunds",
  });
  await assert.rejects(publish("slow"), /enough/);
});

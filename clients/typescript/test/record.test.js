import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { fromBinary } from "@bufbuild/protobuf";
import { RejectError, RetryError, UnavailableError } from "kafka-sidecar";
import { deliver } from "kafka-sidecar/testing";
import * as api from "../build/src/api.js";
import { encodeForStream } from "../build/src/wire/request.js";
import { decodeResponse } from "../build/src/wire/response.js";
import { batch } from "./messages.js";

const bytes = (text) => Buffer.from(text);

async function recordOf(fields) {
  let seen;
  await deliver((record) => (seen = record), fields);
  return seen;
}

const emitting = (output, fields) => deliver((record) => record.emit(output), fields);

test("every field comes through", async () => {
  const schema = { id: 7, type: "AVRO", name: "Order", guid: "" };
  const fields = {
    topic: "orders",
    partition: 300,
    offset: 2n ** 63n - 1n,
    id: "id-1",
    attempt: 3,
    timestamp: new Date(1234567),
    key: Buffer.of(0xff, 0),
    value: Buffer.alloc(70_000, 1),
    headers: [
      { key: "a", value: bytes("1") },
      { key: "\ufffd", value: bytes(""), rawKey: Buffer.of(0xff) },
      { key: "a", value: null },
    ],
    traceparent: "00-trace",
    keySchema: { ...schema, id: 8 },
    valueSchema: schema,
    decodeError: "no schema",
    redriven: true,
    replayed: true,
  };
  const record = await recordOf(fields);
  for (const [name, value] of Object.entries(fields)) assert.deepEqual(record[name], value, name);
  assert.deepEqual([record.header("a"), record.header("b")], [null, undefined]);
  assert.equal((await recordOf({ offset: 2n ** 53n - 1n })).offset, 2n ** 53n - 1n);
});

test("null differs from empty", async () => {
  const { key, value } = await recordOf({ key: "", value: null });
  assert.deepEqual([key, value], [bytes(""), null]);
});

test("unknown fields are passed over, and a message that is cut short is refused", () => {
  const message = batch("a", [5]);
  const unknown = Buffer.of(0xf9, 0x01, ...Array(8).fill(10), 0xfd, 0x01, 10, 10, 10, 10, 0xf8, 0x01, 0x80, 0x0a);
  assert.equal(decodeResponse(Buffer.concat([unknown, message])).value.describe(0), "offset 5 of orders/0");
  assert.equal(decodeResponse(unknown).case, undefined);
  for (let length = 1; length < message.length; length++) {
    assert.throws(() => decodeResponse(message.subarray(0, length)), /not valid protobuf/);
  }
});

test("a payload shows neither in the error of json nor in a printed record", async () => {
  assert.deepEqual((await recordOf({ json: { item: "tea" } })).json(), { item: "tea" });
  const record = await recordOf({ value: "secret", offset: 9n });
  assert.throws(
    () => record.json(),
    (error) => /not JSON/.test(error.message) && !inspect(error).includes("secret"),
  );
  for (const text of [inspect(record), JSON.stringify(record)]) assert.match(text, /^(?!.*secret).*test-0-9/s);
  assert.match((await deliver((tombstone) => tombstone.json())).error.message, /tombstone/);
});

test("an error decides the verdict, and drops the outputs", async () => {
  for (const [error, verdict, delayMs] of [
    [new Error("no"), "retry"],
    [undefined, "retry"],
    [new RetryError("later", { delayMs: 5 }), "retry", 5],
    [new RejectError("never"), "reject"],
    [new UnavailableError("down"), "unavailable"],
  ]) {
    const outcome = await deliver(async (record) => {
      record.emit({ topic: "out", json: 1 });
      throw error;
    });
    assert.deepEqual(outcome, { verdict, error, delayMs, outputs: [] });
  }
});

test("an output is copied, and gets the record's trace unless it has its own", async () => {
  const handler = (record) => {
    const key = bytes("k");
    record.emit({ topic: "out", key, json: null, partition: 0 });
    key.fill(0);
    record.emit({ topic: "out", value: null, headers: { Traceparent: "own" } });
  };
  const { outputs } = await deliver(handler, { headers: { traceparent: "parent", tracestate: "state" } });
  const trace = [
    { key: "traceparent", value: bytes("parent") },
    { key: "tracestate", value: bytes("state") },
  ];
  assert.deepEqual(outputs, [
    { topic: "out", key: bytes("k"), value: bytes("null"), partition: 0, headers: trace },
    {
      topic: "out",
      key: null,
      value: null,
      partition: undefined,
      headers: [{ key: "Traceparent", value: bytes("own") }],
    },
  ]);
});

test("a bad output fails its record", async () => {
  for (const [output, message] of [
    [{ value: "" }, /needs a topic/],
    [{ topic: "out" }, /value: null for a tombstone/],
    [{ topic: "out", value: "", json: 1 }, /either a value or json/],
    [{ topic: "out", value: { item: "tea" } }, /value is of type object/],
    [{ topic: "out", value: "", key: 7 }, /key is of type number/],
    [{ topic: "out", value: "", partition: 0.5 }, /partition is 0.5/],
    [{ topic: "out", value: "", headers: new Map([["a", "1"]]) }, /headers must be/],
    [{ topic: "out", value: Buffer.alloc(8 << 20) }, /too much for one call/],
  ]) {
    assert.match((await emitting(output)).error.message, message);
  }
});

test("an output that comes after the handler has returned is an error", async () => {
  const record = await recordOf({});
  assert.throws(() => record.emit({ topic: "out", json: 1 }), /after the handler had returned/);
});

test("a nack's delay and reason are brought into the sidecar's range", () => {
  assert.throws(() => new RetryError("later", { delayMs: NaN }), /delayMs/);
  for (const [delayMs, seconds, nanos] of [
    [-1, 0n, 0],
    [1500.2, 1n, 501e6],
    [Infinity, 86_400n, 0],
  ]) {
    const request = { verb: "nack", id: 7, ackIds: ["a"], failure: { reason: "x" + "😀".repeat(1e4), delayMs } };
    const { message, verdictId } = fromBinary(api.ConsumeRequestSchema, encodeForStream(request));
    const { delay, reason } = message.value;
    assert.deepEqual(
      [message.case, verdictId, delay.seconds, delay.nanos, reason.length],
      ["nack", 7n, seconds, nanos, 1024],
    );
  }
});

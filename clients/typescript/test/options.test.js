import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { consume } from "kafka-sidecar";
import { Endpoint } from "../build/src/transport/endpoint.js";
import { isFatal } from "../build/src/transport/stream.js";

test("CommonJS gets the same module", () => {
  assert.equal(createRequire(import.meta.url)("kafka-sidecar").consume, consume);
});

test("a bad handler or option is named before anything connects", async () => {
  const signal = AbortSignal.abort();
  await assert.rejects(consume({}, { signal }), /no function/);
  await assert.rejects(
    consume(async function* () {}, { signal }),
    /generator/,
  );
  for (const [name, value] of [
    ["concurrency", 0],
    ["concurrency", "4"],
    ["maxInFlight", 2 ** 31],
    ["maxMessageBytes", 1023],
    ["handlerTimeoutMs", NaN],
    ["stopTimeoutMs", 0],
    ["requireOrdering", "strict"],
    ["address", "http://localhost:7070"],
    ["address", "localhost"],
    ["address", "localhost:70700"],
  ]) {
    await assert.rejects(
      consume(() => {}, { [name]: value, signal }),
      new RegExp(name),
    );
  }
});

test("an option beats its variable, which beats the default", () => {
  const env = { KAFKA_SIDECAR_ADDRESS: " [::1]:1\n", KAFKA_SIDECAR_SUBSCRIPTION: "refunds\r" };
  const read = ({ target, subscription }) => [target, subscription];
  assert.deepEqual(read(new Endpoint({}, {})), ["dns:127.0.0.1:7070", ""]);
  assert.deepEqual(read(new Endpoint({}, env)), ["dns:[::1]:1", "refunds"]);
  assert.deepEqual(read(new Endpoint({ address: ":2", subscription: "orders" }, env)), ["dns:127.0.0.1:2", "orders"]);
});

test("the token is the file's first, however the file was saved", (t) => {
  const dir = mkdtempSync(join(tmpdir(), "token"));
  t.after(() => rmSync(dir, { recursive: true }));
  const endpoint = new Endpoint({ tokenFile: join(dir, "token") }, {});
  const tokenOf = (content) => {
    writeFileSync(join(dir, "token"), content);
    return endpoint.token();
  };
  assert.throws(() => endpoint.token(), /cannot read the token file/);
  for (const content of ["one", "\ufeffone\r\n", "\n one \ntwo\n", "one\rtwo"]) assert.equal(tokenOf(content), "one");
  assert.throws(() => tokenOf(" \n"), /holds no token/);
  assert.throws(() => tokenOf(Buffer.from("\ufeffone", "utf16le")), /save the file as UTF-8/);
});

test("a bad token file is fatal only at the start", (t) => {
  const dir = mkdtempSync(join(tmpdir(), "token"));
  t.after(() => rmSync(dir, { recursive: true }));
  const tokenFile = join(dir, "token");
  const endpoint = new Endpoint({ tokenFile }, {});
  const isRetried = (error) => !isFatal(error) && error.message.includes("the token file");
  assert.throws(() => endpoint.token(), isFatal);
  writeFileSync(tokenFile, "one");
  endpoint.token();
  writeFileSync(tokenFile, "");
  assert.throws(() => endpoint.token(), isRetried);
  rmSync(tokenFile);
  assert.throws(() => endpoint.token(), isRetried);
});

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { status } from "@grpc/grpc-js";
import { NotAccepted_Cause } from "../build/src/api.js";
import { outputMessage } from "../build/src/output.js";
import { Outbox } from "../build/src/schedule/outbox.js";
import { Scheduler, TICK_MS } from "../build/src/schedule/scheduler.js";
import { Callback } from "../build/src/schedule/task.js";
import { OutputList } from "../build/src/wire/outputs.js";
import { decodeResponse } from "../build/src/wire/response.js";
import { batch, encode, heartbeat, notice, recordingLogger } from "./messages.js";

const FAILS = { reason: "no" };
const REJECTS = { reason: "never", reject: true };
const follows = { follows: true };

function emits(bytes = 1) {
  const outputs = new OutputList();
  outputs.add(outputMessage({ topic: "out", value: Buffer.alloc(bytes) }));
  return outputs;
}

/** Plays the stream, the workers and the clock. */
class Driver extends Scheduler {
  constructor({ ordered = true, concurrency = 16 } = {}) {
    const logger = recordingLogger();
    super({ concurrency, handlerTimeoutMs: 60_000, stopTimeoutMs: 5000, logger }, new Outbox());
    this.log = logger.lines;
    this.give(heartbeat({ ordered }));
  }

  give(...messages) {
    for (const message of messages) this.receive(decodeResponse(message));
  }

  /** Begins a job, and the handler of its first record. */
  start(offset) {
    const job = this.begin();
    assert.equal(job?.span.firstOffset, offset);
    job.begin(0);
    return job;
  }

  /** Ends a job after the outcomes: null, outputs or a failure. */
  end(job, ...outcomes) {
    for (const outcome of outcomes) {
      assert.ok(job.next < job.span.to);
      if (outcome?.reason) job.fail(outcome);
      else job.succeed(outcome ?? undefined);
    }
    this.finish(job, 0);
  }

  /** Sends all verdicts, and expects them to be these. Extends count only if one is expected. */
  sends(...expected) {
    const sent = [];
    for (let request; (request = this.outbox.next); this.outbox.markSent()) {
      if (request.id) this.asked = request;
      this.last = request;
      if (request.verb !== "extend" || expected.some((line) => line.startsWith("extend"))) {
        sent.push([request.verb, ...request.ackIds].join(" "));
      }
    }
    assert.deepEqual(sent, expected);
  }

  answer(fields = {}) {
    this.give(encode("result", { verdictId: BigInt(this.asked.id), ...fields }));
  }

  beginsNothing() {
    assert.equal(this.begin(), undefined);
  }
}

describe("in partition order", () => {
  test("a partition has one job at a time, and whole batches share an ack", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1]), batch("b", [2, 3], follows), batch("c", [7], { partition: 1 }));
    const [first, other] = [d.start(0), d.start(7)];
    d.beginsNothing();
    d.end(first, null, null);
    d.end(d.start(2), null, null);
    d.end(other, null);
    d.sends("ack a b c7");
    assert.ok(d.settled && !d.needsTicks);
  });

  test("a failure gives back all behind it, until the lane starts anew", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1, 2]), batch("b", [3, 4], follows));
    d.end(d.start(0), null, FAILS);
    d.give(batch("c", [5, 6], follows));
    d.beginsNothing();
    d.sends("ack a0", "nack a1", "release a2 b c");
    d.give(batch("d", [1]));
    d.start(1);
  });

  test("a failure from before the lane's restart leaves the new batches alone", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1]));
    const old = d.start(0);
    d.give(batch("b", [0]), batch("c", [1], follows));
    d.beginsNothing();
    d.end(old, FAILS);
    d.end(d.start(0), null);
    d.end(d.start(1), null);
    d.sends("nack a0", "ack b0 c1");
  });

  test("the records behind a reject wait for its result", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1, 2]));
    d.end(d.start(0), REJECTS);
    d.sends("reject a0");
    d.beginsNothing();
    d.answer();
    d.end(d.start(1), REJECTS);
    d.sends("reject a1");
    d.answer({ errorCode: status.FAILED_PRECONDITION });
    d.sends("nack a1", "release a2");
    d.beginsNothing();
  });

  test("refused outputs fail their own record, and no later ack passes it", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1, 2]), batch("b", [3, 4], follows), batch("c", [5, 6], follows));
    d.end(d.start(0), emits(), emits(), null);
    d.end(d.start(3), null, null);
    const running = d.start(5);
    d.sends("ackAndPublish a");
    d.answer({ errorCode: status.PERMISSION_DENIED });
    d.sends("ackAndPublish a0");
    d.answer();
    d.sends("ackAndPublish a1");
    d.answer({ errorCode: status.PERMISSION_DENIED });
    assert.equal(running.hasNext, false);
    d.end(running, null);
    d.sends("nack a1", "release a2 b c5 c6");
  });

  test("outputs that cannot be written now spend no attempt, and stale ones are dropped", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1]), batch("b", [2], follows));
    d.end(d.start(0), emits(), emits());
    d.sends("ackAndPublish a");
    d.answer({ notAccepted: [{ ackId: "a", cause: NotAccepted_Cause.STALE }] });
    d.end(d.start(2), emits());
    d.sends("ackAndPublish b2");
    d.answer({ errorCode: status.UNAVAILABLE });
    d.sends("nack b2");
    assert.equal(d.last.failure.unavailable, true);
  });

  test("no ack passes a record whose outputs came too late", () => {
    const d = new Driver();
    d.give(batch("a", [0]), batch("b", [1], follows), batch("c", [2], follows));
    d.end(d.start(0), emits());
    d.end(d.start(1), null);
    d.sends("ackAndPublish a0");
    d.answer({ notAccepted: [{ ackId: "a0", cause: NotAccepted_Cause.EXPIRED }] });
    d.sends("release b1 c2");
  });

  test("a batch that came too late is not sent record by record", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1]));
    const job = d.start(0);
    d.end(job, emits(), emits());
    d.sends("ackAndPublish a");
    d.answer({ notAccepted: [{ ackId: "a", cause: NotAccepted_Cause.EXPIRED }] });
    d.sends();
  });

  test("a batch without a lane ends when its record comes again", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1, 2], { lane: "" }));
    const job = d.start(0);
    d.give(batch("b", [0], { lane: "" }));
    assert.equal(job.hasNext, false);
  });

  test("dead letters of one record do not end each other", () => {
    const d = new Driver();
    for (const name of ["a", "b"]) d.give(batch(name, [], { lane: "", records: [{ ackId: name, redriven: true }] }));
    d.sends();
    d.end(d.start(0), null);
    d.end(d.start(0), null);
    d.sends("ack a b");
  });

  test("a record that has another verdict is released", () => {
    const d = new Driver();
    d.give(batch("a", [0]));
    d.end(d.start(0), emits());
    d.sends("ackAndPublish a0");
    d.answer({ notAccepted: [{ ackId: "a0", cause: NotAccepted_Cause.ALREADY_SETTLED }] });
    d.sends("release a0");
  });

  test("a revoke gives back replayed records, which the sidecar still waits for", () => {
    const d = new Driver();
    d.give(batch("a", [0], { lane: "replay" }), notice("revoked", 0), batch("b", [1], { lane: "replay", ...follows }));
    d.beginsNothing();
    d.sends("release a0 b1");
  });

  test("large outputs go in several calls", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1, 2]));
    d.end(d.start(0), emits(150_000), emits(150_000), emits(150_000));
    d.sends("ackAndPublish a0 a1");
    assert.equal(d.last.outputs.length, 2);
    d.answer();
    d.sends("ackAndPublish a2");
  });

  test("a slow record holds up neither earlier acks nor, after it, other partitions", () => {
    const d = new Driver({ concurrency: 1 });
    d.give(batch("a", [0, 1, 2]), batch("b", [9], { partition: 1 }));
    const job = d.start(0);
    job.succeed();
    d.tick(TICK_MS);
    d.sends("ack a0");
    assert.equal(job.hasNext, false);
    d.end(job, null);
    d.end(d.start(9), null);
    d.start(2);
  });

  test("revoking releases the rest after the running record's ack", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1]), batch("b", [2, 3], follows));
    const job = d.start(0);
    d.give(notice("revoking", 0));
    d.sends();
    assert.equal(job.hasNext || job.signal.aborted, false);
    d.end(job, null);
    d.sends("ack a0", "release a1 b");
  });
});

describe("in the other orders", () => {
  test("records run side by side up to the concurrency, and fail alone", () => {
    const d = new Driver({ ordered: false, concurrency: 2 });
    d.give(batch("a", [0, 1, 2]));
    const jobs = [d.start(0), d.start(1)];
    d.beginsNothing();
    d.end(jobs[1], null);
    d.end(jobs[0], FAILS);
    d.end(d.start(2), null);
    d.sends("ack a1", "nack a0", "ack a2");
  });

  test("neighbours share a call with outputs, which waits for no other", () => {
    const d = new Driver({ ordered: false });
    d.give(batch("a", [0, 1, 2, 3, 4]));
    const jobs = [0, 1, 2, 3].map((offset) => d.start(offset));
    for (const index of [3, 1, 0]) d.end(jobs[index], emits());
    d.sends();
    d.tick(TICK_MS);
    d.sends("ackAndPublish a0 a1", "ackAndPublish a3");
  });

  test("a record that comes again waits for its own handler", () => {
    const d = new Driver({ ordered: false });
    d.give(batch("a", [0]));
    const job = d.start(0);
    d.give(batch("b", [0]), batch("c", [1]));
    d.start(1);
    d.beginsNothing();
    d.end(job, null);
    d.start(0);
  });

  test("a job that a revoke overtakes gives its record back", () => {
    const d = new Driver({ ordered: false });
    d.give(batch("a", [0, 1]));
    const job = d.begin();
    d.give(notice("revoking", 0));
    assert.equal(job.hasNext, false);
    d.end(job);
    d.sends("release a1 a0");
  });

  test("a new assignment waits for the handlers of the last, whose errors spend no attempt", () => {
    const d = new Driver({ ordered: false });
    d.give(batch("a", [0, 1]));
    const job = d.start(0);
    const { signal } = job;
    d.give(notice("revoked", 0), notice("assigned", 0), batch("b", [1]));
    assert.match(signal.reason.message, /revoked/);
    d.beginsNothing();
    d.end(job, FAILS);
    d.sends("release a1 a0");
    d.start(1);
  });
});

describe("as time passes", () => {
  test("all that is held is extended three times within the deadline", () => {
    const d = new Driver();
    d.give(batch("a", [0]), batch("b", [1], follows), batch("c", [2], follows));
    d.end(d.start(0), emits());
    d.start(1);
    d.tick(0);
    d.sends("ackAndPublish a0", "extend a b c");
    d.tick(9999);
    assert.equal(d.outbox.next, undefined);
    d.tick(10_000);
    d.sends("extend a b c");
  });

  test("a handler is aborted at its time-out, and its error is an attempt", () => {
    const d = new Driver();
    d.give(batch("a", [0, 1]));
    const job = d.start(0);
    const first = job.signal;
    job.succeed();
    job.begin(1000);
    d.tick(60_999);
    assert.equal(job.signal.aborted, false);
    d.tick(61_000);
    assert.deepEqual([first.aborted, job.signal.reason.name], [false, "TimeoutError"]);
    d.end(job, FAILS);
    d.sends("ack a0", "nack a1");
    assert.match(d.last.failure.reason, /time-out of 60000 ms/);
  });

  test("a handler that ignores its signal ends the consumer, and its late return counts for nothing", () => {
    const d = new Driver();
    d.give(batch("a", [4]));
    const job = d.start(4);
    d.tick(60_000);
    d.tick(65_000);
    assert.match(d.fatal.error.message, /offset 4 of orders\/0 did not return/);
    assert.ok(d.idle);
    d.end(job, null);
    d.sends("nack a4");
  });

  test("a stop begins nothing, and aborts what runs at its time-out without a verdict", () => {
    const d = new Driver({ concurrency: 1 });
    d.give(batch("a", [0]), batch("b", [0], { partition: 1 }));
    const job = d.start(0);
    d.stop(1000);
    d.tick(5999);
    assert.equal(job.signal.aborted, false);
    d.tick(6000);
    assert.equal(job.signal.aborted, true);
    d.end(job, FAILS);
    d.beginsNothing();
    d.sends();
    assert.deepEqual(
      [d.settled, d.fatal, d.stopOverdue(10_999), d.stopOverdue(11_000)],
      [true, undefined, false, true],
    );
  });
});

test("a callback runs while no handler of its partitions does, and its error stops the consumer", () => {
  const d = new Driver();
  d.give(batch("a", [0]), batch("b", [1], follows), batch("c", [7], { partition: 1 }));
  const job = d.start(0);
  const callback = new Callback("onAssigned", [{ topic: "orders", partition: 0 }], () => {});
  d.call(callback);
  d.start(7);
  d.beginsNothing();
  d.end(job, null);
  assert.equal(d.begin(), callback);
  d.beginsNothing();
  callback.thrown = { error: new Error("no state") };
  d.finish(callback, 0);
  assert.equal(d.fatal.error.message, "no state");
});

test("after a disconnect what no result has confirmed goes again, in order", () => {
  const d = new Driver();
  d.give(...[0, 1, 2, 3, 4].map((offset) => batch("a", [offset], { follows: offset > 0 })));
  d.end(d.start(0), null);
  d.end(d.start(1), emits());
  d.sends("ack a0", "ackAndPublish a1");
  d.answer();
  d.end(d.start(2), null);
  d.end(d.start(3), emits());
  d.tick(0);
  d.sends("ack a2", "ackAndPublish a3");
  d.disconnect();
  d.beginsNothing();
  d.sends("ack a2", "ackAndPublish a3");
});

test("a verdict that is sealed for a call does not grow", () => {
  const outbox = new Outbox();
  outbox.add({ verb: "ack", ackIds: ["a"] });
  const request = outbox.seal();
  outbox.add({ verb: "ack", ackIds: ["b"] });
  assert.deepEqual(request.ackIds, ["a"]);
});

test("a long run of acks asks for results, and no message has too many ids", () => {
  const outbox = new Outbox();
  outbox.add({ verb: "ack", ackIds: Array(640_001).fill("a") });
  const requests = [];
  for (; outbox.next; outbox.markSent()) requests.push(outbox.next);
  assert.equal(requests.length, 65);
  assert.deepEqual(
    requests.flatMap(({ id }) => id ?? []),
    [32, 64],
  );
});

test("a reason is one harmless line in the log", () => {
  const d = new Driver();
  d.give(batch("a", [0]));
  d.end(d.start(0), { reason: "a\n\x1b[2J\x9b\u202e" });
  assert.deepEqual(d.log, [String.raw`the handler of offset 0 of orders/0 failed: "a\n\u001b[2J\u009b\u202e"`]);
});

"""Runs the scheduler against a model of one partition's delivery, in random interleavings."""

import logging
import random
from collections import deque

import pytest
from grpc import StatusCode

from driver import Driver
from kafka_sidecar import Output, Reject
from messages import batch, parts, result

RECORDS = 40


class Model:
    """The sidecar's side of Consume in partition order, as consumer.proto describes it."""

    def __init__(self, rng, faults):
        self.rng, self.faults = rng, faults
        self.to_app = deque()
        # The offsets that are done, in the order in which they were.
        self.done = []
        self.published = []
        self.rejected = set()
        # For each batch, the offsets that have no verdict. Those of `open` are not taken back.
        self.pending, self.open = {}, {}
        self.interrupted = False

    def send_batch(self):
        self.open = {name: offsets for name, offsets in self.open.items() if offsets}
        self.interrupted &= bool(self.open)
        taken = set(self.done).union(*self.open.values())
        offsets = [at for at in range(RECORDS) if at not in taken][: self.rng.randint(1, 5)]
        if offsets and len(self.open) < 4 and not self.interrupted:
            name = f"{len(self.pending)}-"
            self.to_app.append(batch(name, offsets, follows=bool(self.open)))
            self.pending[name], self.open[name] = set(offsets), set(offsets)

    def take_back(self, start=0):
        self.interrupted = True
        for offsets in self.open.values():
            offsets -= {at for at in offsets if at >= start}

    def apply(self, request):
        kind, verdict = parts(request)
        if kind in ("reject", "ack_and_publish") and self.rng.random() < self.faults:
            self.to_app.append(result(request.verdict_id, code=StatusCode.INVALID_ARGUMENT))
            return
        if kind == "ack_and_publish":
            self.published += [int(output.value) for output in verdict.records]
        for ack_id in verdict.ack_ids if kind != "extend" else ():
            number, _, offset = ack_id.partition("-")
            name = number + "-"
            for at in sorted(self.pending[name] & {int(offset)} if offset else self.pending[name]):
                self._settle(kind, name, at)
        if request.verdict_id:
            self.to_app.append(result(request.verdict_id))

    def _settle(self, kind, name, offset):
        self.pending[name].remove(offset)
        still_open = self.open.get(name, set())
        if kind in ("nack", "release"):
            if offset in still_open:
                self.take_back(offset)
            return
        still_open.discard(offset)
        if offset not in self.done:
            self.done.append(offset)
        if kind == "reject":
            self.rejected.add(offset)


def simulate(seed, faults):
    """Returns the model once all is done, and the offsets whose handlers returned."""
    rng = random.Random(seed)
    app, sidecar, returned = Driver(), Model(rng, faults), []

    def end_handler():
        [(job, (_, record))] = app.handlers.items()
        if rng.random() < faults:
            app.finish_job(job, rng.choice([RuntimeError(), Reject()]))
        else:
            returned.append(record.offset)
            has_output = record.offset % 3 == 0
            app.finish_job(job, Output("out", str(record.offset)) if has_output else None)

    for _ in range(20_000):
        if len(sidecar.done) == RECORDS:
            return sidecar, returned
        assert len(app.handlers) <= 1, "two handlers run on one partition"
        match rng.randrange(5):
            case 0:
                sidecar.send_batch()
            case 1 if sidecar.to_app:
                app.receive(sidecar.to_app.popleft())
            case 2 if app.requests:
                sidecar.apply(app.requests.pop(0))
            case 3 if app.handlers:
                end_handler()
            case 4:
                app.wait(0.02)
                if rng.random() < faults / 4:
                    sidecar.take_back()  # As after a missed deadline.
    return pytest.fail(f"seed {seed} stalls after {sidecar.done}")


def test_without_faults_each_record_is_handled_once_and_in_order():
    for seed in range(30):
        sidecar, returned = simulate(seed, faults=0)
        assert returned == sidecar.done == list(range(RECORDS)), seed
        assert sidecar.published == list(range(0, RECORDS, 3)), seed


def test_with_faults_records_are_done_in_order_and_only_after_their_handler(caplog):
    caplog.set_level(logging.CRITICAL, "kafka_sidecar")
    for seed in range(150):
        sidecar, returned = simulate(seed, faults=0.1)
        acked = set(sidecar.done) - sidecar.rejected
        assert sidecar.done == list(range(RECORDS)), seed
        assert acked <= set(returned), seed
        assert {at for at in acked if at % 3 == 0} <= set(sidecar.published), seed

"""Drives a scheduler by hand, with no threads and no clock."""

import logging
import types
from contextlib import suppress

from kafka_sidecar._core.job import Job
from kafka_sidecar._core.outbox import Outbox
from kafka_sidecar._core.scheduler import Policy, Scheduler
from messages import describe, heartbeat

HANDLER_TIMEOUT = 3600
STOP_TIMEOUT = 20


@types.coroutine
def pausing_handler(record):
    """Hands the record to whoever steps the job, and returns what that sends back."""
    return (yield record)


class Driver:
    def __init__(self, *, ordered=True, concurrency=16, **callbacks):
        policy = Policy(
            concurrency=concurrency,
            handler_timeout=HANDLER_TIMEOUT,
            stop_timeout=STOP_TIMEOUT,
            log=logging.getLogger("kafka_sidecar"),
            **callbacks,
        )
        self.outbox = Outbox()
        self.scheduler = Scheduler(policy, self.outbox)
        self.now = 0.0
        self.requests = []
        self.cancelled = []
        self.callbacks = []
        # For each job that is in its handler: the paused coroutine, and the record.
        self.handlers = {}
        self._ordered = ordered
        self.connect()

    def connect(self):
        first = heartbeat(open_batches=4 if self._ordered else 0).heartbeat
        self.scheduler.connected(first, self.now)

    def receive(self, *responses):
        for response in responses:
            self.scheduler.received(response, self.now)
            self.step()

    def wait(self, seconds):
        """Lets time pass, with a step only when the scheduler has asked for one."""
        end = self.now + seconds
        while (due := self.step()) <= end:
            self.now = due
        self.now = end

    def step(self):
        step = self.scheduler.step(self.now)
        self.requests += step.send
        self.cancelled += step.cancel
        for work in step.start:
            if isinstance(work, Job):
                self._resume(work, work.run_async(pausing_handler), None)
            else:
                self.callbacks.append(work)
        return step.due

    def running(self):
        """Returns the offsets whose handlers run."""
        return sorted(record.offset for _, record in self.handlers.values())

    def finish(self, *offsets, outcome=None):
        """Has these records' handlers return the outcome, or raise it."""
        for offset in offsets:
            [job] = (job for job, (_, record) in self.handlers.items() if record.offset == offset)
            self.finish_job(job, outcome)

    def finish_job(self, job, outcome):
        self._resume(job, self.handlers.pop(job)[0], outcome)
        self.step()

    def finish_callback(self):
        callback = self.callbacks.pop(0)
        try:
            callback.run()
        except ValueError as error:
            callback.error = error
        self.scheduler.finished(callback, self.now)
        self.step()

    def sent(self):
        """Returns what was sent since the last call, but for extensions."""
        requests, self.requests = self.requests, []
        return [describe(request) for request in requests if not request.HasField("extend")]

    def last_id(self):
        """Returns the id of the last verdict that asked for a result."""
        return [request.verdict_id for request in self.requests if request.verdict_id][-1]

    def _resume(self, job, coroutine, outcome):
        advance = coroutine.throw if isinstance(outcome, BaseException) else coroutine.send
        try:
            with suppress(StopIteration):
                self.handlers[job] = coroutine, advance(outcome)
                return
        except BaseException as error:  # noqa: BLE001 - as a worker does.
            job.error = error
        self.scheduler.finished(job, self.now)

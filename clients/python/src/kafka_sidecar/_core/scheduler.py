"""Decides what runs when."""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import _api as api
from .._errors import Reject, Retry, SidecarError, Unavailable
from .._notices import Partition, Recovery, partitions_of, recovery_of
from .job import Callback, Job, Span, Work, WrongUse
from .lane import Lane
from .outbox import Outbox

# After so long a job's successes are acknowledged, and it ends with the record that it is on.
# So no ack waits for a slow handler, and partitions take turns when there are more than workers.
TIME_SLICE = 0.05
# How often the log repeats that a handler or a callback does not return.
REMINDER_INTERVAL = 60.0


@dataclass(frozen=True, kw_only=True)
class Policy:
    concurrency: int
    handler_timeout: float
    stop_timeout: float
    log: logging.Logger
    on_assigned: Callable[[list[Partition]], object] | None = None
    on_revoked: Callable[[list[Partition], bool], object] | None = None
    on_recovery: Callable[[Recovery], object] | None = None


class Step(NamedTuple):
    """What the scheduler's owner is to do, and by when to ask again."""

    send: list[api.ConsumeRequest]
    start: list[Work]
    cancel: list[Work]
    due: float


@dataclass(slots=True)
class _Run:
    """A job that has not returned. Its lane may have abandoned it."""

    job: Job
    lane: Lane
    due: float
    slice_over: bool
    # Lanes that wait for it to return.
    blocked: list[Lane] = field(default_factory=list)

    @property
    def abandoned(self) -> bool:
        return self.lane.job is not self.job


class Scheduler:
    """Tell it what happened, and then ask `step` what to do. One thread owns it."""

    def __init__(self, policy: Policy, outbox: Outbox) -> None:
        self._policy = policy
        self._log = policy.log
        self._outbox = outbox
        # The lanes that hold records or await a result. A dict keeps their order.
        self._lanes: dict[Lane, None] = {}
        self._named_lanes: dict[tuple[str, int, str], Lane] = {}
        self._ready: deque[Lane] = deque()
        self._awaiting: dict[int, Lane] = {}
        self._runs: dict[Job, _Run] = {}
        self._claims: dict[tuple[object, ...], _Run] = {}
        self._abandoned: list[_Run] = []
        # The runs that began before their partition was last assigned.
        self._outdated: dict[Job, _Run] = {}
        self._callbacks: deque[Callback] = deque()
        self._callback: Callback | None = None
        self._to_cancel: list[Work] = []
        # Set from the stream's first heartbeat until it ends.
        self._connected = False
        self._ordered = False
        self._extend_every = math.inf
        self._extend_due = self._runs_due = self._callback_due = self._stop_due = math.inf
        self.stopping = False
        # What ended the run, if that was no request to stop.
        self.error: BaseException | None = None

    @property
    def handling(self) -> bool:
        """Whether the app is at work that still counts."""
        return bool(self._callback or self._callbacks) or len(self._runs) > len(self._abandoned)

    @property
    def settled(self) -> bool:
        """Whether all that was begun has had its last verdict."""
        return not self.handling and not any(lane.awaited for lane in self._awaiting.values())

    def connected(self, heartbeat: api.Heartbeat, now: float) -> None:
        self._connected = True
        self._ordered = heartbeat.max_open_batches > 0
        self._extend_every = heartbeat.ack_deadline.ToNanoseconds() / 3e9 or math.inf
        self._extend_due = now + self._extend_every

    def disconnected(self) -> None:
        """The sidecar has taken back all records. Verdicts on those that were begun still count."""
        self._connected = False
        self._extend_due = math.inf
        self._named_lanes.clear()
        self.release_all()

    def release_all(self) -> None:
        self._close(self._lanes)

    def stop(self, now: float, error: BaseException | None = None) -> None:
        if self.error is None:
            self.error = error
        if not self.stopping:
            self.stopping = True
            self._stop_due = now + self._policy.stop_timeout
            for run in self._runs.values():
                run.lane.halt()

    def give_up(self) -> None:
        """Ends a stop's wait for handlers and results."""
        if not self.settled:
            self._log.warning("stopping with work unfinished, whose records will come again")
        self._abandon(self._lanes)
        self._callbacks.clear()
        if self._callback is not None:
            self._to_cancel.append(self._callback)
        self._callback, self._callback_due, self._stop_due = None, math.inf, math.inf

    def received(self, response: api.ConsumeResponse, now: float) -> None:
        policy = self._policy
        match response.WhichOneof("message"):
            case "batch":
                self._take_batch(response.batch)
            case "result":
                self._take_result(response.result, now)
            case "assigned":
                partitions = partitions_of(response.assigned)
                # What is still held of them is from before a reconnect or a recovery.
                lanes = self._lanes_of(partitions)
                self._close(lanes)
                self._outdated |= {lane.job: self._runs[lane.job] for lane in lanes if lane.job}
                self._call(policy.on_assigned, partitions)
            case "revoking":
                self._close(self._lanes_of(partitions_of(response.revoking)))
            case "revoked":
                partitions = partitions_of(response.revoked)
                self._abandon(self._lanes_of(partitions))
                self._forget_names(partitions)
                self._call(policy.on_revoked, partitions, response.revoked.lost)
            case "recovery":
                self._call(policy.on_recovery, recovery_of(response.recovery))

    def finished(self, work: Work, now: float) -> None:
        if isinstance(work, Callback):
            if work is self._callback:
                self._callback, self._callback_due = None, math.inf
                if work.error is not None:
                    self.stop(now, work.error)
            return
        run = self._runs.pop(work)
        self._outdated.pop(work, None)
        lane, error = run.lane, work.error
        del self._claims[lane.claim]
        self._ready += run.blocked
        if _ends_the_run(error):
            self.stop(now, error)
        if run.abandoned:
            self._abandoned.remove(run)
            return
        if isinstance(error, WrongUse):
            error = None  # The record is not to blame, so it spends no attempt.
        elif error is not None:
            self._log_failure(work, error)
        lane.end_job(work, error)
        self._advance(lane)

    def step(self, now: float) -> Step:
        if now >= self._stop_due:
            self.give_up()
        if now >= self._runs_due:
            self._check_runs(now)
        if now >= self._callback_due:
            self._log.error("a callback has not returned, and no record is begun until it does")
            self._callback_due = now + REMINDER_INTERVAL
        if now >= self._extend_due:
            held = {span.batch.ack_id: None for lane in self._lanes for span in lane.held()}
            self._outbox.extend(list(held))
            self._extend_due = now + self._extend_every
        start = self._start(now)
        # In partition order an ack is a whole job's already, and the next batch waits for it.
        more_to_come = bool(self._ready) and self._connected and not self.stopping
        send = self._outbox.take(now, hold_acks=more_to_come and not self._ordered)
        cancel, self._to_cancel = self._to_cancel, []
        for work in cancel:
            if isinstance(work, Job) and (run := self._runs.get(work)):
                run.due = now + REMINDER_INTERVAL
                self._runs_due = min(self._runs_due, run.due)
        timers = self._stop_due, self._runs_due, self._callback_due, self._extend_due
        return Step(send, start, cancel, min(self._outbox.due, *timers))

    def _take_batch(self, batch: api.Batch) -> None:
        if not self._connected or not batch.records:
            return
        topic, partition = batch.topic, batch.partition
        if not self._ordered:
            for index, record in enumerate(batch.records):
                self._hold(Lane((topic, partition, record.offset)), Span(batch, index, index + 1))
            return
        name = topic, partition, batch.lane
        lane = self._named_lanes.get(name)
        if lane is None or not batch.follows:
            if lane is not None:
                self._close([lane])
            lane = Lane((topic, partition))
            if batch.follows:
                lane.close()  # What it follows was given back when the partition was revoked.
            # Without a name, as in a redrive or from the first release, no batch follows this one.
            if batch.lane:
                self._named_lanes[name] = lane
        self._hold(lane, Span(batch, 0, len(batch.records)))

    def _hold(self, lane: Lane, span: Span) -> None:
        self._lanes[lane] = None
        lane.spans.append(span)
        if len(lane.spans) == 1:
            self._advance(lane)

    def _take_result(self, result: api.VerdictResult, now: float) -> None:
        self._outbox.confirm(result.verdict_id)
        if lane := self._awaiting.pop(result.verdict_id, None):
            lane.take_result(result, self._log)
            self._advance(lane)
        elif result.error_code:
            self.stop(now, SidecarError(f"the sidecar refused a verdict: {result.error_message}"))
        elif result.not_accepted:
            # If these are batches that could not be extended, they are coming again.
            over = {refused.ack_id for refused in result.not_accepted}
            self._close(
                lane for lane in self._lanes if any(s.batch.ack_id in over for s in lane.spans)
            )

    def _advance(self, lane: Lane) -> None:
        """Sends a lane's verdicts and gives it its turn. It follows every change of a lane."""
        job = lane.job
        if (verdict_id := lane.send(self._outbox)) is not None:
            self._awaiting[verdict_id] = lane
        if job is not None and lane.job is None:
            self._cancel(job)
        if lane.can_start:
            self._ready.append(lane)
        elif not lane.busy:
            self._lanes.pop(lane, None)

    def _lanes_of(self, partitions: list[Partition]) -> list[Lane]:
        wanted = {(p.topic, p.partition) for p in partitions}
        return [lane for lane in self._lanes if lane.claim[:2] in wanted]

    def _forget_names(self, partitions: list[Partition]) -> None:
        """Each assignment has new names, so the old ones would pile up."""
        gone = {(p.topic, p.partition) for p in partitions}
        self._named_lanes = {
            name: lane for name, lane in self._named_lanes.items() if lane.claim not in gone
        }

    def _close(self, lanes: Iterable[Lane]) -> None:
        for lane in list(lanes):
            lane.close()
            self._advance(lane)

    def _abandon(self, lanes: Iterable[Lane]) -> None:
        for lane in list(lanes):
            if lane.job is not None:
                lane.halt()
                lane.collect(lane.job)
                self._advance(lane)
            if lane.job is not None:
                self._cancel(lane.job)
            lane.abandon()
            self._advance(lane)

    def _cancel(self, job: Job) -> None:
        self._abandoned.append(self._runs[job])
        self._to_cancel.append(job)

    def _call(self, function: Callable[..., object] | None, *arguments: object) -> None:
        if function is not None and not self.stopping:
            self._callbacks.append(Callback(function, *arguments))

    def _start(self, now: float) -> list[Work]:
        room = self._policy.concurrency - len(self._runs)
        if self._callback is not None:
            return []
        if self._callbacks:
            # on_assigned may replace the state that an earlier handler still works on.
            if room <= 0 or not all(run.abandoned for run in self._outdated.values()):
                return []
            self._callback = self._callbacks.popleft()
            self._callback_due = now + REMINDER_INTERVAL
            return [self._callback]
        started: list[Work] = []
        while self._ready and len(started) < room and not self.stopping:
            lane = self._ready.popleft()
            if not lane.can_start:
                continue
            if blocker := self._blocker(lane):
                blocker.blocked.append(lane)
                continue
            job = lane.start()
            alone = job.limit - job.done == 1
            due = now + (self._policy.handler_timeout if alone else TIME_SLICE)
            self._runs[job] = self._claims[lane.claim] = _Run(job, lane, due, slice_over=alone)
            self._runs_due = min(self._runs_due, due)
            started.append(job)
        return started

    def _blocker(self, lane: Lane) -> _Run | None:
        """Returns the run, if any, that the lane's next record must not run beside."""
        if run := self._claims.get(lane.claim):
            return run
        # The sidecar keeps the records of a key apart, but not from those that it has taken back.
        for run in (*self._abandoned, *self._outdated.values()):
            if run.lane.claim[:2] != lane.claim[:2]:
                continue
            if lane.ordered or run.lane.ordered:
                return run
            span = lane.spans[0]
            key = span.record(span.start).key
            if key is not None and key == run.job.current().key:
                return run
        return None

    def _check_runs(self, now: float) -> None:
        for run in self._runs.values():
            if now < run.due:
                continue
            job, lane = run.job, run.lane
            if run.abandoned:
                self._log.error(
                    "the handler of %r still runs, and holds up its key or partition: "
                    "restart the app if it hangs",
                    job.current(),
                )
                run.due = now + REMINDER_INTERVAL
            elif not run.slice_over:
                # A job that has yet to begin keeps one record, or a busy app might never get on.
                job.limit = min(job.limit, job.done + 1)
                lane.collect(job)
                run.slice_over, run.due = True, now + self._policy.handler_timeout
                self._advance(lane)
            else:
                self._time_out(run)
                run.due = math.inf
        self._runs_due = min((run.due for run in self._runs.values()), default=math.inf)

    def _time_out(self, run: _Run) -> None:
        error = TimeoutError(
            f"the handler ran longer than handler_timeout, {self._policy.handler_timeout:g} s"
        )
        self._log.error("%r failed: %s", run.job.current(), error)
        run.lane.close()
        run.lane.end_job(run.job, error)
        self._cancel(run.job)
        self._advance(run.lane)

    def _log_failure(self, job: Job, error: BaseException) -> None:
        if isinstance(error, Reject | Retry | Unavailable):
            self._log.info("%r failed: %r", job.current(), error)
        else:
            self._log.warning("%r failed", job.current(), exc_info=error)


def _ends_the_run(error: BaseException | None) -> bool:
    """SystemExit and the like keep their meaning. A cancellation only fails its record."""
    if error is None or isinstance(error, asyncio.CancelledError):
        return False
    return isinstance(error, WrongUse) or not isinstance(error, Exception)

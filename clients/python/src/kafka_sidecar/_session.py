"""One run of a consumer: it connects, reconnects, and carries out the scheduler's steps."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from enum import Enum, auto
from queue import Empty, SimpleQueue
from typing import Protocol

import grpc

from . import _api as api
from ._core.job import Work
from ._core.outbox import Outbox
from ._core.scheduler import REMINDER_INTERVAL, Policy, Scheduler
from ._endpoint import Endpoint
from ._errors import SidecarError
from ._links import ConsumeStream, Ended, Link, Received, ReceiveStream, UnaryCalls

MIN_BACKOFF = 0.05
MAX_BACKOFF = 1.0
# How long the sidecar has to take the last verdicts.
FINISH_TIMEOUT = 5.0
# How long running handlers may put off a reconnect, for which the other partitions wait too.
HANDLERS_WAIT = 2.0

_FATAL = {
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.UNIMPLEMENTED,
}


class Runner(Protocol):
    """Runs the app's code, on threads or as tasks. No method blocks."""

    def start(self, work: Work) -> None:
        """Runs the work, stores what it raised, and passes it to `Session.finished`."""

    def cancel(self, work: Work) -> None:
        """Interrupts the work if that is possible. What it comes to no longer counts."""

    def close(self) -> None:
        """Says that no more work follows."""


class _Request(Enum):
    STOP = auto()
    GIVE_UP = auto()


class Session:
    """All state belongs to the thread in `run`. Other threads reach it through a queue.

    That thread runs none of the app's code, so acks and deadlines do not depend on it: not even
    on an event loop that a handler blocks.
    """

    def __init__(self, endpoint: Endpoint, start: api.ConsumeStart, policy: Policy) -> None:
        self._endpoint = endpoint
        self._start = start
        self._log = policy.log
        self._outbox = Outbox()
        self._scheduler = Scheduler(policy, self._outbox)
        self._events: SimpleQueue[Received | Ended | Work | _Request] = SimpleQueue()
        self._runner: Runner
        self._link: Link | None = None
        self._ended: Ended | None = None
        self._streaming = False
        self._backoff = MIN_BACKOFF
        # When the log next says that the sidecar is away.
        self._warning_due = -math.inf

    def stop(self) -> None:
        """Safe in a signal handler, since SimpleQueue.put is reentrant."""
        self._events.put(_Request.STOP)

    def give_up(self) -> None:
        """Stops without waiting for handlers."""
        self._events.put(_Request.GIVE_UP)

    def finished(self, work: Work) -> None:
        self._events.put(work)

    def run(self, runner: Runner) -> BaseException | None:
        """Returns what ended the run, or None if it was asked to stop."""
        self._runner = runner
        scheduler = self._scheduler
        self._take_events(until=0)
        while not scheduler.stopping:
            try:
                self._consume()
            except SidecarError as error:
                self._back_off(error)
        self._work(until=lambda: not scheduler.handling)
        try:
            self._deliver_verdicts()
        except SidecarError as error:
            self._log.warning(
                "cannot confirm the last verdicts, so records may come again: %s", error
            )
        return scheduler.error

    def _consume(self) -> None:
        # First, since a new stream would bring their records again.
        self._deliver_verdicts(timeout=HANDLERS_WAIT)
        try:
            self._stream(ConsumeStream)
        except SidecarError as error:
            if error.code != grpc.StatusCode.UNIMPLEMENTED:
                raise
            self._stream(ReceiveStream)

    def _deliver_verdicts(self, timeout: float = math.inf) -> None:
        """Waits for running handlers, and sends what the last stream could not."""
        if not self._scheduler.settled or self._outbox.has_unconfirmed:
            self._use(UnaryCalls, until=lambda: self._scheduler.settled, timeout=timeout)

    def _stream(self, kind: type[Link]) -> None:
        scheduler = self._scheduler
        if scheduler.stopping:
            return
        try:
            self._use(kind, until=lambda: scheduler.stopping and scheduler.settled)
        finally:
            self._streaming = False
            scheduler.disconnected()

    def _use(self, kind: type[Link], until: Callable[[], bool], timeout: float = math.inf) -> None:
        """Works with a new link up to the condition or the time-out. Raises if it breaks."""
        link = kind(self._endpoint, self._start.receive.max_message_bytes, self._events.put)
        with closing(link):
            link.open(self._start)
            self._outbox.rewind()
            self._link, self._ended = link, None
            try:
                self._work(until=lambda: self._ended is not None or until(), timeout=timeout)
                self._finish(link)
            finally:
                self._link = None

    def _finish(self, link: Link) -> None:
        if self._ended is not None:
            raise self._ended.error or _unavailable("the sidecar ended the stream")
        if not self._streaming and not self._outbox.has_unconfirmed:
            return  # It has not even connected, and there is nothing to wait for.
        if isinstance(link, ReceiveStream):
            # This stream can only be cut, which would make suspects of the records that it holds.
            self._scheduler.release_all()
            self._step()
        link.finish()
        # A handler may still run. Its verdict is for the next link.
        last_sent = self._outbox.last_number
        self._work(until=lambda: self._ended is not None, timeout=FINISH_TIMEOUT)
        ended = self._ended or Ended(link, _unavailable("the sidecar does not answer"))
        if ended.error is not None:
            raise ended.error
        self._outbox.confirm_through(last_sent)

    def _back_off(self, error: SidecarError) -> None:
        scheduler, now = self._scheduler, time.monotonic()
        if error.code in _FATAL:
            scheduler.stop(now, error)
        elif now >= self._warning_due and not scheduler.stopping:
            self._warning_due = now + REMINDER_INTERVAL
            self._log.warning(
                "no connection to the sidecar at %s, reconnecting: %s",
                self._endpoint.address,
                error,
            )
        self._work(until=lambda: scheduler.stopping, timeout=self._backoff)
        self._backoff = min(2 * self._backoff, MAX_BACKOFF)

    def _work(self, until: Callable[[], bool], timeout: float = math.inf) -> None:
        deadline = time.monotonic() + timeout
        while True:
            due = self._step()
            if until() or time.monotonic() >= deadline:
                return
            self._take_events(until=min(due, deadline))

    def _step(self) -> float:
        step = self._scheduler.step(time.monotonic())
        if self._link is not None:
            for request in step.send:
                self._link.send(request)
        for work in step.cancel:
            self._runner.cancel(work)
        for work in step.start:
            self._runner.start(work)
        return step.due

    def _take_events(self, until: float) -> None:
        """Waits for an event, and takes all that are there."""
        # A wait has a limit that differs by platform.
        timeout = min(max(until - time.monotonic(), 0), 3600)
        try:
            self._take(self._events.get(timeout=timeout))
        except Empty:
            return
        for _ in range(self._events.qsize()):
            self._take(self._events.get())

    def _take(self, event: Received | Ended | Work | _Request) -> None:
        scheduler, now = self._scheduler, time.monotonic()
        if isinstance(event, Work):
            scheduler.finished(event, now)
        elif isinstance(event, _Request):
            scheduler.stop(now)
            if event is _Request.GIVE_UP:
                scheduler.give_up()
        elif event.link is not self._link or self._ended is not None:
            return
        elif isinstance(event, Ended):
            self._ended = event
            scheduler.disconnected()
        elif not self._streaming and event.response.HasField("heartbeat"):
            self._log.info("connected to the sidecar at %s", self._endpoint.address)
            self._streaming, self._warning_due, self._backoff = True, -math.inf, MIN_BACKOFF
            scheduler.connected(event.response.heartbeat, now)
        else:
            scheduler.received(event.response, now)


def _unavailable(message: str) -> SidecarError:
    return SidecarError(message, grpc.StatusCode.UNAVAILABLE)

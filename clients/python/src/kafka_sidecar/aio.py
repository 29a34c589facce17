"""The flavour for asyncio.

    async def handle(record: Record) -> None:
        await store(record.json())

    asyncio.run(Consumer(handle).run())

Handlers are tasks of the loop that runs the consumer. The connection has threads of its own.
"""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import TypeVar

import grpc

from ._consumer import BaseConsumer, Outputs
from ._core.job import Handler, Job, Work
from ._output import Output
from ._publisher import BasePublisher, PublishResult, results_of
from ._signals import SIGNAL_CHECK_INTERVAL, stop_on_signals

__all__ = ["Consumer", "Publisher"]

_ConsumerT = TypeVar("_ConsumerT", bound="Consumer")
_PublisherT = TypeVar("_PublisherT", bound="Publisher")

# How long cancelled handlers have for their `finally` blocks before the run returns.
_CLEANUP_TIMEOUT = 1.0


class Consumer(BaseConsumer[Awaitable[Outputs]]):
    """Hands the sidecar's records to an `async def` function, in up to `concurrency` tasks.

    `await Consumer(handle).run()` is a whole app. Beside other work, as in a FastAPI lifespan,
    `async with Consumer(handle):` consumes in the background until the block ends.
    """

    async def run(self, *, signals: bool = True) -> None:
        """Consumes until `stop`, SIGTERM, SIGINT or cancellation, and reconnects as needed.

        When it is cancelled, running handlers finish before CancelledError is raised. Cancelling
        it again cancels them.

        It leaves the signals alone with `signals=False`, off the main thread, and if the app has
        a handler for SIGTERM. It raises `SidecarError` if the sidecar refuses the app.
        """
        with stop_on_signals(self.stop) if signals else nullcontext():
            await self.__aenter__()
            await self._wait()

    async def __aenter__(self: _ConsumerT) -> _ConsumerT:
        tasks = _Tasks(self._handler, self._session.finished)
        self._start(tasks)
        self._tasks = tasks
        return self

    async def __aexit__(self, *_exception: object) -> None:
        self.stop()
        await self._wait()

    async def _wait(self) -> None:
        try:
            error = await self._result()
        except asyncio.CancelledError:
            self.stop()
            try:
                await self._result()
            except asyncio.CancelledError:
                self._session.give_up()
            raise
        finally:
            await self._tasks.wait(_CLEANUP_TIMEOUT)
        if error is not None:
            raise error

    async def _result(self) -> BaseException | None:
        outcome = asyncio.wrap_future(self._outcome)
        while not outcome.done():
            await asyncio.wait([outcome], timeout=SIGNAL_CHECK_INTERVAL)
        return outcome.result()


class _Tasks:
    """Runs work on the event loop on which it was made."""

    def __init__(self, handler: Handler, finished: Callable[[Work], None]) -> None:
        self._handler = handler
        self._finished = finished
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        self._tasks: dict[Work, asyncio.Task[None]] = {}

    def start(self, work: Work) -> None:
        self._loop.call_soon_threadsafe(self._create_task, work, context=self._context)

    def cancel(self, work: Work) -> None:
        # A loop that is closed has nothing left to cancel.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._cancel_task, work)

    def close(self) -> None:
        """Tasks end with their work."""

    async def wait(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=seconds)

    def _create_task(self, work: Work) -> None:
        task = self._loop.create_task(self._run(work), name="kafka-sidecar-handler")
        self._tasks[work] = task
        # A task that is cancelled before its first step runs no line of `_run`.
        task.add_done_callback(partial(self._done, work))

    def _cancel_task(self, work: Work) -> None:
        if task := self._tasks.get(work):
            task.cancel()

    async def _run(self, work: Work) -> None:
        try:
            await (work.run_async(self._handler) if isinstance(work, Job) else work.run_async())
        except BaseException as error:  # noqa: BLE001 - the scheduler decides what it means.
            work.error = error

    def _done(self, work: Work, _task: "asyncio.Task[None]") -> None:
        del self._tasks[work]
        self._finished(work)


class Publisher(BasePublisher):
    """Writes records through the sidecar. Tasks may share one.

    For the results of a delivered record, return them from the handler instead: only then does
    the record's commit wait for them.
    """

    async def publish(
        self,
        *outputs: Output,
        timeout: float | None = 60.0,
    ) -> list[PublishResult]:
        """Returns once all in-sync replicas have the records. It waits for a sidecar to start.

        It raises `PublishError` if some records failed, and `SidecarError` if the call did.
        """
        if not outputs:
            return []
        loop, answered = asyncio.get_running_loop(), asyncio.Event()

        def wake(_call: object) -> None:
            # The loop may be closed by the time that a cancelled call ends.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(answered.set)

        call = self._publish.future(
            self._request(outputs), timeout, self._endpoint.metadata(), wait_for_ready=True
        )
        call.add_done_callback(wake)
        try:
            await answered.wait()
            return results_of(call.result())
        except grpc.RpcError as error:
            raise self._error(error) from None
        finally:
            call.cancel()

    async def __aenter__(self: _PublisherT) -> _PublisherT:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        self.close()

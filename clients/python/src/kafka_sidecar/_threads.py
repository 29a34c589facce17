"""The flavour that runs handlers on threads."""

import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import nullcontext
from queue import SimpleQueue
from typing import TypeVar

from ._consumer import BaseConsumer, Outputs
from ._core.job import Handler, Job, Work
from ._signals import SIGNAL_CHECK_INTERVAL, stop_on_signals

_Self = TypeVar("_Self", bound="Consumer")


class Consumer(BaseConsumer[Outputs]):
    """Hands the sidecar's records to a function, on up to `concurrency` threads.

    `Consumer(handle).run()` is a whole app. Beside other work, `with Consumer(handle):` consumes
    in the background until the block ends.
    """

    def run(self, *, signals: bool = True) -> None:
        """Consumes until `stop`, SIGTERM or SIGINT, and reconnects as needed.

        It leaves the signals alone with `signals=False`, off the main thread, and if the app has
        a handler for SIGTERM. It raises `SidecarError` if the sidecar refuses the app.
        """
        with stop_on_signals(self.stop) if signals else nullcontext():
            self.__enter__()
            self._wait()

    def __enter__(self: _Self) -> _Self:
        self._start(_Workers(self._handler, self._session.finished))
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()
        self._wait()

    def _wait(self) -> None:
        try:
            error = self._result()
        except BaseException:
            # KeyboardInterrupt, or SystemExit from the app's signal handler.
            if self._stop_requested:
                self._session.give_up()
            self.stop()
            self._result()
            raise
        if error is not None:
            raise error

    def _result(self) -> BaseException | None:
        while not self._outcome.done():
            wait([self._outcome], SIGNAL_CHECK_INTERVAL)
        return self._outcome.result()

    def _check_function(self, what: str, function: Callable[..., object]) -> None:
        super()._check_function(what, function)
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"the {what} is `async def`: use kafka_sidecar.aio.Consumer")


class _Workers:
    """A pool of threads that grows on demand. The scheduler limits how far.

    Unlike those of a ThreadPoolExecutor they are daemons, so a handler that hangs cannot keep the
    process from ending.
    """

    def __init__(self, handler: Handler, finished: Callable[[Work], None]) -> None:
        self._handler = handler
        self._finished = finished
        self._context = contextvars.copy_context()
        self._queue: SimpleQueue[Work | None] = SimpleQueue()
        # One item for each thread that waits for work.
        self._idle: list[None] = []
        self._threads = 0

    def start(self, work: Work) -> None:
        if self._idle:
            self._idle.pop()
        else:
            self._threads += 1
            name = f"kafka-sidecar-handler-{self._threads}"
            run = self._context.copy().run
            threading.Thread(target=run, args=[self._serve], name=name, daemon=True).start()
        self._queue.put(work)

    def cancel(self, work: Work) -> None:
        """Python cannot interrupt a thread."""

    def close(self) -> None:
        for _ in range(self._threads):
            self._queue.put(None)

    def _serve(self) -> None:
        for work in iter(self._queue.get, None):
            try:
                if isinstance(work, Job):
                    work.run(self._handler)
                else:
                    work.run()
            except BaseException as error:  # noqa: BLE001 - the scheduler decides what it means.
                work.error = error
            self._idle.append(None)
            self._finished(work)

"""What the two flavours of Consumer share: their options, and the session's thread."""

import inspect
import logging
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, Literal, TypeVar

import grpc

from . import _api as api
from ._core.scheduler import Policy
from ._endpoint import Endpoint
from ._notices import Partition, Recovery
from ._output import Output
from ._record import Record
from ._session import Runner, Session

Outputs = Output | Sequence[Output] | None
Returned = TypeVar("Returned")

# Enough to keep a handler busy while the sidecar answers an ack.
_OPEN_BATCHES = 4
_MAX_INT32 = 2**31 - 1


class BaseConsumer(Generic[Returned]):
    def __init__(
        self,
        handler: Callable[[Record], Returned],
        *,
        address: str | None = None,
        subscription: str | None = None,
        token_file: str | os.PathLike[str] | None = None,
        credentials: grpc.ChannelCredentials | None = None,
        concurrency: int = 16,
        require_ordering: Literal["partition", "key", "none"] | None = None,
        max_in_flight: int | None = None,
        max_message_bytes: int = 128 << 20,
        handler_timeout: float = 3600.0,
        stop_timeout: float = 20.0,
        on_assigned: Callable[[list[Partition]], object] | None = None,
        on_revoked: Callable[[list[Partition], bool], object] | None = None,
        on_recovery: Callable[[Recovery], object] | None = None,
        logger: logging.Logger | None = None,
    ) -> None:
        """Checks the options. Nothing connects until the consumer runs.

        Args:
            handler: Gets each record. Returning acknowledges it, together with the `Output` or
                the list of them that is returned, if any. Raising has it retried: see also
                `Reject`, `Retry` and `Unavailable`.
            address: `HOST:PORT` or `unix:PATH`. Default: the variable `KAFKA_SIDECAR_ADDRESS`,
                or else `127.0.0.1:7070`.
            subscription: Default: `KAFKA_SIDECAR_SUBSCRIPTION`, or else the sidecar's only one.
            token_file: Its first line is the API token. Default: `KAFKA_SIDECAR_TOKEN_FILE`.
            credentials: For TLS, from `grpc.ssl_channel_credentials`.
            concurrency: Most handlers that run at once, where the ordering allows several.
            require_ordering: The run fails at once if the sidecar has a weaker `--ordering`.
            max_in_flight: Most records held without a verdict. Default: `--max-in-flight`.
            max_message_bytes: The largest message, and so the largest record, to accept.
            handler_timeout: Seconds after which a handler's record counts as failed.
            stop_timeout: Seconds that a stop waits for running handlers.
            on_assigned: Gets partitions before their first record, and again after a reconnect.
            on_revoked: Gets partitions that are gone, and whether they were lost without warning.
            on_recovery: Gets each move of a position that no ack has caused.
            logger: Default: the logger `kafka_sidecar`.

        Callbacks run one at a time, and no record is begun meanwhile. If one raises, the run ends
        with its exception.
        """
        self._check_function("handler", handler)
        for callback in on_assigned, on_revoked, on_recovery:
            if callback is not None:
                self._check_function("callback", callback)
        _check_count("concurrency", concurrency, least=1)
        _check_count("max_message_bytes", max_message_bytes, least=1024)
        if max_in_flight is not None:
            _check_count("max_in_flight", max_in_flight, least=1)
        _check_seconds("handler_timeout", handler_timeout)
        _check_seconds("stop_timeout", stop_timeout)
        if require_ordering not in (None, "partition", "key", "none"):
            raise ValueError(
                f'require_ordering must be "partition", "key" or "none", not {require_ordering!r}'
            )

        endpoint = Endpoint(address, subscription, token_file, credentials)
        start = api.ConsumeStart(
            receive=api.ReceiveRequest(
                subscription=endpoint.subscription,
                max_in_flight=max_in_flight,
                max_message_bytes=max_message_bytes,
            ),
            open_batches=_OPEN_BATCHES,
            require_ordering=require_ordering,
        )
        self._policy = Policy(
            concurrency=concurrency,
            handler_timeout=handler_timeout,
            stop_timeout=stop_timeout,
            log=logger or logging.getLogger("kafka_sidecar"),
            on_assigned=on_assigned,
            on_revoked=on_revoked,
            on_recovery=on_recovery,
        )
        self._handler = handler
        self._session = Session(endpoint, start, self._policy)
        self._stop_requested = False
        # Its result is the exception that ended the run, or None.
        self._outcome: Future[BaseException | None] = Future()

    @property
    def running(self) -> bool:
        """True from the start of the run to its end, connected or not. Use it in a health check."""
        return self._outcome.running()

    def stop(self) -> None:
        """Has the run end once the running handlers are done, and returns at once.

        Any thread, handler or signal handler may call it, also before the run begins.
        """
        self._stop_requested = True
        self._session.stop()

    def _start(self, runner: Runner) -> None:
        if self._outcome.running() or self._outcome.done():
            raise RuntimeError("a Consumer runs only once: make a new one")
        self._outcome.set_running_or_notify_cancel()
        threading.Thread(
            target=self._run_session, args=[runner], name="kafka-sidecar", daemon=True
        ).start()

    def _run_session(self, runner: Runner) -> None:
        try:
            error = self._session.run(runner)
        except BaseException as unexpected:  # noqa: BLE001 - the app's thread or task raises it.
            error = unexpected
        finally:
            runner.close()
        if error is not None:
            # A consumer in the background raises it only when the app ends.
            self._policy.log.error("the consumer has stopped: %s: %s", type(error).__name__, error)
        self._outcome.set_result(error)

    def _check_function(self, what: str, function: Callable[..., object]) -> None:
        """Refuses what can be seen not to run. The rest shows by what it returns."""
        if not callable(function):
            raise TypeError(f"the {what} must be a function, not {type(function).__name__}")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"the {what} is a generator, which would not run: return, do not yield")


def _check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, int) or not least <= value <= _MAX_INT32:
        raise ValueError(f"{name} must be an int from {least} to {_MAX_INT32}, not {value!r}")


def _check_seconds(name: str, value: float) -> None:
    if not isinstance(value, int | float) or not value > 0:
        raise ValueError(f"{name} must be a number of seconds above 0, not {value!r}")

"""The work that is handed to a thread or a task."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import CoroutineType
from typing import Any

from .. import _api as api
from .._output import Output, output_message
from .._record import Record

Handler = Callable[[Record], Any]


class WrongUse(TypeError):
    """The app's function does not fit the consumer. It ends the run, and acknowledges nothing."""


@dataclass(slots=True, eq=False)
class Span:
    """The records of a batch from index `start` up to `end`."""

    batch: api.Batch
    start: int
    end: int

    def record(self, index: int) -> Record:
        return Record(self.batch, self.batch.records[index])

    def ack_ids(self) -> list[str]:
        records = self.batch.records
        if self.end - self.start == len(records):
            return [self.batch.ack_id]
        return [record.ack_id for record in records[self.start : self.end]]


class Job:
    """Runs the handler on a span's records, one after another, until one fails.

    This is the only code that runs for each record, so it takes no lock. Instead each field has
    one writer: the scheduler writes `limit`, and the job's own thread or task the others.
    """

    __slots__ = ("_last", "batch", "done", "error", "limit", "outputs")

    def __init__(self, span: Span) -> None:
        self.batch = span.batch
        self._last = span.end - 1
        # No record from this index on is begun.
        self.limit = span.end
        # The records before this index have succeeded.
        self.done = span.start
        self.outputs: dict[int, list[api.OutputRecord]] = {}
        # What the record at `done` raised.
        self.error: BaseException | None = None

    def current(self) -> Record:
        """Returns the record that it is on, or the last one if it is through."""
        return Record(self.batch, self.batch.records[min(self.done, self._last)])

    def run(self, handler: Handler) -> None:
        batch, records = self.batch, self.batch.records
        while (index := self.done) < self.limit:
            result = handler(Record(batch, records[index]))
            if result is not None:
                self._keep(index, result)
            self.done = index + 1

    async def run_async(self, handler: Handler) -> None:
        batch, records = self.batch, self.batch.records
        while (index := self.done) < self.limit:
            call = handler(Record(batch, records[index]))
            if type(call) is not CoroutineType and not inspect.isawaitable(call):
                raise WrongUse(
                    "the handler returned nothing to await: make it `async def`, "
                    "or use kafka_sidecar.Consumer, which runs it on threads"
                )
            result = await call
            if result is not None:
                self._keep(index, result)
            self.done = index + 1

    def _keep(self, index: int, result: object) -> None:
        outputs = result if isinstance(result, list | tuple) else [result]
        if messages := [output_message(_as_output(output)) for output in outputs]:
            _pass_on_trace(self.current(), messages)
            self.outputs[index] = messages


class Callback:
    """One call of on_assigned, on_revoked or on_recovery."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._function = function
        self._arguments = arguments
        self.error: BaseException | None = None

    def run(self) -> None:
        _refuse_unstarted("callback", self._function(*self._arguments))

    async def run_async(self) -> None:
        result = self._function(*self._arguments)
        _refuse_unstarted("callback", await result if inspect.isawaitable(result) else result)


Work = Job | Callback


def _as_output(result: object) -> Output:
    """Refuses all else, which may stand for work that is not done, or be meant for a topic."""
    if isinstance(result, Output):
        return result
    _refuse_unstarted("handler", result)
    raise WrongUse(
        f"the handler returned {type(result).__name__}: "
        "return None, an Output or a list of them, and raise to fail the record"
    )


def _refuse_unstarted(what: str, result: object) -> None:
    """Raises if the result is code that has yet to run."""
    if inspect.isawaitable(result):
        if inspect.iscoroutine(result):
            result.close()  # Spares a warning that says less than this error.
        raise WrongUse(
            f"the {what} returned an awaitable that nothing awaits: "
            "use kafka_sidecar.aio.Consumer for `async def`, and await what it calls"
        )
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise WrongUse(f"the {what} returned a generator that nothing runs: return, do not yield")


def _pass_on_trace(record: Record, outputs: list[api.OutputRecord]) -> None:
    """Adds the record's trace context, as the sidecar does only for a call with one record."""
    parent = record.traceparent
    if parent is None:
        return
    state = record.header("tracestate")
    for output in outputs:
        if all(header.key != "traceparent" for header in output.headers):
            output.headers.add(key="traceparent", value=parent.encode())
            if state:
                output.headers.add(key="tracestate", value=state)

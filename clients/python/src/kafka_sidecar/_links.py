"""The ways to the sidecar: the Consume stream, unary calls, and Receive with unary calls.

All take ConsumeRequests without blocking, and report ConsumeResponses and their own end to a
queue, from threads of their own.
"""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

import grpc

from . import _api as api
from ._endpoint import Endpoint, sidecar_error
from ._errors import SidecarError

_SERVICE = "/kafkasidecar.v1.ConsumerService/"
_METHODS = {
    "ack": "Ack",
    "ack_and_publish": "AckAndPublish",
    "nack": "Nack",
    "reject": "Reject",
    "extend": "Extend",
}
# A call that hangs counts as a broken connection. An AckAndPublish that waits for memory has
# counted by then, so repeating it succeeds at once.
_CALL_TIMEOUT = 10.0
# The codes with which the sidecar refuses a reject or outputs, and not the connection.
_REFUSALS = {
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.UNIMPLEMENTED,
}


class Received(NamedTuple):
    link: "Link"
    response: api.ConsumeResponse


class Ended(NamedTuple):
    link: "Link"
    error: BaseException | None


class Link:
    """One channel, and the threads that serve it."""

    def __init__(
        self, endpoint: Endpoint, max_message_bytes: int, report: Callable[[Received | Ended], None]
    ) -> None:
        self._endpoint = endpoint
        self._report = report
        self._channel = endpoint.open_channel(max_message_bytes)
        self._requests: SimpleQueue[api.ConsumeRequest | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    def open(self, start: api.ConsumeStart) -> None:
        raise NotImplementedError

    def send(self, request: api.ConsumeRequest) -> None:
        self._requests.put(request)

    def finish(self) -> None:
        """Says that nothing more is sent. The link ends once the sidecar has all of it."""
        self._requests.put(None)

    def close(self) -> None:
        """Cuts the connection, and waits for the threads."""
        self._channel.close()
        self.finish()
        for thread in self._threads:
            thread.join()

    def _spawn(self, task: Callable[[], None]) -> None:
        """Runs a task whose end is the link's."""

        def run() -> None:
            try:
                task()
            except grpc.RpcError as error:
                self._report(Ended(self, sidecar_error(error)))
            except BaseException as error:  # noqa: BLE001 - the session raises it.
                self._report(Ended(self, error))
            else:
                self._report(Ended(self, None))

        thread = threading.Thread(target=run, name="kafka-sidecar-link", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _read(self, stream: Iterator[api.ConsumeResponse]) -> None:
        for response in stream:
            self._report(Received(self, response))


class ConsumeStream(Link):
    def open(self, start: api.ConsumeStart) -> None:
        consume = self._channel.stream_stream(
            _SERVICE + "Consume",
            api.ConsumeRequest.SerializeToString,
            api.ConsumeResponse.FromString,
        )
        self.send(api.ConsumeRequest(start=start))
        stream = consume(iter(self._requests.get, None), metadata=self._endpoint.metadata())
        self._spawn(partial(self._read, stream))


class UnaryCalls(Link):
    """Delivers verdicts with no stream, and so without getting records."""

    def open(self, start: api.ConsumeStart) -> None:
        self._spawn(self._call_each)

    def _call_each(self) -> None:
        for request in iter(self._requests.get, None):
            if request.HasField("release"):
                self._release(request.release)
                continue
            result = self._call(request)
            if result.verdict_id or result.not_accepted:
                self._report(Received(self, api.ConsumeResponse(result=result)))

    def _release(self, release: api.ReleaseRequest) -> None:
        """Does nothing: the records went back when their stream ended."""

    def _call(self, request: api.ConsumeRequest) -> api.VerdictResult:
        kind = request.WhichOneof("message") or ""
        publishes = kind == "ack_and_publish"
        result = api.VerdictResult(verdict_id=request.verdict_id)
        try:
            answer = self._invoke(_METHODS[kind], getattr(request, kind).SerializeToString())
            result.not_accepted.extend(answer.not_accepted)
        except grpc.RpcError as error:
            code = error.code()
            if publishes and code == grpc.StatusCode.UNAVAILABLE:
                # Either the sidecar is away, or its schema registry. Only the second fails records.
                self._require_sidecar()
            elif code not in _REFUSALS or not (publishes or kind == "reject"):
                raise
            result.error_code, result.error_message = code.value[0], error.details() or ""
        return result

    def _require_sidecar(self) -> None:
        """Raises unless a sidecar is there to refuse an ack of nothing."""
        try:
            self._invoke("Ack", b"")
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                raise

    def _invoke(self, name: str, request: bytes) -> api.AckResponse:
        # The answers to all verdicts have the same fields.
        method: grpc.UnaryUnaryMultiCallable[bytes, api.AckResponse] = self._channel.unary_unary(
            _SERVICE + name, response_deserializer=api.AckResponse.FromString
        )
        return method(request, timeout=_CALL_TIMEOUT, metadata=self._endpoint.metadata())


class ReceiveStream(UnaryCalls):
    """Stands in for Consume with a sidecar of the first release."""

    def open(self, start: api.ConsumeStart) -> None:
        receive = self._channel.unary_stream(
            _SERVICE + "Receive",
            api.ReceiveRequest.SerializeToString,
            api.ConsumeResponse.FromString,
        )
        stream = receive(start.receive, metadata=self._endpoint.metadata())
        self._spawn(partial(self._check_and_read, stream, start.require_ordering))
        super().open(start)

    def _release(self, release: api.ReleaseRequest) -> None:
        nack = api.NackRequest(
            ack_ids=release.ack_ids, unavailable=True, reason="the app gave the record back"
        )
        self._call(api.ConsumeRequest(nack=nack))

    def _check_and_read(self, stream: Iterator[api.ConsumeResponse], ordering: str) -> None:
        for first in stream:
            check_first_release(first.heartbeat, ordering)
            self._report(Received(self, first))
            self._read(stream)


def check_first_release(heartbeat: api.Heartbeat, required_ordering: str) -> None:
    """Raises if order cannot be kept with what Receive tells of the sidecar."""
    if heartbeat.max_open_batches > 1:
        raise SidecarError(
            f"this sidecar is too old to keep order with --max-open-batches "
            f"{heartbeat.max_open_batches}: set that to 1, or upgrade the sidecar"
        )
    if heartbeat.max_open_batches == 0 and required_ordering == "partition":
        raise SidecarError(
            "the app requires the ordering partition, and the sidecar has a weaker one: "
            "start it with --ordering partition"
        )
    if heartbeat.max_open_batches == 0 and required_ordering == "key":
        raise SidecarError(
            "the app requires the ordering key, which this sidecar is too old to confirm: "
            "upgrade the sidecar, or start it with --ordering partition"
        )
